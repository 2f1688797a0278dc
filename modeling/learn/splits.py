"""Reading a release's three splits from a run folder."""

import json
from dataclasses import dataclass
from pathlib import Path

from modeling.learn.errors import RunError

FULL_NEGATIVES = 9


@dataclass(frozen=True, slots=True)
class Question:
    utterance: str
    candidates: tuple[str, ...]  # the true response, then the negatives


@dataclass(frozen=True)
class Splits:
    train: list[Question]
    validation: list[Question]
    test: list[Question]
    warnings: list[str]


def read_splits(folder: Path) -> Splits:
    """Validation and test keep only the questions that can be scored."""
    train, validation, test = (read_questions(folder / f"{name}.jsonl") for name in ("train", "validation", "test"))
    for name, questions in (("train", train), ("test", test)):
        if not questions:
            raise RunError(f"The {name} split is empty. Release more images, or give that split a larger share.")
    warnings = [*_shortfalls("validation", validation), *_shortfalls("test", test)]
    if alone := len(train) - len(_with_negatives(train)):
        warnings.append(f"Training rows with no negative, used as positives only: {alone} of {len(train)}.")
    validation, test = _with_negatives(validation), _with_negatives(test)
    if not test:
        raise RunError(
            "No test question has a negative, so none can be scored. The split needs two different utterances."
        )
    if not validation:
        warnings.append("The validation split has no question to score, so the last epoch was used.")
    return Splits(train, validation, test, warnings)


def read_questions(path: Path) -> list[Question]:
    if not path.is_file():
        raise RunError(f"The run folder has no {path.name}.")
    # Bytes split on \n alone; str.splitlines would also split on the U+2028 that a worker can paste.
    with path.open("rb") as lines:
        return [_question(line, f"{path.name}, line {n}") for n, line in enumerate(lines, 1) if line.strip()]


def _question(line: bytes, place: str) -> Question:
    try:
        row = json.loads(line)
    except ValueError as error:
        raise RunError(f"{place} is not valid JSON.") from error
    if isinstance(row, dict) and isinstance(negatives := row.get("negatives") or [], list):
        texts = [row.get("utterance"), row.get("response"), *negatives]
        if all(isinstance(text, str) for text in texts):
            return Question(row["utterance"], (row["response"], *negatives))
    raise RunError(f"{place} needs an utterance, a response and a list of negatives, all as text.")


def _with_negatives(questions: list[Question]) -> list[Question]:
    return [question for question in questions if len(question.candidates) > 1]


def _shortfalls(name: str, questions: list[Question]) -> list[str]:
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
