"""How far a batch has got, and whether more items may reach it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q

from crowd import sql
from crowd.kinds import JudgingKind
from crowd.models import LIVE_STATES, Answer, Batch, BatchItemCount, BatchState, Slot, SlotCount, SlotState
from crowd.review.usable import AWAITING_REVIEW

# The counter has the leased slots among the open ones. They are few, as are the leases that await a slot.
_COUNTS = """
    SELECT state, SUM(count) FROM ({counter}) AS slots WHERE batch = %(batch)s GROUP BY state
    UNION ALL SELECT 'leased', COUNT(*) FROM crowd_slot WHERE batch_id = %(batch)s AND state = 'leased'
    UNION ALL SELECT 'surplus', COUNT(*) FROM crowd_lease WHERE awaits_slot AND batch_id + 0 = %(batch)s
"""


@dataclass(frozen=True)
class BatchProgress:
    """A batch's slots, by state."""

    open: int = 0
    leased: int = 0
    answered: int = 0
    cancelled: int = 0
    # The batch that it follows, or its own answers, may still give it items.
    expects_more: bool = False
    scheduled: int = 0
    # Of the answered, those that count again beside their replacement, and so have no slot.
    surplus: int = 0
    # They are offered only if an item's answers turn out to disagree.
    spare: int = 0

    @property
    def wanted(self) -> int:
        return self.scheduled + self.open + self.leased + self.answered

    @property
    def complete(self) -> bool:
        return self.answered > 0 and self.answered == self.wanted and not self.expects_more


def may_yield_more(project_id: int, batch_id: int) -> bool:
    """Return whether answers of this batch may yet reach a batch that follows it."""
    state, follows_id = Batch.objects.values_list("state", "follows").get(pk=batch_id)
    if state == BatchState.DRAFT:
        return True
    if state == BatchState.CLOSED:
        pending = [SlotState.LEASED]
    elif follows_id is not None and may_yield_more(project_id, follows_id):
        return True
    else:
        pending = [SlotState.SCHEDULED, SlotState.OPEN, SlotState.LEASED]
    unscreened = Answer.objects.filter(project=project_id, screened=False)
    return (
        Slot.objects.filter(batch=batch_id, state__in=pending).exists()
        or batch_id in unscreened.values_list("batch", flat=True).distinct()
        or Answer.objects.filter(AWAITING_REVIEW, batch=batch_id).exists()
    )


def may_continue_itself(project_id: int, batch_id: int, max_turns: int | None) -> bool:
    """Return whether the batch may yet get items from its own answers."""
    if not max_turns:
        return False
    # An item of depth 0 collects turn 2.
    unfinished = Q(item__depth__lt=max_turns - 2)
    pending = [SlotState.SCHEDULED, SlotState.OPEN, SlotState.LEASED]
    unscreened = Answer.objects.filter(unfinished, project=project_id, screened=False)
    return (
        Slot.objects.filter(unfinished, batch=batch_id, state__in=pending).exists()
        or batch_id in unscreened.values_list("batch", flat=True).distinct()
        or Answer.objects.filter(AWAITING_REVIEW, unfinished, batch=batch_id).exists()
    )


def may_get_more_to_judge(batch: Batch) -> bool:
    return isinstance(kind := batch.task_kind, JudgingKind) and kind.may_get_more(batch)


def expects_more(batch: Batch) -> bool:
    return batch.state in LIVE_STATES and (
        (batch.follows_id is not None and may_yield_more(batch.project_id, batch.follows_id))
        or may_continue_itself(batch.project_id, batch.pk, batch.max_turns)
        or (batch.judge is not None and may_get_more_to_judge(batch))
    )


def progress_of(batch: Batch) -> BatchProgress:
    may_grow = expects_more(batch)
    rows = sql.fetch_all(_COUNTS.format(counter=SlotCount.exact_sql()), batch=batch.pk)
    counts = Counter({state: int(count) for state, count in rows})
    counts[SlotState.OPEN] -= counts[SlotState.LEASED]
    counts[SlotState.ANSWERED] += counts["surplus"]
    return BatchProgress(**counts, expects_more=may_grow)


def count_items(batch: Batch) -> int:
    return BatchItemCount.objects.filter(batch=batch.pk).total()


def with_progress(batches: Iterable[Batch]) -> list[tuple[Batch, BatchProgress]]:
    return [(batch, progress_of(batch)) for batch in batches]
