"""What is usual in a project's crowd, for each task kind. All of it is plain JSON, so that it can be stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

from crowd.signals.checks import Marks, check_of

LEAST_ANSWERS = 5
LEAST_WORKERS = 3
# Whoever is faster than this is a program, and must not set the pace for people.
LEAST_SECONDS = 1.0
PACE = "seconds"

# By task kind: the median seconds under PACE, and the rate of each mark.
Habits = dict[str, dict[str, float]]


class Sample(NamedTuple):
    """One answer that has been read."""

    kind: str
    marks: Marks
    seconds: float | None = None
    copied_from: int | None = None


class Tally(NamedTuple):
    """Of one worker's answers of one kind."""

    # For each mark, how many answers met it and how many were judged.
    marks: dict[str, tuple[int, int]]
    seconds: list[float]


def tallies_of(samples: Sequence[Sample]) -> dict[str, Tally]:
    tallies = {}
    for kind in sorted({sample.kind for sample in samples}):
        own = [sample for sample in samples if sample.kind == kind]
        counts = Counter(chain.from_iterable(sample.marks.items() for sample in own))
        marks = {mark: (counts[mark, True], counts[mark, True] + counts[mark, False]) for mark, _ in sorted(counts)}
        # Declining to respond is quick for everyone, so it says nothing of speed.
        seconds = [one.seconds for one in own if one.seconds is not None and not one.marks.get("empty")]
        tallies[kind] = Tally(marks, seconds)
    return tallies


def habits_of(samples: Sequence[Sample]) -> Habits:
    habits: Habits = {}
    for kind, (marks, seconds) in tallies_of(samples).items():
        habits[kind] = {
            mark: round(met / out_of, 3) for mark, (met, out_of) in marks.items() if out_of >= LEAST_ANSWERS
        }
        if len(seconds) >= LEAST_ANSWERS:
            habits[kind][PACE] = round(median(seconds), 3)
    return habits


def norms_of(crowd: Iterable[Habits]) -> Habits:
    """Medians over workers, so that neither a few bad ones nor one very busy one moves them."""
    values: dict[tuple[str, str], list[float]] = defaultdict(list)
    for habits in crowd:
        for kind, figures in habits.items():
            for name, value in figures.items():
                if name != PACE or value >= LEAST_SECONDS:
                    values[kind, name].append(value)
    norms: Habits = {}
    for (kind, name), series in values.items():
        if len(series) >= LEAST_WORKERS:
            norms.setdefault(kind, {})[name] = median(series)
    return norms


def usual_rate(norms: Habits, kind: str, mark: str) -> float:
    check = check_of(mark)
    return min(max(norms.get(kind, {}).get(mark, 0), check.usual), check.ceiling)


def usual_seconds(norms: Habits, kind: str) -> float | None:
    return norms.get(kind, {}).get(PACE)


def have_shifted(old: Habits, new: Habits) -> bool:
    """Whether the change is worth scoring every worker again."""
    for kind, figures in new.items():
        for name, value in figures.items():
            if name == PACE:
                if not 0.85 < (usual_seconds(old, kind) or 0) / value < 1.18:
                    return True
            elif abs(usual_rate(old, kind, name) - usual_rate(new, kind, name)) > 0.04:
                return True
    return False
