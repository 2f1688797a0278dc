"""Finding bad work."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.signals import pausing, ranking

within_project: list[URLPattern | URLResolver] = [
    path("ranking/", ranking.ranking, name="ranking"),
    path("ranking/refresh/", ranking.refresh, name="refresh_ranking"),
    path("ranking/rule/", ranking.pause_rule, name="pause_rule"),
    path("workers/<id:worker_id>/pause/", pausing.pause, name="pause_worker"),
    path("workers/<id:worker_id>/resume/", pausing.resume, name="resume_worker"),
]
urlpatterns: list[URLPattern | URLResolver] = []
