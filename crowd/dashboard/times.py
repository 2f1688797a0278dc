"""Time per answer."""

import bisect
import statistics
from dataclasses import dataclass
from itertools import accumulate

from django.db.models import QuerySet

from crowd.dashboard.buckets import count_from
from crowd.models import Answer

# Wider as they go, since most answers take seconds and a few take many minutes.
STARTS = (0, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600)


@dataclass(frozen=True)
class TimeRange:
    start: int
    end: int | None
    answers: int


@dataclass(frozen=True)
class Times:
    median: float | None
    histogram: list[TimeRange]


def times_of(answers: QuerySet[Answer], indexed: bool = False) -> Times:
    counts = count_from(answers, "seconds", STARTS, indexed)
    histogram = [TimeRange(*row) for row in zip(STARTS, (*STARTS[1:], None), counts, strict=True)]
    return Times(_median(answers, histogram), histogram)


def _median(answers: QuerySet[Answer], histogram: list[TimeRange]) -> float | None:
    """Exact. The histogram tells which ranges hold the middle, so only those are sorted."""
    before = [0, *accumulate(one.answers for one in histogram)]
    if not before[-1]:
        return None
    ranks = (before[-1] - 1) // 2, before[-1] // 2
    low, high = (bisect.bisect_right(before, rank) - 1 for rank in ranks)
    middle = answers.filter(seconds__gte=histogram[low].start)
    if histogram[high].end is not None:
        middle = middle.filter(seconds__lt=histogram[high].end)
    ordered = middle.order_by("seconds").values_list("seconds", flat=True)
    return statistics.fmean(seconds or 0 for seconds in ordered[ranks[0] - before[low] : ranks[1] - before[low] + 1])
