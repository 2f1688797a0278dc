"""A user turn's dialog state, and its metrics as SIMMC 2 defines them. No torch here."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_LIST_AS_TEXT = re.compile(rf"\[\s*{_QUOTED}(?:\s*,\s*{_QUOTED})*\s*\]")


@dataclass(frozen=True)
class State:
    """An empty act is no prediction."""

    act: str = ""
    slots: Mapping[str, Any] = field(default_factory=dict)
    request_slots: Sequence[str] = ()
    objects: Sequence[Any] = ()

    def as_simmc(self) -> dict[str, Any]:
        named = {"slot_values": dict(self.slots), "request_slots": list(self.request_slots)}
        return {"act": self.act, "act_attributes": named | {"objects": list(self.objects)}}


def value_text(value: Any) -> str:
    """Equal for values that count as the same. A list may come as its text, which is read and never run."""
    if isinstance(value, str) and _LIST_AS_TEXT.fullmatch(value):
        value = [part[1:-1] for part in re.findall(_QUOTED, value)]
    if isinstance(value, list | tuple):
        return json.dumps(sorted(map(value_text, value)))
    if isinstance(value, dict):
        return json.dumps({name: value_text(inner) for name, inner in value.items()}, sort_keys=True)
    return str(value)


def f1(pairs: Iterable[tuple[Set[Any], Set[Any]]]) -> float | None:
    """Micro-averaged over pairs of the true and the predicted set. None if all of them are empty."""
    right = total = 0
    for true, predicted in pairs:
        right, total = right + len(true & predicted), total + len(true) + len(predicted)
    return 2 * right / total if total else None


def state_metrics(pairs: Sequence[tuple[State, State]]) -> dict[str, float | None]:
    """From each turn's true and predicted state."""
    sets = [(label_sets(true), label_sets(predicted)) for true, predicted in pairs]
    names = ("act_f1", "slot_f1", "request_slot_f1", "object_f1")
    metrics = {name: f1((true[at], predicted[at]) for true, predicted in sets) for at, name in enumerate(names)}
    return metrics | {
        "joint_accuracy": fmean(true == predicted for true, predicted in sets) if sets else None,
        "joint_without_objects": fmean(true[:3] == predicted[:3] for true, predicted in sets) if sets else None,
    }


def label_sets(state: State) -> list[set[Any]]:
    """Return a state's act, slots, requested slots and objects, each as a set."""
    slots = {f"{name}={value_text(value)}" for name, value in state.slots.items()}
    return [{state.act} - {""}, slots, set(state.request_slots), set(map(str, state.objects))]
