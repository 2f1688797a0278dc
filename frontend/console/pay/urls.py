"""Pay and dashboards."""

from django.urls import URLPattern, URLResolver, path

from frontend.console.pay import balances, worker

within_project: list[URLPattern | URLResolver] = [
    path("workers/<id:worker_id>/", worker.worker_page, name="worker"),
    path("pay/", balances.pay_page, name="pay"),
]
urlpatterns: list[URLPattern | URLResolver] = []
