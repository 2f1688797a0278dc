"""The results that a link-and-code marketplace returns. Their columns vary, so they are found by what they hold."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from formats.columns import column_key
from formats.decoding import damage
from formats.problems import FormatError, Problem
from formats.tables import NoTable, Row, Table, filled_width, read_table
from formats.text import normalise

MAX_ROWS = 25_000

_CODE_NAME = re.compile("code|コード|パスワード|合言葉|キーワード")
_WORD = re.compile("[0-9A-Za-z_-]+")
_MOST_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class Result:
    line: int
    typed: str
    """The code's cell, as it came."""
    code: str | None
    question_id: str | None


class _Finder:
    """Knows some values by any spelling: in either width or case, and with stray spaces or dashes."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        self._values = {column_key(spelling): value for spelling, value in spellings.items()}
        # Most columns repeat one label in every row.
        self._seen: dict[str, str | None] = {}

    def whole(self, cell: str) -> str | None:
        # A line that was split at the wrong separator must not pass for a cell.
        return None if "," in cell or ";" in cell else self._values.get(column_key(cell))

    def within(self, cell: str) -> str | None:
        """Also where it was pasted with the words around it, or is part of an address."""
        if cell not in self._seen:
            parts = [cell, *_WORD.findall(normalise(cell[:_MOST_CHARACTERS]))]
            self._seen[cell] = next(filter(None, (self._values.get(column_key(part)) for part in parts)), None)
        return self._seen[cell]


def read_results(
    file: BinaryIO, codes: Collection[str], question_ids: Mapping[str, str], encoding: str = ""
) -> tuple[list[Result], list[Problem]]:
    """`question_ids` maps whatever stands for a row of the requester's file, such as its link's key, to its id."""
    code_in, question_in = _Finder({code: code for code in codes}), _Finder(question_ids)
    table = _table(file, encoding, code_in, question_in)
    if header := _header_of(table):
        table = read_table(file, lambda cells: cells == header, encoding)
    elif cause := damage("".join(table.first[1])):
        raise FormatError(f"Line {table.first[0]}: {cause}")
    rows, problems = [] if header else [table.first], list(table.problems)
    for row in table.rows:
        if isinstance(row, Problem):
            problems.append(row)
        elif row[1] != header:
            rows.append(row)
        if len(rows) + len(problems) > MAX_ROWS:
            raise FormatError(f"The file has more than {MAX_ROWS:,} rows. Split it.")

    question_columns = _columns(rows, question_in)
    code_columns = _code_columns(header, rows, code_in, question_columns)
    results = []
    for line, cells in rows:
        typed = [cells[i] for i in code_columns if i < len(cells) and cells[i].strip()]
        found = next((cell for cell in typed if code_in.within(cell)), typed[0] if typed else "")
        questions = (question_in.within(cells[i]) for i in question_columns if i < len(cells))
        results.append(Result(line, found, code_in.within(found), next(filter(None, questions), None)))
    return results, problems


def _table(file: BinaryIO, encoding: str, code_in: _Finder, question_in: _Finder) -> Table:
    """It starts at the first row that is ours, since no header can be told from a title."""

    def has_a_cell(cells: list[str]) -> bool:
        return len(cells) > 1 and any(code_in.whole(cell) or question_in.whole(cell) for cell in cells)

    def holds_one(cells: list[str]) -> bool:
        return any(code_in.within(cell) or question_in.within(cell) for cell in cells)

    for starts in (has_a_cell, lambda cells: len(cells) > 1 and holds_one(cells), holds_one):
        with suppress(NoTable):
            return read_table(file, starts, encoding)
    raise FormatError(
        "None of the first 100 rows holds a completion code or a question id of this entrance. "
        "Are these the results of another task?"
    )


def _header_of(table: Table) -> list[str]:
    """Above the first row that is ours come titles, then a header, then any rows that hold nothing of ours."""
    above = (cells for _, cells in table.above if not "".join(cells).lower().startswith("sep="))
    return next((cells for cells in above if filled_width(cells) >= filled_width(table.first[1])), [])


def _columns(rows: list[Row], finder: _Finder) -> list[int]:
    """Those that hold a known value, the fullest first."""
    found = Counter(i for _, cells in rows for i, cell in enumerate(cells) if cell and finder.within(cell))
    return [i for i, _ in found.most_common()]


def _code_columns(header: list[str], rows: list[Row], code_in: _Finder, question_columns: list[int]) -> list[int]:
    # A results file repeats the requester's columns, where a fixed code may stand as the check question's answer.
    repeated = {i for i, name in enumerate(header) if "チェック設問" in name}
    named = [i for i, name in enumerate(header) if _CODE_NAME.search(column_key(name)) and i not in question_columns]
    return [i for i in _columns(rows, code_in) if i not in repeated] or named[:1]
