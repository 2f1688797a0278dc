"""Deleting a batch that has no answers, at once or by a job."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from crowd.batches.opening import OPEN_BATCH, archive_batch
from crowd.batches.slots import take_back_items
from crowd.kinds import JudgingKind
from crowd.models import AnswerCount, Batch, BatchItem, Item, SlotState
from crowd.work.screening import CHUNK
from formats.plurals import pluralise
from jobs.actions import enqueue
from jobs.context import JobContext, JobFailed
from jobs.deletion import (
    Deleter,
    DeletionPreview,
    delete_chunk,
    delete_with_dependents,
    dependent_chunks,
    lock_for_deletion,
    name_some,
    registered_obstacles,
    unfinished_job_obstacles,
)
from jobs.models import Job
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.models import Staff, audit


def _preview_deletion(actor: Staff, batch: Batch) -> DeletionPreview:
    facts: dict[str, Any] = {"Name": batch.name, "State": batch.state}
    has_answers = batch.answer_set.exists()
    # A batch with answers is never deleted, and may hold very many items.
    facts["Items that become free again"] = 0 if has_answers else _count_held_alone(batch)
    return DeletionPreview(facts, _deletion_obstacles(batch, has_answers))


def _count_held_alone(batch: Batch) -> int:
    elsewhere = BatchItem.objects.filter(item=OuterRef("item")).exclude(batch=batch)
    return BatchItem.objects.filter(~Exists(elsewhere), batch=batch).count()


def _deletion_obstacles(batch: Batch, has_answers: bool) -> list[str]:
    obstacles = []
    if has_answers:
        answers = AnswerCount.objects.filter(project=batch.project_id, batch=batch.pk).total()
        obstacles.append(f"It has {pluralise(answers, 'answer')}. Archive it instead.")
    elif batch.ledger.exists():
        obstacles.append("The ledger has entries for it. Archive it instead.")
    if batch.slots.filter(state=SlotState.LEASED).exists():
        obstacles.append("A worker has one of its items in hand. Close it, and wait for their time to run out.")
    if followers := name_some(f"“{follower.name}”" for follower in batch.followers.order_by("id")):
        obstacles.append(f"Other batches follow it: {followers}. Delete those first.")
    openings = batch.project.jobs.filter(type=OPEN_BATCH.name, parameters__batch=batch.pk)
    return [*obstacles, *unfinished_job_obstacles(openings), *registered_obstacles(batch)]


def _start_deletion(actor: Staff, batch: Batch, etag: str | None = None) -> Job | None:
    """Delete a batch that nobody has worked in. It is archived first, so that no claim can come in between."""
    with transaction.atomic():
        lock_project(batch.project_id)
        batch = lock_for_deletion(batch)
        _preview_deletion(actor, batch).require_allowed(etag)
        archive_batch(actor, batch)
        if batch.items.count() > CHUNK:
            return enqueue(actor, batch.project, DELETE_BATCH, f"Delete “{batch.name}”", batch=batch.pk)
    with transaction.atomic():
        _finish_deletion(actor, batch)
    return None


def _finish_deletion(actor: Staff, batch: Batch) -> None:
    lock_project(batch.project_id)
    batch = lock_for_deletion(batch)
    take_back_items(batch.pk, list(batch.items.values_list("pk", flat=True)))
    # A claim that began before the batch closed may have got an item since the first check.
    DeletionPreview({}, _deletion_obstacles(batch, batch.answer_set.exists())).require_allowed(None)
    audit(actor, "batch.delete", batch.project, batch=batch.pk)
    while (made := _made_items(batch)).exists():
        _delete_some(made)
    delete_with_dependents(batch)


def _made_items(batch: Batch) -> QuerySet[Item]:
    """Return the items that exist only for this batch."""
    return kind.made_items(batch) if isinstance(kind := batch.task_kind, JudgingKind) else Item.objects.none()


def _delete_some(items: QuerySet[Item]) -> None:
    item_ids = list(items.values_list("pk", flat=True)[:CHUNK])
    for model, ids in dependent_chunks(Item, item_ids):
        delete_chunk(model, ids)
    if item_ids:
        delete_chunk(Item, item_ids)


def _run_deletion(context: JobContext) -> dict[str, Any]:
    if batch := Batch.objects.filter(pk=context.job.parameters["batch"]).first():
        total, done, last_id = batch.items.count(), 0, 0
        while item_ids := list(batch.items.filter(pk__gt=last_id).order_by("id").values_list("pk", flat=True)[:CHUNK]):
            context.progress(done / max(total, done, 1), f"Freed {done:,} items")
            with context.commit():
                lock_project(batch.project_id)
                take_back_items(batch.pk, item_ids)
            done, last_id = done + len(item_ids), item_ids[-1]
        while (unheld := _made_items(batch).filter(batch_links=None)).exists():
            with context.commit():
                lock_project(batch.project_id)
                _delete_some(unheld)
        try:
            with context.commit():
                _finish_deletion(context.job.created_by, batch)
        except Conflict as refusal:
            raise JobFailed(refusal.message) from refusal
    return {}


DELETE_BATCH = JobType("delete_batch", _run_deletion)
BATCH_DELETER = Deleter(_preview_deletion, _start_deletion)
