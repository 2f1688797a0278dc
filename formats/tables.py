"""Read a table as people save it: any usual encoding and separator, or a workbook, under any title rows.

Nothing is guessed from counts of separators. The caller says what its table's first row looks like, and the table
starts wherever a separator or sheet shows such a row.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO

from formats.csv_rows import MAX_LINES_IN_ROW, MAX_ROW_LENGTH, TOO_LONG, Dialect, Row, parse_quoted_row, split_rows
from formats.decoding import detect_encoding, read_lines, why_unstorable
from formats.errors import FormatError, Problem
from formats.file_kinds import ZIP_SIGNATURE, file_kind
from formats.xlsx import Workbook

MAX_BYTES, MAX_WORKBOOK_BYTES = 2048 * 1024**2, 512 * 1024**2
# For the tables that are held in memory.
MAX_ROWS = 2_000_000
_HEAD_ROWS, _HEAD_LINES = 100, 1000
_SEP_LINE = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")


@dataclass(slots=True)
class RowTable:
    first: Row
    """The row that was recognised: a header, or the first data row."""
    above: list[Row]
    rows: Iterator[Row | Problem]
    """What follows `first`, less blank rows. Can be read once."""
    problems: list[Problem] = field(default_factory=list)
    """What was left out apart from rows."""
    separator: str = ""
    """Empty for a workbook."""


class TableNotFound(FormatError):
    """No row was recognised. `head` holds every reading of the first rows, so that the caller can say why."""

    def __init__(self, head: list[list[str]]) -> None:
        super().__init__("The file holds no table with the expected columns.")
        self.head = head


def read_table(
    file: BinaryIO, starts_table: Callable[[list[str]], bool], encoding: str = "", pads_numbers: bool = False
) -> RowTable:
    """Find the table in a file, which must stay open while rows are read. The encoding is detected unless named.

    With `pads_numbers`, a workbook's numbers get the leading zeros that its sheet shows.
    """
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(512)
    most = MAX_WORKBOOK_BYTES if head.startswith(ZIP_SIGNATURE) else MAX_BYTES
    if size > most:
        raise FormatError(f"The file is larger than {most // 1024**2} MB. Split it.")
    if head.startswith(ZIP_SIGNATURE):
        return _read_workbook(Workbook(file, pads_numbers), starts_table)
    if kind := file_kind(head):
        raise FormatError(f"The file is {kind}, not a table. Give a CSV, TSV or xlsx file.")
    return _read_text(read_lines(file, detect_encoding(file, encoding), MAX_ROW_LENGTH), starts_table)


def limit_rows(rows: Iterable[Row | Problem]) -> Iterator[Row | Problem]:
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise FormatError(f"The file has more than {MAX_ROWS:,} rows. Split it.")
        yield row


def no_usable_row(problems: list[Problem]) -> FormatError:
    if not problems:
        return FormatError("The file has a header but no rows.")
    return FormatError(f"No row could be used. Line {problems[0].line}: {problems[0].cause}")


def filled_width(cells: list[str]) -> int:
    """Return the number of cells, less the blank ones at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _read_text(lines: Iterator[str], starts_table: Callable[[list[str]], bool]) -> RowTable:
    top = list(islice(lines, _HEAD_LINES))
    filled = [index for index, line in enumerate(top) if line.strip()][:_HEAD_ROWS]
    if not filled:
        raise FormatError("The file is empty.")
    named = _SEP_LINE.fullmatch(top[filled[0]])
    separators = "\t;,|" if named and named[1] == "|" else "\t;,"
    head = []
    for index in filled:
        for separator in separators:
            cells, taken = _head_row(top, index, separator)
            if starts_table(cells):
                body: Iterable[str] = chain(top[index + taken :], lines)
                if _FENCE.fullmatch(top[filled[0]]):
                    # The table was copied from a chat, with its lines of backticks.
                    body = ("\n" if _FENCE.fullmatch(line) else line for line in body)
                rows = split_rows(body, _dialect(top[index], cells, separator), index + taken + 1)
                above = [Row(i + 1, _head_row(top, i, separator)[0]) for i in filled if i < index]
                return RowTable(Row(index + 1, cells), above, _check_rows(rows), separator=separator)
            head.append(cells)
    sample = "".join(top[i][:1000] for i in filled)
    if len(_CONTROL.findall(sample)) * 50 > len(sample):
        raise FormatError("The file is binary data, not a table. Give a CSV, TSV or xlsx file.")
    raise TableNotFound(head)


def _head_row(lines: list[str], index: int, separator: str) -> tuple[list[str], int]:
    """Return the cells that start on a line and how many lines they take, before the table's layout is known."""
    if _FENCE.fullmatch(line := lines[index]):
        return [""], 1
    following = iter(lines[index + 1 : index + MAX_LINES_IN_ROW])
    return parse_quoted_row(line, following, Dialect(separator)) or (line.rstrip("\r\n").split(separator), 1)


def _dialect(line: str, cells: list[str], separator: str) -> Dialect:
    """Return what a table's first row shows of how the others were written."""
    is_padded = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
    return Dialect(separator, len(cells), is_padded, may_be_raw=separator == "\t" and not line.startswith('"'))


def _read_workbook(book: Workbook, starts_table: Callable[[list[str]], bool]) -> RowTable:
    table = None
    head: list[Row] = []
    for sheet in book.sheets:
        rows = book.rows(sheet)
        above: list[Row] = []
        for number, cells in islice((row for row in rows if filled_width(row.cells)), _HEAD_ROWS):
            if starts_table(cells):
                if table:
                    cause = f'The sheet "{sheet}" was not read: only the first table is. Save it as a file of its own.'
                    table.problems.append(Problem(number, cause))
                else:
                    table = RowTable(Row(number, cells), above, _check_rows(_pad_rows(rows, len(cells))))
                break
            above.append(Row(number, cells))
        head += above
    if table:
        return table
    raise TableNotFound([cells for _, cells in head]) if head else FormatError("The workbook is empty.")


def _pad_rows(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """Fill rows up to a width, since a workbook does not store the empty cells at a row's end."""
    return (Row(line, cells + [""] * (width - len(cells))) for line, cells in rows)


def _check_rows(rows: Iterable[Row | Problem]) -> Iterator[Row | Problem]:
    for row in rows:
        if isinstance(row, Problem):
            yield row
            continue
        text = "".join(row.cells)
        if len(text) + len(row.cells) > MAX_ROW_LENGTH:
            yield Problem(row.line, TOO_LONG)
        elif cause := why_unstorable(text):
            yield Problem(row.line, cause)
        elif text and not text.isspace():
            yield row
