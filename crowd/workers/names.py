"""Finding every name that a worker goes by: their own, their payment details, and a marketplace's id."""

from collections.abc import Collection, Iterable, Iterator

from django.db.models import Q

from crowd import sql
from crowd.marketplace import marketplace
from crowd.models import Worker
from projects.models import Project


def workers_by_id(worker_ids: Collection[int]) -> dict[int, Worker]:
    """Load a whole crowd, with only what lists show of each worker."""
    workers = Worker.objects.filter(pk__in=sql.listed(worker_ids)).only("name", "state", "erased_at")
    return {worker.pk: worker for worker in workers}


def names_of(worker_ids: Collection[int]) -> Iterator[tuple[int, str]]:
    """Yield each name and outside id of these workers, in any project, with its worker's id."""
    identified = Worker.objects.filter(pk__in=worker_ids, erased_at=None)
    for worker_id, name, former_names in identified.values_list("pk", "name", "former_names"):
        yield from ((worker_id, one) for one in (name, *former_names))
    yield from marketplace().given_names().filter(worker__in=worker_ids).values_list("worker", "name")
    yield from marketplace().ids_of(worker_ids).items()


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
