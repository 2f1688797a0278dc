"""Files in the `dialogs` format: one dialog a line. What a dialog leaves out is filled in before it is checked."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from formats.decoding import open_text
from formats.errors import FormatError, Problem
from formats.json_files import MAX_LINE_LENGTH, MAX_LINES_BYTES, JsonLines, open_json
from formats.json_values import check_storable, float_to_int, is_integer, is_number, quote_value

MAX_TURNS, MAX_TURN_LENGTH, MAX_NAME_LENGTH = 200, 1000, 200
MAX_DIALOGS = 100_000
_IDS = ("object", "frame")
NUMERIC_FACTS = ("price", "max_price", "rating", "min_rating", "distance", "quantity")

Record = dict[str, Any]


def bad_dialog(line: int, name: str, cause: object) -> Problem:
    return Problem(line, f"Dialog {name}: {cause}")


class DialogLines:
    """A file's dialogs, parsed one at a time, since thousands of them would fill the memory."""

    def __init__(self, source: bytes | BinaryIO, encoding: str = "") -> None:
        file, encoding = open_json(source, encoding, MAX_LINES_BYTES)
        if '"dialogue_data"' in open_text(file, encoding).read(2000):
            raise FormatError("This is a SIMMC file. Choose the format simmc.")
        self._lines = JsonLines(file, encoding, MAX_DIALOGS)

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[tuple[int, Record] | Problem]:
        """Yield each dialog with its line number, or the problem with it."""
        names = set()
        for found in self._lines:
            if isinstance(found, Problem):
                yield found
                continue
            line, entry = found
            name = f"on line {line}"
            try:
                name = _name_of(entry)
                if name in names:
                    raise FormatError("An earlier dialog has the same id.")
                dialog = _with_defaults(name, entry)
                check_dialog(dialog)
            except FormatError as error:
                yield bad_dialog(line, name, error)
            else:
                names.add(name)
                yield line, dialog


def _name_of(entry: object) -> str:
    if not isinstance(entry, dict):
        raise FormatError(f"It should be an object, not {quote_value(entry)}.")
    name = entry.get("id")
    if not is_integer(name) and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise FormatError(f"Its id should be a name or a whole number, not {quote_value(name)}.")
    return str(name)


def _with_defaults(name: str, entry: Record) -> Record:
    dialog: Record = {"id": name, "domain": None, "flow": name} | _without_nulls(entry) | {"id": name}
    if is_integer(dialog["flow"]):
        dialog["flow"] = str(dialog["flow"])
    if isinstance(dialog.get("media"), dict):
        dialog["media"] = _without_nulls(dialog["media"])
    if isinstance(dialog.get("turns"), list):
        has_video = isinstance(dialog.get("media"), dict) and "video" in dialog["media"]
        dialog["turns"] = [
            _turn_with_defaults(one, has_video) if isinstance(one, dict) else one for one in dialog["turns"]
        ]
    return dialog


def _turn_with_defaults(turn: Record, has_video: bool) -> Record:
    given = _without_nulls(turn, but=("scene",))
    if has_video and "frames" not in given:
        raise FormatError("With a video, each turn needs its frames, as [first, last].")
    for name, value in given.items():
        if name in ("speaker", "phase") and isinstance(value, str):
            given[name] = value.strip().lower()
        elif name in ("frames", "key_frame", "objects"):
            given[name] = _floats_to_ints(value)
    blank: Record = {"act": None, "slots": {}, "request_slots": [], "objects": [], "frames": [0, 0]}
    return (
        given
        | {name: value for name, value in blank.items() if name not in given}
        | {"phase": given.get("phase", "active" if has_video else "static")}
    )


def _floats_to_ints(value: object) -> object:
    if isinstance(value, list):
        return [one if isinstance(one, list) else _floats_to_ints(one) for one in value]
    return float_to_int(value)


def _without_nulls(fields: Record, but: tuple[str, ...] = ()) -> Record:
    """Return the fields that are not null. pandas and Unity write null for a field that has no value."""
    return {name: value for name, value in fields.items() if value is not None or name in but}


@cache
def _validator() -> Any:
    # Every process loads this module, and few of them check a dialog.
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(Path(__file__).with_name("dialog.schema.json").read_bytes()))


def check_dialog(dialog: Record) -> None:
    check_storable(dialog)
    from jsonschema.exceptions import best_match

    if error := best_match(_validator().iter_errors(dialog)):
        message = error.message.replace(repr(error.instance), quote_value(error.instance))
        raise FormatError(f"{error.json_path.removeprefix('$').removeprefix('.') or 'It'}: {message[:200]}.")
    if {"video", "stills"} <= dialog.get("media", {}).keys():
        raise FormatError("It has both a video and stills. Give one or the other.")
    check_limits(dialog)


def check_limits(dialog: Record) -> None:
    """Refuse a dialog that is too large for the page, or that breaks a rule which the schema cannot state."""
    for field in ("id", "domain", "flow"):
        if len(dialog[field] or "") > MAX_NAME_LENGTH:
            raise FormatError(f"Its {field} has more than {MAX_NAME_LENGTH} characters.")
    if not 0 < len(dialog["turns"]) <= MAX_TURNS:
        raise FormatError(f"It has {len(dialog['turns'])} turns, and a dialog has from 1 to {MAX_TURNS}.")
    if len(json.dumps(dialog, ensure_ascii=False)) > MAX_LINE_LENGTH:
        raise FormatError(f"With its labels, it is longer than {MAX_LINE_LENGTH:,} characters.")
    for number, turn in enumerate(dialog["turns"]):
        if fault := _turn_error(turn):
            raise FormatError(f"turns[{number}]: {fault}.")


def _turn_error(turn: Record) -> str | None:
    source = str(turn.get("source_text", turn["text"]))
    if not (turn["text"].strip() and source.strip()):
        return "it has no text"
    if max(len(turn["text"]), len(source)) > MAX_TURN_LENGTH:
        return f"its text has more than {MAX_TURN_LENGTH:,} characters"
    parts = [part for name in ("placeholders", "mentions", "facts") for part in turn.get(name, ())]
    # To JSON Schema, 3.0 is a whole number too.
    numbers = [*(at for one in parts for at in one["span"]), *(one.get(name, 0) for one in parts for name in _IDS)]
    if not all(map(is_integer, numbers)):
        return "write spans, and the objects and frames of mentions and facts, without a decimal point"
    first, last = turn["frames"]
    if not first <= key_frame_of(turn) <= last:
        return "its frames should be [first, last], with any key_frame between them"
    if span := next((part["span"] for part in parts if not part["span"][0] <= part["span"][1] <= len(source)), None):
        return f"the span {span} does not lie within its text"
    for fact in turn.get("facts", ()):
        if (fact["name"] in NUMERIC_FACTS) != is_number(fact["value"]):
            return f"the value of a {fact['name']} fact should be {'text' if is_number(fact['value']) else 'a number'}"
    return None


def key_frame_of(turn: Mapping[str, Any]) -> int:
    frame: int = turn.get("key_frame", turn["frames"][0])
    return frame


def last_frame(dialog: Record) -> int:
    turns = dialog["turns"]
    mentioned = (mention.get("frame", 0) for turn in turns for mention in turn.get("mentions", ()))
    return int(max(*(turn["frames"][1] for turn in turns), *mentioned, 0))


def mentioned_objects(dialog: Record) -> set[int]:
    turns = dialog["turns"]
    in_mentions = {mention["object"] for turn in turns for mention in turn.get("mentions", ())}
    return in_mentions.union(*(turn["objects"] for turn in turns))
