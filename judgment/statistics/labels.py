"""Aggregating workers' labels by each one's reliability, and deciding when an item has enough of them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

import numpy as np

from judgment.statistics.agreement import Column, Level, as_distances, pack_labels

MIN_JUDGMENTS = 3
# A table of confusions grows with the square of the classes, and beyond this many no worker fills theirs.
MAX_CONFUSED_CLASSES = 20
_MAX_ROUNDS, _TOLERANCE = 50, 1e-3
# These were chosen on the simulated crowds of benchmarks/judgments.py.
# A worker counts as having also given this many labels of each class, just as the whole crowd does.
_PRIOR_LABELS = 5.0
_SETTLED_CONFIDENCE = 0.995
_CLEAR_LEAD = 3
# An item's ratings agree when the standard error of their mean is at most this share of the scale.
_SETTLED_ERROR = 1 / 12


@dataclass(frozen=True)
class Aggregate:
    """Each item's label with the confidence in it, and the share of each worker's labels that are thought right.

    For ordinal and interval labels there is no confidence, and a worker's reliability is one less their squared
    error as a share of the labels' variance.
    """

    labels: dict[Any, Any]
    confidence: dict[Any, float]
    reliability: dict[Any, float]


def aggregate_labels(labels: Iterable[tuple[Hashable, Hashable, Any]], level: Level = Level.NOMINAL) -> Aggregate:
    """Return each item's likeliest class, or its weighted median if ordinal, or its weighted mean if interval."""
    items, workers, values = pack_labels(labels)
    if not items:
        return Aggregate({}, {}, {})
    if level != Level.NOMINAL:
        return _aggregate_numbers(items, workers, values, level)
    chances = _chances_of_being_right(items, workers, values)
    best, classes = _best_of_each(items.codes, chances), values.distinct
    reliability = np.bincount(workers.codes, chances) / np.bincount(workers.codes)
    return Aggregate(
        {item: classes[code] for item, code in _by_name(items, values.codes[best]).items()},
        _by_name(items, chances[best]),
        _by_name(workers, reliability),
    )


def doubts_of_led_items(labels: Iterable[tuple[Hashable, Hashable, Any]], most: int) -> dict[Any, float]:
    """Return the items whose votes have a clear lead, each with the chance that its label is wrong, or 0 if slight.

    Any other item needs another judgment, up to `most`. The workers' reliability is learnt from these labels, so pass
    those of finished items too.
    """
    items, workers, values = pack_labels(labels)
    if not items:
        return {}
    cells, votes = _count_votes(items, values)
    leaders, sizes = cells[_best_of_each(items.codes, votes[cells])], np.bincount(items.codes)
    rival = np.zeros_like(sizes)
    np.maximum.at(rival, items.codes, np.where(cells == leaders[items.codes], 0, votes[cells]))
    lead = votes[leaders] - rival
    is_led = _by_name(items, (sizes >= MIN_JUDGMENTS) & ((lead >= _CLEAR_LEAD) | (lead > most - sizes)))
    chances = _chances_of_being_right(items, workers, values)
    confidence = chances[_best_of_each(items.codes, chances)]
    doubts = _by_name(items, np.where(confidence < _SETTLED_CONFIDENCE, 1 - confidence, 0))
    return {item: doubt for item, doubt in doubts.items() if is_led[item]}


def affordable_items(doubted: Iterable[tuple[Any, float, int]], saved: int, maximum: int, percent: int) -> list[Any]:
    """Return the items that get one more judgment, the least certain first, within `percent` of a batch's `maximum`.

    Each of `doubted` is an item, its doubt, and how many judgments it can still get. `saved` is the sum of the last
    over all items that wait for nothing. An item may lose its lead, so it is chosen only if all of them would fit.
    """
    room, chosen = maximum * percent // 100 - (maximum - saved), []
    for item, _doubt, spare in sorted(doubted, key=lambda one: -one[1]):
        room -= spare
        if room < 0:
            break
        chosen.append(item)
    return chosen


def ratings_agree(values: Sequence[float], low: float, high: float) -> bool:
    """Say whether one item's ratings on a scale fix its mean well enough, as 4, 4 and 5 do on a scale of 1 to 5."""
    if len(values) < MIN_JUDGMENTS:
        return False
    error, allowed = stdev(values) / math.sqrt(len(values)), _SETTLED_ERROR * (high - low)
    return error <= allowed or math.isclose(error, allowed)


def _by_name(column: Column, figures: np.ndarray) -> dict[Any, Any]:
    return dict(zip(column.distinct, figures.tolist(), strict=True))


def _best_of_each(items: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Return the place of each item's label of most merit. Of equals, that is the first."""
    order = np.lexsort((-merit, items))
    return order[np.unique(items[order], return_index=True)[1]]


def _count_votes(items: Column, values: Column) -> tuple[np.ndarray, np.ndarray]:
    """Number the pairs of an item and a class, and return each label's pair and each pair's votes."""
    pairs = items.codes * len(values.distinct) + values.codes
    _, cells, votes = np.unique(pairs, return_inverse=True, return_counts=True)
    return cells, votes


def _chances_of_being_right(items: Column, workers: Column, values: Column) -> np.ndarray:
    if len(values.distinct) > MAX_CONFUSED_CLASSES:
        return _fit_accuracies(items, workers, values)
    return _fit_confusions(items, workers, values)


def _fit_confusions(items: Column, workers: Column, values: Column) -> np.ndarray:
    """Fit Dawid and Skene's model, in which each worker confuses classes in their own way."""
    # Crowd-Kit's DawidSkene smooths only its first round, so it overfits workers who gave few labels. On 20 simulated
    # crowds of 100 workers with three labels for each of 100 items, it is 75% right, a majority 83%, and this 83%.
    # SciPy is large, and most processes never need it.
    from scipy.sparse import csr_array
    from scipy.special import softmax

    classes, crowd = len(values.distinct), len(workers.distinct)
    given = csr_array(
        (np.ones(len(items)), (items.codes, workers.codes * classes + values.codes)),
        shape=(len(items.distinct), crowd * classes),
    )
    truth = np.zeros((len(items.distinct), classes))
    np.add.at(truth, (items.codes, values.codes), 1)
    truth /= truth.sum(axis=1, keepdims=True)
    for _ in range(_MAX_ROUNDS):
        # The axes are the worker, the label given and the true class.
        counts = (given.T @ truth).reshape(crowd, classes, classes)
        pooled = counts.sum(axis=0) + _PRIOR_LABELS * np.eye(classes) + 1 / classes
        counts += _PRIOR_LABELS * pooled / pooled.sum(axis=0)
        confusions = counts / counts.sum(axis=1, keepdims=True)
        evidence = given @ np.log(confusions).reshape(-1, classes) + np.log(truth.sum(axis=0) + _PRIOR_LABELS)
        before, truth = truth, softmax(evidence, axis=1)
        if np.abs(truth - before).max() < _TOLERANCE:
            break
    return truth[items.codes, values.codes]


def _fit_accuracies(items: Column, workers: Column, values: Column) -> np.ndarray:
    """Fit the simpler model in which a worker has one accuracy, and errs towards every class alike."""
    from scipy.special import logit

    cells, votes = _count_votes(items, values)
    item_of_cell = np.zeros(len(votes), dtype=int)
    item_of_cell[cells] = items.codes
    chances = votes[cells] / np.bincount(items.codes)[items.codes]
    for _ in range(_MAX_ROUNDS):
        pooled = (chances.sum() + 1) / (len(chances) + 2)
        right = np.bincount(workers.codes, chances) + _PRIOR_LABELS * pooled
        weights = logit(right / (np.bincount(workers.codes) + _PRIOR_LABELS)) + math.log(len(values.distinct) - 1)
        evidence = np.bincount(cells, weights[workers.codes])
        odds = np.exp(evidence - evidence[_best_of_each(item_of_cell, evidence)][item_of_cell])
        before, chances = chances, (odds / np.bincount(item_of_cell, odds)[item_of_cell])[cells]
        if np.abs(chances - before).max() < _TOLERANCE:
            break
    return chances


def _aggregate_numbers(items: Column, workers: Column, values: Column, level: Level) -> Aggregate:
    numbers = np.array(values.distinct, dtype=float)[values.codes]
    errors = _relative_errors(items.codes, workers.codes, as_distances(numbers, level))
    weights = 1 / errors[workers.codes]
    weights /= np.bincount(items.codes, weights)[items.codes]
    if level == Level.INTERVAL:
        # Measured from one of the item's labels, so that equal labels give exactly that label.
        start = numbers[_best_of_each(items.codes, weights)]
        labels = _by_name(items, start + np.bincount(items.codes, weights * (numbers - start[items.codes])))
    else:
        order = np.lexsort((numbers, items.codes))
        # Each item's weights add up to one, so its median is where the running sum passes its number and a half.
        medians = order[np.searchsorted(weights[order].cumsum(), np.arange(len(items.distinct)) + 0.5 - 1e-6)]
        classes = values.distinct
        labels = {item: classes[code] for item, code in _by_name(items, values.codes[medians]).items()}
    return Aggregate(labels, {}, _by_name(workers, np.clip(1 - errors, 0, 1)))


def _relative_errors(items: np.ndarray, workers: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return each worker's squared error as a share of the numbers' variance, judged by the others' labels."""
    if numbers.min() == numbers.max():
        return np.full(workers.max() + 1, 1e-9)
    numbers = (numbers - numbers.mean()) / numbers.std()
    sizes = np.bincount(items)[items]
    is_shared = sizes > 1
    squares = (numbers - np.bincount(items, numbers)[items] / sizes) ** 2 * sizes / np.maximum(sizes - 1, 1)
    pooled = max(squares[is_shared].mean(), 1e-9) if is_shared.any() else 1.0
    return (np.bincount(workers, squares) + _PRIOR_LABELS * pooled) / (np.bincount(workers, is_shared) + _PRIOR_LABELS)
