"""Rows of a CSV or TSV file. The csv module reads one row at a time, so that a stray quote costs no other row."""

import csv
import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from itertools import islice, tee
from typing import NamedTuple

from formats.errors import Problem

MAX_ROW_LENGTH, MAX_LINES_IN_ROW = 100_000, 200
TOO_LONG = f"The row is longer than {MAX_ROW_LENGTH:,} characters."
_STRAY_QUOTE = (
    "A cell opens with a double quote, but does not end with one. "
    "Remove it, or put the whole cell in quotes and double those inside it."
)
_NUMBER = re.compile(r"[-+\d.eE]*|NA")


class Row(NamedTuple):
    """A physical line number, from 1, and the cells that start on that line."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """How a table's rows are written, as far as its first row shows."""

    separator: str
    # The usual number of cells, or 0 while the header is sought.
    width: int = 0
    # Every separator has a space after it.
    is_padded: bool = False
    # A TSV that may have been joined with tabs and no quoting, as the published vfd.tsv was.
    may_be_raw: bool = False


def split_rows(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Row | Problem]:
    """Yield the row that starts on each line, or the problem with it."""
    # A tee can be copied, to look at the following lines without taking them.
    (remaining,) = tee(lines, 1)
    separator, number = dialect.separator, first_line
    for line in remaining:
        taken = 1
        if len(line) > MAX_ROW_LENGTH:
            yield Problem(number, TOO_LONG)
        elif '"' not in line and not dialect.is_padded:
            yield Row(number, line.rstrip("\r\n").split(separator))
        elif found := parse_quoted_row(line, copy(remaining), dialect):
            cells, taken = found
            yield Row(number, cells)
            for _ in range(taken - 1):
                next(remaining)
        elif dialect.may_be_raw:
            yield Row(number, line.rstrip("\r\n").split(separator))
        else:
            yield Problem(number, _STRAY_QUOTE)
        number += taken


def parse_quoted_row(line: str, following: Iterator[str], dialect: Dialect) -> tuple[list[str], int] | None:
    """Return the cells that start on a line and how many lines they take, or None if its quotes are not quoting."""
    read = [line]

    def lines() -> Iterator[str]:
        yield _strip_around_quotes(line, dialect.separator)
        for one in islice(following, MAX_LINES_IN_ROW - 1):
            read.append(one)
            # A further line starts inside a quoted cell.
            yield _strip_around_quotes(f'"{one}', dialect.separator)[1:]

    try:
        cells = next(csv.reader(lines(), delimiter=dialect.separator, skipinitialspace=dialect.is_padded, strict=True))
    except csv.Error:
        return None
    if len(read) > 1 and _joins_rows(cells, read, dialect):
        return None
    if len(read) == 1 and dialect.may_be_raw and _has_quotes_as_text(cells, line, dialect.width):
        return None
    return cells or [""], len(read)


def _strip_around_quotes(line: str, separator: str) -> str:
    """Return a CSV line without the spaces that people type around a quoted cell, which the csv module rejects."""
    if separator == "\t" or (' "' not in line and '" ' not in line):
        return line
    return re.sub(rf'(?<![^{separator}]) *+("(?:[^"]|"")*+"?) *+(?![^{separator}\r\n])', r"\1", line)


def _joins_rows(cells: list[str], lines: list[str], dialect: Dialect) -> bool:
    """Whether two stray quotes have paired up as one cell, with the rest of their rows inside it."""
    width = dialect.width or len(cells)
    if any(cells[width:]):
        return True
    if dialect.may_be_raw:
        # Editors trim trailing tabs, so the rows may be short.
        return any(cell.count("\t") >= (2 if width > 2 else 1) for cell in cells if "\n" in cell or "\r" in cell)
    return len(cells) < width and sum(line.count(dialect.separator) == width - 1 for line in lines) > 1


def _has_quotes_as_text(cells: list[str], line: str, width: int) -> bool:
    """Whether a TSV line has quotes that no program would add. Programs quote all text, or because a cell needs it."""
    written = line.rstrip("\r\n").split("\t")
    if len(written) != len(cells):
        return len(written) <= width
    bare = [cell for raw, cell in zip(written, cells, strict=True) if raw == cell]
    quoted = "".join(cell for raw, cell in zip(written, cells, strict=True) if raw != cell)
    return '"' in "".join(bare) or (set('",;').isdisjoint(quoted) and not all(map(_NUMBER.fullmatch, bare)))
