"""Deleting a row with everything that refers to it, and freeing the stored files of all those rows.

What refers to a row is read from Django's relations, so a new model needs no entry here. An app registers only which
files its rows own, and why a row of a lower app must stay.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import SET_NULL, ForeignObjectRel, Model, QuerySet
from django.http import Http404

from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import delete_stored_folder
from jobs.models import UNFINISHED, Job
from jobs.registry import JobType
from projects.errors import Conflict
from projects.etags import Facts, etag_of, require_etag
from projects.models import Project, Staff

Row = TypeVar("Row", bound=Model)
# The names of files or folders to free, by the label of the model whose rows owned them.
FileNames = dict[str, list[str]]

ROWS_AT_ONCE = 500
_MAX_NAMED = 5


@dataclass(frozen=True)
class DeletionPreview:
    facts: Facts
    # A sentence for each thing that still needs the row, saying what to do about it.
    obstacles: list[str]

    @property
    def etag(self) -> str:
        return etag_of(self.facts)

    def require_allowed(self, etag: str | None) -> None:
        if self.obstacles:
            raise Conflict("in_use", " ".join(["Nothing was deleted.", *self.obstacles]))
        require_etag(etag, self.facts)


@dataclass(frozen=True)
class Deleter(Generic[Row]):
    """How one kind of row is deleted, for the REST API and the console alike."""

    preview: Callable[[Staff, Row], DeletionPreview]
    # It takes an etag, and returns the job that does the rest, if there is one.
    delete: Callable[[Staff, Row, str | None], Job | None]


def _delete_folders(context: JobContext, folders: Sequence[str]) -> None:
    for folder in folders:
        delete_stored_folder(context, folder)


@dataclass(frozen=True)
class OwnedFiles:
    """The stored files of a model's rows. They are named before the rows are deleted, and freed afterwards."""

    model: type[Model]
    names: Callable[[QuerySet[Any]], Iterable[str]]
    # It must be safe to repeat.
    free: Callable[[JobContext, Sequence[str]], None] = _delete_folders


_owned_files: dict[str, OwnedFiles] = {}
_obstacle_finders: dict[type[Model], list[Callable[[Any], Iterable[str]]]] = defaultdict(list)


def register_owned_files(files: OwnedFiles) -> None:
    _owned_files[files.model._meta.label] = files


def register_obstacles(model: type[Row], find: Callable[[Row], Iterable[str]]) -> None:
    """Keep a row of this model from being deleted for as long as `find` yields a sentence about it."""
    _obstacle_finders[model].append(find)


def registered_obstacles(row: Model) -> list[str]:
    return [sentence for find in _obstacle_finders[type(row)] for sentence in find(row)]


def folders_by_id(parent: str) -> Callable[[QuerySet[Any]], list[str]]:
    """Return the `names` of a model whose rows each own the folder `parent`/id."""
    return lambda rows: [f"{parent}/{pk}" for pk in rows.values_list("pk", flat=True)]


def name_some(names: Iterable[object]) -> str:
    """Return the first few names, joined by commas, and how many more there are."""
    every = [str(name) for name in names]
    more = f" and {len(every) - _MAX_NAMED:,} more" if len(every) > _MAX_NAMED else ""
    return ", ".join(every[:_MAX_NAMED]) + more


def unfinished_job_obstacles(jobs: QuerySet[Job]) -> list[str]:
    unfinished = jobs.filter(state__in=UNFINISHED, parent=None).order_by("id").values_list("title", "pk")
    named = name_some(f"{title} (job {pk})" for title, pk in unfinished)
    return [f"Jobs are unfinished: {named}. Wait for them, or cancel them."] if named else []


def lock_for_deletion(row: Row) -> Row:
    """Lock a row so that nothing new can come to refer to it, and return it as it now is."""
    if present := type(row)._base_manager.select_for_update().filter(pk=row.pk).first():
        return present
    raise Http404("This has already been deleted.")


def delete_with_dependents(row: Model) -> FileNames:
    """Delete the row and all that refers to it, within the caller's transaction, and return their files."""
    files: FileNames = defaultdict(list)
    for model, ids in dependent_chunks(type(row), [row.pk]):
        for label, names in delete_chunk(model, ids).items():
            files[label] += names
    return {**files, **delete_chunk(type(row), [row.pk])}


def dependent_chunks(
    model: type[Model], ids: Sequence[int], job: Job | None = None
) -> Iterator[tuple[type[Model], list[int]]]:
    """Yield the rows that refer to these, each chunk after those that refer to it. Delete each before taking the next.

    A project's deletion gives its own `job`, which is spared.
    """
    for relation in _relations_to(model):
        child, field = relation.field.model, relation.field.name
        referring = child._base_manager.filter(**{f"{field}__in": ids}).order_by()
        if job and child is Job:
            referring = referring.exclude(pk=job.pk)
        if _only_loses_its_reference(relation):
            referring.update(**{field: None})
            continue
        while chunk := list(referring.values_list("pk", flat=True)[:ROWS_AT_ONCE]):
            yield from dependent_chunks(child, chunk, job)
            yield child, chunk


def delete_chunk(model: type[Model], ids: Sequence[int]) -> FileNames:
    """Delete rows to which nothing refers any more, and return their files."""
    label, files = model._meta.label, {}
    if label in _owned_files and (names := list(_owned_files[label].names(model._base_manager.filter(pk__in=ids)))):
        files[label] = names
    table, key = (connection.ops.quote_name(str(name)) for name in (model._meta.db_table, model._meta.pk.column))
    # Django's own delete would load every row and look for its dependents again, and the ledger's model refuses it.
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table} WHERE {key} IN ({', '.join(['%s'] * len(ids))})", list(ids))
    return files


@cache
def _relations_to(model: type[Model]) -> list[ForeignObjectRel]:
    # A many-to-many relation is also listed as the hidden foreign keys of its table.
    fields = model._meta.get_fields(include_hidden=True)
    return [field for field in fields if isinstance(field, ForeignObjectRel) and not field.many_to_many]


def _only_loses_its_reference(relation: ForeignObjectRel) -> bool:
    """Return whether the referring rows stand by themselves, as do a later release and a project's staff account."""
    child = relation.field.model
    stands_alone = relation.on_delete is SET_NULL or child is relation.model or not belongs_to_a_project(child)
    return relation.field.null and stands_alone


@cache
def belongs_to_a_project(model: type[Model]) -> bool:
    keys = [field for field in model._meta.concrete_fields if field.is_relation]
    return any(key.name == "project" or (not key.null and belongs_to_a_project(key.related_model)) for key in keys)


def free_files(context: JobContext, files: FileNames) -> None:
    for label, names in files.items():
        _owned_files[label].free(context, names)


def start_freeing(actor: Staff, project: Project, what: str, files: FileNames) -> Job:
    return enqueue(actor, project, FREE_FILES, f"Free the files of {what}", files=files)


def _run_freeing(context: JobContext) -> dict[str, Any]:
    free_files(context, context.job.parameters["files"])
    return {}


FREE_FILES = JobType("free_files", _run_freeing, in_order=False, can_be_cancelled=False)
