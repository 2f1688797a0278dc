"""Refusals. Bad input is Django's ValidationError, keyed by field; these are the others."""

from django.core.exceptions import ValidationError


class Conflict(Exception):
    """The request is well formed, but the present state does not allow it."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message


def invalid(field: str, message: str) -> ValidationError:
    return ValidationError({field: [message]})
