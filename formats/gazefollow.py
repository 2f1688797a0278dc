"""Reading GazeFollow's annotation files, and any table that names an image, an eye and a gaze."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import BinaryIO

from formats.cells import (
    GF_ID_COLUMN_KEYS,
    IMAGE_COLUMN_KEYS,
    BadRow,
    Point,
    check_width,
    column_key,
    find_columns,
    quote_cell,
    read_id,
    read_number,
    read_path,
    read_point,
    refuse_doubled_columns,
)
from formats.csv_rows import Row
from formats.decoding import why_unstorable
from formats.errors import FormatError, Problem
from formats.tables import RowTable, TableNotFound, filled_width, limit_rows, no_usable_row, read_table


def _point_spellings(name: str, stems: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    spellings = {name: tuple(stem + end for stem in stems for end in ("", "xy"))}
    for axis in "xy":
        forms = ("{0}{1}", "{1}{0}", "{0}{1}norm", "{0}{1}normalized", "{0}{1}normalised", "{0}{1}px", "{0}{1}01")
        spellings[f"{name} {axis}"] = tuple(form.format(stem, axis) for form in forms for stem in stems)
    return spellings


POINT_SPELLINGS = {
    **_point_spellings("eye", ("eye", "eyes", "eyepos", "eyeposition", "eyepoint", "eyecenter", "eyecentre", "目")),
    **_point_spellings("gaze", ("gaze", "gazepoint", "gazetarget", "gazepos", "gazeposition", "視線")),
}
_SPELLINGS = {
    "image": IMAGE_COLUMN_KEYS,
    "id": (*GF_ID_COLUMN_KEYS, "id", "idx", "annotationid"),
    "inout": ("inout", "inorout", "inframe", "gazeinout", "gazeinside"),
    **POINT_SPELLINGS,
}
_WIDTHS = (12, 16, 17)
_IMAGE_FILE = re.compile(r"\.(jpe?g|png|webp|gif|bmp|tiff?|avif|hei[cf])\b", re.IGNORECASE)
_EXPECTED = "Give GazeFollow's 12, 16 or 17 columns, or a header with image, eye_x, eye_y, gaze_x and gaze_y."


@dataclass(slots=True)
class _GazeCells:
    image: str
    id: str
    eye: list[str]
    gaze: list[str]
    inout: str


class _NamedLayout:
    """The columns of a table with a header."""

    def __init__(self, header: list[str]) -> None:
        columns = find_columns(header, _SPELLINGS)
        refuse_doubled_columns(header, columns)
        self._header, self._columns = header, columns
        self._eye, self._gaze = _point_columns(columns, "eye"), _point_columns(columns, "gaze")
        self._needed = max(columns["image"], *self._eye, *self._gaze) + 1

    def pick(self, cells: list[str]) -> _GazeCells:
        check_width(cells, self._header, self._needed)
        named = {field: cells[i] for field, i in self._columns.items() if i < len(cells)}
        eye, gaze = [cells[i] for i in self._eye], [cells[i] for i in self._gaze]
        return _GazeCells(named["image"], named.get("id", ""), eye, gaze, named.get("inout", ""))


class _PositionalLayout:
    """GazeFollow's own columns. Each row's width is measured, as people join the train file to the narrower
    test file.
    """

    def __init__(self, first: list[str]) -> None:
        self._has_inout = filled_width(first) == 17

    def pick(self, cells: list[str]) -> _GazeCells:
        filled = filled_width(cells)
        width = next((width for width in _WIDTHS if filled <= width <= len(cells)), None)
        if width is None:
            raise BadRow(f"The row has {filled} cells. {_EXPECTED}")
        if width == 16 and len(cells) > 16 and read_number(cells[14]) is not None:
            width = 17  # Its last cell is empty.
        if width == 16 and self._has_inout and cells[13].strip() in ("1", "0", "-1"):
            raise BadRow("The row has 16 cells where others have 17. Look for a lost cell.")
        inout = cells[14] if width == 17 else ""
        return _GazeCells(image=cells[0], id=cells[1], eye=cells[6:8], gaze=cells[8:10], inout=inout)


def is_gaze_header(cells: list[str]) -> bool:
    return len(cells) >= 3 and not _missing_columns(cells)


def is_gazefollow_row(cells: list[str]) -> bool:
    if len(cells) < 10 or read_number(cells[0]) is not None:
        return False
    return sum(read_number(cell) is not None for cell in cells[2:10]) >= 6


def _is_broken_row(cells: list[str]) -> bool:
    """Whether a line above the first good row is data, to be reported, and not a title."""
    return bool(_IMAGE_FILE.search(cells[0])) or (filled_width(cells) >= 10 and cells[:3] != ["0", "1", "2"])


def _is_foreign_header(cells: list[str]) -> bool:
    """Whether a row names columns, so that reading by position might take one for another."""
    names = [cell for cell in cells if cell.strip()]
    return len(names) >= 10 and not _IMAGE_FILE.search(cells[0]) and all(read_number(name) is None for name in names)


def _not_a_gaze_table(head: list[list[str]]) -> FormatError:
    if any("utterance" in map(column_key, cells) for cells in head):
        return FormatError("The file has utterances and no eye and gaze, as a vfd.tsv does. Use the format vfd.")
    missing = min((_missing_columns(cells) for cells in head if len(cells) > 1), key=len, default=[])
    if 0 < len(missing) < 3:
        return FormatError(f"The header has no column for {' and '.join(missing)}. {_EXPECTED}")
    return FormatError(f"The file is not a table of gaze annotations. {_EXPECTED}")


def _point_columns(columns: dict[str, int], name: str) -> list[int]:
    if f"{name} x" in columns and f"{name} y" in columns:
        return [columns[f"{name} x"], columns[f"{name} y"]]
    return [columns[name]] if name in columns else []


def _missing_columns(header: list[str]) -> list[str]:
    columns = find_columns(header, _SPELLINGS)
    missing = [] if "image" in columns else ["image"]
    for name in ("eye", "gaze"):
        if not _point_columns(columns, name):
            axes = [axis for axis in "xy" if f"{name} {axis}" not in columns]
            missing.append(name if len(axes) == 2 else f"{name}_{axes[0]}")
    return missing


_INOUT_WORDS = {"": 1, "true": 1, "yes": 1, "in": 1, "false": 0, "no": 0, "out": 0}


@dataclass(frozen=True, slots=True)
class Person:
    image: str
    eye: Point
    gaze: Point | None
    """The mean of the annotators' points; None when the person looks out of the frame."""
    ids: tuple[str, ...]
    line: int


@dataclass(frozen=True, slots=True)
class GazeFile:
    people: list[Person]
    problems: list[Problem]
    rows: int


@dataclass(slots=True)
class _Annotations:
    line: int
    ids: list[str] = field(default_factory=list)
    gazes: list[Point] = field(default_factory=list)


def read_gazefollow(file: BinaryIO, encoding: str = "") -> GazeFile:
    """Return one person for each image and eye point, in the file's order. Raise FormatError if no row can be used."""
    try:
        table = read_table(file, lambda cells: is_gaze_header(cells) or is_gazefollow_row(cells), encoding)
    except TableNotFound as error:
        raise _not_a_gaze_table(error.head) from None
    header = table.first.cells if is_gaze_header(table.first.cells) else None
    layout = _NamedLayout(header) if header else _PositionalLayout(table.first.cells)

    found: dict[tuple[str, Point], _Annotations] = {}
    problems, count = [], 0
    for row in limit_rows(table.rows if header else _headerless_rows(table)):
        if not isinstance(row, Problem) and row.cells == header:
            continue  # Two files were joined.
        count += 1
        if isinstance(row, Problem):
            problems.append(row)
            continue
        try:
            cells = layout.pick(row.cells)
            image, eye, gaze = _read_row(cells)
            gf_id = read_id(cells.id)
        except BadRow as error:
            problems.append(Problem(row.line, str(error)))
            continue
        annotations = found.setdefault((image, eye), _Annotations(row.line))
        if gf_id:
            annotations.ids.append(gf_id)
        if gaze:
            annotations.gazes.append(gaze)
    if not found:
        raise no_usable_row(problems)
    people = [Person(image, eye, _mean(a.gazes), tuple(a.ids), a.line) for (image, eye), a in found.items()]
    return GazeFile(people, problems + table.problems, count)


def _headerless_rows(table: RowTable) -> Iterable[Row | Problem]:
    if headers := [cells for _, cells in table.above if _is_foreign_header(cells)]:
        raise _not_a_gaze_table(headers)
    for row in [*(row for row in table.above if _is_broken_row(row.cells)), table.first]:
        cause = why_unstorable("".join(row.cells))
        yield Problem(row.line, cause) if cause else row
    yield from table.rows


def _read_row(cells: _GazeCells) -> tuple[str, Point, Point | None]:
    image = read_path(cells.image)
    if not image:
        raise BadRow("The image path is empty.")
    inout = _INOUT_WORDS.get(cells.inout.strip().lower(), read_number(cells.inout))
    if inout == -1:
        raise BadRow("inout is -1, which marks the annotation as invalid.")
    if inout not in (0, 1):
        raise BadRow(
            f"inout is {quote_cell(cells.inout)}. Give 1 for a gaze inside the frame, or 0 for one outside it."
        )
    return image, read_point("eye", cells.eye), read_point("gaze", cells.gaze) if inout else None


def _mean(points: list[Point]) -> Point | None:
    if len(points) < 2:
        return points[0] if points else None
    # Rounded only to shed the noise of binary fractions.
    return round(fmean(x for x, _ in points), 12), round(fmean(y for _, y in points), 12)
