"""The security headers of pages, and the middleware that sets them."""

from django.http import HttpRequest, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'"
)


def with_security_headers(response: HttpResponseBase) -> HttpResponseBase:
    """Let a page that shows users' text or holds secrets run only our own scripts, and keep it out of caches."""
    response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response["Cache-Control"] = "no-store"
    return response


class ContentPolicyMiddleware(MiddlewareMixin):
    """Set the policy on pages and drawings that have none. Swagger UI needs inline code, and shows no user's text."""

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if response.get("Content-Type", "").startswith(("text/html", "image/svg")) and request.path != "/api/v1/docs/":
            response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        return response


class AssumeHttpsMiddleware(MiddlewareMixin):
    """Assume HTTPS behind a proxy that does not say how it was reached, or a redirect would go round for ever."""

    def process_request(self, request: HttpRequest) -> None:
        if not request.path.startswith("/api/"):
            request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
