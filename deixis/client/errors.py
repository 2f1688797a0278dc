"""The client's errors, and reading the server's message from a reply."""

import html
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import requests

_MARKUP = re.compile(r"<(head|script|style)\b.*?</\1\s*>|<[^<>]*>", re.DOTALL | re.IGNORECASE)
_PAGE_CHARACTERS = 20_000


class DeixisError(Exception):
    """A call failed. `may_be_done` is true for a write that the server may have carried out all the same."""

    may_be_done = False

    def __str__(self) -> str:
        doubt = " The request may have been carried out, so check before you repeat it." if self.may_be_done else ""
        return super().__str__() + doubt


class ApiError(DeixisError):
    """The reply had an error's `status`. `body` is its JSON, which is empty if something other than Deixis sent it."""

    def __init__(self, message: str, status: int = 0, body: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self.body = body or {}
        self.reason: str | None = self.body.get("reason") if status == 409 and isinstance(self.body, dict) else None


class JobError(DeixisError):
    """A job failed or was cancelled, or had not ended when the time to wait for it was up."""

    def __init__(self, message: str, job: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.job = job or {}


def printable(text: str) -> str:
    """Blank out the control characters of a text that someone else wrote, which a terminal would obey."""
    return "".join(one if one.isprintable() else " " for one in text)


def without_query(url: str) -> str:
    """Return an address for a message. Its query can hold a searched text, or the signature of a link."""
    return url.partition("?")[0]


def error_of(response: requests.Response) -> ApiError:
    """Return the error for a reply that is a refusal, or is not from the API at all."""
    try:
        body = response.json()
    except ValueError:
        body = None
    if response.is_redirect:
        target = without_query(response.headers["Location"])
        message = f"The request was redirected to {target}. Check the server's address."
    elif body and isinstance(body, dict | list):
        message = " ".join(_messages(body.get("detail", body) if isinstance(body, dict) else body))
    else:
        text = html.unescape(_MARKUP.sub(" ", response.text[:_PAGE_CHARACTERS]))
        text = textwrap.shorten(printable(text), 300)
        advice = "Check the server's address." if response.status_code < 500 else "It may be from a proxy."
        message = f'The reply is not the API\'s JSON: "{text or response.reason}". {advice}'
    if wait := response.headers.get("Retry-After"):
        message += f" Retry-After: {wait}."
    request = f"{response.request.method} {without_query(response.url)}"
    return ApiError(f"{request} got {response.status_code}: {printable(message)}", response.status_code, body)


def _messages(errors: Any, field: str = "") -> Iterator[str]:
    """Yield each message of a nested error, after the path of its field, as in `questions.0.label`."""
    if isinstance(errors, dict):
        for name, inner in errors.items():
            yield from _messages(inner, field if name == "non_field_errors" else f"{field}.{name}")
    elif isinstance(errors, list):
        for index, inner in enumerate(errors):
            yield from _messages(inner, field if isinstance(inner, str) else f"{field}.{index}")
    else:
        yield f"{field[1:]}: {errors}" if field else str(errors)
