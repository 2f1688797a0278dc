"""Replies to requests that reach no view, or break one: JSON under /api/, and a page elsewhere."""

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware import common
from django.views import defaults


class CommonMiddleware(common.CommonMiddleware):
    def should_redirect_with_slash(self, request: HttpRequest) -> bool:
        # Clients follow a redirect with a GET, which would look like success while nothing was written.
        return request.method in ("GET", "HEAD") and super().should_redirect_with_slash(request)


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
