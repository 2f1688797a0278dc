"""When a batch will be done, as far as that can be told."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.utils import timezone

from crowd.dashboard.buckets import count_from
from crowd.dashboard.remaining import Remaining
from crowd.dashboard.shortage import Shortage
from crowd.models import Batch, BatchState
from crowd.progress import BatchProgress

LEAST_ANSWERS = 5
# A pace is trusted for this many times the span that it was measured over: a busy hour says little about next week.
REACH = 3
HORIZON = timedelta(days=3650)

_WEEK, _DAY, _HOUR = timedelta(weeks=1), timedelta(days=1), timedelta(hours=1)


class Outlook(StrEnum):
    ESTIMATED = "estimated"
    DONE = "done"
    DRAFT = "draft"
    PAUSED = "paused"
    CLOSED = "closed"
    NO_ITEMS = "no_items"
    WAITING_FOR_INSTALMENT = "waiting_for_instalment"
    WAITING_FOR_ITEMS = "waiting_for_items"
    TOO_FEW_ANSWERS = "too_few_answers"
    TOO_FEW_WORKERS = "too_few_workers"
    STALLED = "stalled"
    TOO_FAR = "too_far"


@dataclass(frozen=True)
class Finish:
    outlook: Outlook
    at: datetime | None = None
    answers_per_hour: float | None = None
    pace_since: datetime | None = None
    last_instalment_at: datetime | None = None
    idle_since: datetime | None = None


def finish_of(
    batch: Batch,
    progress: BatchProgress,
    remaining: Remaining,
    shortage: Shortage | None,
    first: datetime | None,
    last: datetime | None,
) -> Finish:
    """`first` and `last` are the times of the batch's answers so far."""
    if progress.complete:
        return Finish(Outlook.DONE, last)
    if batch.state != BatchState.OPEN:
        return Finish(Outlook(batch.state))
    if shortage:
        return Finish(Outlook.TOO_FEW_WORKERS)
    now = timezone.now()
    last_instalment_at, last_size = _last_instalment(batch, progress.scheduled + remaining.upstream, now)
    if not progress.open + progress.leased:
        if progress.scheduled:
            return Finish(Outlook.WAITING_FOR_INSTALMENT, last_instalment_at=last_instalment_at)
        return Finish(Outlook.WAITING_FOR_ITEMS if progress.expects_more else Outlook.NO_ITEMS)
    idle = now - (last or now)
    stalled = Finish(Outlook.STALLED, last_instalment_at=last_instalment_at, idle_since=last)
    if idle > _DAY:
        return stalled
    pace = first and _recent_pace(batch, remaining.answers, first, now)
    if not pace:
        return Finish(Outlook.TOO_FEW_ANSWERS, last_instalment_at=last_instalment_at)
    per_hour, since = pace
    hours = remaining.answers / per_hour
    if last_instalment_at is not None:
        hours = max(hours, (last_instalment_at - now) / _HOUR + last_size / per_hour)
    # The rest would have been done by now, had anyone been working.
    if idle / _HOUR > max(hours, 1):
        return stalled
    if hours >= HORIZON / _HOUR:
        return Finish(Outlook.TOO_FAR, None, per_hour, since)
    return Finish(Outlook.ESTIMATED, now + hours * _HOUR, per_hour, since, last_instalment_at)


def _recent_pace(batch: Batch, wanted: int, first: datetime, now: datetime) -> tuple[float, datetime] | None:
    """Answers an hour, and since when: over the last hour, day or week, whichever is the first to reach far enough."""
    starts = [max(now - span, first) for span in (_WEEK, _DAY, _HOUR)]
    answers, pace = 0, None
    for since, count in reversed(
        list(zip(starts, count_from(batch.answer_set.all(), "created_at", starts, indexed=True), strict=True))
    ):
        answers += count
        if answers >= LEAST_ANSWERS and now > since:
            pace = answers / ((now - since) / _HOUR), since
            if wanted <= REACH * answers:
                break
    return pace


def _last_instalment(batch: Batch, waiting: int, now: datetime) -> tuple[datetime | None, int]:
    """The earliest that it can open, and its slots."""
    waiting -= batch.instalment_room * batch.answers_per_item
    if batch.instalment_items is None or waiting <= 0:
        return None, 0
    size = batch.instalment_items * batch.answers_per_item
    before_it = math.ceil(waiting / size) - 1
    wait = timedelta(minutes=min(before_it * batch.instalment_minutes, HORIZON / timedelta(minutes=1)))
    next_at = min(max(batch.next_instalment_at or now, now), now + HORIZON)
    return next_at + wait, waiting - before_it * size
