"""Counting rows by ranges of a column, in the database."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Case, Count, Expression, QuerySet, Value, When


def count_from(rows: QuerySet[Any], column: str, starts: Sequence[Any]) -> list[int]:
    """How many rows lie from each start up to the next. The last range has no end."""
    within = rows.filter(**{f"{column}__gte": starts[0]})
    if len(starts) == 1:
        return [within.count()]
    numbered = within.annotate(bucket=_bisect(column, starts, 0, len(starts)))
    counts = dict(numbered.values_list("bucket").annotate(count=Count("*")))
    return [counts.get(number, 0) for number in range(len(starts))]


def _bisect(column: str, starts: Sequence[Any], low: int, high: int) -> Expression:
    # A binary search in plain SQL. To truncate a time to a zone's day, SQLite would call Python for every row.
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(**{f"{column}__lt": starts[middle]}, then=_bisect(column, starts, low, middle))
    return Case(earlier, default=_bisect(column, starts, middle, high))
