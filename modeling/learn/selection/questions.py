"""Reading the questions of a release's three splits."""

import json
import random
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from modeling.learn.errors import RunError

FULL_NEGATIVES = 9

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class VisualContext:
    """What the responder sees. Points are fractions of the displayed picture's width and height."""

    picture: Path
    eye: Point | None = None
    gaze: Point | None = None


@dataclass(frozen=True, slots=True)
class Question:
    utterance: str
    candidates: tuple[str, ...]  # the true response, then the negatives
    view: VisualContext | None = None
    id: int | str | None = field(default=None, compare=False)
    image: str | None = field(default=None, compare=False)  # its name, known even where the picture is not
    history: tuple[str, ...] = ()  # the turns before the utterance, oldest first

    @property
    def response(self) -> str:
        return self.candidates[0]

    def turns(self, with_history: bool) -> tuple[str, ...]:
        """Return the turns that a model reads. The latest is first, so that cutting a long text drops the oldest."""
        return (self.utterance, *reversed(self.history)) if with_history else (self.utterance,)


@dataclass(frozen=True)
class Splits:
    train: list[Question]
    validation: list[Question]
    test: list[Question]
    warnings: list[str]

    @property
    def questions(self) -> list[Question]:
        return [*self.train, *self.validation, *self.test]


def read_splits(folder: Path, media: Path | None = None, *, only_test: bool = False) -> Splits:
    """Read the splits, less validation and test questions that cannot be scored. Picture paths start at `media`."""
    names = ["test"] if only_test else ["train", "validation", "test"]
    read = {name: read_questions(folder / f"{name}.jsonl", media) for name in names}
    for name, questions in read.items():
        if not questions and name != "validation":
            raise RunError(f"The {name} split is empty. Release more images, or give that split a larger share.")
    train, validation, test = read.get("train", []), read.get("validation", []), read["test"]
    warnings = [*_negatives_warnings("validation", validation), *_negatives_warnings("test", test)]
    if alone := len(train) - len(_with_negatives(train)):
        warnings.append(f"Training rows with no negative, used as positives only: {alone} of {len(train)}.")
    validation, test = _with_negatives(validation), _with_negatives(test)
    if not test:
        raise RunError(
            "No test question has a negative, so none can be scored. The split needs two different utterances."
        )
    if not validation and not only_test:
        warnings.append("The validation split has no question to score, so the last epoch was used.")
    return Splits(train, validation, test, warnings)


def with_gaze_shuffled(questions: list[Question], seed: int) -> list[Question]:
    """Give each picture another question's eye and gaze points, as a control for what gaze adds."""
    points = [(one.view.eye, one.view.gaze) for one in questions if one.view]
    random.Random(seed).shuffle(points)
    return [replace(one, view=VisualContext(one.view.picture, *points.pop())) if one.view else one for one in questions]


def read_questions(path: Path, media: Path | None = None) -> list[Question]:
    if not path.is_file():
        raise RunError(f"The run folder has no {path.name}.")
    # Bytes split on \n alone; str.splitlines would also split on the U+2028 that a worker can paste.
    with path.open("rb") as lines:
        numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
        return [_parse_question(line, f"{path.name}, line {number}", media or path.parent) for number, line in numbered]


def _parse_question(line: bytes, place: str, media: Path) -> Question:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise RunError(f"{place} is not valid JSON.") from error
    if isinstance(row, dict) and isinstance(negatives := row.get("negatives") or [], list):
        texts = [row.get("utterance"), row.get("response"), *negatives]
        if all(isinstance(text, str) for text in texts):
            view, image = _parse_visual_context(row, place, media), str(row.get("image") or "") or None
            candidates = (row["response"], *negatives)
            return Question(row["utterance"], candidates, view, row.get("id"), image, _parse_history(row, place))
    raise RunError(f"{place} needs an utterance, a response and a list of negatives, all as text.")


def _parse_history(row: dict[str, Any], place: str) -> tuple[str, ...]:
    history = row.get("history") or []
    if not isinstance(history, list) or not all(isinstance(text, str) for text in history):
        raise RunError(f"{place} needs a list of texts as history.")
    return tuple(history)


def _parse_visual_context(row: dict[str, Any], place: str, media: Path) -> VisualContext | None:
    if not row.get("media"):
        return None
    try:
        return VisualContext(media / row["media"], as_point(row.get("eye")), as_point(row.get("gaze")))
    except (TypeError, ValueError) as error:
        raise RunError(f"{place} needs a path as media, and two fractions each as eye and gaze.") from error


def as_point(given: Any) -> Point | None:
    if given is None:
        return None
    x, y = map(float, given)
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise ValueError(f"A point is two fractions of the picture's width and height, not {given}.")
    return x, y


def _with_negatives(questions: list[Question]) -> list[Question]:
    return [question for question in questions if len(question.candidates) > 1]


def _negatives_warnings(name: str, questions: list[Question]) -> list[str]:
    counts = [len(question.candidates) - 1 for question in questions]
    warnings = []
    if none := counts.count(0):
        warnings.append(f"Questions in {name} with no negative, left out: {none} of {len(counts)}.")
    if few := sum(0 < count < FULL_NEGATIVES for count in counts):
        warnings.append(
            f"Questions in {name} with fewer than nine negatives: {few} of {len(counts)}. "
            "They are easier than R10, so the figures are too high to compare with it."
        )
    return warnings
