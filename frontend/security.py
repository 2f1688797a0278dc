from django.http import HttpResponseBase

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'"
)


def with_security_headers(response: HttpResponseBase) -> HttpResponseBase:
    """For pages that show users' text or hold secrets: run only our own scripts, and keep no copy."""
    response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response["Cache-Control"] = "no-store"
    return response
