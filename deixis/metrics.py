"""The page that Prometheus reads, and the middleware that counts and logs requests."""

import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache

from django.conf import settings
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from crowd.models import Answer, AnswerCount, Lease, LeaseState
from jobs.models import Job, JobState
from jobs.recovery import last_sweep
from projects.attempt_limits import count_wrong_secret

logger = logging.getLogger("deixis.requests")

REQUESTS = Counter("deixis_requests", "Requests answered.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("deixis_request_seconds", "Time until a reply began.", ["route"])
CLAIMS_TURNED_AWAY = Counter("deixis_claims_turned_away", "New claims that were told to wait, past capacity.")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class DatabaseCollector(Collector):
    """The gauges that are read from the database at each scrape, so that every web server gives the same."""

    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("deixis_jobs", "Jobs, by state.", labels=["state"])
        counts = dict(Job.objects.values_list("state").annotate(count=Count("pk")))
        for state in JobState.values:
            jobs.add_metric([state], counts.get(state, 0))
        yield jobs
        oldest = Job.objects.filter(state=JobState.QUEUED).aggregate(at=Min("created_at"))["at"]
        swept = last_sweep()
        for name, meaning, value in (
            ("oldest_queued_job_seconds", "How long it has waited.", _seconds_since(oldest) if oldest else 0),
            ("last_sweep_seconds", "Since a worker last did the scheduler's chores.", _seconds_since(swept)),
            ("answers", "Answers stored.", AnswerCount.objects.total()),
            ("unscreened_answers", "Answers that await the filters.", Answer.objects.filter(screened=False).count()),
            ("active_leases", "Items in workers' hands.", Lease.objects.filter(state=LeaseState.ACTIVE).count()),
            ("disk_free_bytes", "In this server's data folder.", shutil.disk_usage(settings.DATA_DIR).free),
        ):
            yield GaugeMetricFamily(f"deixis_{name}", meaning, value=value)


def _seconds_since(moment: datetime | None) -> float:
    return (timezone.now() - moment).total_seconds() if moment else float("inf")


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return HttpResponse("Metrics are off. DEIXIS_METRICS_TOKEN turns them on.\n", "text/plain", 404)
    given = request.headers.get("Authorization", "").rpartition(" ")[2]
    if not constant_time_compare(given, settings.METRICS_TOKEN):
        count_wrong_secret(request, given or "nothing")
        advice = "Send Authorization: Bearer, a space, and the metrics token.\n"
        return HttpResponse(advice, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(DatabaseCollector())
    registry.register(MultiProcessCollector(None) if os.environ.get("PROMETHEUS_MULTIPROC_DIR") else REGISTRY)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


class RequestMetricsMiddleware:
    """Count and log requests by route, never by path, which may hold a secret link."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = self._get_response(request)
        seconds, status = time.perf_counter() - started, response.status_code
        route = _route_label(request.resolver_match.route) if request.resolver_match else "other"
        method = request.method if request.method in _METHODS else "other"
        if settings.METRICS_TOKEN:
            REQUESTS.labels(method, route, status).inc()
            REQUEST_SECONDS.labels(route).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        logger.info("%(method)s %(route)s %(status)s in %(ms)s ms", fields, extra={"fields": fields})
        return response


@cache
def _route_label(route: str) -> str:
    return "/" + re.sub(r"\(\?P<(\w+)>[^)]*\)|<\w+:(\w+)>", r"{\1\2}", route).strip("^$")
