"""Points in a picture, as fractions of its width and height."""

import math
import re
import unicodedata

from formats.columns import BadRow, shown

Point = tuple[float, float]

_BETWEEN = [re.compile(pattern) for pattern in (r"\s*;\s*", r"\s*,\s+", r"\s+", ",")]


def read_number(cell: str) -> float | None:
    """A finite number, written with a decimal point or comma. Fractions have no thousands to confuse with it."""
    try:
        number = float(cell)
    except ValueError:
        try:
            number = float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
        except ValueError:
            return None
    return number if math.isfinite(number) else None


def read_point(name: str, cells: list[str]) -> Point:
    """A point from an x and a y cell, or from one cell that holds both."""
    x, y = cells if len(cells) == 2 else _split_pair(name, cells[0])
    return _fraction(f"{name} x", x), _fraction(f"{name} y", y)


def _split_pair(name: str, cell: str) -> list[str]:
    text = unicodedata.normalize("NFKC", cell).strip("()[] ")
    for between in _BETWEEN:
        if len(parts := between.split(text)) == 2:
            # "0,5" is a lone number with a decimal comma far more often than it is a point on the left edge.
            if between.pattern == "," and "." not in text:
                break
            return parts
    raise BadRow(f'The {name} is {shown(cell)}. Write it as "x, y", such as "0.25, 0.5".')


def _fraction(name: str, cell: str) -> float:
    number = read_number(cell)
    if number is None:
        what = f"{shown(cell)}, not a number" if cell.strip() else "empty"
        raise BadRow(f"The {name} is {what}. Give a fraction from 0 to 1, or remove the row.")
    if number >= 2:
        side = "width" if name.endswith("x") else "height"
        raise BadRow(f"The {name} is {shown(cell)}, which looks like pixels. Divide it by the image's {side}.")
    if not 0 <= number <= 1:
        advice = ", or set inout to 0 if the person looks out of the frame" if name.startswith("gaze") else ""
        raise BadRow(f"The {name} is {shown(cell)}, outside the image. Give a fraction from 0 to 1{advice}.")
    return number
