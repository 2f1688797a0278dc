"""Replies to requests that reach no view, or break one: JSON under /api/, and a page elsewhere."""

import logging

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware import common
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import ngettext
from django.views import defaults

from projects.errors import RateLimited, is_full_disk

logger = logging.getLogger(__name__)


class CommonMiddleware(common.CommonMiddleware):
    def should_redirect_with_slash(self, request: HttpRequest) -> bool:
        # Clients follow a redirect with a GET, which would look like success while nothing was written.
        return request.method in ("GET", "HEAD") and super().should_redirect_with_slash(request)


def error_response(request: HttpRequest, status: int, cause: str, retry_seconds: int | None = None) -> HttpResponse:
    if request.path.startswith("/api/"):
        response: HttpResponse = JsonResponse({"detail": cause}, status=status)
    else:
        # The page is rendered without the request, whose session would need the database.
        page = render_to_string("refused.html", {"cause": cause, "language": translation.get_language()})
        response = HttpResponse(page, status=status)
    if retry_seconds:
        response["Retry-After"] = retry_seconds
    return response


def rate_limited_response(request: HttpRequest, seconds: int) -> HttpResponse:
    with translation.override(translation.get_language_from_request(request)):
        cause = ngettext(
            "Too many attempts or requests. Please try again in %(seconds)d second.",
            "Too many attempts or requests. Please try again in %(seconds)d seconds.",
            seconds,
        )
        return error_response(request, 429, cause % {"seconds": seconds}, seconds)


def known_failure_response(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """Tell clients what they can do about a rate limit, a full disk or a database that is away."""
    if isinstance(error, RateLimited):
        return rate_limited_response(request, error.seconds)
    if is_full_disk(error):
        logger.error("The disk is full: %s %s: %s", request.method, request.path, error)
        return error_response(request, 507, "The server's disk is full. Try again once its operator has made room.", 60)
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database failed: %s %s", request.method, request.path, exc_info=error)
        return error_response(request, 503, "The server's database is not answering. Please try again shortly.", 5)
    return None


class KnownFailureMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return known_failure_response(request, error)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        address = settings.PUBLIC_URL or "localhost, until DEIXIS_PUBLIC_URL is set"
        return HttpResponse(f"This server answers only as {address}.\n", status=400, content_type="text/plain")
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": "The request is too large or malformed."}, status=400)
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith("/api/"):
        advice = "They are listed at /api/v1/docs/." if request.path.endswith("/") else "Is its final / missing?"
        return JsonResponse({"detail": f"There is no such route. {advice}"}, status=404)
    return defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": "The server failed. Its log has the cause."}, status=500)
    return defaults.server_error(request)
