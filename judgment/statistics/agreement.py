"""Krippendorff's alpha by NLTK, in time and memory that grow only with the number of labels."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

# Krippendorff's own bounds for relying on data, and for drawing tentative conclusions from them.
RELIABLE_ALPHA, TENTATIVE_ALPHA = 0.8, 0.667
# NLTK visits every pair of distinct values and refuses more than 10,000, which measurements soon exceed. Evalica's
# table of such pairs would take 20 GB for 50,000 values.
MAX_PAIRED_VALUES = 200


class Level(StrEnum):
    NOMINAL = "nominal"
    ORDINAL = "ordinal"
    INTERVAL = "interval"


class Label(NamedTuple):
    item: Hashable
    worker: Hashable
    value: Any


class AgreementFinding(StrEnum):
    AGREE = "agree"
    TENTATIVE = "tentative"
    DISAGREE = "disagree"
    UNANIMOUS = "unanimous"
    UNMEASURED = "unmeasured"


@dataclass(frozen=True)
class Agreement:
    alpha: float | None
    level: Level
    items: int
    workers: int
    labels: int
    finding: AgreementFinding
    summary: str


_SUMMARIES = {
    AgreementFinding.AGREE: "The raters agree: alpha is {alpha:.3f}, which is at least 0.8.",
    AgreementFinding.TENTATIVE: (
        "The raters agree only enough for tentative conclusions: alpha is {alpha:.3f}, which is below 0.8."
    ),
    AgreementFinding.DISAGREE: (
        "The raters disagree: alpha is {alpha:.3f}, which is below 0.667. Do not rely on any one label."
    ),
    AgreementFinding.UNANIMOUS: "Alpha is undefined, because the items that were judged twice all got the same label.",
    AgreementFinding.UNMEASURED: "Agreement cannot be measured until two items have two judgments each.",
}


class Column:
    """One field of many records, packed as the number of each value in the order of first appearance."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._codes = array("q")

    def __len__(self) -> int:
        return len(self._codes)

    def append(self, value: Hashable) -> None:
        self._codes.append(self._numbers.setdefault(value, len(self._numbers)))

    @property
    def codes(self) -> np.ndarray:
        return np.frombuffer(self._codes, dtype=np.int64)

    @property
    def distinct(self) -> list[Any]:
        return list(self._numbers)


def pack_labels(labels: Iterable[tuple[Hashable, Hashable, Any]]) -> tuple[Column, Column, Column]:
    """Return the labels' items, workers and values."""
    items, workers, values = Column(), Column(), Column()
    for item, worker, value in labels:
        items.append(item)
        workers.append(worker)
        values.append(value)
    return items, workers, values


def measure_agreement(labels: Iterable[tuple[Hashable, Hashable, Any]], level: Level = Level.NOMINAL) -> Agreement:
    """Return alpha and what it shows. The values must be numbers unless the level is nominal."""
    items, workers, values = pack_labels(labels)
    sizes = np.bincount(items.codes)
    pairable = sizes[items.codes] > 1
    codes, alpha = values.codes[pairable], None
    if np.count_nonzero(sizes > 1) < 2:
        finding = AgreementFinding.UNMEASURED
    elif codes.min() == codes.max():
        finding = AgreementFinding.UNANIMOUS
    else:
        given = codes if level == Level.NOMINAL else as_distances(np.array(values.distinct, dtype=float)[codes], level)
        alpha = _alpha(items.codes[pairable], workers.codes[pairable], given, level)
        finding = _finding(alpha)
    summary = _SUMMARIES[finding].format(alpha=alpha)
    return Agreement(alpha, Level(level), len(sizes), len(workers.distinct), len(items), finding, summary)


def as_distances(numbers: np.ndarray, level: Level) -> np.ndarray:
    """Return numbers whose differences are this level's distances, in a unit that keeps their squares finite."""
    from scipy.stats import rankdata

    return rankdata(numbers) if level == Level.ORDINAL else numbers / (np.abs(numbers).max() or 1)


def _finding(alpha: float) -> AgreementFinding:
    shown = round(alpha, 3)
    if shown >= RELIABLE_ALPHA:
        return AgreementFinding.AGREE
    return AgreementFinding.TENTATIVE if shown >= TENTATIVE_ALPHA else AgreementFinding.DISAGREE


def _alpha(items: np.ndarray, workers: np.ndarray, values: np.ndarray, level: Level) -> float:
    if len(np.unique(values)) > MAX_PAIRED_VALUES:
        by_item = defaultdict(list)
        for item, value in zip(items.tolist(), values.tolist(), strict=True):
            by_item[item].append(value)
        return 1 - sum(_disagreement(own, level) for own in by_item.values()) / _disagreement(values.tolist(), level)
    # NLTK is large, and most processes never need it.
    from nltk.metrics import AnnotationTask, binary_distance, interval_distance

    labels = zip(workers.tolist(), items.tolist(), values.tolist(), strict=True)
    return float(AnnotationTask(labels, binary_distance if level == Level.NOMINAL else interval_distance).alpha())


def _disagreement(values: list[float], level: Level) -> float:
    """Return the sum, over these values, of each one's mean distance from the others."""
    size, mean = len(values), sum(values) / len(values)
    if level == Level.NOMINAL:
        return (size**2 - sum(count**2 for count in Counter(values).values())) / (size - 1)
    return 2 * size * sum((value - mean) ** 2 for value in values) / (size - 1)
