"""Opening, pausing, closing, archiving and deleting a batch. Opening is a job, which first gives it its items."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from crowd.batches.editing import batch_facts
from crowd.batches.selection import candidate_items, free_items_for, is_held
from crowd.batches.slots import add_items, items_by_batch, lock_batch, release_instalment, take_back_items
from crowd.imports.bulk_insert import analyze_tables
from crowd.merging import MergingKind, merge_unfinished_items
from crowd.models import LIVE_STATES, Batch, BatchState, Item, Slot, SlotState
from crowd.work.screening import CHUNK, screen_new_answers
from formats.plurals import pluralise
from jobs.actions import end_job, enqueue
from jobs.context import JobContext, JobFailed, Progress
from jobs.deletion import (
    Deleter,
    DeletionPreview,
    delete_with_dependents,
    lock_for_deletion,
    name_some,
    registered_obstacles,
    unfinished_job_obstacles,
)
from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Staff, audit


@dataclass(frozen=True)
class OpeningPreview:
    batch: Batch
    held: int
    free: int
    # The batch's own slots that would be offered again, after a pause or a closing.
    resumed: int

    @property
    def items(self) -> int:
        return self.held + self.free

    @property
    def answers(self) -> int:
        return self.free * self.batch.answers_per_item + self.resumed

    @property
    def cost(self) -> int:
        return self.answers * self.batch.rate


def preview_opening(batch: Batch) -> OpeningPreview:
    waiting = batch.slots.filter(state__in=[SlotState.OPEN, SlotState.SCHEDULED])
    resumed = waiting.count() if batch.state in (BatchState.PAUSED, BatchState.CLOSED) else 0
    return OpeningPreview(batch, batch.items.count(), count_available_items(batch), resumed)


def opening_facts(batch: Batch) -> Facts:
    """List the settings and the state, so that a stale tab cannot reopen what was since paused or closed."""
    return {**batch_facts(batch), "State": batch.state}


@transaction.atomic
def open_batch(actor: Staff, batch: Batch, items: int | None = None, etag: str | None = None) -> Job:
    """Start the job that takes free items and then opens the batch. On an open batch, it takes what is new.

    With `items`, it stops once the batch holds that many, so that an import made meanwhile costs nothing unseen.
    """
    batch = lock_batch(batch.pk)
    if reason := why_archived(batch):
        raise Conflict("archived", reason)
    require_etag(etag, opening_facts(batch))
    audit(actor, "batch.open", batch.project, batch=batch.pk)
    return enqueue(actor, batch.project, OPEN_BATCH, f"Open “{batch.name}”", batch=batch.pk, items=items)


@transaction.atomic
def pause_batch(actor: Staff, batch: Batch) -> None:
    _cancel_openings(batch)
    if not Batch.objects.filter(pk=batch.pk, state__in=LIVE_STATES).update(state=BatchState.PAUSED):
        raise Conflict("not_open", "Only an open batch can be paused.")
    audit(actor, "batch.pause", batch.project, batch=batch.pk)


@transaction.atomic
def close_batch(actor: Staff, batch: Batch) -> None:
    """Close the batch. Workers may finish the item in hand, and unanswered items become free for later batches."""
    _cancel_openings(batch)
    _close(batch)
    audit(actor, "batch.close", batch.project, batch=batch.pk)


def _close(batch: Batch) -> None:
    if isinstance(batch.task_kind, MergingKind):
        lock_project(batch.project_id)
        merge_unfinished_items(batch.pk)
    Batch.objects.filter(pk=batch.pk).update(state=BatchState.CLOSED)


def close_live_batches(batches: QuerySet[Batch]) -> None:
    """Close those that are open or paused. Needs the project's lock."""
    for batch in batches.filter(state__in=LIVE_STATES).order_by("id"):
        _close(batch)


def closing_facts(batches: QuerySet[Batch]) -> Facts:
    live = list(batches.filter(state__in=LIVE_STATES).order_by("id"))
    return {"Batches that it closes": name_some(live) or "none", "Which batches": [batch.pk for batch in live]}


def why_archived(batch: Batch) -> str:
    """Return why archiving keeps the batch from opening, or an empty text."""
    if batch.project.archived_at:
        return "The project is archived, so it hands out no work. Unarchive it first."
    return "The batch is archived, so it hands out no work. Unarchive it first." if batch.archived_at else ""


def batch_archiving_facts(batch: Batch) -> Facts:
    return {"Name": batch.name, **closing_facts(Batch.objects.filter(pk=batch.pk))}


@transaction.atomic
def archive_batch(actor: Staff, batch: Batch, etag: str | None = None) -> None:
    """Close the batch if it is live, keep it from opening, and take it off the usual lists."""
    lock_project(batch.project_id)
    batch = lock_batch(batch.pk)
    if not batch.archived_at:
        require_etag(etag, batch_archiving_facts(batch))
        row = Batch.objects.filter(pk=batch.pk)
        close_live_batches(row)
        row.update(archived_at=timezone.now())
        audit(actor, "batch.archive", batch.project, batch=batch.pk)


@transaction.atomic
def unarchive_batch(actor: Staff, batch: Batch) -> None:
    """Put the batch back on the lists. It stays closed, so nothing is spent until it is opened."""
    if Batch.objects.filter(pk=batch.pk, archived_at__isnull=False).update(archived_at=None):
        audit(actor, "batch.unarchive", batch.project, batch=batch.pk)


def _preview_deletion(actor: Staff, batch: Batch) -> DeletionPreview:
    facts = {"Name": batch.name, "State": batch.state, "Items that become free again": batch.items.count()}
    return DeletionPreview(facts, _deletion_obstacles(batch))


def _deletion_obstacles(batch: Batch) -> list[str]:
    obstacles = []
    if answers := batch.answer_set.count():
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
    DeletionPreview({}, _deletion_obstacles(batch)).require_allowed(None)
    audit(actor, "batch.delete", batch.project, batch=batch.pk)
    delete_with_dependents(batch)


def _run_deletion(context: JobContext) -> dict[str, Any]:
    if batch := Batch.objects.filter(pk=context.job.parameters["batch"]).first():
        total, done, last_id = batch.items.count(), 0, 0
        while item_ids := list(batch.items.filter(pk__gt=last_id).order_by("id").values_list("pk", flat=True)[:CHUNK]):
            context.progress(done / max(total, done, 1), f"Freed {done:,} items")
            with context.commit():
                lock_project(batch.project_id)
                take_back_items(batch.pk, item_ids)
            done, last_id = done + len(item_ids), item_ids[-1]
        try:
            with context.commit():
                _finish_deletion(context.job.created_by, batch)
        except Conflict as refusal:
            raise JobFailed(refusal.message) from refusal
    return {}


def _cancel_openings(batch: Batch) -> None:
    """Cancel the batch's unfinished opening jobs, so that none overrides a later pause or closing."""
    pending = batch.project.jobs.filter(type=OPEN_BATCH.name, state__in=UNFINISHED, parameters__batch=batch.pk)
    for job in pending.order_by("id"):
        end_job(job, pending.filter(pk=job.pk), JobState.CANCELLED)


def _abandoned_items(batch: Batch) -> QuerySet[Item]:
    """Return the items of closed batches that nobody answered."""
    touched = Slot.objects.filter(item=OuterRef("pk"), state__in=[SlotState.LEASED, SlotState.ANSWERED])
    closed = Batch.objects.filter(project=batch.project_id, state=BatchState.CLOSED).exclude(pk=batch.pk)
    return candidate_items(batch).filter(~Exists(touched), batches__in=list(closed))


def count_available_items(batch: Batch) -> int:
    abandoned = _abandoned_items(batch).filter(batch.task_kind.eligible_items(batch.options))
    available = free_items_for(batch).count() + abandoned.count()
    if batch.max_items is None:
        return available
    return max(min(available, batch.max_items - batch.items.count()), 0)


def count_ineligible_items(batch: Batch) -> int:
    return candidate_items(batch).filter(~is_held()).count() - free_items_for(batch).count()


def fill_and_open(
    batch: Batch,
    progress: Progress,
    commit: Callable[[], AbstractContextManager[None]] = transaction.atomic,
    items: int | None = None,
) -> dict[str, Any]:
    """Give the batch its free items and open it. With `items`, stop once it holds that many."""
    while screen_new_answers(batch.project_id, max_chunks=1) == CHUNK:
        progress(0, "Checking new answers against the filters")
    _reclaim_abandoned_items(batch, progress)
    expected, added, last_id = count_available_items(batch), 0, 0
    room = math.inf if items is None else max(items - batch.items.count(), 0)
    while True:
        progress(added / max(expected, added, 1), f"Added {added:,} items")
        with commit():
            lock_project(batch.project_id)
            if reason := why_archived(Batch.objects.select_related("project").get(pk=batch.pk)):
                raise JobFailed(reason)
            free = free_items_for(batch).filter(pk__gt=last_id).order_by("id")
            item_ids = list(free.values_list("pk", flat=True)[:CHUNK])
            taken = add_items(batch.pk, item_ids[: int(min(room - added, CHUNK))])
            added += taken
            if taken < CHUNK:
                # Opened under the same lock as the last chunk, so that a follower misses no answer in between.
                Batch.objects.filter(pk=batch.pk).update(state=BatchState.OPEN)
                break
        last_id = item_ids[-1]
    release_instalment(batch.pk)
    if added >= CHUNK:
        analyze_tables("crowd_slot", "crowd_item")
    return _opening_result(batch, added)


def _reclaim_abandoned_items(batch: Batch, progress: Progress) -> None:
    last_id = 0
    abandoned = _abandoned_items(batch).order_by("id").values_list("pk", flat=True)
    while item_ids := list(abandoned.filter(pk__gt=last_id)[:CHUNK]):
        progress(0, "Taking unanswered items from closed batches")
        with transaction.atomic():
            lock_project(batch.project_id)
            for holder, held in items_by_batch(item_ids).items():
                take_back_items(holder, held)
        last_id = item_ids[-1]


def _opening_result(batch: Batch, added: int) -> dict[str, Any]:
    items = batch.items.count()
    left_out = count_ineligible_items(batch)
    warnings = []
    if left_out:
        items_were = "item was" if left_out == 1 else "items were"
        warnings.append(f"{left_out:,} {items_were} left out: {batch.task_kind.ineligible_because}.")
    if not items and not batch.follows_id:
        warnings.append("The batch has no items. Import some, then open it again to take them.")
    return {"items_added": added, "items": items, "items_left_out": left_out, "warnings": warnings}


def _run_opening(context: JobContext) -> dict[str, Any]:
    given = context.job.parameters
    if not (batch := Batch.objects.filter(pk=given["batch"]).first()):
        raise JobFailed("The batch has been deleted.")
    return fill_and_open(batch, context.progress, context.commit, given.get("items"))


OPEN_BATCH = JobType("open_batch", _run_opening)
DELETE_BATCH = JobType("delete_batch", _run_deletion)
BATCH_DELETER = Deleter(_preview_deletion, _start_deletion)
