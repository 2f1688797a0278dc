"""Finding bad work."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.signals import pausing

within_project: list[URLPattern | URLResolver] = [
    path("workers/<id:worker_id>/pause/", pausing.pause, name="pause_worker"),
    path("workers/<id:worker_id>/resume/", pausing.resume, name="resume_worker"),
]
urlpatterns: list[URLPattern | URLResolver] = []
