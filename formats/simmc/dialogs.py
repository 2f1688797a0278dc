"""Reading SIMMC 2.0 and 2.1 dialog files into the `dialogs` format. Fields that it lacks are kept under `simmc`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

from formats.dialogs import MAX_DIALOGS, MAX_TURNS
from formats.errors import FormatError
from formats.json_values import check_storable, is_integer, load_json, quote_value

TRANSCRIPT_KEYS = {"user": "transcript", "assistant": "system_transcript"}
# Marks a pair that Deixis wrote for an assistant who speaks twice in a row, or first.
USER_SILENT = "user_silent"


@dataclass(frozen=True, slots=True)
class DialogProblem:
    """One dialog that was left out. Its `id` is its place, such as "#3", if it has none."""

    id: str
    cause: str

    def __str__(self) -> str:
        return f"dialog {self.id}: {self.cause}"


@dataclass(frozen=True)
class DialogFile:
    # Everything beside `dialogue_data`. Its `version` is no guide to the layout: 2.1 files say 2.0.
    header: dict[str, Any]
    dialogs: list[dict[str, Any]]
    problems: list[DialogProblem]


def read_dialogs(
    source: bytes | BinaryIO, encoding: str = "", stop_if_cancelled: Callable[[], None] = lambda: None
) -> DialogFile:
    header = load_json(source, encoding)
    if not isinstance(header, dict) or not isinstance(entries := header.pop("dialogue_data", None), list):
        raise FormatError('This is not a SIMMC dialog file, which is a JSON object with a list "dialogue_data".')
    if not entries:
        raise FormatError('The file has no dialogs: "dialogue_data" is empty.')
    if len(entries) > MAX_DIALOGS:
        raise FormatError(f"The file has more than {MAX_DIALOGS:,} dialogs. Split it.")
    dialogs: dict[str, dict[str, Any]] = {}
    problems = []
    for place, entry in enumerate(entries, 1):
        stop_if_cancelled()
        name = f"#{place}"
        try:
            name = _id(entry)
            if name in dialogs:
                raise FormatError("An earlier dialog has the same dialogue_idx.")
            dialogs[name] = _dialog(name, entry)
        except FormatError as error:
            problems.append(DialogProblem(name, str(error)))
    return DialogFile(header, list(dialogs.values()), problems)


def _id(entry: object) -> str:
    if not isinstance(entry, dict):
        raise FormatError(f"It should be an object, not {quote_value(entry)}.")
    value = entry.get("dialogue_idx")
    if not is_integer(value) and not (isinstance(value, str) and value.strip() and value.isprintable()):
        raise FormatError(f"dialogue_idx should be a whole number or a name, not {quote_value(value)}.")
    return str(value)


def _dialog(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    check_storable(entry)
    rest = dict(entry)
    domain = _pop_typed(rest, "domain", str, "text")
    pairs = _pop_typed(rest, "dialogue", list, "a list of turns")
    if not pairs:
        raise FormatError("It has no turns.")
    scenes = _scenes(rest.get("scene_ids"))
    turns = []
    for number, pair in enumerate(pairs):
        started = [scene for start, scene in scenes if start <= number]
        # The scenes' stills are the only frames that such a dialog has.
        still = max(len(started) - 1, 0)
        setting = {"phase": "static", "frames": [still, still], "scene": started[-1] if started else None}
        try:
            turns += [{**turn, **setting} for turn in _turns(pair)]
        except FormatError as error:
            raise FormatError(f"Turn {number}: {error}") from None
    return {"id": name, "domain": domain, "flow": name, "turns": turns, "simmc": rest}


def _scenes(scene_ids: object) -> list[tuple[int, str]]:
    """Return each scene with the pair of turns at which it starts, which may lie beyond the last."""
    if scene_ids is None:
        return []
    if not isinstance(scene_ids, dict) or not all(
        start.isdecimal() and len(start) < 10 and isinstance(scene, str) and scene for start, scene in scene_ids.items()
    ):
        raise FormatError(f'scene_ids should give scenes by turn, as in {{"0": "NAME"}}, not {quote_value(scene_ids)}.')
    if len(scene_ids) > MAX_TURNS:
        raise FormatError(f"It has more than {MAX_TURNS} scenes.")
    return sorted((int(start), scene) for start, scene in scene_ids.items())


def _turns(pair: object) -> list[dict[str, Any]]:
    if not isinstance(pair, dict):
        raise FormatError(f"it should be an object, not {quote_value(pair)}.")
    rest = dict(pair)
    if rest.get(USER_SILENT) is True and _has_text(rest, "system_transcript"):
        return [_turn("assistant", rest)]
    if not _has_text(rest, "transcript"):
        raise FormatError("it has no transcript.")
    # The last turn of a public test file has no reply. Any labels of that reply stay with the user's turn.
    replies = [_turn("assistant", rest)] if _has_text(rest, "system_transcript") else []
    asked = _turn("user", rest)
    asked["simmc"] |= rest
    return [asked, *replies]


def _has_text(pair: dict[str, Any], key: str) -> bool:
    text = _pop_typed(dict(pair), key, str, "text")
    return bool(text and text.strip())


def _turn(speaker: str, pair: dict[str, Any]) -> dict[str, Any]:
    """Return a speaker's turn, and remove its text and labels from the pair."""
    text = pair.pop(TRANSCRIPT_KEYS[speaker])
    key = f"{TRANSCRIPT_KEYS[speaker]}_annotated"
    labels = dict(_pop_typed(pair, key, dict, "an object") or {})
    attributes = dict(_pop_typed(labels, "act_attributes", dict, "an object") or {})
    turn = {
        "speaker": speaker,
        "text": text,
        "act": _pop_typed(labels, "act", str, "text"),
        "slots": _pop_typed(attributes, "slot_values", dict, "an object") or {},
        "request_slots": _pop_typed(attributes, "request_slots", list, "a list") or [],
        "objects": _pop_typed(attributes, "objects", list, "a list") or [],
    }
    if not all(isinstance(slot, str) for slot in turn["request_slots"]):
        raise FormatError(f"request_slots should be names, not {quote_value(turn['request_slots'])}.")
    if not all(is_integer(index) and index >= 0 for index in turn["objects"]):
        raise FormatError(f"objects should be whole numbers of 0 or more, not {quote_value(turn['objects'])}.")
    if attributes:
        labels["act_attributes"] = attributes
    return {**turn, "simmc": {key: labels} if labels else {}}


def _pop_typed(fields: dict[str, Any], key: str, kind: type, wanted: str) -> Any:
    value = fields.pop(key, None)
    if value is not None and not isinstance(value, kind):
        raise FormatError(f"{key} should be {wanted}, not {quote_value(value)}.")
    return value
