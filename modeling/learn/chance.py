"""Find the test scores that cannot be told from chance. No torch here: the web process judges stored runs too."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from modeling.learn.dialogs.state_metrics import State, label_sets
from modeling.learn.selection.metrics import difference_interval

Turn = Mapping[str, Any]

# R2@1's chance holds however few negatives a small release's questions have.
_SELECTION_CHANCE = {"r10_at_1": 0.1, "r2_at_1": 0.5}
_NAMES = {
    **{"r10_at_1": "R10@1", "r2_at_1": "R2@1", "slot_f1": "Slot F1", "act_f1": "Intent F1"},
    **{"object_f1": "Coref F1", "failure_f1": "Failure F1", "bleu": "BLEU"},
}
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
    judged = [name for name in _NAMES if scores.get(name) is not None]
    # An object's id means something only within its own dialog.
    return [name for name in judged if not _beats_shuffling(by_metric[name], within_dialogs=name == "object_f1")]


def chance_warnings(metrics: Sequence[str]) -> list[str]:
    """Return the warning about these metrics, if there are any."""
    if not metrics:
        return []
    *others, last = (_NAMES[name] for name in metrics)
    named = f"{', '.join(others)} and {last}" if others else last
    return [f"{named} cannot be told from chance. The model has learned too little, or the test split is too small."]


def _labels(turns: Sequence[Turn], predictions: Sequence[Turn]) -> Iterator[tuple[str, Set[Any], Set[Any]]]:
    """Yield a metric's name with the true and the predicted labels, for each thing that was predicted of a turn."""
    for at, (turn, made) in enumerate(zip(turns, predictions, strict=True)):
        if "objects" in made:
            true, predicted = (
                label_sets(State(one.get("act") or "", one.get("slots") or {}, (), one.get("objects") or ()))
                for one in (turn, made)
            )
            yield "act_f1", true[0], predicted[0]
            yield "slot_f1", true[1], predicted[1]
            yield "object_f1", true[3], predicted[3]
        if "failed" in made:
            yield "failure_f1", {not turn["followed"]} - {False}, {made["failed"]} - {False}
        if "reply" in made and at + 1 < len(turns):
            yield "bleu", set(turns[at + 1]["text"].lower().split()), set(made["reply"].lower().split())


def _beats_shuffling(predictions: Sequence[_Prediction], within_dialogs: bool) -> bool:
    pools = defaultdict[int | None, list[_Prediction]](list)
    for one in predictions:
        pools[one.dialog if within_dialogs else None].append(one)
    leads, dialogs = [], []
    for pool in pools.values():
        counts = Counter(label for one in pool for label in one.predicted)
        for one in pool:
            by_chance = sum(counts[label] for label in one.true) / len(pool)
            leads.append(len(one.true & one.predicted) - by_chance)
            dialogs.append(one.dialog)
    return len(set(dialogs)) > 1 and difference_interval(leads, dialogs)[0] > _ROUNDING
