"""Counting answers by verdict, by when they came, and by how long they took."""

import bisect
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Case, Count, Expression, Q, QuerySet, Value, When

from crowd.kinds import KINDS
from crowd.models import Answer, Batch, Verdict
from crowd.review.usable import AWAITING_REVIEW, DECIDED_AS, EVERY_VERDICT
from projects.models import Project

MAX_PERIODS = 48
# The ranges widen, since most answers take seconds and a few take many minutes.
TIME_RANGE_STARTS = (0, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600)

_DAY = timedelta(days=1)
_PERIOD_LENGTHS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 24 * 60)]
_ACCEPTANCE_COUNTS: dict[str, Any] = {
    "answers": Count("*"),
    "accepted": Count("pk", filter=Q(decision__verdict=Verdict.ACCEPT)),
    "excluded": Count("pk", filter=Q(decision__verdict=Verdict.EXCLUDE)),
    "rejected": Count("pk", filter=Q(decision__verdict=Verdict.REJECT)),
    "held": Count("pk", filter=AWAITING_REVIEW),
    "returned": Count("pk", filter=Q(decision__verdict=Verdict.RETURN)),
}


@dataclass(frozen=True)
class Acceptance:
    answers: int = 0
    accepted: int = 0
    excluded: int = 0
    rejected: int = 0
    held: int = 0
    returned: int = 0

    @property
    def reviewed(self) -> int:
        return self.accepted + self.excluded + self.rejected

    @property
    def unreviewed(self) -> int:
        """Return how many count as accepted only because nobody has reviewed them."""
        return self.answers - self.reviewed - self.held - self.returned

    @property
    def rate(self) -> float | None:
        """Return the accepted share of the reviewed answers. An unread answer says nothing about its writer."""
        return self.accepted / self.reviewed if self.reviewed else None


def acceptance_of(answers: QuerySet[Answer]) -> Acceptance:
    return Acceptance(**answers.aggregate(**_ACCEPTANCE_COUNTS))


def acceptance_by_batch(answers: QuerySet[Answer]) -> dict[int, Acceptance]:
    rows = answers.values_list("batch").annotate(**_ACCEPTANCE_COUNTS)
    return {batch_id: Acceptance(*counts) for batch_id, *counts in rows}


def acceptance_of_batch(batch: Batch) -> Acceptance:
    """Return the same as `acceptance_of` for the batch's answers, but from indexes alone."""
    answers = batch.answer_set.filter(project=batch.project_id, kind=batch.kind)
    counts = _count_by_value(answers, "decided_as", DECIDED_AS)
    return Acceptance(
        answers=counts.total(),
        accepted=counts[Verdict.ACCEPT],
        excluded=counts[Verdict.EXCLUDE],
        rejected=counts[Verdict.REJECT],
        held=batch.answer_set.filter(AWAITING_REVIEW).count(),
        returned=counts[Verdict.RETURN],
    )


def answers_by_kind(project: Project) -> Counter[str]:
    return _count_by_value(project.answer_set.filter(EVERY_VERDICT), "kind", list(KINDS))


@dataclass(frozen=True)
class Period:
    start: datetime
    answers: int


@dataclass(frozen=True)
class Timeline:
    minutes: int
    periods: list[Period]


def timeline_of(
    answers: QuerySet[Answer], first: datetime | None, last: datetime | None, time_zone: str, indexed: bool = False
) -> Timeline:
    """Count the answers from `first` to `last`, in the finest periods that fit on a chart."""
    if first is None or last is None:
        return Timeline(_DAY // timedelta(minutes=1), [])
    least, zone = (last - first) / (MAX_PERIODS - 1), ZoneInfo(time_zone)
    step = next((step for step in _PERIOD_LENGTHS if step >= least), 7 * _DAY * math.ceil(least / (7 * _DAY)))
    first = first.astimezone(zone)
    start = first.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if step < _DAY:
        # Days are counted on the zone's clock, where one may have 23 hours; shorter periods in real time.
        start = start.astimezone(UTC)
        start += (first - start) // step * step
    starts = [start]
    while (following := starts[-1] + step) <= last:
        starts.append(following)
    counts = count_in_ranges(answers, "created_at", starts, indexed)
    periods = [Period(start.astimezone(zone), count) for start, count in zip(starts, counts, strict=True)]
    return Timeline(step // timedelta(minutes=1), periods)


@dataclass(frozen=True)
class TimeRange:
    start: int
    end: int | None
    answers: int


@dataclass(frozen=True)
class AnswerTimes:
    median: float | None
    histogram: list[TimeRange]


def answer_times_of(answers: QuerySet[Answer], indexed: bool = False) -> AnswerTimes:
    counts = count_in_ranges(answers, "seconds", TIME_RANGE_STARTS, indexed)
    histogram = [TimeRange(*row) for row in zip(TIME_RANGE_STARTS, (*TIME_RANGE_STARTS[1:], None), counts, strict=True)]
    return AnswerTimes(_median_seconds(answers, histogram), histogram)


def _median_seconds(answers: QuerySet[Answer], histogram: list[TimeRange]) -> float | None:
    """Return the exact median. The histogram tells which ranges hold the middle, so only those are sorted."""
    before = [0, *accumulate(one.answers for one in histogram)]
    if not before[-1]:
        return None
    lower_rank, upper_rank = (before[-1] - 1) // 2, before[-1] // 2
    low, high = (bisect.bisect_right(before, rank) - 1 for rank in (lower_rank, upper_rank))
    middle = answers.filter(seconds__gte=histogram[low].start)
    if histogram[high].end is not None:
        middle = middle.filter(seconds__lt=histogram[high].end)
    ordered = middle.order_by("seconds").values_list("seconds", flat=True)
    middle_seconds = ordered[lower_rank - before[low] : upper_rank - before[low] + 1]
    return statistics.fmean(seconds or 0 for seconds in middle_seconds)


def count_in_ranges(rows: QuerySet[Any], column: str, starts: Sequence[Any], indexed: bool = False) -> list[int]:
    """Count the rows that lie from each start up to the next. The last range has no end.

    Where the rows are `indexed` by the column, each range is counted in the index, and nothing has to be sorted.
    """
    within = rows.filter(**{f"{column}__gte": starts[0]})
    if len(starts) == 1:
        return [within.count()]
    if indexed:
        ranges = [rows.filter(**{f"{column}__gte": start, f"{column}__lt": end}) for start, end in pairwise(starts)]
        ranges.append(rows.filter(**{f"{column}__gte": starts[-1]}))
        return _count_each(ranges)
    counts = dict(_count_by_bucket(within, _range_number(column, starts, 0, len(starts))))
    return [counts.get(number, 0) for number in range(len(starts))]


def _count_by_value(rows: QuerySet[Any], column: str, values: Sequence[str]) -> Counter[str]:
    """Count the rows with each of a few values of an indexed column, in half the time of GROUP BY."""
    return Counter(dict(zip(values, _count_each([rows.filter(**{column: one}) for one in values]), strict=True)))


def _count_each(parts: Sequence[QuerySet[Any]]) -> list[int]:
    first, *others = (_count_by_bucket(part, Value(number)) for number, part in enumerate(parts))
    counts = dict(first.union(*others, all=True))
    return [counts.get(number, 0) for number in range(len(parts))]


def _count_by_bucket(rows: QuerySet[Any], bucket: Expression) -> QuerySet[Any]:
    return rows.annotate(bucket=bucket).values_list("bucket").annotate(count=Count("*"))


def _range_number(column: str, starts: Sequence[Any], low: int, high: int) -> Expression:
    # This is a binary search in plain SQL. To truncate a time to a zone's day, SQLite would call Python for every row.
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(**{f"{column}__lt": starts[middle]}, then=_range_number(column, starts, low, middle))
    return Case(earlier, default=_range_number(column, starts, middle, high))
