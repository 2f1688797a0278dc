"""Reading a file of predictions that were made elsewhere, and matching its lines to the test questions by id."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from formats.errors import FormatError, Problem
from formats.json_files import JsonLines, open_json
from formats.json_values import MAX_STRING_LENGTH, float_to_int, is_integer, is_number, quote_value
from formats.text import is_storable, normalise
from modeling.learn.errors import RunError
from modeling.learn.release_checks import Manifest, PlanError, check_task
from modeling.learn.selection.predictions import Prediction, PredictionKind, ScoredPredictions, score_predictions
from modeling.learn.selection.questions import Question, read_questions, read_splits
from modeling.learn.settings import DIALOGS

MAX_FILE_BYTES = 256 * 1024**2
_PROBLEMS_LISTED = 5
_LINE_FORMAT = 'Each line is a JSON object with a test row\'s "id", and one of "scores", "choice" and "text".'


class _BadLine(Exception):
    pass


def check_predicted_task(manifest: Manifest, task: str) -> None:
    if task == DIALOGS and task in manifest["tasks"]:
        raise PlanError(
            "task",
            "A dialog has predictions for each turn, which these lines cannot hold. Write them in SIMMC's layout, and "
            "score them against the release's simmc/test.json with deixis score dst or deixis score bleu.",
        )
    check_task(manifest, task, ("test",))


def score_file(
    splits: Path, file: BinaryIO, encoding: str = "", progress: Callable[[float], None] = lambda done: None
) -> ScoredPredictions:
    """Score a file against the test.jsonl in a folder. If any line is bad, raise FormatError and score nothing."""
    rows = read_questions(splits / "test.jsonl")
    by_id = {_id_text(row.id): row for row in rows}
    if len(by_id) < len(rows) or None in by_id:
        raise RunError("Predictions are matched by id, so each row of test.jsonl needs an id of its own.")
    kind, predictions = _read_predictions(JsonLines(*open_json(file, encoding, MAX_FILE_BYTES)), by_id)
    scorable = read_splits(splits, only_test=True)
    ordered = [predictions.get(_id_text(question.id)) for question in scorable.test]
    # How many negatives a question has means nothing to a generated text.
    warnings = [one for one in scorable.warnings if kind != PredictionKind.TEXT or "left out" in one]
    return score_predictions(kind, scorable.test, ordered, warnings=warnings, progress=progress)


def _read_predictions(
    lines: JsonLines, questions: Mapping[str | None, Question]
) -> tuple[PredictionKind, dict[str | None, Prediction]]:
    predictions: dict[str | None, Prediction] = {}
    first_lines: dict[str | None, int] = {}
    kinds: dict[PredictionKind, int] = {}
    # The first line that has each cause.
    causes: dict[str, int] = {}
    bad_lines, has_ids = 0, False
    for found in lines:
        if not isinstance(found, Problem):
            number, line = found
            try:
                key = _id_of(line)
                has_ids = True
                if key not in questions:
                    raise _BadLine(f"No test row has the id {quote_value(line['id'])}.")
                if key in first_lines:
                    raise _BadLine(f"The id {quote_value(line['id'])} is on line {first_lines[key]} already.")
                first_lines[key] = number
                if kind := _kind_of(line, kinds):
                    kinds.setdefault(kind, number)
                    predictions[key] = _READERS[kind](line, questions[key])
                continue
            except _BadLine as error:
                found = Problem(number, str(error))
        bad_lines += 1
        if len(causes) < _PROBLEMS_LISTED:
            causes.setdefault(found.cause, found.line)
    problems = [f"Line {number}: {cause}" for cause, number in causes.items()]
    if not has_ids:
        raise FormatError(f"This is not a file of predictions. {problems[0]} {_LINE_FORMAT}")
    if not first_lines:
        raise FormatError(
            f"No id in the file is a test row's. {problems[0]} The file may be for another release, task or split, or "
            "hold the rows' source_id in place of their id."
        )
    # Figures for the good lines alone would pass for the whole file's.
    if problems:
        raise FormatError(" ".join([f"Bad lines: {bad_lines:,} of {len(lines):,}, so nothing was scored.", *problems]))
    if not kinds:
        raise FormatError("Every prediction in the file is null.")
    return next(iter(kinds)), predictions


def _id_text(value: object) -> str | None:
    value = float_to_int(value)
    return str(value) if is_integer(value) or isinstance(value, str) else None


def _id_of(line: Any) -> str:
    if not isinstance(line, dict):
        raise _BadLine("It is not a JSON object.")
    if (key := _id_text(line.get("id"))) is None:
        raise _BadLine('It needs an "id", as a whole number or a text.')
    return key


def _kind_of(line: Mapping[str, Any], earlier: Mapping[PredictionKind, int]) -> PredictionKind | None:
    """Return what a line predicts, or None if its prediction is null. `earlier` has the first line of each kind."""
    if not any(kind in line for kind in PredictionKind):
        raise _BadLine('It has none of "scores", "choice" and "text".')
    if not (given := [kind for kind in PredictionKind if line.get(kind) is not None]):
        return None
    kind, *others = given
    if others:
        raise _BadLine(f'It has both "{kind}" and "{others[0]}". A file holds one kind of prediction.')
    for first, number in earlier.items():
        if kind != first:
            raise _BadLine(f'It has "{kind}", but line {number} has "{first}". A file holds one kind of prediction.')
    return kind


def _read_scores(line: Mapping[str, Any], question: Question) -> Prediction:
    scores, wanted = line["scores"], len(question.candidates)
    if not isinstance(scores, list):
        raise _BadLine('"scores" must be a list of numbers.')
    if len(scores) != wanted:
        raise _BadLine(f'The length of "scores" is {len(scores):,}, but the question has {wanted} candidates.')
    for place, score in enumerate(scores, 1):
        if not is_number(score):
            shown = "text" if isinstance(score, str) else quote_value(score)
            raise _BadLine(f"Score {place} is {shown}, not a finite number.")
    # Both tasks use the same ids, and a reissue redraws negatives, so an id alone does not prove a question the same.
    if line.get("candidates") not in (None, list(question.candidates)):
        raise _BadLine('Its "candidates" are not this row\'s response followed by its negatives.')
    return scores


def _read_choice(line: Mapping[str, Any], question: Question) -> Prediction:
    if not isinstance(choice := line["choice"], str):
        raise _BadLine('"choice" must be a candidate\'s text, in quotes, and not its place.')
    if choice in question.candidates:
        return choice
    if not choice.strip():
        return None
    alike = {text for text in question.candidates if normalise(text) == normalise(choice)}
    if len(alike) != 1:
        # The text is not quoted, since no erasure of its row would find it in a job's error.
        raise _BadLine('"choice" is none of the question\'s candidates. Write null where the model chose none.')
    return alike.pop()


def _read_text(line: Mapping[str, Any], question: Question) -> Prediction:
    if not isinstance(text := line["text"], str):
        raise _BadLine('"text" must be one text, in quotes.')
    if len(text) > MAX_STRING_LENGTH:
        raise _BadLine(f'"text" is longer than {MAX_STRING_LENGTH:,} characters.')
    if not is_storable(text):
        raise _BadLine('"text" holds a NUL or half a surrogate pair, which cannot be stored.')
    return text.strip() or None


_READERS = {PredictionKind.SCORES: _read_scores, PredictionKind.CHOICE: _read_choice, PredictionKind.TEXT: _read_text}
