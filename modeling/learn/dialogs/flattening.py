"""Dialog states as text for a language model, and back. No torch here."""

import json
import re
from collections.abc import Mapping
from typing import Any

from modeling.learn.dialogs.examples import Cue
from modeling.learn.dialogs.labels import LOOKS
from modeling.learn.dialogs.scenes import Product
from modeling.learn.dialogs.states import State

STATE_STARTS, STATE_ENDS = "\nState:", "\n"
REPLY_STARTS = "Assistant:"
_TURNS_OF_CONTEXT = 2
_STATE = re.compile(r" ?(\S+) \[(.*)\] \(([^()]*)\) <([\d, ]*)>")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_LABELS = re.compile(r"\b[A-Z_]{2,}:[A-Z_]+\b|\[[^\]]*(\]|$)|<[^>]*(>|$)|\( *\)|\b\w+ = [^;\s]+|(Object )?ID:? ?\d+")


def flat_state(state: State) -> str:
    slots = "; ".join(f"{name} = {_flat_value(value)}" for name, value in state.slots.items())
    return f" {state.act} [{slots}] ({', '.join(state.request_slots)}) <{_ids(state.objects)}>"


def parsed_state(text: str) -> State:
    """What cannot be read is no prediction, which counts as wrong."""
    if not (found := _STATE.fullmatch(text.partition(STATE_ENDS)[0].rstrip())):
        return State()
    act, slots, requests, objects = found.groups()
    pairs = [part.partition(" = ") for part in slots.split("; ") if part]
    if not all(equals for _, equals, _ in pairs):
        return State()
    ids = list(dict.fromkeys(int(one) for one in re.findall(r"\d{1,9}", objects)))
    return State(act, {name: _value(value) for name, _, value in pairs}, re.findall(r"[^, ]+", requests), ids)


def flat_context(cue: Cue) -> str:
    lines = [
        f"{said.speaker.capitalize()}: {_one_line(said.text)}" + f" <{_ids(said.objects)}>" * bool(said.objects)
        for said in cue.history[-_TURNS_OF_CONTEXT:]
    ]
    return "\n".join([*lines, f"User: {_one_line(cue.text)}"])


def flat_objects(cue: Cue, products: Mapping[int, Product], most: int) -> str:
    """Those that the assistant just spoke of, then the largest in view. They are listed from left to right."""
    boxes = cue.in_view
    spoken = [name for said in cue.history[-_TURNS_OF_CONTEXT:] for name in said.objects]
    chosen = list(dict.fromkeys([*spoken, *sorted(boxes, key=lambda name: -boxes[name][2] * boxes[name][3])]))[:most]

    def described(name: int) -> str:
        type_, color, pattern = (products.get(name, {}).get(look) for look in LOOKS)
        return " ".join(str(part) for part in (str(name), color, pattern != "plain" and pattern, type_) if part)

    return "In view: " + "; ".join(map(described, sorted(chosen, key=lambda name: boxes.get(name, [2])[0])))


def flat_reply(text: str) -> str:
    return f" {_one_line(text)}{STATE_ENDS}"


def plain_reply(text: str) -> str:
    """A response is for a person, so it holds no ids and no flattened labels."""
    return _one_line(_LABELS.sub("", text.partition(STATE_ENDS)[0]))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _ids(objects: Any) -> str:
    return ", ".join(map(str, objects))


def _flat_value(value: Any) -> str:
    return _one_line(value) if isinstance(value, str) else json.dumps(value)


def _value(text: str) -> Any:
    try:
        return (
            json.loads(text, parse_constant=str, parse_float=_finite)
            if text[:1] in "[{" or _NUMBER.fullmatch(text)
            else text
        )
    except (ValueError, RecursionError):
        return text


def _finite(text: str) -> float | str:
    return float(text) if _NUMBER.fullmatch(text) else text
