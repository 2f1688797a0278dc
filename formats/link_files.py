"""The file that a requester uploads to a marketplace: their own template, with one link in each row."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from formats.columns import column_key
from formats.decoding import damage
from formats.problems import FormatError, Problem
from formats.tables import NoTable, Row, Table, filled_width, read_table

ID, LINK, CODE = "{id}", "{link}", "{code}"
FORMATS = ("tsv", "csv")
# Japanese services mean Windows' Shift_JIS, which also has ① and 髙.
ENCODINGS = {"utf-8": "utf-8", "shift_jis": "cp932"}

_PLACEHOLDER = re.compile(r"[{｛] *(id|link|code) *[}｝]", re.IGNORECASE)
_ID_NAME = re.compile("設問id|(question|task|row)?id$")
_LINK_NAME = re.compile("url|link|リンク")
_CHECK_NAME = "チェック設問有無"


@dataclass(frozen=True)
class Template:
    header: list[str]
    pattern: list[str]


PLAIN_TEMPLATE = Template(["id", "link"], [ID, LINK])


def read_template(file: BinaryIO, encoding: str = "") -> Template:
    """A header, and optionally one row that every row is to copy."""
    header, rows = _header_and_rows(file, encoding)
    width = filled_width(header)
    if len(rows) > 1:
        raise FormatError(f"Line {rows[1][0]} is a second row under the header. Keep one, for every row to copy.")
    cells = rows[0][1] if rows else []
    if filled_width(cells) > width:
        raise FormatError(f"Line {rows[0][0]} has {filled_width(cells)} cells, and the header only {width}.")
    pattern = [_PLACEHOLDER.sub(lambda found: f"{{{found[1].lower()}}}", cell) for cell in cells[:width]]
    pattern += [""] * (width - len(pattern))
    keys = [column_key(name) for name in header[:width]]

    if not any(LINK in cell for cell in pattern):
        named = [i for i, key in enumerate(keys) if _LINK_NAME.search(key)]
        if len(named) != 1:
            found = "Several columns are" if named else "No column is"
            raise FormatError(f"{found} named for a link. Write {LINK} under the header, where the link belongs.")
        pattern[named[0]] = LINK
    for i, key in enumerate(keys):
        if _ID_NAME.match(key) and LINK not in pattern[i] and not any(ID in cell for cell in pattern):
            pattern[i] = ID
        elif key.startswith(_CHECK_NAME) and not pattern[i].strip():
            pattern[i] = "0"
    return Template(header[:width], pattern)


def _header_and_rows(file: BinaryIO, encoding: str) -> tuple[list[str], list[Row]]:
    """The header is the first row that names an id or link column, or else the one above a placeholder."""
    table = _table(file, encoding)
    header, rows = table.first[1], []
    if _has_a_link(header):
        if not (above := [cells for _, cells in table.above if filled_width(cells)]):
            raise FormatError("The template has no header. Its first row should name the columns.")
        header, rows = above[-1], [table.first]
    if cause := damage("".join(header + table.first[1])):
        raise FormatError(f"Line {table.first[0]}, or the header: {cause}")
    for row in islice(table.rows, 2):
        if isinstance(row, Problem):
            raise FormatError(f"Line {row.line}: {row.cause}")
        rows.append(row)
    if all(name.startswith(" ") for name in header[1:]):
        header = [name.removeprefix(" ") for name in header]
    return header, rows


def _table(file: BinaryIO, encoding: str) -> Table:
    # One cell comes last, since any line is one cell to the wrong separator.
    for starts in (
        _names_a_column,
        lambda cells: len(cells) > 1 and _has_a_link(cells),
        lambda cells: _has_a_link(cells) or bool(_LINK_NAME.fullmatch(column_key("".join(cells)))),
    ):
        with suppress(NoTable):
            return read_table(file, starts, encoding)
    raise FormatError(
        f"No column is named for an id or a link. Give the marketplace's template, with {LINK} under its header."
    )


def _names_a_column(cells: list[str]) -> bool:
    if filled_width(cells) < 2 or any(_PLACEHOLDER.search(cell) or "\t" in cell for cell in cells):
        return False
    return any(_ID_NAME.match(key) or _LINK_NAME.search(key) for key in map(column_key, cells))


def _has_a_link(cells: list[str]) -> bool:
    return any(name.lower() == "link" for cell in cells for name in _PLACEHOLDER.findall(cell))


def write_link_file(
    template: Template, rows: Iterable[Mapping[str, str]], format: str, encoding: str, forbidden: str = ""
) -> bytes:
    """Each row gives its placeholders' values. A TSV has no quoting, and may hold none of `forbidden`."""
    for name, cell in zip(template.header * 2, template.header + template.pattern, strict=True):
        _check_cell(name, cell, ENCODINGS[encoding], f"{forbidden}\t\r\n" if format == "tsv" else "")
    lines = [template.header, *(_filled(template.pattern, row) for row in rows)]
    text = io.StringIO()
    if format == "csv":
        csv.writer(text).writerows(lines)
    else:
        text.writelines("\t".join(line) + "\r\n" for line in lines)
    return text.getvalue().encode(ENCODINGS[encoding])


def _filled(pattern: list[str], row: Mapping[str, str]) -> list[str]:
    return [_PLACEHOLDER.sub(lambda found: row[found[0]], cell) for cell in pattern]


def _check_cell(name: str, cell: str, codec: str, forbidden: str) -> None:
    if found := next((character for character in cell if character in forbidden), None):
        what = {"\t": "a tab", "\r": "a line break", "\n": "a line break"}.get(found, f"the character {found}")
        raise FormatError(f"The column “{name[:60]}” holds {what}, which a marketplace's TSV may not. Remove it.")
    try:
        cell.encode(codec)
    except UnicodeEncodeError as error:
        lacking = cell[error.start]
        raise FormatError(f"The column “{name[:60]}” holds {lacking}, which Shift_JIS lacks. Choose UTF-8.") from None
