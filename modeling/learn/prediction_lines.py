"""Matching the lines of a file of predictions to the rows of a test split, by id."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, BinaryIO, TypeVar

from formats.errors import FormatError, Problem
from formats.json_files import JsonLines, open_json
from formats.json_values import MAX_STRING_LENGTH, float_to_int, is_integer, quote_value
from formats.text import is_storable
from modeling.learn.errors import RunError

MAX_FILE_BYTES = 256 * 1024**2
_PROBLEMS_LISTED = 5

Row = TypeVar("Row")
Read = TypeVar("Read")


class BadLine(Exception):
    """Its message quotes no text, since no erasure of a row would find that in a job's error."""


def id_text(value: object) -> str | None:
    value = float_to_int(value)
    return str(value) if is_integer(value) or isinstance(value, str) else None


def match_lines(
    file: BinaryIO,
    encoding: str,
    rows: Iterable[tuple[object, Row]],
    read: Callable[[int, Mapping[str, Any], Row], Read],
    line_format: str,
) -> dict[str | None, Read]:
    """Return by id what `read` makes of each line's number, its object and its row. `rows` come with their ids.

    If any line is bad, raise FormatError. `line_format` tells someone who gave another kind of file what is wanted.
    """
    listed = [(id_text(row_id), row) for row_id, row in rows]
    by_id = dict(listed)
    if len(by_id) < len(listed) or None in by_id:
        raise RunError("Predictions are matched by id, so each row of test.jsonl needs an id of its own.")
    lines = JsonLines(*open_json(file, encoding, MAX_FILE_BYTES))
    predictions: dict[str | None, Read] = {}
    first_lines: dict[str, int] = {}
    # The first line that has each cause.
    causes: dict[str, int] = {}
    bad_lines, has_ids = 0, False
    for found in lines:
        if not isinstance(found, Problem):
            number, line = found
            try:
                key = _id_of(line)
                has_ids = True
                if key not in by_id:
                    raise BadLine(f"No test row has the id {quote_value(line['id'])}.")
                if key in first_lines:
                    raise BadLine(f"The id {quote_value(line['id'])} is on line {first_lines[key]} already.")
                first_lines[key] = number
                predictions[key] = read(number, line, by_id[key])
                continue
            except BadLine as error:
                found = Problem(number, str(error))
        bad_lines += 1
        if len(causes) < _PROBLEMS_LISTED:
            causes.setdefault(found.cause, found.line)
    problems = [f"Line {number}: {cause}" for cause, number in causes.items()]
    if not has_ids:
        raise FormatError(f"This is not a file of predictions. {problems[0]} {line_format}")
    if not first_lines:
        raise FormatError(
            f"No id in the file is a test row's. {problems[0]} The file may be for another release, task or split, or "
            "hold the rows' source_id in place of their id."
        )
    # Figures for the good lines alone would pass for the whole file's.
    if problems:
        raise FormatError(" ".join([f"Bad lines: {bad_lines:,} of {len(lines):,}, so nothing was scored.", *problems]))
    return predictions


def _id_of(line: Any) -> str:
    if not isinstance(line, dict):
        raise BadLine("It is not a JSON object.")
    if (key := id_text(line.get("id"))) is None:
        raise BadLine('It needs an "id", as a whole number or a text.')
    return key


def read_text(name: str, value: object) -> str:
    """Return the value of the key `name`, which must be a text that can be stored."""
    if not isinstance(value, str):
        raise BadLine(f'"{name}" must be one text, in quotes.')
    if len(value) > MAX_STRING_LENGTH:
        raise BadLine(f'"{name}" is longer than {MAX_STRING_LENGTH:,} characters.')
    if not is_storable(value):
        raise BadLine(f'"{name}" holds a NUL or half a surrogate pair, which cannot be stored.')
    return value.strip()
