"""Middleware that limits the rate and the size of requests, before their body is read."""

import shutil
import threading
import time
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from deixis.error_responses import error_response, rate_limited_response
from projects.apps import MAX_NUMBER_DIGITS
from projects.attempt_limits import client_address
from projects.credentials import staff_with_token

BURST_SECONDS = 100
# This much of the disk is left for answers, whatever is uploaded.
RESERVED_BYTES = 256 * 1024**2
_MAX_CALLERS = 50_000


class RateLimitMiddleware(MiddlewareMixin):
    """Limit each token or address to DEIXIS_REQUESTS_PER_SECOND, after a burst.

    Requests are counted in each process's memory, since a write for every request would cost more than the request.
    """

    _lock = threading.Lock()

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # For each caller, when their requests so far would have ended at the permitted rate.
        self._busy_until: dict[int, float] = {}

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        caller = hash(request.META.get("HTTP_AUTHORIZATION") or client_address(request))
        now = time.monotonic()
        with self._lock:
            if len(self._busy_until) > _MAX_CALLERS:
                self._keep_busiest_callers(now)
            until = max(self._busy_until.get(caller, now), now) + 1 / settings.REQUESTS_PER_SECOND
            if until - now <= BURST_SECONDS:
                self._busy_until[caller] = until
                return None
        return rate_limited_response(request, 1)

    def _keep_busiest_callers(self, now: float) -> None:
        busy = [caller for caller, until in self._busy_until.items() if until > now]
        busy.sort(key=self._busy_until.__getitem__, reverse=True)
        self._busy_until = {caller: self._busy_until[caller] for caller in busy[: _MAX_CALLERS // 2]}


class BodySizeMiddleware(MiddlewareMixin):
    """Refuse a body that is too large. Django would write anyone's upload to disk before asking who they are."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        stated = request.META.get("CONTENT_LENGTH") or "0"
        if not stated.isdecimal() or len(stated) > MAX_NUMBER_DIGITS:
            return error_response(request, 400, "Content-Length is not a number of bytes.")
        if (size := int(stated)) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            return None
        if request.content_type != "multipart/form-data":
            return error_response(
                request, 413, "The request is too large: the limit is 2.5 MB, except for uploaded files."
            )
        if not _is_from_staff(request):
            return error_response(
                request, 413, "Only staff may upload more than 2.5 MB. Sign in, or send a valid token."
            )
        if size > settings.MAX_UPLOAD_MB * 1024**2:
            advice = "Split it, or import from a folder on the server."
            return error_response(request, 413, f"The upload is larger than {settings.MAX_UPLOAD_MB:,} MB. {advice}")
        if size + RESERVED_BYTES > shutil.disk_usage(settings.SCRATCH_DIR).free:
            return error_response(
                request, 507, f"The server's disk has no room for this upload of {size // 1024**2:,} MB."
            )
        return None


def _is_from_staff(request: HttpRequest) -> bool:
    if header := request.headers.get("Authorization", "").split():
        return staff_with_token(header[-1]) is not None or request.user.is_authenticated
    return request.user.is_authenticated
