"""Reading and scoring a file of scores, choices or generated responses that were made elsewhere."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from formats.errors import FormatError
from formats.json_values import is_number, quote_value
from formats.text import normalise
from modeling.learn.prediction_lines import BadLine, id_text, match_lines, read_text
from modeling.learn.selection.predictions import Prediction, PredictionKind, ScoredPredictions, score_predictions
from modeling.learn.selection.questions import Question, read_questions, read_splits

_LINE_FORMAT = 'Each line is a JSON object with a test row\'s "id", and one of "scores", "choice" and "text".'


def score_file(
    splits: Path, file: BinaryIO, encoding: str = "", progress: Callable[[float], None] = lambda done: None
) -> ScoredPredictions:
    """Score a file against the test.jsonl in a folder. If any line is bad, raise FormatError and score nothing."""
    kinds: dict[PredictionKind, int] = {}

    def read(number: int, line: Mapping[str, Any], question: Question) -> Prediction:
        if (kind := _kind_of(line, kinds)) is None:
            return None
        kinds.setdefault(kind, number)
        return _READERS[kind](line, question)

    rows = ((row.id, row) for row in read_questions(splits / "test.jsonl"))
    predictions = match_lines(file, encoding, rows, read, _LINE_FORMAT)
    if not kinds:
        raise FormatError("Every prediction in the file is null.")
    kind, scorable = next(iter(kinds)), read_splits(splits, only_test=True)
    ordered = [predictions.get(id_text(question.id)) for question in scorable.test]
    # How many negatives a question has means nothing to a generated text.
    warnings = [one for one in scorable.warnings if kind != PredictionKind.TEXT or "left out" in one]
    return score_predictions(kind, scorable.test, ordered, warnings=warnings, progress=progress)


def _kind_of(line: Mapping[str, Any], earlier: Mapping[PredictionKind, int]) -> PredictionKind | None:
    """Return what a line predicts, or None if its prediction is null. `earlier` has the first line of each kind."""
    if not any(kind in line for kind in PredictionKind):
        raise BadLine('It has none of "scores", "choice" and "text".')
    if not (given := [kind for kind in PredictionKind if line.get(kind) is not None]):
        return None
    kind, *others = given
    if others:
        raise BadLine(f'It has both "{kind}" and "{others[0]}". A file holds one kind of prediction.')
    for first, number in earlier.items():
        if kind != first:
            raise BadLine(f'It has "{kind}", but line {number} has "{first}". A file holds one kind of prediction.')
    return kind


def _read_scores(line: Mapping[str, Any], question: Question) -> Prediction:
    scores, wanted = line["scores"], len(question.candidates)
    if not isinstance(scores, list):
        raise BadLine('"scores" must be a list of numbers.')
    if len(scores) != wanted:
        raise BadLine(f'The length of "scores" is {len(scores):,}, but the question has {wanted} candidates.')
    for place, score in enumerate(scores, 1):
        if not is_number(score):
            shown = "text" if isinstance(score, str) else quote_value(score)
            raise BadLine(f"Score {place} is {shown}, not a finite number.")
    # Both tasks use the same ids, and a reissue redraws negatives, so an id alone does not prove a question the same.
    if line.get("candidates") not in (None, list(question.candidates)):
        raise BadLine('Its "candidates" are not this row\'s response followed by its negatives.')
    return scores


def _read_choice(line: Mapping[str, Any], question: Question) -> Prediction:
    if not isinstance(choice := line["choice"], str):
        raise BadLine('"choice" must be a candidate\'s text, in quotes, and not its place.')
    if choice in question.candidates:
        return choice
    if not choice.strip():
        return None
    alike = {text for text in question.candidates if normalise(text) == normalise(choice)}
    if len(alike) != 1:
        raise BadLine('"choice" is none of the question\'s candidates. Write null where the model chose none.')
    return alike.pop()


def _read_text(line: Mapping[str, Any], question: Question) -> Prediction:
    return read_text("text", line["text"]) or None


_READERS = {PredictionKind.SCORES: _read_scores, PredictionKind.CHOICE: _read_choice, PredictionKind.TEXT: _read_text}
