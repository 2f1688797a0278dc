"""The job that gives a batch its items and opens it."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from crowd import slots
from crowd.instalments import release_instalment
from crowd.models import Batch, BatchState, Item, Slot, SlotState
from crowd.screening import CHUNK, screen_new_answers
from jobs.context import JobContext, Progress
from jobs.registry import JobType, register_job_type
from projects.actions import lock_project


def _candidates(batch: Batch) -> QuerySet[Item]:
    items = Item.objects.filter(project=batch.project_id, kind=batch.kind, withdrawn=False)
    return items.filter(source__batch=batch.follows_id) if batch.follows_id else items


def free_items_of(batch: Batch) -> QuerySet[Item]:
    return _candidates(batch).filter(batch.task_kind.eligible_items(batch.options), batch=None)


def _abandoned_items(batch: Batch) -> QuerySet[Item]:
    """Items of closed batches that nobody answered."""
    touched = Slot.objects.filter(item=OuterRef("pk"), state__in=[SlotState.LEASED, SlotState.ANSWERED])
    closed = Batch.objects.filter(project=batch.project_id, state=BatchState.CLOSED).exclude(pk=batch.pk)
    return _candidates(batch).filter(~Exists(touched), batch__in=list(closed))


def count_available_items(batch: Batch) -> int:
    """How many items opening the batch would add."""
    abandoned = _abandoned_items(batch).filter(batch.task_kind.eligible_items(batch.options))
    available = free_items_of(batch).count() + abandoned.count()
    return available if batch.max_items is None else max(min(available, batch.max_items - batch.items.count()), 0)


@dataclass(frozen=True)
class Opening:
    """What opening a batch would ask for now."""

    batch: Batch
    held: int
    free: int
    # Its own slots that it would offer again, after a pause or a closing.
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


def preview_opening(batch: Batch) -> Opening:
    waiting = batch.slots.filter(state__in=[SlotState.OPEN, SlotState.SCHEDULED])
    resumed = waiting.count() if batch.state in (BatchState.PAUSED, BatchState.CLOSED) else 0
    return Opening(batch, batch.items.count(), count_available_items(batch), resumed)


def count_unsuitable_items(batch: Batch) -> int:
    """How many items that no batch holds this one passes over."""
    return _candidates(batch).filter(batch=None).count() - free_items_of(batch).count()


def _reclaim_abandoned_items(batch: Batch, progress: Progress) -> None:
    last_id = 0
    while rows := list(
        _abandoned_items(batch).filter(pk__gt=last_id).order_by("id").values_list("pk", "batch")[:CHUNK]
    ):
        progress(0, "Taking unanswered items from closed batches")
        with transaction.atomic():
            lock_project(batch.project_id)
            for holder in sorted({holder for _, holder in rows}):
                slots.free_items(holder, [item_id for item_id, held_by in rows if held_by == holder])
        last_id = rows[-1][0]


def fill_and_open(
    batch: Batch,
    progress: Progress,
    commit: Callable[[], AbstractContextManager[None]] = transaction.atomic,
    items: int | None = None,
) -> dict[str, Any]:
    """With `items`, stop once the batch holds that many."""
    while screen_new_answers(batch.project_id, max_chunks=1) == CHUNK:
        progress(0, "Checking new answers against the filters")
    _reclaim_abandoned_items(batch, progress)
    expected, added, last_id = count_available_items(batch), 0, 0
    room = math.inf if items is None else max(items - batch.items.count(), 0)
    while True:
        progress(added / max(expected, added, 1), f"Added {added:,} items")
        with commit():
            lock_project(batch.project_id)
            item_ids = list(
                free_items_of(batch).filter(pk__gt=last_id).order_by("id").values_list("pk", flat=True)[:CHUNK]
            )
            taken = slots.add_items(batch.pk, item_ids[: int(min(room - added, CHUNK))])
            added += taken
            if taken < CHUNK:
                # Opened under the same lock as the last chunk, so that a follower misses no answer in between.
                Batch.objects.filter(pk=batch.pk).update(state=BatchState.OPEN)
                break
        last_id = item_ids[-1]
    release_instalment(batch.pk)
    if added >= CHUNK and connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE (SKIP_LOCKED) crowd_slot, crowd_item")
    return _summary(batch, added)


def _summary(batch: Batch, added: int) -> dict[str, Any]:
    items = batch.items.count()
    unsuitable = count_unsuitable_items(batch)
    warnings = []
    if unsuitable:
        items_were = "item was" if unsuitable == 1 else "items were"
        warnings.append(f"{unsuitable:,} {items_were} left out: {batch.task_kind.ineligible_because}.")
    if not items and not batch.follows_id:
        warnings.append("The batch has no items. Import some, then open it again to take them.")
    return {"items_added": added, "items": items, "items_left_out": unsuitable, "warnings": warnings}


def _run(context: JobContext) -> dict[str, Any]:
    given = context.job.parameters
    return fill_and_open(Batch.objects.get(pk=given["batch"]), context.progress, context.commit, given.get("items"))


OPEN_BATCH = register_job_type(JobType("open_batch", _run))
