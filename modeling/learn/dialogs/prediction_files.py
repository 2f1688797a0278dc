"""Reading predicted and true states and responses in SIMMC 2's layouts."""

from collections.abc import Iterator
from typing import Any

from formats.errors import FormatError
from formats.json_values import check_storable, float_to_int, load_json, quote_value
from modeling.learn.dialogs.state_metrics import State

# A dialog's number and a turn's.
TurnKey = tuple[str, str]


def read_states(data: bytes) -> dict[TurnKey, State]:
    return {key: _state(turn.get("transcript_annotated"), key) for key, turn in _turns(load_json(data))}


def read_responses(data: bytes) -> dict[TurnKey, str]:
    """Read the responses of a dialog file, or of a submission: a list of `dialog_id` and `predictions`."""
    document = load_json(data)
    if isinstance(document, list):
        turns, name = _walk(document, "dialog_id", "predictions", "turn_id"), "response"
    else:
        # Nothing is generated for an assistant who speaks unasked.
        turns = ((key, turn) for key, turn in _turns(document) if turn.get("user_silent") is not True)
        name = "system_transcript"
    return {key: _typed(turn, name, str, "text", key) or "" for key, turn in turns}


def _turns(document: Any) -> Iterator[tuple[TurnKey, dict[str, Any]]]:
    if not isinstance(document, dict) or not isinstance(dialogs := document.get("dialogue_data"), list):
        raise FormatError('This is not a SIMMC dialog file, which is a JSON object with a list "dialogue_data".')
    return _walk(dialogs, "dialogue_idx", "dialogue", "turn_idx")


def _walk(dialogs: list[Any], number: str, turns: str, turn_number: str) -> Iterator[tuple[TurnKey, dict[str, Any]]]:
    """Yield each turn with its key. Where a dialog or a turn has no number, its place stands for it."""
    seen = set()
    for place, dialog in enumerate(dialogs):
        if not isinstance(dialog, dict) or not isinstance(dialog.get(turns), list):
            raise FormatError(f'Dialog {place + 1} of the file should be an object with a list "{turns}".')
        for at, turn in enumerate(dialog[turns]):
            if not isinstance(turn, dict):
                raise FormatError(f"Dialog {place + 1} of the file has {quote_value(turn)} as a turn.")
            if (key := (_id_text(dialog.get(number, place)), _id_text(turn.get(turn_number, at)))) in seen:
                raise FormatError(f"Dialog {key[0]}, turn {key[1]} is there twice.")
            seen.add(key)
            yield key, turn


def _state(labels: Any, key: TurnKey) -> State:
    labels = _typed({"transcript_annotated": labels}, "transcript_annotated", dict, "an object", key) or {}
    check_storable(labels)
    attributes = _typed(labels, "act_attributes", dict, "an object", key) or {}
    lists = [_typed(attributes, name, list, "a list", key) or [] for name in ("request_slots", "objects")]
    slots = _typed(attributes, "slot_values", dict, "an object", key) or {}
    return State(_typed(labels, "act", str, "text", key) or "", slots, *(list(map(_id_text, one)) for one in lists))


def _id_text(value: Any) -> str:
    return str(float_to_int(value))


def _typed(fields: dict[str, Any], name: str, kind: type, wanted: str, key: TurnKey) -> Any:
    value = fields.get(name)
    # Parsers of generated text leave an empty list where they found nothing.
    if value and not isinstance(value, kind):
        raise FormatError(f"Dialog {key[0]}, turn {key[1]}: {name} should be {wanted}, not {quote_value(value)}.")
    return value
