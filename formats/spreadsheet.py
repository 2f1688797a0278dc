"""CSV files that people open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{cell}" if cell.lstrip("' ").startswith(_FORMULA_STARTS) else cell


def original_text(cell: str) -> str:
    """Undo `as_text`, for a file of ours that is read back."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def spreadsheet_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """With a BOM, without which Excel reads UTF-8 as the local encoding."""
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")
