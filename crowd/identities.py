"""How workers are known elsewhere. An app that keeps such ids registers here, so that crowd can show and erase them."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

from crowd.models import Seat, Worker
from formats.text import normalise
from jobs.scratch_database import batches
from projects.models import Project

NAMES_A_WORKER = "names_a_worker"
# Not one plain word, such as Rose or Will, nor a short number.
_TELLING = re.compile(r"(?=.*[\d @_]).{6,}|[^\x00-\u024f]{4,}.*", re.DOTALL)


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


class Identities:
    """The names and marketplace ids of a project's workers, as far as they could be nothing else."""

    def __init__(self, project: Project) -> None:
        workers = Worker.objects.filter(
            pk__in=Seat.objects.filter(batch__project=project).values("worker"), generated=False
        )
        known = {worker_id: [name] for worker_id, name in workers.values_list("pk", "name")}
        for source, some in product(IDENTITY_SOURCES.values(), batches(known, 5000)):
            for worker_id, elsewhere in source.ids_of(some).items():
                known[worker_id].append(elsewhere)
        self._names: dict[int | None, list[str]] = {
            worker_id: [name for name in names if _TELLING.fullmatch(name)] for worker_id, names in known.items()
        }

    def is_in(self, worker_id: int | None, text: str) -> bool:
        """Whether the worker has written their own into this text."""
        names = self._names.get(worker_id, ())
        return any(
            normalise(name) in normalise(text) and _finder([normalise(name)]).search(normalise(text)) for name in names
        )

    def removed_from(self, value: Any) -> Any:
        """For JSON that holds what admins typed."""
        finder = _finder([name for names in self._names.values() for name in names])

        def clean(part: Any) -> Any:
            if isinstance(part, dict):
                return {clean(key): clean(member) for key, member in part.items()}
            if isinstance(part, list):
                return list(map(clean, part))
            return finder.sub("[a worker]", part) if isinstance(part, str) else part

        return clean(value)


def _finder(names: Collection[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    # Not \b, which finds no edge between a Japanese name and the word after it.
    return re.compile(rf"(?<![A-Za-z0-9])(?:{choices})(?![A-Za-z0-9])", re.IGNORECASE)
