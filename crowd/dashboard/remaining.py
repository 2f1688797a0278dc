"""The answers that a batch has yet to collect."""

from dataclasses import dataclass

from django.db.models import Count

from crowd.filling import count_available_items
from crowd.models import Answer, Batch, BatchState
from crowd.progress import BatchProgress, progress_of
from crowd.usable import AWAITING_REVIEW


@dataclass(frozen=True)
class Remaining:
    # Open, leased and scheduled slots; of a draft, those that opening it would make.
    slots: int
    # At most this many more, for items that the batch it follows has yet to yield.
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
    source = batch.follows
    items = remaining_of(source, progress_of(source)).answers + _not_passed_on(source)
    if batch.max_items is not None:
        items = min(items, max(batch.max_items - batch.items.count() - free, 0))
    return Remaining(slots, items * batch.answers_per_item)


def _not_passed_on(source: Batch) -> int:
    held = Answer.objects.filter(AWAITING_REVIEW, batch=source).count()
    unscreened = Answer.objects.filter(project=source.project_id, screened=False, hold="")
    # The batch is picked out here, as a condition on it would draw SQLite away from the short index.
    return held + dict(unscreened.values_list("batch").annotate(count=Count("*"))).get(source.pk, 0)
