"""Reading and scoring predictions for a release's test dialogs that were made elsewhere."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from formats.errors import FormatError
from formats.json_values import check_storable, float_to_int, is_integer
from modeling.learn.chance import dialogs_at_chance
from modeling.learn.dialogs.evaluation import (
    Metrics,
    Predictions,
    count_test_cases,
    dialog_metrics,
    prediction_rows,
    write_submissions,
)
from modeling.learn.dialogs.examples import Example, LabelledDialog, TurnContext, examples_in, parse_dialog
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.errors import RunError
from modeling.learn.prediction_lines import BadLine, id_text, match_lines, read_text
from modeling.learn.run_files import RESPONSES, STATES, TURNS, write_json_lines

Row = Mapping[str, Any]
# What a line predicts of one turn, less the keys that are null.
Entry = dict[str, Any]

_LINE_FORMAT = (
    'Each line is a JSON object with a test dialog\'s "id" and its "turns". For a file in SIMMC\'s layout, use deixis '
    "score dst or deixis score bleu."
)
# Passing over one of these would score a prediction as if it had not been made.
_MISTAKEN_KEYS = {
    "intent": "act",
    "slot_values": "slots",
    "act_attributes": "slots",
    "transcript_annotated": "act",
    "followed": "failed",
    "response": "reply",
    "text": "reply",
}
_BY_TIME = ("object_f1_now", "object_f1_back")


@dataclass(frozen=True)
class _Task:
    keys: tuple[str, ...]
    is_asked: Callable[[Example], bool]
    # Names the turns that it is asked of.
    turns: str


_STATE = _Task(("act", "slots", "request_slots"), lambda one: one.is_tracked, "a user's turn that has an act")
_OBJECTS = replace(_STATE, keys=("objects",))
_FAILURE = _Task(("failed",), lambda one: one.failed is not None, 'a turn that has "followed"')
_REPLY = _Task(("reply",), lambda one: bool(one.reply), "the user's turn that the assistant answers")


@dataclass(frozen=True)
class ScoredDialogs:
    metrics: Metrics
    # `tested`, `asked`, `missing`, `at_chance` and `warnings`.
    details: dict[str, Any]
    # A line of the prediction file for each dialog. A caller that has the videos fills in `fps` before it writes them.
    lines: list[dict[str, Any]]
    dialogs: Sequence[LabelledDialog]
    predictions: Predictions

    def write(self, folder: Path, simmc_file: Path) -> list[str]:
        """Write the run's files of predictions, and return the names of those that hold any."""
        write_json_lines(folder / TURNS, self.lines)
        write_submissions(folder, self.dialogs, self.predictions, simmc_file)
        submissions = {STATES: self.predictions.states, RESPONSES: self.predictions.replies}
        return [TURNS, *(name for name, predicted in submissions.items() if predicted)]


def read_test_rows(splits: Path) -> list[Row]:
    with (splits / "test.jsonl").open("rb") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def boxes_needed(row: Row) -> str | None:
    """Return the path of a dialog's boxes, if only they can tell which of its turns reach back in time."""
    is_told = all("template" in turn for turn in row["turns"])
    return None if is_told else (row.get("media") or {}).get("boxes")


def score_dialog_file(splits: Path, file: BinaryIO, encoding: str = "") -> ScoredDialogs:
    """Score a file against the test.jsonl in a folder. If any line is bad, raise FormatError and score nothing."""
    rows = read_test_rows(splits)
    dialogs, has_boxes = _parse_dialogs(rows, splits)
    examples = examples_in(dialogs)
    if not any(one.is_tracked or one.failed is not None for one in examples):
        raise RunError("No user turn of the test dialogs has an act, so there is nothing to score.")
    lines = match_lines(file, encoding, ((row["id"], row) for row in rows), _read_line, _LINE_FORMAT)
    given = {
        example.turn: entry
        for dialog in dialogs
        for example, entry in zip(dialog.examples, lines.get(id_text(dialog.id), ()), strict=False)
    }
    tasks = _tasks_done(examples, given)
    predictions, unanswered, asked, missing = _collect(examples, given, tasks)
    # The stored lines hold no answer that the model did not give, but the metrics need a wrong one.
    judged = replace(predictions, failures={**predictions.failures, **unanswered})
    metrics, warnings = dialog_metrics(dialogs, judged), []
    if _OBJECTS not in tasks:
        metrics |= dict.fromkeys(["object_f1", "joint_accuracy", *_BY_TIME])
    elif not has_boxes:
        metrics |= dict.fromkeys(_BY_TIME)
        warnings.append("The release lacks its media, so coreference is not split by time. Download it with them.")
    if missing:
        warnings.append(f"Predictions that are missing, counted as wrong: {missing:,} of {asked:,}.")
    turns = zip((row["turns"] for row in rows), (row["turns"] for row in prediction_rows(dialogs, judged)), strict=True)
    details = {
        "tested": count_test_cases(dialogs),
        "asked": asked,
        "missing": missing,
        "at_chance": dialogs_at_chance(turns, metrics),
        "warnings": warnings,
    }
    return ScoredDialogs(metrics, details, list(prediction_rows(dialogs, predictions)), dialogs, predictions)


def _parse_dialogs(rows: Sequence[Row], splits: Path) -> tuple[list[LabelledDialog], bool]:
    """Parse the rows without the media that only a model reads. Also return whether the boxes were all there."""
    boxes = list(map(boxes_needed, rows))
    has_boxes = all((splits / path).is_file() for path in boxes if path)
    bare = (
        {**row, "shop": None, "media": {"boxes": has_boxes and path}} for row, path in zip(rows, boxes, strict=True)
    )
    return [parse_dialog(row, splits) for row in bare], has_boxes


def _tasks_done(examples: Sequence[Example], given: Mapping[TurnContext, Entry]) -> list[_Task]:
    """Return the tasks of which the file predicts anything. A run's own file has empty values for the others."""
    done = []
    for task in (_STATE, _OBJECTS, _FAILURE, _REPLY):
        found = [
            (example, key)
            for example in examples
            for key, value in given.get(example.turn, {}).items()
            if key in task.keys and (value or value is False)
        ]
        if any(task.is_asked(example) for example, _ in found):
            done.append(task)
        elif found and any(map(task.is_asked, examples)):
            raise FormatError(f'No "{found[0][1]}" is on a turn that is scored for it. Put each on {task.turns}.')
    if not done:
        keys = ", ".join(f'"{key}"' for key in _READERS)
        raise FormatError(f"The file predicts nothing that these dialogs can score. A turn takes any of: {keys}.")
    return done


def _collect(
    examples: Sequence[Example], given: Mapping[TurnContext, Entry], tasks: Sequence[_Task]
) -> tuple[Predictions, dict[TurnContext, bool], int, int]:
    """Return the predictions, a wrong answer for each instruction that has none, and how many are asked and missing."""
    states, failures, replies, unanswered, missing = {}, {}, {}, {}, 0
    for example in examples:
        turn, entry = example.turn, given.get(example.turn, {})
        if _STATE.is_asked(example) and (_STATE in tasks or _OBJECTS in tasks):
            states[turn] = State.of_turn(entry)
            # A row leaves out "objects" where there are none, so without a state only a dialog can be missing.
            missing += entry.keys().isdisjoint(_STATE.keys) if _STATE in tasks else turn not in given
        if _FAILURE.is_asked(example) and _FAILURE in tasks:
            if "failed" in entry:
                failures[turn] = entry["failed"]
            else:
                unanswered[turn] = not example.failed
        if _REPLY.is_asked(example) and _REPLY in tasks:
            replies[turn] = entry.get("reply", "")
            missing += not replies[turn]
    asked = sum(map(len, (states, failures, unanswered, replies)))
    predictions = Predictions(states, failures, replies, only_objects=_STATE not in tasks)
    return predictions, unanswered, asked, missing + len(unanswered)


def _read_line(number: int, line: Row, row: Row) -> list[Entry]:
    if "turns" in line and line["turns"] is None:
        return []
    if not isinstance(turns := line.get("turns"), list):
        raise BadLine('It needs "turns": a list with an object for each turn of the dialog.')
    if len(turns) != len(row["turns"]):
        raise BadLine(
            f'The length of "turns" is {len(turns):,}, but the dialog has {len(row["turns"]):,}, counting the '
            "assistant's. Write {} for a turn with no prediction."
        )
    entries = []
    for place, (turn, own) in enumerate(zip(turns, row["turns"], strict=True), 1):
        try:
            entries.append({} if turn is None else _read_entry(turn, own))
        except BadLine as error:
            raise BadLine(f"Turn {place}: {error}") from error
    return entries


def _read_entry(turn: object, own: Row) -> Entry:
    if not isinstance(turn, dict):
        raise BadLine("It is not a JSON object.")
    for mistaken, meant in _MISTAKEN_KEYS.items():
        # A line may be a copy of the row, with the predictions added.
        if meant not in turn and turn.get(mistaken) not in (None, own.get(mistaken)):
            raise BadLine(f'"{mistaken}" is not read. Give the prediction as "{meant}".')
    return {key: read(key, turn[key]) for key, read in _READERS.items() if turn.get(key) is not None}


def _read_slots(name: str, value: object) -> object:
    # Parsers of generated text leave an empty list where they found nothing.
    if value != [] and not isinstance(value, dict):
        raise BadLine(f'"{name}" must be an object from each slot\'s name to its value.')
    try:
        check_storable(value)
    except FormatError as error:
        raise BadLine(f'"{name}" holds NaN, a NUL, or a value that is too long or too deeply nested.') from error
    return value or {}


def _read_names(name: str, value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(one, str) for one in value):
        raise BadLine(f'"{name}" must be a list of slots\' names, in quotes.')
    return [read_text(name, one) for one in value]


def _read_objects(name: str, value: object) -> list[int]:
    def as_number(one: object) -> object:
        # A scene's own files have the ids as keys, and so in quotes.
        return int(one) if isinstance(one, str) and one.isdecimal() and len(one) < 19 else float_to_int(one)

    ids = list(map(as_number, value)) if isinstance(value, list) else [None]
    if len(numbers := list(filter(is_integer, ids))) < len(ids):
        raise BadLine(f'"{name}" must be a list of objects\' ids, as whole numbers.')
    return numbers


def _read_truth(name: str, value: object) -> bool:
    if value not in (True, False):
        raise BadLine(f'"{name}" must be true or false.')
    return bool(value)


_READERS: dict[str, Callable[[str, object], object]] = {
    "act": read_text,
    "slots": _read_slots,
    "request_slots": _read_names,
    "objects": _read_objects,
    "failed": _read_truth,
    "reply": read_text,
}
