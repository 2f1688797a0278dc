import logging
import re
import time
from collections.abc import Callable
from functools import cache

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from prometheus_client import Counter, Histogram

logger = logging.getLogger("deixis.requests")

REQUESTS = Counter("deixis_requests", "Requests answered.", ["method", "route", "status"])
SECONDS = Histogram("deixis_request_seconds", "Time until a reply began.", ["route"])
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class RequestRecord:
    """Counts and logs requests by route, never by path, which may hold a secret link."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = self._get_response(request)
        seconds, status = time.perf_counter() - started, response.status_code
        route = _readable(request.resolver_match.route) if request.resolver_match else "other"
        method = request.method if request.method in _METHODS else "other"
        if settings.METRICS_TOKEN:
            REQUESTS.labels(method, route, status).inc()
            SECONDS.labels(route).observe(seconds)
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
        logger.info("%(method)s %(route)s %(status)s in %(ms)s ms", fields, extra={"fields": fields})
        return response


@cache
def _readable(route: str) -> str:
    return "/" + re.sub(r"\(\?P<(\w+)>[^)]*\)|<\w+:(\w+)>", r"{\1\2}", route).strip("^$")
