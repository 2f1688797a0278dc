"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


def escape_formula(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip("' ").startswith(_FORMULA_STARTS) else cell


def unescape_formula(cell: str) -> str:
    """Undo `escape_formula`, for a file of ours that is read back."""
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell


def spreadsheet_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """Return the rows as CSV. It starts with a BOM, without which Excel reads UTF-8 as the local encoding."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")
