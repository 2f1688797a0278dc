"""Krippendorff's alpha, in time and memory that grow only with the number of labels."""

from array import array
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

# Krippendorff's own bounds for relying on data, and for drawing tentative conclusions from them.
RELIABLE_ALPHA, TENTATIVE_ALPHA = 0.8, 0.667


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
        units = np.unique(items.codes[pairable], return_inverse=True)[1]
        if level == Level.NOMINAL:
            alpha = _nominal_alpha(units, codes)
        else:
            numbers = np.array(values.distinct, dtype=float)[codes]
            alpha = _interval_alpha(units, mid_ranks(numbers) if level == Level.ORDINAL else numbers)
        finding = _finding(alpha)
    summary = _SUMMARIES[finding].format(alpha=alpha)
    return Agreement(alpha, Level(level), len(sizes), len(workers.distinct), len(items), finding, summary)


def mid_ranks(numbers: np.ndarray) -> np.ndarray:
    """Return each number's rank, with ties in the middle of theirs. Ordinal distance is the difference of these."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def _finding(alpha: float) -> AgreementFinding:
    shown = round(alpha, 3)
    if shown >= RELIABLE_ALPHA:
        return AgreementFinding.AGREE
    return AgreementFinding.TENTATIVE if shown >= TENTATIVE_ALPHA else AgreementFinding.DISAGREE


def _nominal_alpha(units: np.ndarray, codes: np.ndarray) -> float:
    sizes, total, kinds = np.bincount(units), len(codes), codes.max() + 1
    cells, counts = np.unique(units * kinds + codes, return_counts=True)
    unlike_pairs = sizes**2 - np.bincount(cells // kinds, counts**2)
    observed = (unlike_pairs / (sizes - 1)).sum()
    expected = (total**2 - (np.bincount(codes) ** 2).sum()) / (total - 1)
    return float(1 - observed / expected)


def _interval_alpha(units: np.ndarray, numbers: np.ndarray) -> float:
    # Alpha has no unit, and this keeps the squares of very large or very small numbers finite.
    numbers = numbers / np.abs(numbers).max()
    sizes = np.bincount(units)
    means = np.bincount(units, numbers) / sizes
    squares = np.bincount(units, (numbers - means[units]) ** 2)
    observed = (squares * sizes / (sizes - 1)).sum() / len(numbers)
    return float(1 - observed / numbers.var(ddof=1))
