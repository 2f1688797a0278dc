from django.urls import path

from frontend.entrances import leaving

app_name = "entrances"
urlpatterns = [
    path("finish/<str:token>/<id:batch_id>/", leaving.finish, name="finish"),
]
