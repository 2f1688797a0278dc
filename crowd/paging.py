"""Paging through a long list of rows in the same time wherever the page lies."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, overload

from django.db.models import BigIntegerField, ExpressionWrapper, F, Q, QuerySet

from crowd.models.counters import IDS_PER_BLOCK

# A page that is scattered over more runs of blocks than this is read by one query.
_MAX_RUNS = 3


def in_blocks(first: int, last: int, column: str = "pk") -> Q:
    return Q((f"{column}__gte", first * IDS_PER_BLOCK), (f"{column}__lt", (last + 1) * IDS_PER_BLOCK))


def grouped_by_block(rows: QuerySet[Any], column: str = "pk") -> QuerySet[Any, Any]:
    """Return the number of each block that has some of the rows, to be annotated with their totals."""
    return rows.annotate(block=ExpressionWrapper(F(column) / IDS_PER_BLOCK, BigIntegerField())).values_list("block")


class CountedIds(Sequence[int]):
    """The ids of some rows in order, for a paginator. `counts` says how many lie in each block of ids.

    A slice reads only the blocks that hold it, where an OFFSET would read all the rows before it.
    """

    def __init__(
        self, rows: QuerySet[Any], counts: Mapping[int, int], newest_first: bool = False, column: str = "pk"
    ) -> None:
        self._ids = rows.order_by(f"-{column}" if newest_first else column).values_list(column, flat=True)
        self._column = column
        self._counts = sorted(((block, count) for block, count in counts.items() if count), reverse=newest_first)

    def __len__(self) -> int:
        return sum(count for _, count in self._counts)

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    @overload
    def __getitem__(self, places: int) -> int: ...
    @overload
    def __getitem__(self, places: slice) -> list[int]: ...
    def __getitem__(self, places: int | slice) -> int | list[int]:
        if isinstance(places, int):
            return self[places : places + 1 or None][0]
        start, stop, _ = places.indices(len(self))
        found: list[int] = []
        for blocks, before, count in self._runs_holding(start, stop):
            ids = self._ids.filter(in_blocks(min(blocks), max(blocks), self._column))
            found += ids[max(start - before, 0) : min(stop - before, count)]
        return found

    def _runs_holding(self, start: int, stop: int) -> list[tuple[list[int], int, int]]:
        """Return the runs of blocks that hold these places, each with the number of rows before it and in it."""
        runs: list[tuple[list[int], int, int]] = []
        passed = 0
        for block, count in self._counts:
            if max(start, passed) < min(stop, passed + count):
                if runs and abs(runs[-1][0][-1] - block) == 1:
                    blocks, before, held = runs.pop()
                    runs.append(([*blocks, block], before, held + count))
                else:
                    runs.append(([block], passed, count))
            passed += count
        if len(runs) > _MAX_RUNS:
            return [([*runs[0][0], *runs[-1][0]], runs[0][1], sum(count for *_, count in runs))]
        return runs
