"""The two ways in which a user's file can be wrong."""

from dataclasses import dataclass


class FormatError(Exception):
    """The file as a whole cannot be used. The message names the cause."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One row that was left out, while the rest of the file was read."""

    line: int
    cause: str
