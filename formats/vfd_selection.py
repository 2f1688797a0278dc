"""The VFD publisher's response selection files.

Train and validation have a row for each candidate, with a `label`. Test has one for each question.
"""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import BinaryIO

from formats.cells import (
    IMAGE_COLUMN_KEYS,
    BadRow,
    Point,
    check_width,
    column_key,
    find_columns,
    quote_cell,
    read_number,
    read_path,
    read_point,
    read_text,
)
from formats.errors import FormatError, Problem
from formats.tables import TableNotFound, limit_rows, no_usable_row, read_table

_SPELLINGS = {
    "utterance": ("utterance",),
    "image": IMAGE_COLUMN_KEYS,
    **{name: (name.replace("_", ""),) for name in ("eye_x", "eye_y", "gaze_x", "gaze_y", "label")},
    "response": ("groundtruth", "verbalresponse", "nonverbalresponse", "response"),
}
_TASKS = {"verbalresponse": "verbal", "nonverbalresponse": "non_verbal"}
_NEGATIVE = re.compile(r"negative(\d{1,6})")


@dataclass(slots=True)
class SelectionQuestion:
    utterance: str
    image: str
    eye: Point | None
    gaze: Point | None
    response: str
    line: int
    negatives: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SelectionFile:
    # None if its header does not say.
    task: str | None
    has_labels: bool
    questions: list[SelectionQuestion]
    problems: list[Problem]


def read_selection(file: BinaryIO, encoding: str = "") -> SelectionFile:
    try:
        table = read_table(file, _is_header, encoding)
    except TableNotFound:
        raise FormatError(
            "The file is no selection file. Its header should name utterance, image_path, and either a response "
            "with label, or ground_truth with negative_1 and so on."
        ) from None
    header = table.first.cells
    columns, keys = find_columns(header, _SPELLINGS), list(map(column_key, header))
    numbers = {at: int(found[1]) for at, key in enumerate(keys) if (found := _NEGATIVE.fullmatch(key))}
    negatives = sorted(numbers, key=numbers.__getitem__)
    questions: list[SelectionQuestion] = []
    wrong_candidates: list[SelectionQuestion] = []
    problems = []
    for row in limit_rows(table.rows):
        if isinstance(row, Problem):
            problems.append(row)
        elif row.cells != header:
            try:
                check_width(row.cells, header, max(columns.values()) + 1)
                cells = {name: row.cells[at] for name, at in columns.items()}
                question = _question(row.line, cells)
                given = (row.cells[at] for at in negatives if at < len(row.cells))
                question.negatives = [read_text("negative", text) for text in given if text.strip()]
                if _is_true(cells.get("label", "1")):
                    questions.append(question)
                else:
                    wrong_candidates.append(question)
            except BadRow as error:
                problems.append(Problem(row.line, str(error)))
    if not questions:
        raise FormatError("No row has the label 1.") if wrong_candidates else no_usable_row(problems)
    problems += _assign_negatives(questions, wrong_candidates)
    return SelectionFile(
        _TASKS.get(keys[columns["response"]]), "label" in columns, questions, problems + table.problems
    )


def _is_header(cells: list[str]) -> bool:
    found = find_columns(cells, _SPELLINGS).keys()
    return {"utterance", "response"} <= found and ("label" in found or "negative1" in map(column_key, cells))


def _question(line: int, cells: dict[str, str]) -> SelectionQuestion:
    for name in ("utterance", "response"):
        if not read_text(name, cells[name]).strip():
            raise BadRow(f"The {name} is empty.")
    pairs = {name: [cells.get(f"{name}_{axis}", "") for axis in "xy"] for name in ("eye", "gaze")}
    eye, gaze = (read_point(name, pair) if "".join(pair).strip() else None for name, pair in pairs.items())
    return SelectionQuestion(cells["utterance"], read_path(cells.get("image", "")), eye, gaze, cells["response"], line)


def _is_true(cell: str) -> bool:
    label = {"true": 1, "false": 0}.get(cell.strip().lower(), read_number(cell))
    if label not in (0, 1):
        raise BadRow(f"The label is {quote_cell(cell)}. Give 1 for a true response and 0 for a negative.")
    return bool(label)


def _assign_negatives(questions: list[SelectionQuestion], wrong_candidates: list[SelectionQuestion]) -> list[Problem]:
    """Deal the negatives in turn among the true responses to their utterance, so rows may be in any order."""
    asked: dict[tuple[str, str, Point | None], deque[SelectionQuestion]] = defaultdict(deque)
    for question in questions:
        asked[question.utterance, question.image, question.eye].append(question)
    problems = []
    for one in wrong_candidates:
        if waiting := asked[one.utterance, one.image, one.eye]:
            waiting[0].negatives.append(one.response)
            waiting.rotate(-1)
        else:
            problems.append(Problem(one.line, "This negative's utterance has no row with the label 1."))
    return problems
