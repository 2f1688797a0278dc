"""Token authentication for the REST API."""

import re
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from crowd.models import Worker
from crowd.workers.invitations import worker_with_token
from projects.attempt_limits import count_wrong_secret
from projects.credentials import WORKER_TOKEN_PREFIX, staff_with_token
from projects.models import Staff

USUAL_HEADER = re.compile(r"Token (\w+)", re.ASCII)


class TokenAuthentication(authentication.TokenAuthentication):
    """`Authorization: Token …`, for staff and workers alike."""

    def authenticate(self, request: Request) -> tuple[Any, Any] | None:
        try:
            # DRF would first make a dictionary of all the headers.
            if usual := USUAL_HEADER.fullmatch(request.META.get("HTTP_AUTHORIZATION", "")):
                return self.authenticate_credentials(usual[1])
            return super().authenticate(request)
        except exceptions.AuthenticationFailed:
            count_wrong_secret(request, request.META["HTTP_AUTHORIZATION"])
            raise

    def authenticate_credentials(self, key: str) -> tuple[Staff | Worker, None]:
        holder = worker_with_token(key) if key.startswith(WORKER_TOKEN_PREFIX) else staff_with_token(key)
        if holder is None:
            raise exceptions.AuthenticationFailed("This token is unknown, or has expired or been replaced.")
        return holder, None


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "header", "name": "Authorization", "description": "Token, a space, the token."}


class IsWorker(permissions.BasePermission):
    message = "This route is for workers."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.user, Worker)
