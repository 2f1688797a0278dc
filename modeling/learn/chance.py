"""Finding the test metrics that cannot be told from chance."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from modeling.learn.dialogs.state_metrics import DIALOG_METRICS, State, failure_set, label_sets
from modeling.learn.selection.metrics import SELECTION_METRICS, TEXT_METRICS, difference_interval

Turn = Mapping[str, Any]

# R2@1's chance holds however few negatives a small release's questions have.
_SELECTION_CHANCE = {"r10_at_1": 0.1, "r2_at_1": 0.5}
_DIALOG_METRICS_JUDGED = ("slot_f1", "act_f1", "object_f1", "failure_f1", "bleu")
_ROUNDING = 1e-9


class _Prediction(NamedTuple):
    dialog: int
    true: Set[Hashable]
    predicted: Set[Hashable]


def selection_at_chance(intervals: Mapping[str, Sequence[float]]) -> list[str]:
    """Return the metrics whose 95% interval does not lie above chance."""
    return [name for name, chance in _SELECTION_CHANCE.items() if intervals[name][0] <= chance]


def dialogs_at_chance(
    dialogs: Iterable[tuple[Sequence[Turn], Sequence[Turn]]], scores: Mapping[str, float | None]
) -> list[str]:
    """Return the metrics on which predictions are not clearly better than the same ones dealt to turns at random.

    Each dialog is given as its turns and the predictions for them. Always giving the commonest label is thus chance.
    """
    by_metric = defaultdict[str, list[_Prediction]](list)
    for number, (turns, predictions) in enumerate(dialogs):
        for name, true, predicted in _labels(turns, predictions):
            by_metric[name].append(_Prediction(number, true, predicted))
    judged = [name for name in _DIALOG_METRICS_JUDGED if scores.get(name) is not None]
    # An object's id means something only within its own dialog.
    return [name for name in judged if not _beats_shuffling(by_metric[name], within_dialogs=name == "object_f1")]


def chance_warnings(metrics: Sequence[str]) -> list[str]:
    if not metrics:
        return []
    *others, last = ((SELECTION_METRICS | TEXT_METRICS | DIALOG_METRICS)[name] for name in metrics)
    named = f"{', '.join(others)} and {last}" if others else last
    return [f"{named} cannot be told from chance. The model has learned too little, or the test split is too small."]


def _labels(turns: Sequence[Turn], predictions: Sequence[Turn]) -> Iterator[tuple[str, Set[Any], Set[Any]]]:
    """Yield a metric's name with the true and the predicted labels, for each thing that was predicted of a turn."""
    for at, (turn, prediction) in enumerate(zip(turns, predictions, strict=True)):
        if "objects" in prediction:
            true, predicted = label_sets(State.of_turn(turn)), label_sets(State.of_turn(prediction))
            yield "act_f1", true.act, predicted.act
            yield "slot_f1", true.slots, predicted.slots
            yield "object_f1", true.objects, predicted.objects
        if "failed" in prediction:
            yield "failure_f1", failure_set(not turn["followed"]), failure_set(prediction["failed"])
        if "reply" in prediction and at + 1 < len(turns):
            yield "bleu", set(turns[at + 1]["text"].lower().split()), set(prediction["reply"].lower().split())


def _beats_shuffling(predictions: Sequence[_Prediction], within_dialogs: bool) -> bool:
    pools = defaultdict[int | None, list[_Prediction]](list)
    for prediction in predictions:
        pools[prediction.dialog if within_dialogs else None].append(prediction)
    leads, dialogs = [], []
    for pool in pools.values():
        counts = Counter(label for prediction in pool for label in prediction.predicted)
        for prediction in pool:
            by_chance = sum(counts[label] for label in prediction.true) / len(pool)
            leads.append(len(prediction.true & prediction.predicted) - by_chance)
            dialogs.append(prediction.dialog)
    return len(set(dialogs)) > 1 and difference_interval(leads, dialogs)[0] > _ROUNDING
