"""Parsing a JSON document, and checking and quoting the values in it."""

import json
import math
from typing import Any, BinaryIO, TypeGuard

from formats.errors import FormatError
from formats.json_files import read_json_text
from formats.text import is_storable

MAX_STRING_LENGTH = 10_000
_MAX_DEPTH = 50


def load_json(source: bytes | BinaryIO, encoding: str = "") -> Any:
    text = read_json_text(source, encoding)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut = " It seems to be cut short." if not error.doc[error.pos :].strip() else ""
        place = f"line {error.lineno}, column {error.colno}"
        raise FormatError(f"The file is not valid JSON at {place}: {error.msg.removesuffix(' at')}.{cut}") from error
    except (ValueError, RecursionError) as error:
        raise FormatError("The file is nested too deeply, or holds a number that is too long.") from error


def float_to_int(value: object) -> object:
    """Return 3 for 3.0, which pandas writes in a column with gaps. Any other value stays as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_number(value: object) -> TypeGuard[float]:
    return (is_integer(value) and abs(value) < 2**63) or (isinstance(value, float) and math.isfinite(value))


def is_integer(value: object) -> TypeGuard[int]:
    return isinstance(value, int) and not isinstance(value, bool)


def quote_value(value: object) -> str:
    """Return a value as its file spells it, short enough for a message."""
    text = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text if len(text) <= 60 else f"{text[:57]}..."


def check_storable(value: object, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise FormatError(f"It is nested more than {_MAX_DEPTH} levels deep.")
    if isinstance(value, dict | list):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            check_storable(inner, depth + 1)
    elif isinstance(value, str) and len(value) > MAX_STRING_LENGTH:
        raise FormatError(f"{quote_value(value[:100])} is longer than {MAX_STRING_LENGTH:,} characters.")
    elif isinstance(value, str) and not value.isprintable() and not is_storable(value):
        raise FormatError(f"{quote_value(value)} holds a NUL or half a surrogate pair, which cannot be stored.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise FormatError(f"It holds {quote_value(value)}, which is not a JSON number.")
