"""Finding a table's columns by their names, and reading text, paths, ids and points from its cells."""

import math
import re
import unicodedata
from collections.abc import Mapping

from formats.errors import FormatError
from formats.tables import filled_width
from formats.text import normalise

Spellings = Mapping[str, tuple[str, ...]]
"""For each field, its column's possible keys, the most telling first."""

IMAGE_COLUMN_KEYS = (
    *(stem + end for stem in ("image", "img") for end in ("path", "filepath", "file", "filename", "name", "")),
    *("path", "filepath", "filename", "file", "photo", "picture", "画像", "画像パス", "ファイル名"),
)
GF_ID_COLUMN_KEYS = ("gfid", "gazefollowid")

# A text's limit is that of what workers write.
MAX_TEXT_LENGTH, MAX_PATH_LENGTH, MAX_ID_LENGTH = 2000, 500, 200

_NOT_IN_KEY = re.compile(r"[\W_]+")
_FLOAT_ID = re.compile(r"\d+\.0+")


class BadRow(Exception):
    """One row cannot be used. The message is the problem's cause."""


def column_key(name: str) -> str:
    """Return a column's name without case or punctuation, so that `eye_x`, `Eye X` and `eyeX` are alike."""
    return _NOT_IN_KEY.sub("", normalise(name[:100]))


def find_columns(header: list[str], spellings: Spellings) -> dict[str, int]:
    """Return the position of each field that the header names."""
    keys = [column_key(name) for name in header]
    found = {field: next((key for key in names if key in keys), None) for field, names in spellings.items()}
    return {field: keys.index(key) for field, key in found.items() if key}


def refuse_doubled_columns(header: list[str], columns: dict[str, int]) -> None:
    keys = [column_key(name) for name in header]
    for position in columns.values():
        if keys.count(keys[position]) > 1:
            raise FormatError(f"Two columns are named {quote_cell(header[position])}. Rename or remove one.")


def check_width(cells: list[str], header: list[str], needed: int) -> None:
    """Refuse a row whose cells may have slipped into other columns."""
    if len(cells) < needed:
        raise BadRow(
            f"The row has only {len(cells)} of {len(header)} cells. Look for a lost separator or a line break."
        )
    if len(cells) > len(header) and filled_width(cells) > len(header):
        raise BadRow(
            f"The row has {filled_width(cells)} cells, the header {len(header)}. "
            "Put double quotes around a cell that holds the separator."
        )


def read_text(name: str, cell: str, longest: int = MAX_TEXT_LENGTH) -> str:
    if len(cell) > longest:
        raise BadRow(f"The {name} is longer than {longest:,} characters.")
    return cell


def read_path(cell: str) -> str:
    return read_text("path", cell.strip(), MAX_PATH_LENGTH).replace("\\", "/")


def read_id(cell: str) -> str:
    """Return an id as text. pandas writes 12 as 12.0 in a column with gaps, which is undone so that files
    still join.
    """
    text = read_text("id", cell.strip(), MAX_ID_LENGTH)
    return text.partition(".")[0] if "." in text and _FLOAT_ID.fullmatch(text) else text


def quote_cell(cell: str) -> str:
    """Return a cell as a message may quote it: short, on one line and safe to store."""
    text = "".join(char if char.isprintable() else "?" for char in cell.strip()[:41])
    return f'"{text[:40]}…"' if len(text) > 40 else f'"{text}"'


Point = tuple[float, float]

_PAIR_SEPARATORS = [re.compile(pattern) for pattern in (r"\s*;\s*", r"\s*,\s+", r"\s+", ",")]


def read_number(cell: str) -> float | None:
    """Return the finite number in a cell, written with a decimal point or comma, or None."""
    try:
        number = float(cell)
    except ValueError:
        try:
            number = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
        except ValueError:
            return None
    return number if math.isfinite(number) else None


def read_point(name: str, cells: list[str]) -> Point:
    """Return a point, as fractions of the picture's size, from an x and a y cell or from one cell with both."""
    x, y = cells if len(cells) == 2 else _split_pair(name, cells[0])
    return _read_fraction(f"{name} x", x), _read_fraction(f"{name} y", y)


def _split_pair(name: str, cell: str) -> list[str]:
    text = unicodedata.normalize("NFKC", cell).strip("()[] ")
    for between in _PAIR_SEPARATORS:
        if len(parts := between.split(text)) == 2:
            # "0,5" is a lone number with a decimal comma far more often than it is a point on the left edge.
            if between.pattern == "," and "." not in text:
                break
            return parts
    raise BadRow(f'The {name} is {quote_cell(cell)}. Write it as "x, y", such as "0.25, 0.5".')


def _read_fraction(name: str, cell: str) -> float:
    number = read_number(cell)
    if number is None:
        what = f"{quote_cell(cell)}, not a number" if cell.strip() else "empty"
        raise BadRow(f"The {name} is {what}. Give a fraction from 0 to 1, or remove the row.")
    if number >= 2:
        side = "width" if name.endswith("x") else "height"
        raise BadRow(f"The {name} is {quote_cell(cell)}, which looks like pixels. Divide it by the image's {side}.")
    if not 0 <= number <= 1:
        advice = ", or set inout to 0 if the person looks out of the frame" if name.startswith("gaze") else ""
        raise BadRow(f"The {name} is {quote_cell(cell)}, outside the image. Give a fraction from 0 to 1{advice}.")
    return number
