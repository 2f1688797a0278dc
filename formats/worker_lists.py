"""Reading a list of workers: a table that names them by id, by name or by a marketplace's id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from formats.cells import BadRow, check_width, column_key, find_columns, read_id, read_text, refuse_doubled_columns
from formats.csv_export import unescape_formula
from formats.csv_rows import Row
from formats.errors import FormatError, Problem
from formats.tables import TableNotFound, filled_width, read_table

_SPELLINGS: dict[str, tuple[str, ...]] = {
    "worker_id": ("workerid", "id"),
    "name": ("name", "workername", "worker", "名前", "氏名"),
}
# What a marketplace calls its id in its own exports and links.
_MARKETPLACE_SPELLINGS = {"prolific_id": ("participantid", "prolificpid")}


@dataclass(frozen=True, slots=True)
class ListedWorker:
    line: int
    # The row's filled cells, by column.
    keys: dict[str, str]
    reason: str = ""


def read_worker_list(
    file: BinaryIO, id_columns: Sequence[str] = (), only_column: str = "", encoding: str = ""
) -> Iterator[ListedWorker | Problem]:
    """Read a list of workers. `id_columns` are the marketplaces'. With `only_column`, the list has no header."""
    spellings = _SPELLINGS | {name: (column_key(name), *_MARKETPLACE_SPELLINGS.get(name, ())) for name in id_columns}
    if only_column:
        return _bare_list(file, only_column, spellings[only_column], encoding)
    try:
        table = read_table(file, lambda cells: bool(find_columns(cells, spellings)), encoding)
    except TableNotFound:
        raise FormatError(
            f"No header names any of these columns: {', '.join(spellings)}. For a bare list, say what it lists."
        ) from None
    header = table.first.cells
    columns = find_columns(header, {**spellings, "reason": ("reason", "理由")})
    refuse_doubled_columns(header, columns)
    rows = (row if isinstance(row, Problem) else _read_row(row, header, columns) for row in table.rows)
    return chain(table.problems, rows)


def _bare_list(file: BinaryIO, column: str, headings: Sequence[str], encoding: str) -> Iterator[ListedWorker | Problem]:
    table = read_table(file, lambda cells: True, encoding)
    for row in chain(table.problems, [table.first], table.rows):
        if isinstance(row, Problem):
            yield row
        elif filled_width(row.cells) > 1:
            yield Problem(row.line, "The row has several cells, but a bare list has one.")
        elif row is not table.first or column_key(row.cells[0]) not in headings:
            yield _read_row(row, [column], {column: 0})


def _read_row(row: Row, header: list[str], columns: dict[str, int]) -> ListedWorker | Problem:
    line, cells = row
    try:
        check_width(cells, header, max(position for name, position in columns.items() if name != "reason") + 1)
        values = {
            name: unescape_formula(read_text(name, cells[at].strip()))
            for name, at in columns.items()
            if at < len(cells)
        }
        reason = values.pop("reason", "")
        keys = {name: read_id(value) if name == "worker_id" else value for name, value in values.items() if value}
    except BadRow as error:
        return Problem(line, str(error))
    return ListedWorker(line, keys, reason) if keys else Problem(line, "The row names no worker.")
