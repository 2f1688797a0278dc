"""How workers are known elsewhere. An app that keeps such ids registers here, so that crowd can show and erase them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class IdentitySource:
    # A column's name in whitelist and payout files, such as prolific_id.
    column: str
    ids_of: Callable[[Collection[int]], dict[int, str]]
    # The worker who has this id. One is made if need be, so that a list can be imported before its people arrive.
    # Raises ValidationError for a malformed id.
    worker_for: Callable[[str], int]


IDENTITY_SOURCES: dict[str, IdentitySource] = {}
# Each is called with a worker's id, in the transaction that erases their identity.
ERASERS: list[Callable[[int], None]] = []
# Each is called with a worker's id just before that transaction, for slow work that needs their name.
BEFORE_ERASURE: list[Callable[[int], None]] = []


def register_identity_source(source: IdentitySource) -> None:
    IDENTITY_SOURCES[source.column] = source


def register_eraser(erase: Callable[[int], None]) -> None:
    ERASERS.append(erase)
