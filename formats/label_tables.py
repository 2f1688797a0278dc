"""Reading a table of labels, in which each row says what one worker thought of one item."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import BinaryIO

from formats.cells import (
    BadRow,
    Spellings,
    check_width,
    column_key,
    find_columns,
    quote_cell,
    read_id,
    read_number,
    read_text,
    refuse_doubled_columns,
)
from formats.errors import FormatError, Problem
from formats.tables import TableNotFound, limit_rows, read_table

_SPELLINGS: Spellings = {
    "item": ("item", "itemid", "task", "taskid", "hitid", "unit", "unitid"),
    "worker": ("worker", "workerid", "rater", "raterid", "annotator", "annotatorid", "judge", "coder"),
    "label": ("label", "rating", "answer", "score", "choice"),
}
# What R, pandas, databases and spreadsheets write for a gap.
_GAPS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_FLOAT_LABEL = re.compile(r"(-?\d+)[.,]0+")


@dataclass
class LabelTable:
    labels: list[tuple[str, str, str | float]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    unlabelled: int = 0
    """How many rows were left out for having no label."""
    repeats: int = 0
    """How many rows were left out for only repeating an earlier one."""


def read_label_table(file: BinaryIO, encoding: str = "", numbers: bool = False, label_column: str = "") -> LabelTable:
    """Read each row's item, worker and label. With `numbers`, the labels must be numbers."""
    spellings = {**_SPELLINGS, "label": (column_key(label_column),)} if label_column else _SPELLINGS
    try:
        table = read_table(file, lambda cells: len(find_columns(cells, spellings)) == len(spellings), encoding)
    except TableNotFound as error:
        raise _missing_columns(error.head, spellings, label_column) from None
    header = table.first.cells
    columns = find_columns(header, spellings)
    refuse_doubled_columns(header, columns)

    found = LabelTable(problems=list(table.problems))
    seen: dict[tuple[str, str], tuple[int, str | float]] = {}
    names: dict[str, dict[str, str]] = {column: {} for column in columns}
    for row in limit_rows(table.rows):
        if isinstance(row, Problem):
            found.problems.append(row)
            continue
        # Files that were joined end to end repeat their header.
        if row.cells == header:
            continue
        try:
            check_width(row.cells, header, max(columns.values()) + 1)
            item, worker = (_read_name(name, row.cells[columns[name]], names[name]) for name in ("item", "worker"))
            label = _read_label(row.cells[columns["label"]], numbers, names["label"])
        except BadRow as error:
            found.problems.append(Problem(row.line, str(error)))
            continue
        if label is None:
            found.unlabelled += 1
            continue
        line, earlier = seen.setdefault((item, worker), (row.line, label))
        if line == row.line:
            found.labels.append((item, worker, label))
        elif earlier == label:
            found.repeats += 1
        else:
            cause = f"The worker {quote_cell(worker)} gave the item {quote_cell(item)} another label on line {line}."
            found.problems.append(Problem(row.line, f"{cause} Keep one."))
    return found


def _missing_columns(head: list[list[str]], spellings: Spellings, label_column: str) -> FormatError:
    closest = max(head, key=lambda cells: len(find_columns(cells, spellings)), default=[])
    present = find_columns(closest, spellings)
    if not present:
        return FormatError("No header names the columns item, worker and label. The table needs a row for each label.")
    names = {"item": "item", "worker": "worker", "label": label_column or "label"}
    missing = " or ".join(quote_cell(name) for column, name in names.items() if column not in present)
    advice = "" if "label" in present else " Name the labels' column with --label."
    return FormatError(
        f"No column is named {missing}. The header has {', '.join(map(quote_cell, closest[:20]))}.{advice}"
    )


def _first_spelling(text: str, known: dict[str, str]) -> str:
    """Return a text as it was first written, if it differs only in its spaces or in how its accents are stored."""
    return known.setdefault(" ".join(unicodedata.normalize("NFC", text).split()), text)


def _read_name(column: str, cell: str, known: dict[str, str]) -> str:
    if not (name := read_id(cell)):
        raise BadRow(f"The {column} is empty.")
    return _first_spelling(name, known)


def _read_label(cell: str, numbers: bool, known: dict[str, str]) -> str | float | None:
    text = read_text("label", cell.strip())
    # Among classes, "N/A" may be one of them.
    if not text or (numbers and text in _GAPS):
        return None
    if not numbers:
        whole = _FLOAT_LABEL.fullmatch(text)
        return _first_spelling(whole[1] if whole else text, known)
    if _GROUPED_DIGITS.fullmatch(text):
        raise BadRow(f"The label {quote_cell(text)} could be thousands or a decimal. Write it without a comma.")
    if (number := read_number(text)) is None:
        raise BadRow(f"The label is {quote_cell(text)}, but only the nominal level takes labels that are not numbers.")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
