"""The files of a link-and-code marketplace: the requester's template, the file of links made from it, and results."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from formats.cells import column_key
from formats.csv_rows import Row
from formats.decoding import why_unstorable
from formats.errors import FormatError, Problem
from formats.tables import RowTable, TableNotFound, filled_width, read_table
from formats.text import normalise

ID, LINK, CODE = "{id}", "{link}", "{code}"
LINK_FILE_FORMATS = ("tsv", "csv")
# Japanese services mean Windows' Shift_JIS, which also has ① and 髙.
LINK_FILE_ENCODINGS = {"utf-8": "utf-8", "shift_jis": "cp932"}

_PLACEHOLDER = re.compile(r"[{｛] *(id|link|code) *[}｝]", re.IGNORECASE)
_ID_NAME = re.compile("設問id|(question|task|row)?id$")
_LINK_NAME = re.compile("url|link|リンク")
_CHECK_NAME = "チェック設問有無"


@dataclass(frozen=True)
class LinkTemplate:
    header: list[str]
    pattern: list[str]


PLAIN_TEMPLATE = LinkTemplate(["id", "link"], [ID, LINK])


def read_template(file: BinaryIO, encoding: str = "") -> LinkTemplate:
    """Read a template: a header, and optionally one row that every row of the link file is to copy."""
    header, rows = _header_and_rows(file, encoding)
    width = filled_width(header)
    if len(rows) > 1:
        raise FormatError(f"Line {rows[1].line} is a second row under the header. Keep one, for every row to copy.")
    cells = rows[0].cells if rows else []
    if filled_width(cells) > width:
        raise FormatError(f"Line {rows[0].line} has {filled_width(cells)} cells, and the header only {width}.")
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
    return LinkTemplate(header[:width], pattern)


def _header_and_rows(file: BinaryIO, encoding: str) -> tuple[list[str], list[Row]]:
    """Return a template's header and first rows. The header names an id or link column, or is above a placeholder."""
    table = _template_table(file, encoding)
    header, rows = table.first.cells, []
    if _has_a_link(header):
        if not (above := [cells for _, cells in table.above if filled_width(cells)]):
            raise FormatError("The template has no header. Its first row should name the columns.")
        header, rows = above[-1], [table.first]
    if cause := why_unstorable("".join(header + table.first.cells)):
        raise FormatError(f"Line {table.first.line}, or the header: {cause}")
    for row in islice(table.rows, 2):
        if isinstance(row, Problem):
            raise FormatError(f"Line {row.line}: {row.cause}")
        rows.append(row)
    if all(name.startswith(" ") for name in header[1:]):
        header = [name.removeprefix(" ") for name in header]
    return header, rows


def _template_table(file: BinaryIO, encoding: str) -> RowTable:
    # One cell comes last, since any line is one cell to the wrong separator.
    for starts in (
        _names_a_column,
        lambda cells: len(cells) > 1 and _has_a_link(cells),
        lambda cells: _has_a_link(cells) or bool(_LINK_NAME.fullmatch(column_key("".join(cells)))),
    ):
        with suppress(TableNotFound):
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
    template: LinkTemplate, rows: Iterable[Mapping[str, str]], format: str, encoding: str, forbidden: str = ""
) -> bytes:
    """Fill the template once for each row of placeholders' values. A TSV may hold none of `forbidden`."""
    for name, cell in zip(template.header * 2, template.header + template.pattern, strict=True):
        _check_cell(name, cell, LINK_FILE_ENCODINGS[encoding], f"{forbidden}\t\r\n" if format == "tsv" else "")
    lines = [template.header, *(_fill_placeholders(template.pattern, row) for row in rows)]
    text = io.StringIO()
    if format == "csv":
        csv.writer(text).writerows(lines)
    else:
        text.writelines("\t".join(line) + "\r\n" for line in lines)
    return text.getvalue().encode(LINK_FILE_ENCODINGS[encoding])


def _fill_placeholders(pattern: list[str], row: Mapping[str, str]) -> list[str]:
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


MAX_RESULT_ROWS = 25_000

_CODE_NAME = re.compile("code|コード|パスワード|合言葉|キーワード")
_WORD = re.compile("[0-9A-Za-z_-]+")
_MOST_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class ResultRow:
    line: int
    typed: str
    """The code's cell, as it came."""
    code: str | None
    question_id: str | None


class _ValueFinder:
    """Finds known values in cells, in either width or case, and with stray spaces or dashes."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        self._values = {column_key(spelling): value for spelling, value in spellings.items()}
        # Most columns repeat one label in every row.
        self._seen: dict[str, str | None] = {}

    def whole(self, cell: str) -> str | None:
        # A line that was split at the wrong separator must not pass for a cell.
        return None if "," in cell or ";" in cell else self._values.get(column_key(cell))

    def within(self, cell: str) -> str | None:
        """Return the known value in a cell, even if it was pasted with other words or is part of an address."""
        if cell not in self._seen:
            parts = [cell, *_WORD.findall(normalise(cell[:_MOST_CHARACTERS]))]
            self._seen[cell] = next(filter(None, (self._values.get(column_key(part)) for part in parts)), None)
        return self._seen[cell]


def read_results(
    file: BinaryIO, codes: Collection[str], question_ids: Mapping[str, str], encoding: str = ""
) -> tuple[list[ResultRow], list[Problem]]:
    """Read a marketplace's results. Their columns vary, so they are found by what they hold.

    `question_ids` maps whatever stands for a row of the link file, such as its link's key, to that row's id.
    """
    code_in, question_in = _ValueFinder({code: code for code in codes}), _ValueFinder(question_ids)
    table = _results_table(file, encoding, code_in, question_in)
    if header := _header_of(table):
        table = read_table(file, lambda cells: cells == header, encoding)
    elif cause := why_unstorable("".join(table.first.cells)):
        raise FormatError(f"Line {table.first.line}: {cause}")
    rows, problems = [] if header else [table.first], list(table.problems)
    for row in table.rows:
        if isinstance(row, Problem):
            problems.append(row)
        elif row.cells != header:
            rows.append(row)
        if len(rows) + len(problems) > MAX_RESULT_ROWS:
            raise FormatError(f"The file has more than {MAX_RESULT_ROWS:,} rows. Split it.")

    question_columns = _columns_holding(rows, question_in)
    code_columns = _code_columns(header, rows, code_in, question_columns)
    results = []
    for line, cells in rows:
        typed = [cells[i] for i in code_columns if i < len(cells) and cells[i].strip()]
        found = next((cell for cell in typed if code_in.within(cell)), typed[0] if typed else "")
        questions = (question_in.within(cells[i]) for i in question_columns if i < len(cells))
        results.append(ResultRow(line, found, code_in.within(found), next(filter(None, questions), None)))
    return results, problems


def _results_table(file: BinaryIO, encoding: str, code_in: _ValueFinder, question_in: _ValueFinder) -> RowTable:
    """Return the table from its first row with a known code or id, since no header can be told from a title."""

    def has_a_cell(cells: list[str]) -> bool:
        return len(cells) > 1 and any(code_in.whole(cell) or question_in.whole(cell) for cell in cells)

    def holds_one(cells: list[str]) -> bool:
        return any(code_in.within(cell) or question_in.within(cell) for cell in cells)

    for starts in (has_a_cell, lambda cells: len(cells) > 1 and holds_one(cells), holds_one):
        with suppress(TableNotFound):
            return read_table(file, starts, encoding)
    raise FormatError(
        "None of the first 100 rows holds a completion code or a question id of this entrance. "
        "Are these the results of another task?"
    )


def _header_of(table: RowTable) -> list[str]:
    """Return the first row above the table that is as wide as it, or [] if there are only titles."""
    above = (cells for _, cells in table.above if not "".join(cells).lower().startswith("sep="))
    return next((cells for cells in above if filled_width(cells) >= filled_width(table.first.cells)), [])


def _columns_holding(rows: list[Row], finder: _ValueFinder) -> list[int]:
    """Return the columns that hold a known value, the fullest first."""
    found = Counter(i for _, cells in rows for i, cell in enumerate(cells) if cell and finder.within(cell))
    return [i for i, _ in found.most_common()]


def _code_columns(header: list[str], rows: list[Row], code_in: _ValueFinder, question_columns: list[int]) -> list[int]:
    # A results file repeats the requester's columns, where a fixed code may stand as the check question's answer.
    repeated = {i for i, name in enumerate(header) if "チェック設問" in name}
    named = [i for i, name in enumerate(header) if _CODE_NAME.search(column_key(name)) and i not in question_columns]
    return [i for i in _columns_holding(rows, code_in) if i not in repeated] or named[:1]
