"""A user turn's dialog state, and its metrics as SIMMC 2 defines them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

# The columns of the SIMMC-VR paper's Table 5.
DIALOG_METRICS = {
    "slot_f1": "Slot F1",
    "act_f1": "Intent F1",
    "joint_accuracy": "Joint",
    "object_f1": "Coref F1",
    "failure_f1": "Failure F1",
    "bleu": "BLEU",
}
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_LIST_AS_TEXT = re.compile(rf"\[\s*{_QUOTED}(?:\s*,\s*{_QUOTED})*\s*\]")


@dataclass(frozen=True)
class State:
    """A user turn's act, slots and objects. Its repr is part of a checkpoint's fingerprint."""

    act: str = ""  # empty if nothing was predicted
    slots: Mapping[str, Any] = field(default_factory=dict)
    request_slots: Sequence[str] = ()
    objects: Sequence[Any] = ()

    @classmethod
    def of_turn(cls, turn: Mapping[str, Any]) -> "State":
        """Read the state from a release's turn, or from a run's prediction for one."""
        request_slots, objects = tuple(turn.get("request_slots") or ()), tuple(turn.get("objects") or ())
        return cls(turn.get("act") or "", turn.get("slots") or {}, request_slots, objects)

    def as_simmc(self) -> dict[str, Any]:
        named = {"slot_values": dict(self.slots), "request_slots": list(self.request_slots)}
        return {"act": self.act, "act_attributes": named | {"objects": list(self.objects)}}


class LabelSets(NamedTuple):
    act: set[str]
    slots: set[str]
    request_slots: set[str]
    objects: set[str]


def value_text(value: Any) -> str:
    """Return one text for all values that count as the same. A list may come as text, which is never run."""
    if isinstance(value, str) and _LIST_AS_TEXT.fullmatch(value):
        value = [part[1:-1] for part in re.findall(_QUOTED, value)]
    if isinstance(value, list | tuple):
        return json.dumps(sorted(map(value_text, value)))
    if isinstance(value, dict):
        return json.dumps({name: value_text(inner) for name, inner in value.items()}, sort_keys=True)
    return str(value)


def f1(pairs: Iterable[tuple[Set[Any], Set[Any]]]) -> float | None:
    """Return F1, micro-averaged over pairs of a true and a predicted set, or None if all of them are empty."""
    right = total = 0
    for true, predicted in pairs:
        right, total = right + len(true & predicted), total + len(true) + len(predicted)
    return 2 * right / total if total else None


def state_metrics(pairs: Sequence[tuple[State, State]]) -> dict[str, float | None]:
    sets = [(label_sets(true), label_sets(predicted)) for true, predicted in pairs]
    right = [true == predicted for true, predicted in sets]
    right_without_objects = [true == predicted._replace(objects=true.objects) for true, predicted in sets]
    return {
        "act_f1": f1((true.act, predicted.act) for true, predicted in sets),
        "slot_f1": f1((true.slots, predicted.slots) for true, predicted in sets),
        "request_slot_f1": f1((true.request_slots, predicted.request_slots) for true, predicted in sets),
        "object_f1": f1((true.objects, predicted.objects) for true, predicted in sets),
        "joint_accuracy": fmean(right) if sets else None,
        "joint_without_objects": fmean(right_without_objects) if sets else None,
    }


def label_sets(state: State) -> LabelSets:
    slots = {f"{name}={value_text(value)}" for name, value in state.slots.items()}
    return LabelSets({state.act} - {""}, slots, set(state.request_slots), set(map(str, state.objects)))


def failure_set(failed: bool | None) -> set[bool]:
    """Return an instruction's labels for failure F1, in which only a failure counts as a label."""
    return {True} if failed else set()
