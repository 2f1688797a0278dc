"""Comparing the conditions of an experiment.

Workers are what was randomised, and one worker's answers resemble each other. So each measure is first averaged for
each worker, and the intervals come from how those averages vary.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet

from crowd.batches.experiments import batches_in
from crowd.counters.digests import WorkerSums, sums_of
from crowd.kinds import AnswerData
from crowd.models import Answer, Batch, FilterHit, Verdict, WorkerState
from crowd.questions import Question, questions_of
from crowd.review.audits import wilson_interval
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.work.assignment import count_assigned
from formats.words import count_words

if TYPE_CHECKING:
    import numpy as np

CONFIDENCE = 0.95
MIN_WORKERS = 3
# The variance of rounding to whole numbers. A few workers who happen to agree do not show that all would.
_ROUNDING_VARIANCE = 1 / 12
# Nor are any workers' times alike to within 1%. This is on the scale of logarithms.
_LEAST_TIME_VARIANCE = 0.01**2
_MIN_SECONDS = 0.1


class Unit(StrEnum):
    WORDS = "words"
    SECONDS = "seconds"
    SHARE = "share"
    POINTS = "points"


class Measure(NamedTuple):
    """Something that answers are measured by. Batches that have an equal one can be compared on it."""

    kind: str
    name: str
    unit: Unit
    question: str | None = None
    choice: str | None = None
    min: int | None = None
    max: int | None = None


class Finding(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    MAY_BE_CHANCE = "may_be_chance"
    NOT_ESTABLISHED = "not_established"
    TOO_FEW_WORKERS = "too_few_workers"


@dataclass(frozen=True)
class Interval:
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Result:
    """One condition on one measure. The difference is from the baseline, so the baseline has none."""

    condition: str
    workers: int
    answers: int
    estimate: Interval
    difference: Interval | None
    finding: Finding | None

    @property
    def established(self) -> bool:
        return self.finding in (Finding.HIGHER, Finding.LOWER)


@dataclass(frozen=True)
class ComparedMeasure:
    measure: Measure
    label: str
    results: list[Result]


@dataclass(frozen=True)
class Condition:
    name: str
    batches: list[Batch]
    assigned: int
    workers: int
    answers: int


@dataclass(frozen=True)
class Comparison:
    experiment: str
    baseline: str
    conditions: list[Condition]
    # How many differences have an interval. A finding allows for there being this many.
    tests: int
    measures: list[ComparedMeasure]


# For each worker, the sum of their values and how many there are.
Totals = dict[int, list[float]]


def compare_conditions(baseline: Batch) -> Comparison:
    """Compare each condition of the batch's experiment with the batch's own. Outside one, measure the batch alone."""
    by_condition: dict[str, list[Batch]] = {baseline.condition: []}
    for batch in batches_in(baseline.project_id, baseline.experiment) or [baseline]:
        by_condition.setdefault(batch.condition, []).append(batch)

    assigned = count_assigned(baseline.project_id, baseline.experiment)
    if baseline.arm is None:
        assigned[baseline.condition] = baseline.seat_set.count()
    labels: dict[Measure, str] = {}
    totals: dict[Measure, dict[str, Totals]] = defaultdict(dict)
    conditions = []
    for name, batches in by_condition.items():
        own: dict[Measure, Totals] = defaultdict(lambda: defaultdict(lambda: [0.0, 0]))
        usable: Counter[int] = Counter()
        for batch in batches:
            reader = _AnswerReader(batch)
            by_worker = sums_of(batch, "comparison")
            usable.update({worker: int(sums["usable"]) for worker, sums in by_worker.items() if "usable" in sums})
            for measure, label in reader.labels.items():
                labels.setdefault(measure, label)
                sum_key, count_key = reader.keys[measure]
                for worker, sums in by_worker.items():
                    if count_key in sums:
                        total = own[measure][worker]
                        total[0] += sums[sum_key]
                        total[1] += sums[count_key]
        for measure, own_totals in own.items():
            totals[measure][name] = own_totals
        conditions.append(Condition(name, batches, assigned[name], len(usable), usable.total()))

    tests = sum(_count_tests(by_name, baseline.condition) for by_name in totals.values())
    measures = [
        ComparedMeasure(measure, label, list(_results(measure, totals[measure], baseline.condition, tests)))
        for measure, label in labels.items()
        if measure in totals
    ]
    return Comparison(baseline.experiment, baseline.condition, conditions, tests, measures)


def sum_measures(batch: Batch, answers: QuerySet[Answer]) -> WorkerSums:
    return _AnswerReader(batch).add_up(answers)


class _AnswerReader:
    """The measures of one batch, with their labels, and the value of each for the batch's answers."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._kind = batch, batch.task_kind
        self.labels: dict[Measure, str] = {}
        questions = questions_of(batch)
        dropped = {one.name for one in self._kind.built_in_questions} - {one.name for one in questions}
        texts = {name: label for name, label in self._kind.fields.items() if name not in dropped}
        texts |= {one.name: str(one.label) for one in questions if one.type == "text" and not one.built_in}

        self._lengths = {
            name: self._add(f"{label}: length", "length", Unit.WORDS, name) for name, label in texts.items()
        }
        self._declines = {
            one.name: self._add(f"{texts[one.name]}: “no response”", "no_response", Unit.SHARE, one.name)
            for one in questions
            if one.takes_no_response
        }
        self._time = self._add("Time per answer", "time", Unit.SECONDS)
        self._closed = [measure for one in questions for measure in self._add_question(one)]
        verdicts = {Verdict.ACCEPT: "accepted", Verdict.EXCLUDE: "excluded", Verdict.REJECT: "rejected"}
        if self._kind.revisable:
            verdicts[Verdict.RETURN] = "returned"
        self._verdicts = {
            verdict: self._add(f"Reviewed answers: {name}", name, Unit.SHARE) for verdict, name in verdicts.items()
        }
        self._filtered = self._add("Hit by a filter rule", "filtered", Unit.SHARE)
        self.keys = {measure: (f"sum {number}", f"count {number}") for number, measure in enumerate(self.labels)}

    def _add(self, label: str, *parts: Any, **more: Any) -> Measure:
        measure = Measure(self._kind.name, *parts, **more)
        self.labels[measure] = label
        return measure

    def _add_question(self, question: Question) -> list[Measure]:
        if question.type == "scale":
            label = f"{question.label} ({question.min} to {question.max})"
            return [self._add(label, "scale", Unit.POINTS, question.name, min=question.min, max=question.max)]
        return [
            self._add(f"{question.label} “{choice}”", "choice", Unit.SHARE, question.name, choice)
            for choice in question.choices
        ]

    def add_up(self, answers: QuerySet[Answer]) -> WorkerSums:
        """Return each worker's sum and count of each measure's values, and how many of their answers are usable."""
        by_worker: WorkerSums = defaultdict(lambda: defaultdict(int))
        answers = answers.filter(erased=False, item__on_demand=False)
        answers = answers.exclude(worker__state=WorkerState.WITHDRAWN)
        hits = FilterHit.objects.filter(answer=OuterRef("pk"))
        columns = ("worker", "data", "seconds", "decided_as", "screened", "is_hit", "revision_of", "item__withdrawn")
        rows = answers.annotate(is_hit=Exists(hits)).values_list(*columns, *USABILITY_COLUMNS)
        for worker, data, seconds, verdict, screened, is_hit, revision, cut_off, *usability in rows.iterator():
            values: list[tuple[Measure, float]] = [(self._filtered, is_hit)] if screened else []
            if verdict:
                values += [(measure, verdict == given) for given, measure in self._verdicts.items()]
            if not cut_off and why_unusable(usability) is None:
                by_worker[worker]["usable"] += 1
                values += self._values_in(data, is_hit)
                # A revision's time is only that of the changes.
                if seconds is not None and revision is None:
                    values.append((self._time, math.log(max(seconds, _MIN_SECONDS))))
            for measure, value in values:
                sum_key, count_key = self.keys[measure]
                by_worker[worker][sum_key] += value
                by_worker[worker][count_key] += 1
        return by_worker

    def _values_in(self, data: AnswerData, is_hit: bool) -> Iterator[tuple[Measure, float]]:
        written = self._kind.texts(data)
        for name, measure in self._lengths.items():
            text = written.get(name) if name in self._kind.fields else data.get(name)
            if text and not is_hit:
                yield measure, count_words(text)
        for name, measure in self._declines.items():
            yield measure, name not in written
        for measure in self._closed:
            if (given := data.get(measure.question or "")) is None:
                continue
            if measure.choice is None:
                yield measure, given
            else:
                yield measure, measure.choice in (given if isinstance(given, list) else [given])


def _count_tests(by_condition: dict[str, Totals], baseline: str) -> int:
    large_enough = [name for name, by_worker in by_condition.items() if len(by_worker) >= MIN_WORKERS]
    return len(large_enough) - 1 if baseline in large_enough else 0


def _results(measure: Measure, by_condition: dict[str, Totals], baseline: str, tests: int) -> Iterator[Result]:
    for name, by_worker in by_condition.items():
        own = by_worker.values()
        difference, finding = None, None
        if name != baseline and baseline in by_condition:
            difference, finding = compare(measure, own, by_condition[baseline].values(), tests)
        answers = int(sum(count for _sum, count in own))
        yield Result(name, len(own), answers, estimate(measure, own), difference, finding)


def compare(
    measure: Measure, workers: Collection[Sequence[float]], baseline: Collection[Sequence[float]], tests: int
) -> tuple[Interval, Finding]:
    """Return the difference from the baseline, and what it shows when it is one of this many `tests`."""
    difference = _subtract(estimate(measure, workers), estimate(measure, baseline))
    if difference.low is None or difference.high is None:
        return difference, Finding.TOO_FEW_WORKERS
    if difference.low <= 0 <= difference.high:
        return difference, Finding.NOT_ESTABLISHED
    # This is Bonferroni's correction. Without it, one of twenty differences would be "found" by chance.
    confidence = 1 - (1 - CONFIDENCE) / tests
    strict = _subtract(estimate(measure, workers, confidence), estimate(measure, baseline, confidence))
    assert strict.low is not None and strict.high is not None
    if strict.low <= 0 <= strict.high:
        return difference, Finding.MAY_BE_CHANCE
    return difference, Finding.HIGHER if difference.value > 0 else Finding.LOWER


def estimate(measure: Measure, workers: Collection[Sequence[float]], confidence: float = CONFIDENCE) -> Interval:
    """Return the mean of the workers' means, from each one's sum and count. Times are summed as logarithms."""
    # Every process loads this module, and these are large.
    import numpy as np
    from scipy.special import stdtrit

    sums, counts = np.array(list(workers), dtype=float).T
    means, size = sums / counts, len(workers)
    mean = float(means.mean())
    if size < MIN_WORKERS:
        return Interval(math.exp(mean) if measure.unit == Unit.SECONDS else mean)
    quantile, variance = float(stdtrit(size - 1, (1 + confidence) / 2)), float(means.var(ddof=1))
    if measure.unit == Unit.SHARE:
        return _share_interval(mean, variance, counts, quantile)
    if measure.unit == Unit.SECONDS:
        margin = quantile * math.sqrt(max(variance, _LEAST_TIME_VARIANCE) / size)
        # No time is a billion times another, and a wider margin could overflow.
        margin = min(margin, math.log(1e9))
        return Interval(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))
    margin = quantile * math.sqrt(max(variance, _ROUNDING_VARIANCE) / size)
    most = math.inf if measure.max is None else measure.max
    return Interval(mean, max(mean - margin, measure.min or 0), min(mean + margin, most))


def _share_interval(share: float, variance: float, counts: "np.ndarray", quantile: float) -> Interval:
    """Return Wilson's interval for as many independent answers as would vary this much."""
    size = len(counts)
    # A rare thing may come from a few workers who always do it, and none of them need be in the sample. This
    # allows for a part of one such worker.
    variance += 2 / size**2
    as_if_independent = size**2 / float((1 / counts).sum())
    effective = min(max(size * share * (1 - share) / variance, size), as_if_independent)
    return Interval(share, *wilson_interval(share * effective, effective, quantile))


def _subtract(one: Interval, other: Interval) -> Interval:
    """Return the difference, with the interval that Newcombe's method makes from the two that are given."""
    value = one.value - other.value
    if one.low is None or one.high is None or other.low is None or other.high is None:
        return Interval(value)
    below = math.hypot(one.value - one.low, other.high - other.value)
    above = math.hypot(one.high - one.value, other.value - other.low)
    return Interval(value, value - below, value + above)
