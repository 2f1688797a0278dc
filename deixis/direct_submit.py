"""Middleware that serves a well-formed submit itself, since it is the commonest write.

Sessions, the URL resolver and DRF's requests and responses would be about a tenth of its CPU time, and it needs none of
them. Any other request goes on to them, as does a submit with an unknown token or a body that does not parse.
"""

import re
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve

from crowd.api.auth import USUAL_HEADER
from crowd.api.work import SubmitView
from crowd.models import Worker
from crowd.workers.invitations import worker_with_token
from deixis.error_responses import known_failure_response
from projects.api.base import handle_exception
from projects.api.drf_defaults import Utf8JsonRenderer, parse_storable
from projects.apps import ID_PATTERN

_PATH = re.compile(f"/api/v1/leases/({ID_PATTERN})/submit/")
# Far below the limit of `BodySizeMiddleware`, which comes later.
_SMALL_SIZE = re.compile("[0-9]{1,5}")
_JSON = "application/json"


class DirectSubmitMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._get_response = get_response
        # Metrics and logs read its route.
        self._match = resolve("/api/v1/leases/0/submit/")

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method == "POST" and (path := _PATH.fullmatch(request.path_info)):
            request.resolver_match = self._match
            try:
                if (worker := _worker_of(request)) and (body := _body_of(request)):
                    return _submit(request, worker, body, int(path[1]))
            except Exception as error:
                if response := known_failure_response(request, error):
                    return response
                raise
        return self._get_response(request)


def _worker_of(request: HttpRequest) -> Worker | None:
    header = USUAL_HEADER.fullmatch(request.META.get("HTTP_AUTHORIZATION", ""))
    return worker_with_token(header[1]) if header else None


def _body_of(request: HttpRequest) -> dict[str, Any] | None:
    if request.META.get("CONTENT_TYPE") != _JSON or not _SMALL_SIZE.fullmatch(request.META.get("CONTENT_LENGTH", "")):
        return None
    body = parse_storable(request.body)
    return body if isinstance(body, dict) else None


def _submit(request: HttpRequest, worker: Worker, body: dict[str, Any], lease_id: int) -> HttpResponse:
    headers = {"Content-Type": _JSON, "Allow": "POST, OPTIONS"}
    view = SubmitView(
        request=request, kwargs={"id": lease_id}, headers=headers, worker=worker, body=body, is_let_in=True
    )
    with view.using_workers_language():
        try:
            status, reply = 200, view.submit(lease_id)
        except Exception as error:
            if (refusal := handle_exception(error, {})) is None:
                raise
            status, reply = refusal.status_code, refusal.data
    return HttpResponse(Utf8JsonRenderer().render(reply), status=status, headers=headers)
