"""How workers are known elsewhere. An app that keeps such ids registers here, so that crowd can show and erase them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Q

from crowd.marketplace import marketplace
from crowd.models import Worker
from projects.models import Project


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


def names_of(worker_ids: Collection[int]) -> Iterator[tuple[int, str]]:
    """Yield each name and outside id of these workers, in any project, with its worker's id."""
    yield from Worker.objects.filter(pk__in=worker_ids, erased_at=None).values_list("pk", "name")
    yield from marketplace().given_names().filter(worker__in=worker_ids).values_list("worker", "name")
    for source in IDENTITY_SOURCES.values():
        yield from source.ids_of(worker_ids).items()


def names_given_to(projects: Iterable[Project], worker_ids: Collection[int]) -> dict[int, set[str]]:
    """Return, by worker, the names that they gave to these projects."""
    names: dict[int, set[str]] = {}
    given = marketplace().given_names().filter(project__in=projects, worker__in=worker_ids)
    for worker_id, name in given.values_list("worker", "name"):
        names.setdefault(worker_id, set()).add(name)
    return names


def names_containing(text: str) -> Iterator[tuple[int, str]]:
    """Yield each name that has the text in it, in any project, with its worker's id."""
    yield from Worker.objects.filter(name__icontains=text).values_list("pk", "name")
    yield from marketplace().given_names().filter(name__icontains=text).values_list("worker", "name")


def name_contains(text: str, projects: Iterable[Project]) -> Q:
    """Match the workers who have the text in their name, or in a name that they gave to one of these projects."""
    given = marketplace().given_names().filter(project__in=projects, name__icontains=text)
    return Q(name__icontains=text) | Q(pk__in=given.values("worker"))
