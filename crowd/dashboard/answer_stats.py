"""Counting answers by verdict, by when they came, and by how long they took."""

import bisect
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Count, QuerySet, Sum, Value

from crowd.models import Answer, AnswerCount, Batch, DurationCount, HourCount, MinuteCount, Verdict
from crowd.models.counters import STEPS_PER_SECOND
from projects.models import Project

MAX_PERIODS = 48
# The ranges widen, since most answers take seconds and a few take many minutes.
TIME_RANGE_STARTS = (0, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600)

_DAY = timedelta(days=1)
_PERIOD_LENGTHS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 24 * 60)]
_MINUTE = timedelta(minutes=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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


def acceptance_by(key: str, **conditions: Any) -> dict[int, Acceptance]:
    """Count the answers that meet the conditions on `AnswerCount`, for each `project`, `batch` or `worker`."""
    groups: dict[int, Counter[str]] = defaultdict(Counter)
    counts = AnswerCount.objects.filter(**conditions).totals_by(key, "decided_as", "held")
    for (group, verdict, is_held), count in counts.items():
        groups[group]["held" if is_held else verdict] += count
    return {
        group: Acceptance(
            answers=own.total(),
            accepted=own[Verdict.ACCEPT],
            excluded=own[Verdict.EXCLUDE],
            rejected=own[Verdict.REJECT],
            held=own["held"],
            returned=own[Verdict.RETURN],
        )
        for group, own in groups.items()
    }


def acceptance_of(project: int, **conditions: Any) -> Acceptance:
    return acceptance_by("project", project=project, **conditions).get(project, Acceptance())


def answers_by_kind(project: Project) -> Counter[str]:
    return AnswerCount.objects.filter(project=project.pk).totals_by("kind")


@dataclass(frozen=True)
class Period:
    start: datetime
    answers: int


@dataclass(frozen=True)
class Timeline:
    minutes: int
    periods: list[Period]


def timeline_of(
    answers: Batch | QuerySet[Answer], first: datetime | None, last: datetime | None, time_zone: str
) -> Timeline:
    """Count a batch's answers, or some few, from `first` to `last`, in the finest periods that fit on a chart."""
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
    if isinstance(answers, Batch):
        counts = [since - later for since, later in pairwise([*count_since(answers, starts), 0])]
    else:
        counts = _count_in_ranges(starts, Counter(answers.values_list("created_at", flat=True)))
    periods = [Period(start.astimezone(zone), count) for start, count in zip(starts, counts, strict=True)]
    return Timeline(step // timedelta(minutes=1), periods)


def count_since(batch: Batch, moments: Sequence[datetime]) -> list[int]:
    """Count the batch's answers from each of these moments on.

    That is the counts of the hours from the moment's own on, less those of its hour's earlier minutes, less the answers
    that came before it in its own minute.
    """
    minutes = [(moment - _EPOCH) // _MINUTE for moment in moments]
    earlier = [range(minute - minute % 60, minute) for minute in minutes]
    by_hour = HourCount.objects.filter(batch=batch.pk, hour__gte=min(minutes) // 60).values_list("hour")
    by_minute = MinuteCount.objects.filter(batch=batch.pk, minute__in=set().union(*earlier)).values_list("minute")
    parts: list[QuerySet[Any]] = [
        by_hour.annotate(Sum("count"), part=Value("hour")),
        by_minute.annotate(Sum("count"), part=Value("minute")),
    ]
    for number, (moment, minute) in enumerate(zip(moments, minutes, strict=True)):
        if (start := _EPOCH + minute * _MINUTE) < moment:
            just_before = batch.answer_set.filter(created_at__gte=start, created_at__lt=moment)
            parts.append(just_before.values_list(Value(number)).annotate(count=Count("*"), part=Value("moment")))
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for number, count, part in parts[0].union(*parts[1:], all=True):
        counts[part][number] = count
    hours = sorted(counts["hour"])
    from_hour = [*accumulate((counts["hour"][hour] for hour in reversed(hours)), initial=0)][::-1]
    return [
        from_hour[bisect.bisect_left(hours, minute // 60)]
        - sum(counts["minute"][one] for one in earlier[number])
        - counts["moment"][number]
        for number, minute in enumerate(minutes)
    ]


@dataclass(frozen=True)
class TimeRange:
    start: int
    end: int | None
    answers: int


@dataclass(frozen=True)
class AnswerTimes:
    median: float | None
    histogram: list[TimeRange]


def answer_times_of(answers: QuerySet[Answer]) -> AnswerTimes:
    """Return the times of answers that are few enough to read, such as one worker's."""
    seconds = [one for one in answers.values_list("seconds", flat=True) if one is not None]
    return AnswerTimes(statistics.median(seconds) if seconds else None, _histogram(Counter(seconds)))


def answer_times_of_batch(batch: Batch) -> AnswerTimes:
    by_steps = DurationCount.objects.filter(batch=batch.pk).totals_by("steps")
    counts = {steps / STEPS_PER_SECOND: by_steps[steps] for steps in sorted(by_steps)}
    return AnswerTimes(_median_seconds(batch, counts), _histogram(counts))


def _histogram(by_seconds: Mapping[float, int]) -> list[TimeRange]:
    counts = _count_in_ranges(TIME_RANGE_STARTS, by_seconds)
    return [TimeRange(*row) for row in zip(TIME_RANGE_STARTS, (*TIME_RANGE_STARTS[1:], None), counts, strict=True)]


def _median_seconds(batch: Batch, counts: Mapping[float, int]) -> float | None:
    """Return the exact median. The counts, in order, tell which step holds the middle, so only that one is read."""
    before = [0, *accumulate(counts.values())]
    if not before[-1]:
        return None
    lower_rank, upper_rank = (before[-1] - 1) // 2, before[-1] // 2
    step = bisect.bisect_right(before, lower_rank) - 1
    ordered = batch.answer_set.filter(seconds__gte=list(counts)[step]).order_by("seconds")
    middle = ordered.values_list("seconds", flat=True)[lower_rank - before[step] : upper_rank - before[step] + 1]
    return statistics.fmean(seconds or 0 for seconds in middle)


def _count_in_ranges(starts: Sequence[Any], counts: Mapping[Any, int]) -> list[int]:
    """Add up the counts of the values that lie from each start up to the next. The last range has no end."""
    totals = [0] * (len(starts) + 1)
    for value, count in counts.items():
        totals[bisect.bisect_right(starts, value)] += count
    return totals[1:]
