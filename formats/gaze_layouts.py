"""Where a gaze table keeps each field: named by a header, or by position as in GazeFollow's own files."""

import re
from dataclasses import dataclass

from formats.columns import GF_ID, IMAGE, BadRow, check_width, column_key, find_columns, refuse_doubled_columns
from formats.points import read_number
from formats.problems import FormatError
from formats.tables import filled_width


def _point_spellings(name: str, stems: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    spellings = {name: tuple(stem + end for stem in stems for end in ("", "xy"))}
    for axis in "xy":
        forms = ("{0}{1}", "{1}{0}", "{0}{1}norm", "{0}{1}normalized", "{0}{1}normalised", "{0}{1}px", "{0}{1}01")
        spellings[f"{name} {axis}"] = tuple(form.format(stem, axis) for form in forms for stem in stems)
    return spellings


_SPELLINGS = {
    "image": IMAGE,
    "id": (*GF_ID, "id", "idx", "annotationid"),
    "inout": ("inout", "inorout", "inframe", "gazeinout", "gazeinside"),
    **_point_spellings("eye", ("eye", "eyes", "eyepos", "eyeposition", "eyepoint", "eyecenter", "eyecentre", "目")),
    **_point_spellings("gaze", ("gaze", "gazepoint", "gazetarget", "gazepos", "gazeposition", "視線")),
}
_WIDTHS = (12, 16, 17)
_IMAGE_FILE = re.compile(r"\.(jpe?g|png|webp|gif|bmp|tiff?|avif)\b", re.IGNORECASE)
_EXPECTED = "Give GazeFollow's 12, 16 or 17 columns, or a header with image, eye_x, eye_y, gaze_x and gaze_y."


@dataclass(slots=True)
class GazeCells:
    image: str
    id: str
    eye: list[str]
    gaze: list[str]
    inout: str


class NamedLayout:
    def __init__(self, header: list[str]) -> None:
        columns = find_columns(header, _SPELLINGS)
        refuse_doubled_columns(header, columns)
        self._header, self._columns = header, columns
        self._eye, self._gaze = _point_columns(columns, "eye"), _point_columns(columns, "gaze")
        self._needed = max(columns["image"], *self._eye, *self._gaze) + 1

    def pick(self, cells: list[str]) -> GazeCells:
        check_width(cells, self._header, self._needed)
        named = {field: cells[i] for field, i in self._columns.items() if i < len(cells)}
        eye, gaze = [cells[i] for i in self._eye], [cells[i] for i in self._gaze]
        return GazeCells(named["image"], named.get("id", ""), eye, gaze, named.get("inout", ""))


class PublishedLayout:
    """Each row is measured on its own, since people join the 17-column train file to the 16-column test file."""

    def __init__(self, first: list[str]) -> None:
        self._has_inout = filled_width(first) == 17

    def pick(self, cells: list[str]) -> GazeCells:
        filled = filled_width(cells)
        width = next((width for width in _WIDTHS if filled <= width <= len(cells)), None)
        if width is None:
            raise BadRow(f"The row has {filled} cells. {_EXPECTED}")
        if width == 16 and len(cells) > 16 and read_number(cells[14]) is not None:
            width = 17  # Its last cell is empty.
        if width == 16 and self._has_inout and cells[13].strip() in ("1", "0", "-1"):
            raise BadRow("The row has 16 cells where others have 17. Look for a lost cell.")
        return GazeCells(cells[0], cells[1], cells[6:8], cells[8:10], cells[14] if width == 17 else "")


def is_header(cells: list[str]) -> bool:
    return len(cells) >= 3 and not _missing(cells)


def is_published_row(cells: list[str]) -> bool:
    if len(cells) < 10 or read_number(cells[0]) is not None:
        return False
    return sum(read_number(cell) is not None for cell in cells[2:10]) >= 6


def is_broken_row(cells: list[str]) -> bool:
    """Whether a line above the first good row is data, to be reported, and not a title."""
    return bool(_IMAGE_FILE.search(cells[0])) or (filled_width(cells) >= 10 and cells[:3] != ["0", "1", "2"])


def is_foreign_header(cells: list[str]) -> bool:
    """Whether a row names columns, so that reading by position might take one for another."""
    names = [cell for cell in cells if cell.strip()]
    return len(names) >= 10 and not _IMAGE_FILE.search(cells[0]) and all(read_number(name) is None for name in names)


def not_a_gaze_table(head: list[list[str]]) -> FormatError:
    if any("utterance" in map(column_key, cells) for cells in head):
        return FormatError("The file has utterances and no eye and gaze, as a vfd.tsv does. Use the format vfd.")
    missing = min((_missing(cells) for cells in head if len(cells) > 1), key=len, default=[])
    if 0 < len(missing) < 3:
        return FormatError(f"The header has no column for {' and '.join(missing)}. {_EXPECTED}")
    return FormatError(f"The file is not a table of gaze annotations. {_EXPECTED}")


def _point_columns(columns: dict[str, int], name: str) -> list[int]:
    if f"{name} x" in columns and f"{name} y" in columns:
        return [columns[f"{name} x"], columns[f"{name} y"]]
    return [columns[name]] if name in columns else []


def _missing(header: list[str]) -> list[str]:
    columns = find_columns(header, _SPELLINGS)
    missing = [] if "image" in columns else ["image"]
    for name in ("eye", "gaze"):
        if not _point_columns(columns, name):
            axes = [axis for axis in "xy" if f"{name} {axis}" not in columns]
            missing.append(name if len(axes) == 2 else f"{name}_{axes[0]}")
    return missing
