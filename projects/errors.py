"""The errors that refuse a request. Bad input is Django's ValidationError, keyed by field; these are the others."""

import errno
import math

from django.core.exceptions import ValidationError


class Conflict(Exception):
    """The request is well formed, but the present state does not allow it."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


class RateLimited(Exception):
    """The caller has used up a limit, and must wait."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = math.ceil(seconds)


def invalid(field: str, message: str) -> ValidationError:
    return ValidationError({field: [message]})


def refusal_message(refusal: Conflict | ValidationError) -> str:
    return refusal.message if isinstance(refusal, Conflict) else " ".join(refusal.messages)


def is_full_disk(error: BaseException) -> bool:
    """Recognise the system's, SQLite's and PostgreSQL's report of a full disk."""
    cause = error.__cause__
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or "SQLITE_FULL" in (getattr(one, "sqlite_errorname", None) for one in (error, cause))
        or getattr(cause, "sqlstate", None) == "53100"
    )
