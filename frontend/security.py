from django.http import HttpResponseBase

POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'"
)


def locked_down(response: HttpResponseBase) -> HttpResponseBase:
    """For pages that show users' text or hold secrets: run only our own scripts, and keep no copy."""
    response["Content-Security-Policy"] = POLICY
    response["Cache-Control"] = "no-store"
    return response
