"""Counting rows by the values or ranges of a column, in the database."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from django.db.models import Case, Count, Expression, QuerySet, Value, When


def count_from(rows: QuerySet[Any], column: str, starts: Sequence[Any], indexed: bool = False) -> list[int]:
    """How many rows lie from each start up to the next. The last range has no end.

    Where the rows are `indexed` by the column, each range is counted there, and nothing has to be sorted.
    """
    within = rows.filter(**{f"{column}__gte": starts[0]})
    if len(starts) == 1:
        return [within.count()]
    if indexed:
        ranges = [rows.filter(**{f"{column}__gte": start, f"{column}__lt": end}) for start, end in pairwise(starts)]
        ranges.append(rows.filter(**{f"{column}__gte": starts[-1]}))
        return _count_each(ranges)
    counts = dict(_counted(within, _bisect(column, starts, 0, len(starts))))
    return [counts.get(number, 0) for number in range(len(starts))]


def count_by(rows: QuerySet[Any], column: str, values: Sequence[str]) -> Counter[str]:
    """For a few values of an indexed column. Each is counted in the index, in half the time of GROUP BY."""
    return Counter(dict(zip(values, _count_each([rows.filter(**{column: one}) for one in values]), strict=True)))


def _count_each(parts: Sequence[QuerySet[Any]]) -> list[int]:
    first, *others = (_counted(part, Value(number)) for number, part in enumerate(parts))
    counts = dict(first.union(*others, all=True))
    return [counts.get(number, 0) for number in range(len(parts))]


def _counted(rows: QuerySet[Any], bucket: Expression) -> QuerySet[Any]:
    return rows.annotate(bucket=bucket).values_list("bucket").annotate(count=Count("*"))


def _bisect(column: str, starts: Sequence[Any], low: int, high: int) -> Expression:
    # A binary search in plain SQL. To truncate a time to a zone's day, SQLite would call Python for every row.
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(**{f"{column}__lt": starts[middle]}, then=_bisect(column, starts, low, middle))
    return Case(earlier, default=_bisect(column, starts, middle, high))
