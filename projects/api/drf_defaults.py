"""The parser, renderer, negotiation and pagination that the REST_FRAMEWORK setting names.

DRF loads them while its own views are still being imported, so they cannot be in base.py.
"""

import json
import math
from collections.abc import Iterable
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import PageNumberPagination
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request

MAX_JSON_DEPTH = 32


class Pagination(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


class IgnoreAcceptHeader(DefaultContentNegotiation):
    """Ignore what the client says it accepts, since downloads have one type each and errors are JSON."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class Utf8JsonRenderer(JSONRenderer):
    def render(self, data: Any, *args: Any, **kwargs: Any) -> bytes:
        try:
            return super().render(data, *args, **kwargs)
        except UnicodeEncodeError:
            # An error message quotes half a surrogate pair from the request, which only an escape can carry.
            return json.dumps(data, cls=self.encoder_class).encode()


class StrictJsonParser(JSONParser):
    """Refuse JSON that Python reads but could not store or write back: 1e999, and endless nesting."""

    def parse(self, stream: IO[Any], *args: Any, **kwargs: Any) -> Any:
        try:
            body = super().parse(stream, *args, **kwargs)
            _require_storable(body, MAX_JSON_DEPTH)
        except RecursionError:
            raise ParseError(f"The JSON is nested more than {MAX_JSON_DEPTH} deep.") from None
        return body


def parse_storable(content: bytes) -> object:
    """Return what `StrictJsonParser` would for a body in UTF-8, or None where it would refuse the body."""
    try:
        _require_storable(body := json.loads(content.decode()), MAX_JSON_DEPTH)
    except (ValueError, RecursionError, ParseError):
        return None
    return body


def _require_storable(value: object, depth_left: int) -> None:
    if depth_left < 0:
        raise RecursionError
    if isinstance(value, float) and not math.isfinite(value):
        raise ParseError("A number in the JSON is too large.")
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            _require_storable(member, depth_left - 1)
