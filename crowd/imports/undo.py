"""Undoing an import. What no other import brought is deleted, or is left out if something needs it to stay.

This module previews and deletes the items and answers that `undo_plan.py` finds. Each task app's `ImportUndoer` deals
with what its items show.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db import models, transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd import sql
from crowd.batches import slots
from crowd.imports.job import delete_uploads
from crowd.imports.undo_plan import UndoPlan
from crowd.kinds import KINDS, JudgingKind
from crowd.models import Answer, FilterHit, Import, ImportNote, Item, Lease, LeaseState, Review, Slot, Verdict
from crowd.models.imports import ANSWERS, ITEMS, STORED_FILES
from crowd.pay.takedowns import take_down_leases
from crowd.review.decisions import draft_review, extend_review, save_review
from crowd.review.removal import remove_items
from crowd.review.usable import later_answers
from crowd.work.leases import give_up_revisions
from crowd.work.screening import CHUNK
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.deletion import OwnedFiles
from jobs.files import chunked
from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.content_store import delete_unless_used
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Staff, audit

# A preview takes no lock, so it reads more at a time.
_PREVIEW_CHUNK = 5000
_FILE_NOTES_AT_ONCE = 20


@dataclass
class UndoCounts:
    items_deleted: int = 0
    items_left_out: int = 0
    answers_deleted: int = 0
    answers_left_out: int = 0
    paid_answers_left_out: int = 0


class _Sorter:
    """Tells what has to stay from what can be deleted. Ask about answers before the items that they answer."""

    def __init__(self, plan: UndoPlan) -> None:
        self._plan, self._last_frozen_at = plan, plan.undoer.last_frozen_at()
        self._item_holders = _holders(Item, [Answer, Slot, *plan.undoer.item_models])
        self._answer_holders = _holders(Answer, [Item, FilterHit, *plan.undoer.answer_models])
        self._answered: set[int] = set()
        self._judged: set[int] = set()
        self._in_onboarding = {
            entry["item"] for one in plan.project.onboardings.all() for entry in (*one.examples, *one.questions)
        }
        self.counts = UndoCounts(items_deleted=len(plan.items), answers_deleted=len(plan.answers))

    def staying_items(self, item_ids: Collection[int]) -> set[int]:
        staying = _held(self._item_holders, item_ids)
        staying.update(one for one in item_ids if one in self._answered or one in self._in_onboarding)
        answers = sql.fetch_among("SELECT id, item_id FROM crowd_answer WHERE item_id {among}", item_ids)
        staying.update(item_id for answer_id, item_id in answers if answer_id not in self._plan.answers)
        self.counts.paid_answers_left_out += _count_paid_answers(staying)
        self._count_judgments(staying, ())
        return staying

    def _count_judgments(self, item_ids: Collection[int], answer_ids: Collection[int]) -> None:
        """Count the judgments of what is left out. One judged item may show several of these."""
        for kind in KINDS.values():
            if isinstance(kind, JudgingKind) and (item_ids or answer_ids):
                showing = kind.items_showing(item_ids, answer_ids)
                judged = set(showing.values_list("pk", flat=True)) - self._judged
                self._judged |= judged
                self.counts.paid_answers_left_out += _count_paid_answers(judged)

    def staying_root_items(self, item_ids: Collection[int]) -> set[int]:
        staying = self.staying_items(item_ids)
        self.counts.items_deleted -= len(staying)
        self.counts.items_left_out += len(staying)
        return staying

    def staying_answers(self, answer_ids: Collection[int], sources_of_staying: Iterable[int]) -> dict[int, int]:
        """Return the item of each answer that has to stay, by the answer's id."""
        held = _held(self._answer_holders, answer_ids) | set(sources_of_staying)
        frozen_at = self._last_frozen_at
        rows = sql.fetch_among("SELECT id, item_id, created_at FROM crowd_answer WHERE id {among}", answer_ids)
        staying = {
            answer_id: item_id
            for answer_id, item_id, created_at in rows
            if answer_id in held or (frozen_at and sql.as_aware(created_at) <= frozen_at)
        }
        self._answered.update(staying.values())
        self._count_judgments((), list(staying))
        self.counts.answers_deleted -= len(staying)
        self.counts.answers_left_out += len(staying)
        return staying


def _holders(model: type[models.Model], ignored: Sequence[type[models.Model]]) -> list[tuple[str, str]]:
    """Return each table and column that keeps a row of the model from being deleted, such as a lease or a review."""
    relations = [one for one in model._meta.get_fields(include_hidden=True) if isinstance(one, models.ManyToOneRel)]
    return [
        (relation.field.model._meta.db_table, str(relation.field.column))
        for relation in relations
        if relation.field.model not in ignored
        and (relation.on_delete is models.PROTECT or relation.field.model._meta.auto_created)
    ]


def _held(holders: Iterable[tuple[str, str]], ids: Collection[int]) -> set[int]:
    queries = (f"SELECT {column} FROM {table} WHERE {column} {{among}}" for table, column in holders)
    return {one for query in queries for (one,) in sql.fetch_among(query, ids)} if ids else set()


def _count_paid_answers(item_ids: Collection[int]) -> int:
    """Count the workers' answers to these items, and those that were written on top of them."""
    count = 0
    while item_ids:
        rows = sql.fetch_among("SELECT id, worker_id FROM crowd_answer WHERE item_id {among}", item_ids)
        paid = [answer_id for answer_id, worker_id in rows if worker_id is not None]
        count, item_ids = count + len(paid), _derived_items(paid)
    return count


def _derived_items(answer_ids: Collection[int]) -> dict[int, int]:
    """Return the source of each item that was made from these answers, by the item's id."""
    return dict(sql.fetch_among("SELECT id, source_id FROM crowd_item WHERE source_id {among}", answer_ids))


def _answer_chunks(plan: UndoPlan, size: int) -> Iterator[list[int]]:
    """Yield the answers that go. A response comes before its utterance, since it is newer."""
    sources = {kind.source_kind for kind in KINDS.values()}
    for chunk in chunked(reversed(plan.answers), size):
        rows = sql.fetch_among("SELECT id, kind FROM crowd_answer WHERE id {among}", chunk)
        leaves = [answer_id for answer_id, kind in rows if kind not in sources]
        yield from filter(None, [leaves, [answer_id for answer_id, kind in rows if kind in sources]])


def why_not_undoable(record: Import) -> Conflict | None:
    if record.unproven:
        return Conflict("unproven", f"{record.unproven} Remove its items in the gallery instead.")
    if record.undone_at:
        return Conflict("undone", "This import is already undone.")
    if record.undo_job and not record.undo_job.is_finished:
        return Conflict("undoing", "This import is being undone.")
    if not record.latest_job.is_finished:
        return Conflict("running", "This import has not ended. Wait for it or cancel it, and then undo it.")
    return None


def _require_undoable(record: Import) -> None:
    if refusal := why_not_undoable(record):
        raise refusal
    if record.project.jobs.filter(type=UNDO_IMPORT.name, state__in=UNFINISHED).exists():
        raise Conflict("undoing", "Another import is being undone, which may change what goes with this one. Wait.")


def undo_facts(record: Import) -> Facts:
    """List what would go and what would stay. Apart from the first two, a figure of zero is left out."""
    _require_undoable(record)
    plan = UndoPlan(record)
    sorter = _Sorter(plan)
    for answer_ids in _answer_chunks(plan, _PREVIEW_CHUNK):
        derived = _derived_items(answer_ids)
        sorter.staying_answers(answer_ids, [derived[one] for one in sorter.staying_items(derived)])
    for item_ids in chunked(plan.items, _PREVIEW_CHUNK):
        sorter.staying_root_items(item_ids)
    counts, stripped, excluded = sorter.counts, 0, 0
    for item_ids in plan.undoer.stripped_items():
        stripped += len(item_ids)
        excluded += _count_with_responses(_paid_answers(_with_derived_items(plan, item_ids), plan.shown_since))
    more = {
        "Items that have to stay, and are left out": counts.items_left_out,
        "Imported answers that have to stay, and are left out": counts.answers_left_out,
        "Paid answers that are left out, and stay paid": counts.paid_answers_left_out + excluded,
        "Items that stay in use, since another import has them too": len(plan.brought(ITEMS)) - len(plan.own_items),
        "Answers that stay in use, since another import has them too": len(plan.brought(ANSWERS)) - len(plan.answers),
        "Items that lose their points or pictures, and leave their batches": stripped,
        **plan.undoer.facts(),
    }
    if record.matched_preview:
        more["Points and texts that it replaced"] = "They stay. To bring them back, replace them from the earlier file."
    return {
        "Items to delete": counts.items_deleted,
        "Imported answers to delete": counts.answers_deleted,
        **{label: value for label, value in more.items() if value},
    }


def undo_import(actor: Staff, record: Import, etag: str | None = None) -> Job:
    """Start the job that undoes an import. `etag` is that of `undo_facts`."""
    if etag is not None:
        # This comes before the transaction, since it reads every row of the import.
        require_etag(etag, undo_facts(record))
    with transaction.atomic():
        lock_project(record.project_id)
        record = Import.objects.select_for_update(no_key=True).get(pk=record.pk)
        _require_undoable(record)
        job = enqueue(actor, record.project, UNDO_IMPORT, f"Undo “{record.job.title}”", **{"import": record.pk})
        Import.objects.filter(pk=record.pk).update(undo_job=job, keeps_upload=False)
        audit(actor, "import.undo", record.project, job=job.pk, **{"import": record.pk})
    return job


def _run_undo(context: JobContext) -> dict[str, Any]:
    record = Import.objects.get(pk=context.job.parameters["import"])
    delete_uploads(record.job)
    if record.is_preview:
        Job.objects.filter(pk=record.job_id).update(result={})
    plan = UndoPlan(record)
    sorter, done, total = _Sorter(plan), 0, len(plan.answers) + len(plan.items)
    for answer_ids in _answer_chunks(plan, CHUNK):
        context.progress(0.8 * done / total, "Deleting answers")
        _undo_answers(context, plan, sorter, answer_ids)
        done += len(answer_ids)
    for item_ids in chunked(plan.items, CHUNK):
        context.progress(0.8 * done / total, "Deleting items")
        with plan.commit(context):
            staying = _delete_items(plan, item_ids, sorter.staying_root_items)
        # A transaction of its own, because leases may not be locked after slots.
        with plan.commit(context):
            remove_items(plan.project.pk, sorted(staying), undone=True)
        done += len(item_ids)
    for item_ids in plan.undoer.stripped_items():
        context.progress(0.8, "Taking items out of their batches")
        sorter.counts.paid_answers_left_out += _take_out_of_batches(context, plan, _with_derived_items(plan, item_ids))
    warnings = plan.undoer.finish(context)
    _delete_files(context, plan)
    with context.commit():
        Import.objects.filter(pk=record.pk, undone_at=None).update(undone_at=timezone.now())
    return {**vars(sorter.counts), "warnings": warnings}


def _delete_files(context: JobContext, plan: UndoPlan) -> None:
    notes = plan.record.notes.filter(subject=STORED_FILES)
    for note_ids in chunked(list(notes.values_list("pk", flat=True)), _FILE_NOTES_AT_ONCE):
        context.progress(0.95, "Deleting files")
        some = notes.filter(pk__in=note_ids)
        delete_unless_used({name for note in some for name in note.details or ()} - plan.released_files)
        with context.commit():
            some.delete()


def _undo_answers(context: JobContext, plan: UndoPlan, sorter: _Sorter, answer_ids: Sequence[int]) -> None:
    with plan.commit(context):
        derived = _derived_items(answer_ids)
        staying_items = _delete_items(plan, derived, sorter.staying_items)
        staying = sorter.staying_answers(answer_ids, [derived[one] for one in staying_items])
        deleted = [one for one in answer_ids if one not in staying]
        plan.free_files(plan.undoer.files_of((), deleted))
        FilterHit.objects.filter(answer__in=deleted).delete()
        _delete_rows([*plan.undoer.answer_models, Answer], deleted)
    if not staying:
        return
    with plan.commit(context):
        remove_items(plan.project.pk, sorted(staying_items), undone=True)
    with plan.commit(context):
        # Without their keys, the right file's rows are not taken for them.
        Answer.objects.filter(pk__in=staying).update(import_key=None)
        items = Item.objects.filter(pk__in=staying.values()).values_list("pk", "source")
        in_use = {item_id for item_id, source in items if item_id not in plan.items and source not in plan.answers}
        _exclude(context.job.created_by, plan.record, [one for one, item_id in staying.items() if item_id in in_use])


def _delete_items(
    plan: UndoPlan, item_ids: Collection[int], find_staying: Callable[[Collection[int]], set[int]]
) -> set[int]:
    """Delete the items with their slots, and return those that have to stay. Needs the project's lock."""
    if not item_ids:
        return set()
    # No claim can begin from here on, and any that had begun has left its lease.
    slots.lock_unclaimed_items(list(Item.objects.filter(pk__in=item_ids)))
    staying = find_staying(item_ids)
    deleted = [one for one in item_ids if one not in staying]
    plan.free_files(plan.undoer.files_of(deleted, ()))
    Slot.objects.filter(item__in=deleted).delete()
    _delete_rows([*plan.undoer.item_models, Item], deleted)
    return staying


def _delete_rows(tables: Iterable[type[models.Model]], ids: Collection[int]) -> None:
    for model in tables:
        model._default_manager.filter(pk__in=ids).only("pk").delete()


def _with_derived_items(plan: UndoPlan, item_ids: Collection[int]) -> list[int]:
    made = Item.objects.filter(root__item__in=item_ids, source__worker=None).values_list("pk", "source")
    return [*item_ids, *(item_id for item_id, source in made if source not in plan.answers)]


def _paid_answers(item_ids: Collection[int], since: datetime) -> QuerySet[Answer]:
    return Answer.objects.filter(item__in=item_ids, worker__isnull=False, created_at__gte=since)


def _count_with_responses(answers: QuerySet[Answer]) -> int:
    return answers.count() + later_answers(answers).count()


def _take_out_of_batches(context: JobContext, plan: UndoPlan, item_ids: Collection[int]) -> int:
    """Free the items for a later batch, and return how many paid answers that left out."""
    paid = _paid_answers(item_ids, plan.shown_since)
    while True:
        with plan.commit(context):
            left_out = replace_paid_answers(context.job.created_by, plan.record, item_ids, plan.shown_since)
            for batch_id, held in slots.items_by_batch(item_ids).items():
                slots.take_back_items(batch_id, held)
            # A worker may have claimed one just before its slots were locked.
            in_hand = Lease.objects.filter(item__in=item_ids, state=LeaseState.ACTIVE)
            if not in_hand.exists() and paid.count() == left_out:
                return _count_with_responses(paid)


def replace_paid_answers(actor: Staff, record: Import, item_ids: Collection[int], since: datetime) -> int:
    """Exclude the workers' answers to these items, reopen their slots, and return how many. Needs the project's lock.

    A lease in hand is taken down, since an expired one could still be submitted from the page that it was on.
    """
    leases = Lease.objects.filter(item__in=item_ids)
    # Every lease is locked before any batch is.
    locked = list(leases.select_for_update(no_key=True).order_by("id").values_list("pk", "batch", "state"))
    active = [(lease_id, batch_id) for lease_id, batch_id, state in locked if state == LeaseState.ACTIVE]
    for batch_id in sorted({batch_id for _, batch_id in active}):
        take_down_leases(batch_id, [lease_id for lease_id, own in active if own == batch_id])
    give_up_revisions(leases)
    answer_ids = sorted(_paid_answers(item_ids, since).values_list("pk", flat=True))
    _exclude(actor, record, answer_ids)
    return len(answer_ids)


def _exclude(actor: Staff, record: Import, answer_ids: Sequence[int]) -> None:
    """Add answers to the import's one review, which pays but excludes them. Needs the project's lock."""
    if not answer_ids:
        return
    review = Review.objects.filter(pk=record.review_id or 0, undone_at=None).first()
    if review is None:
        review = draft_review(record.project, Verdict.EXCLUDE, replace=True, keeps_rejections=True)
        save_review(actor, review)
        record.review = review
        record.save(update_fields=["review"])
    extend_review(review, answer_ids)


def _loose_files(notes: QuerySet[ImportNote]) -> Iterator[str]:
    """Yield the files that perhaps no row names, because their import or its undoing stopped part way."""
    cut_short = notes.filter(subject=STORED_FILES).exclude(record__job__state=JobState.DONE, record__undo_job=None)
    for names in cut_short.values_list("details", flat=True):
        yield from names or ()


def _free_loose_files(context: JobContext, storage_names: Sequence[str]) -> None:
    delete_unless_used(storage_names)


UNDO_IMPORT = JobType("undo_import", _run_undo)
LOOSE_FILES = OwnedFiles(ImportNote, _loose_files, _free_loose_files)
