from django.conf import settings
from django.http import HttpRequest


def public_url(path: str, request: HttpRequest) -> str:
    """The address to give to someone else: the configured one, else the one by which the caller reached us."""
    return settings.PUBLIC_URL + path if settings.PUBLIC_URL else request.build_absolute_uri(path)
