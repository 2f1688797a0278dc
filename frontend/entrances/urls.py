from django.urls import URLPattern

app_name = "entrances"
urlpatterns: list[URLPattern] = []
