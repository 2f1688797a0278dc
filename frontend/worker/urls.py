from django.urls import path

from frontend.worker import views

app_name = "worker"
urlpatterns = [
    path("<str:token>/", views.home, name="home"),
    path("<str:token>/batches/<id:batch_id>/", views.task, name="task"),
]
