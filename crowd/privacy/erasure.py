"""Erasing a picture, a dialog's media or a text: the request, its job, and the registry of each app's part in it.

The request takes the items and answers out of use at once. The job then destroys the copies, and the source last, so
that an attempt which is cut off can still tell what to look for.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd import sql
from crowd.batches.slots import end_leases, set_withdrawn
from crowd.imports.job import IMPORT
from crowd.models import Answer, Erasure, ErasureKind, Flag, FlagState, Item, Lease, LeaseState, Onboarding, Tombstone
from crowd.pay.takedowns import take_down_leases
from crowd.privacy.purge import purge_database, request_purge
from formats.errors import FormatError
from formats.images import PreparedImage, prepare_image
from jobs.actions import enqueue, run_again
from jobs.context import JobContext, JobFailed
from jobs.files import ABANDONED_UPLOAD_SECONDS, chunked, delete_abandoned_scratch, delete_half_received_uploads
from jobs.models import Job, JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.content_store import delete_unless_used, files_in, read_stored, sha256_of, unused_copies
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

MEDIA_KINDS = (ErasureKind.PICTURE, ErasureKind.DIALOG_MEDIA)
WAS_ERASED = "It was erased from this project, and cannot be imported again."

_CHUNK = 2000
_LONGEST_PAUSE_MINUTES = 60
_OPEN_STATES = (LeaseState.ACTIVE, LeaseState.RETURNED)


@dataclass(frozen=True)
class Scope:
    """All that one erasure covers. Its lists are sorted."""

    project: Project
    kind: str
    # These go out of use for good.
    item_ids: Sequence[int] = ()
    # The named answers, the answers to the items, and all that were derived from them.
    answer_ids: Sequence[int] = ()
    # The files to destroy.
    storage_names: Sequence[str] = ()
    # It is stored for good, so it holds only ids, offsets and hashes. `answers` lists those whose own text goes, and
    # `digests` the hashes that get a tombstone beside those of the files.
    details: Mapping[str, Any] = field(default_factory=dict)
    # A preview has none.
    erasure_id: int | None = None

    @cached_property
    def sha256s(self) -> set[str]:
        return set(map(sha256_of, self.storage_names))

    @property
    def digests(self) -> set[str]:
        return {*self.sha256s, *self.details.get("digests", ())}

    @cached_property
    def texts(self) -> list[str]:
        """The texts or paths to erase, as long as their source has them."""
        return [text for eraser in _erasers_for(self) for text in eraser.texts(self)]

    def including(self, item_ids: Iterable[int], storage_names: Iterable[str], **details: Iterable[Any]) -> "Scope":
        """Return this scope with more items and files, and with more members in these lists of its details."""
        lists = {name: sorted({*self.details.get(name, ()), *more}) for name, more in details.items()}
        return replace(
            self,
            item_ids=sorted({*self.item_ids, *item_ids}),
            storage_names=sorted({*self.storage_names, *storage_names}),
            details={**self.details, **lists},
        )


@dataclass(frozen=True)
class Eraser:
    """One app's part in the erasures of some kinds."""

    name: str
    kinds: Collection[str]
    # The job calls it outside any transaction. It must be safe to repeat.
    erase: Callable[[JobContext, Scope], None]
    facts: Callable[[Scope], Facts] = lambda scope: {}
    # A sentence for each thing that should be gone and is not.
    leftovers: Callable[[Scope], Iterable[str]] = lambda scope: ()
    # It is called under the project's lock, by the request and again if the scope has grown since. It must be quick.
    mark: Callable[[Scope], None] = lambda scope: None
    texts: Callable[[Scope], Iterable[str]] = lambda scope: ()
    # It adds whatever else of its app shows the same thing.
    widen: Callable[[Scope], Scope] = lambda scope: scope
    # It erases what the others' copies were made from, so it runs after them.
    is_source: bool = False


ERASERS: dict[str, Eraser] = {}


def register_eraser(eraser: Eraser) -> None:
    ERASERS[eraser.name] = eraser


def _erasers_for(scope: Scope) -> list[Eraser]:
    return sorted((one for one in ERASERS.values() if scope.kind in one.kinds), key=lambda one: one.is_source)


def make_scope(
    project: Project,
    kind: str,
    *,
    item_ids: Iterable[int] = (),
    answer_ids: Iterable[int] = (),
    storage_names: Iterable[str] = (),
    **details: Any,
) -> Scope:
    """Return the scope of erasing these, with all that shows the same thing or was derived from them."""
    if named := sorted(answer_ids):
        details.setdefault("answers", named)
    return _completed(Scope(project, kind, sorted(item_ids), named, sorted(set(storage_names)), details))


def scope_of(erasure: Erasure) -> Scope:
    item_ids, answer_ids = (sorted(rows.values_list("pk", flat=True)) for rows in (erasure.items, erasure.answers))
    return Scope(
        erasure.project, erasure.kind, item_ids, answer_ids, erasure.storage_names, erasure.details, erasure.pk
    )


def _completed(scope: Scope) -> Scope:
    narrower = None
    while scope != narrower:
        narrower = scope
        for eraser in _erasers_for(scope):
            scope = eraser.widen(scope)
    return _with_derived(scope)


def _with_derived(scope: Scope) -> Scope:
    items, answers = set(scope.item_ids), set(scope.answer_ids)
    new_items, new_answers = set(items), set(answers)
    while new_items or new_answers:
        new_answers |= _ids_where(Answer.objects.all(), "item", new_items) - answers
        answers |= new_answers
        new_items, new_answers = _ids_where(Item.objects.all(), "source", new_answers) - items, set()
        items |= new_items
    return replace(scope, item_ids=sorted(items), answer_ids=sorted(answers))


def _ids_where(rows: QuerySet[Any], column: str, ids: Collection[int]) -> set[int]:
    return set(rows.filter(**{f"{column}__in": sql.listed(sorted(ids))}).values_list("pk", flat=True) if ids else ())


def erasure_facts(scope: Scope) -> Facts:
    """List what an erasure would touch."""
    facts: dict[str, object] = {
        "Items taken out of use": len(scope.item_ids),
        "Which items": list(scope.item_ids),
        "Answers left out of releases, and still paid": len(scope.answer_ids),
    }
    if shown := sum(len(entries) for _, _, entries in _onboarding_entries(scope)):
        facts["Onboarding examples and questions deleted"] = shown
    # The source's facts come before those of its copies.
    for eraser in sorted(_erasers_for(scope), key=lambda one: not one.is_source):
        facts |= eraser.facts(scope)
    return facts


def count_erasures(project_id: int) -> int:
    return Erasure.objects.filter(project=project_id).count()


def erased_since(project_id: int, count: int) -> bool:
    """Take the project's lock, and say whether an erasure was asked for since `count_erasures` gave this count."""
    lock_project(project_id)
    return count_erasures(project_id) != count


def start_erasure(
    actor: Staff | None, project: Project, find_scope: Callable[[], Scope], etag: str | None = None
) -> Erasure:
    """Take a scope out of use, and queue the job that erases it. `find_scope` refuses what is erased already."""
    while True:
        # Finding the scope and its facts may read files, so it is done before the transaction.
        count = count_erasures(project.pk)
        scope = find_scope()
        require_etag(etag, erasure_facts(scope))
        with transaction.atomic():
            if erased_since(project.pk, count):
                continue
            job = enqueue(actor or _stand_in_owner(project), project, ERASE, f"Erase {ErasureKind(scope.kind).label}")
            erasure = Erasure.objects.create(project=project, kind=scope.kind, job=job, created_by=actor)
            scope = _with_derived(replace(scope, erasure_id=erasure.pk))
            _cover(erasure, scope)
            audit(actor, "erasure.start", project, erasure=erasure.pk, kind=scope.kind, job=job.pk)
            return erasure


def _stand_in_owner(project: Project) -> Staff:
    """Return an owner for a job that follows from a worker's withdrawal. A project being deleted has no members."""
    member = min(project.members.all(), key=lambda one: (not one.is_admin, one.pk), default=None)
    return member or project.jobs.latest("pk").created_by


def _cover(erasure: Erasure, scope: Scope) -> None:
    """Record the scope, and take it out of use. Needs the project's lock."""
    erasure.storage_names, erasure.details = scope.storage_names, scope.details
    erasure.save(update_fields=["storage_names", "details"])
    for some in chunked(scope.answer_ids, _CHUNK):
        erasure.answers.add(*some)
    for some in chunked(scope.item_ids, _CHUNK):
        erasure.items.add(*some)
    _take_out_of_use(scope.item_ids)
    for some in chunked(scope.details.get("answers", ()), _CHUNK):
        Answer.objects.filter(pk__in=some).update(erased=True)
    for onboarding, name, entries in _onboarding_entries(scope):
        setattr(onboarding, name, [entry for entry in getattr(onboarding, name) if entry not in entries])
        onboarding.save(update_fields=[name])
    tombstones = (Tombstone(project=scope.project, digest=digest) for digest in sorted(scope.digests))
    Tombstone.objects.bulk_create(tombstones, ignore_conflicts=True)
    for eraser in _erasers_for(scope):
        eraser.mark(scope)


def _open_leases(item_ids: Sequence[int]) -> QuerySet[Lease]:
    return Lease.objects.filter(item__in=item_ids, state__in=_OPEN_STATES).order_by("batch", "pk")


def _take_out_of_use(item_ids: Sequence[int]) -> None:
    chunks = list(chunked(item_ids, _CHUNK))
    # Leases are locked before any batch, as everywhere. This waits for the submits that are under way.
    for some in chunks:
        list(_open_leases(some).select_for_update(no_key=True).values_list("pk"))
    for some in chunks:
        items = Item.objects.filter(pk__in=some)
        set_withdrawn(list(items), True)
        items.update(removed=True, erased=True)
        Flag.objects.filter(item__in=some, state=FlagState.OPEN).update(state=FlagState.UPHELD)
        # Waiting now for a lease that was claimed meanwhile could deadlock. The job ends any that is passed over.
        leases = _open_leases(some).select_for_update(no_key=True, skip_locked=True)
        for lease_id, batch_id, state in list(leases.values_list("pk", "batch", "state")):
            if state == LeaseState.ACTIVE:
                take_down_leases(batch_id, [lease_id])
            else:
                # A returned answer has earned already.
                end_leases(batch_id, [lease_id], LeaseState.SUBMITTED)


def _onboarding_entries(scope: Scope) -> Iterator[tuple[Onboarding, str, list[Any]]]:
    """Yield the examples and the questions that show one of the items, with their onboarding and its field."""
    item_ids = set(scope.item_ids)
    for onboarding in scope.project.onboardings.all():
        for name in ("examples", "questions"):
            if entries := [entry for entry in getattr(onboarding, name) if entry["item"] in item_ids]:
                yield onboarding, name, entries


def _run(context: JobContext) -> dict[str, Any]:
    erasure = Erasure.objects.select_related("project").get(job=context.job)
    # An earlier attempt may have died between finishing and saying so.
    if erasure.finished_at is None:
        _erase(context, _catch_up(context, erasure))
        Erasure.objects.filter(pk=erasure.pk).update(finished_at=timezone.now())
    return {"items": erasure.items.count(), "answers": erasure.answers.count(), "files": len(erasure.storage_names)}


def _catch_up(context: JobContext, erasure: Erasure) -> Scope:
    """Add to the scope what an import or a submit that was under way has added since the request."""
    recorded = scope_of(erasure)
    scope = _completed(recorded)
    with context.commit():
        lock_project(erasure.project_id)
        _take_out_of_use(scope.item_ids)
        scope = _with_derived(scope)
        if scope != recorded:
            _cover(erasure, scope)
    return scope


def _erase(context: JobContext, scope: Scope) -> None:
    erasers = _erasers_for(scope)
    for done, eraser in enumerate(erasers):
        context.progress(0.8 * done / len(erasers), f"Erasing from {eraser.name}")
        eraser.erase(context, scope)
    context.progress(0.8, "Deleting the files")
    for some in chunked(scope.item_ids, _CHUNK):
        Lease.objects.filter(item__in=some).exclude(draft="").update(draft="")
    delete_unless_used(scope.storage_names)
    _delete_abandoned_uploads(scope.project)
    delete_abandoned_scratch(context.job)
    if left := list(_leftovers(scope_of(Erasure.objects.get(pk=scope.erasure_id or 0)))):
        raise JobFailed(f"The erasure is not complete, and will be tried again. {' '.join(left)}")
    request_purge()
    purge_database(lambda message: context.progress(0.9, message))


def _delete_abandoned_uploads(project: Project) -> None:
    """Delete the uploads that a killed process left: those of the project's ended imports, and those of no job."""
    # They are listed first, since an upload is stored before its job.
    uploads, needed, ended = set(files_in("uploads")), set[str](), set[str]()
    for job in Job.objects.filter(parameters__has_key="media").defer("result").iterator():
        is_over = job.project_id == project.pk and job.type == IMPORT.name and job.is_finished
        (ended if is_over else needed).update([job.parameters.get("file"), job.parameters["media"]])
    long_ago = timezone.now() - timedelta(seconds=ABANDONED_UPLOAD_SECONDS)
    for name in uploads - needed:
        with suppress(FileNotFoundError):
            if name in ended or default_storage.get_modified_time(name) < long_ago:
                default_storage.delete(name)
    delete_half_received_uploads()


def delete_late_uploads() -> None:
    """Delete, once after each erasure, the uploads that its job could not yet tell from those under way."""
    long_ago = timezone.now() - timedelta(seconds=ABANDONED_UPLOAD_SECONDS)
    due = Erasure.objects.filter(finished_at__lt=long_ago).exclude(details__has_key="uploads_checked")
    for erasure in due.select_related("project"):
        _delete_abandoned_uploads(erasure.project)
        Erasure.objects.filter(pk=erasure.pk).update(details=erasure.details | {"uploads_checked": True})


ERASE = JobType("erase", _run, can_be_cancelled=False)


def retry_erasures() -> None:
    """Queue the failed erasures again, after a pause that grows with their attempts."""
    for job in Job.objects.filter(state=JobState.FAILED, type=ERASE.name):
        pause = timedelta(minutes=min(job.attempt, _LONGEST_PAUSE_MINUTES))
        if job.finished_at and job.finished_at + pause <= timezone.now():
            run_again(job)


def _leftovers(scope: Scope) -> Iterator[str]:
    if in_use := _ids_where(Item.objects.exclude(removed=True, withdrawn=True), "pk", scope.item_ids):
        yield f"Item {min(in_use)} is in use again."
    for name in unused_copies(scope.storage_names):
        yield f"The file {name} is still stored."
    for eraser in _erasers_for(scope):
        yield from eraser.leftovers(scope)


def find_leftovers() -> Iterator[str]:
    """Yield a sentence for each thing that a finished erasure should have destroyed, and that is there."""
    for erasure in Erasure.objects.exclude(finished_at=None).select_related("project").order_by("pk"):
        for sentence in _leftovers(scope_of(erasure)):
            yield f"Erasure {erasure.pk} of project {erasure.project_id}: {sentence}"


def path_digest(project: Project, path: str, whatever_its_file: bool = False) -> str:
    """Return the hash by which a tombstone knows a path.

    Another picture may take the path, such as a blurred copy, unless the erased one had no file to be told from.
    """
    return hashlib.sha256(f"{project.pseudonym_salt} {whatever_its_file} {path}".encode(errors="replace")).hexdigest()


def image_digests(source: bytes, image: PreparedImage) -> list[str]:
    """Return the hashes by which a tombstone knows a picture: of its file, of its pixels, and of it as stored."""
    return [hashlib.sha256(source).hexdigest(), image.content_hash, hashlib.sha256(image.data).hexdigest()]


def reimport_digests(storage_names: Iterable[str]) -> list[str]:
    """Return the hashes that stored pictures would have if they were downloaded and imported again."""
    digests: set[str] = set()
    for name in storage_names:
        with suppress(FileNotFoundError, FormatError):
            stored = read_stored(name)
            digests.update(image_digests(stored, prepare_image(stored)))
    return sorted(digests)


def tombstoned(project_id: int, digests: Collection[str]) -> set[str]:
    """Return those of the hashes that belong to something erased from the project."""
    return set(Tombstone.objects.filter(project=project_id, digest__in=digests).values_list("digest", flat=True))
