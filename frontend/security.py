"""The security headers of pages, and the middleware that sets them."""

from django.http import HttpResponseBase

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'"
)


def with_security_headers(response: HttpResponseBase) -> HttpResponseBase:
    """Let a page that shows users' text or holds secrets run only our own scripts, and keep it out of caches."""
    response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response["Cache-Control"] = "no-store"
    return response
