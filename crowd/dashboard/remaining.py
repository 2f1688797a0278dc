"""The answers that a batch has yet to collect."""

from dataclasses import dataclass

from django.db.models import F, Q

from crowd.filling import count_available_items
from crowd.merging import MergingKind
from crowd.models import Answer, Batch, BatchState, Item, SlotState
from crowd.progress import BatchProgress, progress_of
from crowd.usable import AWAITING_REVIEW


@dataclass(frozen=True)
class Remaining:
    # Open, leased and scheduled slots; of a draft, those that opening it would make.
    slots: int
    # For items that the batch it follows has yet to yield, if all of them turn out usable.
    upstream: int

    @property
    def answers(self) -> int:
        return self.slots + self.upstream


def remaining_of(batch: Batch, progress: BatchProgress) -> Remaining:
    if batch.state == BatchState.CLOSED:
        return Remaining(progress.leased, 0)
    free = count_available_items(batch) if batch.state == BatchState.DRAFT else 0
    slots = progress.wanted - progress.answered + free * batch.answers_per_item
    if batch.follows is None:
        return Remaining(slots, 0)
    items = _still_to_yield(batch.follows)
    if batch.max_items is not None:
        items = min(items, max(batch.max_items - batch.items.count() - free, 0))
    return Remaining(slots, items * batch.answers_per_item)


def _still_to_yield(source: Batch) -> int:
    """An item for each answer that is still to come or to be passed on; for each item, if the kind merges them."""
    to_come = remaining_of(source, progress_of(source)).answers
    held = Answer.objects.filter(AWAITING_REVIEW, batch=source)
    # The sum keeps SQLite to the short index of unscreened answers, and off the batch's.
    fresh = Answer.objects.alias(holder=F("batch") + 0).filter(
        project=source.project_id, screened=False, holder=source.pk, hold=""
    )
    if not isinstance(source.task_kind, MergingKind):
        return to_come + held.count() + fresh.count()
    states = [SlotState.LEASED] + [SlotState.OPEN, SlotState.SCHEDULED] * (source.state != BatchState.CLOSED)
    slots = source.slots.filter(state__in=states)
    begun = source.items.filter(Q(*(("pk__in", rows.values("item")) for rows in (slots, held, fresh)), _connector=Q.OR))
    merged = Item.objects.filter(source__batch=source, withdrawn=False).values("source__item")
    return begun.exclude(pk__in=merged).count() + max(to_come - slots.count(), 0) // source.answers_per_item
