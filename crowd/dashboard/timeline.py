"""Answers over time."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from django.db.models import QuerySet

from crowd.dashboard.buckets import count_from
from crowd.models import Answer

MOST_PERIODS = 48
DAY = timedelta(days=1)

_STEPS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 24 * 60)]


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
    """From `first` to `last`, in the finest periods that fit on a chart."""
    if first is None or last is None:
        return Timeline(DAY // timedelta(minutes=1), [])
    least, zone = (last - first) / (MOST_PERIODS - 1), ZoneInfo(time_zone)
    step = next((step for step in _STEPS if step >= least), 7 * DAY * math.ceil(least / (7 * DAY)))
    first = first.astimezone(zone)
    start = first.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if step < DAY:
        # Days are counted on the zone's clock, where one may have 23 hours; shorter periods in real time.
        start = start.astimezone(UTC)
        start += (first - start) // step * step
    starts = [start]
    while (following := starts[-1] + step) <= last:
        starts.append(following)
    counts = count_from(answers, "created_at", starts, indexed)
    periods = [Period(start.astimezone(zone), count) for start, count in zip(starts, counts, strict=True)]
    return Timeline(step // timedelta(minutes=1), periods)
