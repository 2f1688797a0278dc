"""Means and differences with intervals that allow for shared items and raters, and the size that a study needs.

Judgments of one item resemble each other, and so do one worker's. The variance is therefore clustered both ways
(Cameron, Gelbach and Miller), and the t quantile has as many degrees of freedom as the uneven clusters are worth.
"""

import math
from array import array
from bisect import bisect_left
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judgment.statistics.agreement import Column

CONFIDENCE, POWER = 0.95, 0.8
MIN_CLUSTERS = 3
MAX_PLANNED = 10_000_000


class Score(NamedTuple):
    """One judgment as a number. The item is what the systems share, such as the utterance that each answered."""

    item: Hashable
    worker: Hashable
    value: float
    system: Hashable = ""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    judgments: int
    items: int
    workers: int


@dataclass(frozen=True)
class Plan:
    """The size of a study. It has no items or judgments if that many workers can never show the difference."""

    items: int | None
    judgments: int | None
    workers: int
    least_workers: int
    assumptions: str


class ScoreTable:
    """Scores on a scale from `low` to `high`, from which the systems' means and their differences are estimated."""

    def __init__(self, scores: Iterable[Score], low: float, high: float) -> None:
        items, workers, systems, values = Column(), Column(), Column(), array("d")
        for score in scores:
            items.append(score.item)
            workers.append(score.worker)
            systems.append(score.system)
            values.append(score.value)
        self._items, self._workers, self._values = items.codes, workers.codes, np.frombuffer(values)
        self._rows = {name: np.flatnonzero(systems.codes == code) for code, name in enumerate(systems.distinct)}
        self.systems = systems.distinct
        self._low, self._high = float(self._values.min(initial=low)), float(self._values.max(initial=high))

    def combine(self, weights: Mapping[Hashable, float], confidence: float = CONFIDENCE) -> Estimate:
        """Estimate a weighted sum of systems' means: an average if all weights are positive, else a difference."""
        from scipy.special import stdtrit

        parts = [self._rows[name] for name in weights]
        rows = np.concatenate(parts)
        items, workers = (np.unique(column[rows], return_inverse=True)[1] for column in (self._items, self._workers))
        groups = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        sizes, factors = np.bincount(groups), np.array(list(weights.values()), dtype=float)
        means = np.bincount(groups, self._values[rows]) / sizes
        value, counts = float(factors @ means), (len(rows), int(items.max()) + 1, int(workers.max()) + 1)
        if any(
            len(np.unique(column[part])) < MIN_CLUSTERS for part in parts for column in (self._items, self._workers)
        ):
            return Estimate(value, None, None, *counts)

        influence = (self._values[rows] - means[groups]) * (factors / sizes)[groups]
        variance, freedom = _crossed_variance(influence, groups, items, workers)
        span = self._high - self._low
        # Judgments that all happen to be alike do not show that the next would be.
        variance = max(variance, (span / len(rows)) ** 2)
        quantile = float(stdtrit(freedom, (1 + confidence) / 2))
        if factors.min() < 0:
            margin = quantile * math.sqrt(variance)
            return Estimate(value, max(value - margin, -span), min(value + margin, span), *counts)
        share = min(max((value - self._low) / span, 0), 1)
        low, high = _score_interval(share, variance / span**2, quantile, counts[1])
        return Estimate(value, min(self._low + span * low, value), max(self._low + span * high, value), *counts)


def estimate_mean(scores: Iterable[Score], low: float = 0, high: float = 1) -> Estimate | None:
    """Return the mean of all the scores, whatever their systems. With scores of 0 and 1, that is an accuracy."""
    table = ScoreTable((Score(score.item, score.worker, score.value) for score in scores), low, high)
    return table.combine({"": 1}) if table.systems else None


def _crossed_variance(
    influence: np.ndarray, groups: np.ndarray, items: np.ndarray, workers: np.ndarray
) -> tuple[float, float]:
    """Return the variance of the summed influence, and its degrees of freedom."""
    cells = np.unique(items * (workers.max() + 1) + workers, return_inverse=True)[1]
    by_item, item_freedom = _clustered_variance(influence, groups, items)
    by_worker, worker_freedom = _clustered_variance(influence, groups, workers)
    by_cell, _ = _clustered_variance(influence, groups, cells)
    # Each way of clustering includes the variance within a cell, which must count only once.
    variance = max(by_item + by_worker - by_cell, min(by_item, by_worker))
    if not variance:
        return 0, item_freedom
    return variance, _freedom(variance, by_item, item_freedom, by_worker, worker_freedom)


def _freedom(variance: float, by_item: float, item_freedom: float, by_worker: float, worker_freedom: float) -> float:
    """Return Satterthwaite's degrees of freedom, with more doubt about the workers' part.

    A few workers who happen to be alike would otherwise make the variance seem both small and certain.
    """
    doubt = by_item**2 / item_freedom + by_worker * variance / worker_freedom
    least = min(item_freedom, worker_freedom)
    return max(variance**2 / doubt, least) if doubt else least


def _clustered_variance(influence: np.ndarray, groups: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """Return the variance if only one cluster's judgments resemble each other, and its degrees of freedom."""
    _, places, counts = np.unique(clusters * (groups.max() + 1) + groups, return_inverse=True, return_counts=True)
    # A large cluster pulls the mean towards itself, which hides part of its deviation (Bell and McCaffrey).
    leverage = counts[places] / np.bincount(groups)[groups]
    sums = np.bincount(clusters, influence / np.sqrt(1 - leverage))
    squares = (np.bincount(clusters) / len(clusters)) ** 2
    # Uneven clusters are worth the first number if a cluster's judgments are independent, and the second if all alike.
    freedom = (1 / squares.sum() + squares.sum() ** 2 / (squares**2).sum()) / 2 - 1
    return float((sums**2).sum()), max(float(freedom), 1)


def _score_interval(share: float, variance: float, quantile: float, items: int) -> tuple[float, float]:
    """Return Wilson's interval for as many independent trials as would vary this much, which suits a ceiling."""
    trials = share * (1 - share) / variance if 0 < share < 1 else items
    centre = (share * trials + quantile**2 / 2) / (trials + quantile**2)
    margin = quantile * math.sqrt(trials * share * (1 - share) + quantile**2 / 4) / (trials + quantile**2)
    return max(centre - margin, 0), min(centre + margin, 1)


class _Design(NamedTuple):
    """What a plan assumes. The variance is one judgment's on a scale of 0 to 1, and the shares are parts of it."""

    systems: int
    variance: float
    item_share: float
    worker_share: float
    largest_difference: float


_DESIGNS = {
    "rate": _Design(2, 0.25**2, 0.3, 0.02, 1),
    "compare": _Design(1, 0.5**2, 0.3, 0.02, 0.5),
    "select": _Design(1, 0.5**2, 0.3, 0.02, 1),
}


def judgments_needed(
    difference: float, *, mode: str, per_item: int = 3, workers: int = 20, low: float = 0, high: float = 1
) -> Plan:
    """Return the size at which a true difference is established four times in five.

    The difference is between two systems' means on the scale for `rate`, between a win rate and a half for `compare`,
    and between people's accuracy and a given one for `select`.
    """
    from scipy.special import stdtrit

    if mode not in _DESIGNS:
        raise ValueError(f"The mode must be one of {', '.join(_DESIGNS)}.")
    if not low < high:
        raise ValueError("The scale's low end must be below its high end.")
    if not 1 <= per_item <= workers:
        raise ValueError("An item needs at least one judgment, and there must be a worker for each of them.")
    design, span = _DESIGNS[mode], high - low if mode == "rate" else 1
    if not span / 1000 <= difference <= design.largest_difference * span:
        raise ValueError(f"The difference must be from {span / 1000:g} to {design.largest_difference * span:g}.")

    def is_enough(items: int, crowd: int) -> bool:
        of_items = (design.item_share + (1 - design.item_share - design.worker_share) / per_item) / items
        of_workers = design.worker_share / crowd
        variance = of_items + of_workers
        freedom = _freedom(variance, of_items, items - 1, of_workers + 1 / (items * per_item), crowd - 1)
        errors = stdtrit(freedom, [(1 + CONFIDENCE) / 2, POWER]).sum()
        return errors * math.sqrt(design.systems * design.variance * variance) <= difference / span

    sizes = range(MIN_CLUSTERS, MAX_PLANNED)
    least_workers = max(
        sizes.start + bisect_left(sizes, True, key=lambda crowd: is_enough(MAX_PLANNED, crowd)), per_item
    )
    assumptions = (
        f"This gives a chance of {POWER:.0%} to establish the difference. It assumes that {workers} workers share the "
        f"work evenly, that judgments have a standard deviation of {math.sqrt(design.variance) * span:g}, and that "
        f"{design.item_share:.0%} of their variance comes from the item and {design.worker_share:.0%} from the "
        "worker's leaning."
    )
    if workers < least_workers:
        return Plan(None, None, workers, least_workers, assumptions)
    items = design.systems * (sizes.start + bisect_left(sizes, True, key=lambda count: is_enough(count, workers)))
    return Plan(items, items * per_item, workers, least_workers, assumptions)
