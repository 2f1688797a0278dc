"""Reading any table of pictures, points, utterances and responses, whose columns the user names or Deixis guesses."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from formats.cells import (
    IMAGE_COLUMN_KEYS,
    MAX_ID_LENGTH,
    BadRow,
    check_width,
    column_key,
    find_columns,
    quote_cell,
    read_number,
    read_path,
    read_text,
)
from formats.csv_rows import MAX_ROW_LENGTH, TOO_LONG
from formats.decoding import detect_encoding, open_text, why_unstorable
from formats.errors import FormatError, Problem
from formats.file_kinds import file_kind
from formats.gazefollow import POINT_SPELLINGS
from formats.json_files import JsonLines
from formats.json_values import check_storable, load_json, quote_value
from formats.tables import RowTable, TableNotFound, filled_width, read_table

# Our name for each column that can be mapped, with its label.
FIELDS = {
    "id": "Id",
    "image": "Picture’s file",
    "utterance": "Utterance",
    "verbal": "Verbal response",
    "non_verbal": "Non-verbal response",
    "split": "Split",
    "eye_x": "Eye x",
    "eye_y": "Eye y",
    "gaze_x": "Gaze x",
    "gaze_y": "Gaze y",
}
MAX_COLUMNS, MAX_NAME_LENGTH = 200, 200
FIRST_ROWS = 10

_POINT_FIELDS = ("eye_x", "eye_y", "gaze_x", "gaze_y")
# A column is of no use without the one that it needs.
_NEEDS = {
    "verbal": ["utterance"],
    "non_verbal": ["utterance"],
    "eye_x": ["eye_y", "image"],
    "eye_y": ["eye_x"],
    "gaze_x": ["gaze_y", "eye_x"],
    "gaze_y": ["gaze_x"],
}
_SPELLINGS = {
    "id": (
        *("id", "sourceid", "rowid", "qaid", "questionid", "qid", "utteranceid", "itemid", "exampleid", "sampleid"),
        *("uid", "uuid", "idx"),
    ),
    "image": (*IMAGE_COLUMN_KEYS, "photopath", "photofile", "picturepath", "picturefile", "pic"),
    "utterance": ("utterance", "utterances", "question", "prompt", "query", "sentence", "text", "発話", "質問"),
    "verbal": ("verbalresponse", "verbalresponses", "verbal", "response", "reply", "answer", "言語応答", "応答"),
    "non_verbal": ("nonverbalresponse", "nonverbalresponses", "nonverbal", "action", "非言語応答"),
    "split": ("split", "datasplit", "partition", "subset", "set"),
    **{field: POINT_SPELLINGS[field.replace("_", " ")] for field in _POINT_FIELDS},
}
_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trn"], "train"),
    **dict.fromkeys(["validation", "validate", "valid", "val", "development", "devel", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "tst"], "test"),
}

_TEXT_OR_ODD_NUMBER = re.compile(r'(?P<text>"(?:[^"\\]|\\.)*")|-?\d(?:\.\d+)?e\+\d+|-0\.0(?!\d)')


class TableRow(NamedTuple):
    line: int
    source_id: str
    split: str
    # The unmapped columns, as JSON.
    metadata: str
    image: str
    utterance: str | None
    verbal: str | None
    non_verbal: str | None
    # Fractions or pixels, as the file has them.
    eye_x: float | None
    eye_y: float | None
    gaze_x: float | None
    gaze_y: float | None


@dataclass
class OpenTable:
    header: list[str]
    # Each row's line and its values by column. They can be read once, while the file is open.
    records: Iterator[tuple[int, dict[str, Any]] | Problem]


def open_table(file: BinaryIO, encoding: str = "", wanted: Sequence[str] = ()) -> OpenTable:
    """Find the header of a text table, a workbook or a JSON file. `wanted` has names that it is known to hold."""
    encoding = detect_encoding(file, encoding)
    if encoding and file_kind(open_text(file, encoding).read(512).encode(errors="replace")) == "JSON":
        table = _open_json(file, encoding)
    else:
        table = _open_cells(file, encoding, wanted)
    _check_header(table.header)
    return table


def first_rows(file: BinaryIO, encoding: str = "") -> dict[str, Any]:
    """Return a table's `header`, its `first_rows` as short texts, and the `columns` that are guessed."""
    table = open_table(file, encoding)
    records = (one[1] for one in table.records if not isinstance(one, Problem))
    rows = [[_shortened(record.get(name)) for name in table.header] for record in islice(records, FIRST_ROWS)]
    if not rows:
        raise FormatError("The file has a header, but no row that can be read.")
    return {"header": table.header, "first_rows": rows, "columns": guess_columns(table.header)}


def _shortened(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"


def guess_columns(header: list[str]) -> dict[str, str]:
    found = {field: header[position] for field, position in find_columns(header, _SPELLINGS).items()}
    while lacking := [field for field in found if not found.keys() >= set(_NEEDS.get(field, ()))]:
        del found[lacking[0]]
    return found


def parse_columns(text: str) -> dict[str, str]:
    """Return the mapping from our names to a file's, given as JSON. Raise FormatError if no file could fit it."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise FormatError('Give a JSON object from our names to your columns, such as {"utterance": "question"}.')
    columns: dict[str, str] = {}
    for field, name in given.items():
        if field not in FIELDS:
            raise FormatError(f"{quote_cell(field)} is none of the names that can be mapped: {', '.join(FIELDS)}.")
        if name in (None, ""):
            continue
        if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH or why_unstorable(name):
            raise FormatError(f"For {field}, give a column's name, not {quote_value(name)}.")
        # A picture's file name is often its id too.
        if rivals := [other for other, taken in columns.items() if taken == name and "id" not in (field, other)]:
            raise FormatError(f"The column {quote_cell(name)} is given for both {rivals[0]} and {field}.")
        columns[field] = name
    if not columns.keys() & {"image", "utterance"}:
        raise FormatError("Choose a column for image, for utterance, or for both.")
    for field in columns:
        if lacking := [needed for needed in _NEEDS.get(field, ()) if needed not in columns]:
            raise FormatError(f"A column for {field} also needs one for {lacking[0]}.")
    return columns


def match_columns(header: list[str], columns: Mapping[str, str] | None) -> dict[str, str]:
    """Return a mapping with the names as the header spells them, or the guessed one if none is given."""
    listed = f"Its columns are {', '.join(map(quote_cell, header[:30]))}."
    if columns is None:
        guessed = guess_columns(header)
        if not guessed.keys() & {"image", "utterance"}:
            raise FormatError(f"Say which of the file's columns holds the image or the utterance. {listed}")
        return guessed
    matched = {}
    for field, name in columns.items():
        if (found := _column_named(header, name)) is None:
            raise FormatError(f"The file has no column {quote_cell(name)}, which was given for {field}. {listed}")
        matched[field] = found
    return matched


def _column_named(header: Sequence[str], name: str) -> str | None:
    if name in header:
        return name
    alike = [one for one in header if column_key(one) and column_key(one) == column_key(name)]
    return alike[0] if len(alike) == 1 else None


def table_rows(table: OpenTable, columns: Mapping[str, str]) -> Iterator[TableRow | Problem]:
    """Yield a table's rows and problems one at a time. `columns` comes from `match_columns`."""
    for record in table.records:
        if isinstance(record, Problem):
            yield record
            continue
        line, values = record
        try:
            yield _read_row(line, values, columns)
        except BadRow as error:
            yield Problem(line, str(error))


def _read_row(line: int, values: Mapping[str, Any], columns: Mapping[str, str]) -> TableRow:
    cells = dict.fromkeys(FIELDS, "") | {field: _cell(name, values.get(name)) for field, name in columns.items()}
    image = read_path(cells["image"])
    utterance, verbal, non_verbal = (
        read_text(FIELDS[field].lower(), cells[field]) if cells[field].strip() else None
        for field in ("utterance", "verbal", "non_verbal")
    )
    if not utterance and (verbal or non_verbal):
        raise BadRow("The row has a response, but its utterance is empty.")
    if not utterance and not image:
        raise BadRow("The row has neither an image nor an utterance.")
    eye, gaze = _read_point("eye", cells), _read_point("gaze", cells)
    if gaze and not eye:
        raise BadRow("The row has a gaze point, but no eye point.")
    if eye and not image:
        raise BadRow("The row has points, but no image.")
    metadata = {name: value for name, value in values.items() if name not in columns.values()}
    return TableRow(
        line,
        read_text("id", cells["id"].strip(), MAX_ID_LENGTH),
        _read_split(cells["split"]),
        metadata_json(metadata),
        image,
        utterance,
        verbal,
        non_verbal,
        *(eye or (None, None)),
        *(gaze or (None, None)),
    )


def _cell(name: str, value: object) -> str:
    if isinstance(value, list | dict):
        raise BadRow(f"{quote_cell(name)} holds {quote_value(value)}. Give one value, and a row for each of several.")
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _read_point(name: str, cells: Mapping[str, str]) -> tuple[float, float] | None:
    written = {axis: cells[f"{name}_{axis}"].strip() for axis in "xy"}
    # R and pandas write these for an empty cell.
    if all(cell.lower() in ("", "na", "nan") for cell in written.values()):
        return None
    numbers = []
    for axis, cell in written.items():
        if (number := read_number(cell)) is None or number < 0:
            raise BadRow(
                f"The {name} {axis} is {quote_cell(cell) if cell else 'empty'}. Give a fraction or pixels, from the "
                "top left, or leave both of the point's cells empty."
            )
        numbers.append(number)
    return numbers[0], numbers[1]


def _read_split(cell: str) -> str:
    if not cell.strip():
        return ""
    # COCO's splits are train2014 and the like.
    if split := _SPLIT_WORDS.get(column_key(cell).rstrip("0123456789").removesuffix("set")):
        return split
    raise BadRow(f"The split is {quote_cell(cell)}. Give train, validation or test, or do not map this column.")


def _check_header(header: list[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise FormatError(f"The file has more than {MAX_COLUMNS} columns. Remove those that you do not need.")
    for name, count in Counter(header).items():
        if count > 1:
            raise FormatError(f"Two columns are named {quote_cell(name)}. Rename or remove one.")
        if len(name) > MAX_NAME_LENGTH:
            raise FormatError(f"The column name {quote_cell(name)} is longer than {MAX_NAME_LENGTH} characters.")
        if cause := why_unstorable(name):
            raise FormatError(f"The header cannot be read. {cause}")


def _open_cells(file: BinaryIO, encoding: str, wanted: Sequence[str]) -> OpenTable:
    head: list[list[str]] = []
    try:
        read_table(file, lambda cells: False, encoding)
    except TableNotFound as error:
        head = [cells for cells in error.head if filled_width(cells)]
    if not head:
        raise FormatError("The file is empty.")
    first = _choose_header(head, wanted)
    table = read_table(file, first.__eq__, encoding, pads_numbers=True)
    # pandas leaves its index column without a name.
    header = [cell.strip() or f"column {number}" for number, cell in enumerate(first[: filled_width(first)], 1)]
    return OpenTable(header, _records_of_cells(table, header))


def _choose_header(head: list[list[str]], wanted: Sequence[str]) -> list[str]:
    """Return the header among all the readings of the first lines, by what it names, or else by its width."""
    widths = [sum(bool(cell.strip()) for cell in cells) for cells in head]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    full = [cells for cells, width in zip(head, widths, strict=True) if usual and width >= usual[0][0]]
    known = [cells for cells in head if len(find_columns(cells, _SPELLINGS)) > 1]
    # Title rows are narrower than the table, and a row below a full one is data.
    candidates = sorted(known[:1] + full[:1], key=head.index)
    if not known and len(head[0]) == 1 and find_columns(head[0], _SPELLINGS):
        candidates.insert(0, head[0])
    candidates += head
    return next((cells for cells in candidates if all(_column_named(cells, name) for name in wanted)), candidates[0])


def _records_of_cells(table: RowTable, header: list[str]) -> Iterator[tuple[int, dict[str, Any]] | Problem]:
    # Editors trim the tabs at a line's end. In any other table, a short row has lost a separator or was broken in two.
    needed = min(len(header), 2) if table.separator == "\t" else len(header)
    for row in table.rows:
        if isinstance(row, Problem):
            yield row
        elif row.cells != table.first.cells:  # It repeats the header where two files were joined.
            try:
                check_width(row.cells, header, needed)
                yield row.line, dict.fromkeys(header, "") | dict(zip(header, row.cells, strict=False))
            except BadRow as error:
                yield Problem(row.line, str(error))
    yield from table.problems


def _open_json(file: BinaryIO, encoding: str) -> OpenTable:
    lines = JsonLines(file, encoding)
    entries = (len(lines) == 1 and _inner_entries(load_json(file, encoding))) or lines
    names: dict[str, None] = {}
    for record in _records_of_json(entries):
        if not isinstance(record, Problem) and len(names) <= MAX_COLUMNS:
            names |= dict.fromkeys(record[1])
    if not names:
        raise FormatError("The file holds no rows. Give a list of JSON objects, or one object on each line.")
    return OpenTable(list(names), _records_of_json(entries))


def _inner_entries(document: object) -> list[tuple[int, Any]]:
    """Return the rows of a document such as {"info": …, "questions": […]}, or of one that pandas wrote by column."""
    if not isinstance(document, dict):
        return []
    members = list(document.values())
    if members and all(isinstance(member, dict) and member.keys() == members[0].keys() for member in members):
        return list(enumerate(({name: document[name][index] for name in document} for index in members[0]), 1))
    if guess_columns(list(document)).keys() & {"image", "utterance"}:
        return []
    lists = [member for member in members if isinstance(member, list) and member and isinstance(member[0], dict)]
    if len(lists) > 1:
        raise FormatError("The file holds several lists of objects. Save the one with the rows as a file of its own.")
    return list(enumerate(lists[0], 1)) if lists else []


def _records_of_json(entries: JsonLines | list[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, Any]] | Problem]:
    line = 0
    for entry in entries:
        if isinstance(entry, Problem):
            yield entry
            continue
        # Where a whole list is on one line, a row is known by its place in the list.
        line, value = max(entry[0], line + 1), entry[1]
        try:
            yield line, _checked_record(value)
        except FormatError as error:
            yield Problem(line, str(error))


def _checked_record(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FormatError(f"The row is {quote_value(value)}, not a JSON object.")
    # Python writes NaN for pandas' empty cells.
    record = {name: None if isinstance(one, float) and math.isnan(one) else one for name, one in value.items()}
    check_storable(record)
    if len(json.dumps(record, ensure_ascii=False)) > MAX_ROW_LENGTH:
        raise FormatError(TOO_LONG)
    return record


def metadata_json(metadata: object) -> str:
    """Return metadata as JSON that PostgreSQL gives back as SQLite does.

    PostgreSQL has no negative zero, and would give 1e+16 back as a whole number, unless it is written with a point.
    """
    text = json.dumps(metadata, ensure_ascii=False)
    return _TEXT_OR_ODD_NUMBER.sub(_with_point, text) if "e+" in text or "-0.0" in text else text


def _with_point(found: re.Match[str]) -> str:
    return found["text"] or f"{int(Decimal(found[0]))}.0"
