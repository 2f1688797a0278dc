"""Drawing negatives: the false responses among which a model must find the true one."""

import random
import sqlite3
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Sequence
from functools import cached_property

from formats.text import comparison_key

# Blind draws that may miss before the few eligible responses are listed instead.
_MOST_BLIND_DRAWS = 200
_UNTRUE = "NOT EXISTS (SELECT 1 FROM truths WHERE prompt = ? AND truths.key = pool.key)"

# Each response's rowid, text and writer, by its key.
_Drawn = dict[int, tuple[int, str, int | None]]


class NegativePool:
    """One split's responses to one task. Texts and prompts are known by the hashes of their comparison keys.

    Negatives are drawn by row, as in the paper, not by distinct text: otherwise a common response would be true more
    often than false, and a model could score without reading the utterance.

    Stored projects must freeze to the same rows in every version, so no change may use the random numbers otherwise.
    """

    def __init__(self, database: sqlite3.Connection, table: str, seed: str) -> None:
        """`table` has each row's `key`, `response` and `worker`, and `truths` each `prompt` with each true `key`."""
        self._database, self._table, self._random = database, table, random.Random(seed)
        self._size = database.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
        # For each prompt that blind draws have failed, the places of its true responses among the distinct ones.
        self._true_places: dict[int, array[int]] = {}

    def draw(self, count: int, prompt: int, barred: Collection[str] = ()) -> dict[str, int | None]:
        """Return up to `count` responses with their writers.

        None is true of the prompt or equals a `barred` text, and no two are equal.
        """
        if not barred:
            return self._draw(count, prompt)
        keys = set(map(comparison_key, barred))
        # Each barred text can rule out one of those drawn.
        drawn = self._draw(count + len(keys), prompt)
        return dict([one for one in drawn.items() if comparison_key(one[0]) not in keys][:count])

    def _draw(self, count: int, prompt: int) -> dict[str, int | None]:
        drawn = (
            self._draw_in_memory(count, prompt) if prompt in self._true_places else self._draw_blindly(count, prompt)
        )
        if len(drawn) < count:
            self._draw_from_list(drawn, count, prompt)
        return {response: worker for _, response, worker in drawn.values()}

    def _draw_blindly(self, count: int, prompt: int) -> _Drawn:
        drawn: _Drawn = {}
        pick = f"SELECT key, rowid, response, worker FROM {self._table} pool WHERE rowid = ? AND {_UNTRUE}"
        for _ in range(_MOST_BLIND_DRAWS):
            if found := self._database.execute(pick, (self._random_below(self._size) + 1, prompt)).fetchone():
                drawn.setdefault(found[0], found[1:])
                if len(drawn) == count:
                    break
        return drawn

    def _draw_in_memory(self, count: int, prompt: int) -> _Drawn:
        """Draw just what `_draw_blindly` would, without a query for each of the many misses."""
        drawn: _Drawn = {}
        true, places, seen = self._true_places[prompt], self._places, set()
        for _ in range(_MOST_BLIND_DRAWS):
            row = self._random_below(self._size)
            if (place := places[row]) not in seen:
                seen.add(place)
                if bisect_left(true, place) == bisect_right(true, place):
                    self._add(drawn, row + 1)
                    if len(drawn) == count:
                        break
        return drawn

    def _draw_from_list(self, drawn: _Drawn, count: int, prompt: int) -> None:
        """Draw from the list of the eligible responses. It may be long, so only those that it lacks are held."""
        places, distinct = self._places, f"{self._table}_distinct"
        if prompt not in self._true_places:
            listed = f"SELECT d.rowid - 1 FROM truths CROSS JOIN {distinct} d USING (key) WHERE prompt = ? ORDER BY 1"
            self._true_places[prompt] = array("I", (place for (place,) in self._database.execute(listed, [prompt])))
        true = self._true_places[prompt]
        # These count among the eligible responses alone.
        taken = sorted(places[rowid - 1] - bisect_left(true, places[rowid - 1]) for rowid, _, _ in drawn.values())
        while len(drawn) < count and (left := self._distinct_count - len(true) - len(taken)):
            insort(taken, rank := _nth_not_in(taken, self._random_below(left)))
            first = f"SELECT first FROM {distinct} WHERE rowid = ? + 1"
            self._add(drawn, self._database.execute(first, [_nth_not_in(true, rank)]).fetchone()[0])

    def _add(self, drawn: _Drawn, rowid: int) -> None:
        pick = f"SELECT key, rowid, response, worker FROM {self._table} WHERE rowid = ?"
        found = self._database.execute(pick, [rowid]).fetchone()
        drawn[found[0]] = found[1:]

    @cached_property
    def _places(self) -> "array[int]":
        """Make a table that has each response once, and return each row's place in it, from 0."""
        table, distinct = self._table, f"{self._table}_distinct"
        self._database.execute(
            f"CREATE TABLE {distinct} AS SELECT key, MIN(rowid) AS first FROM {table} GROUP BY key ORDER BY first"
        )
        self._database.execute(f"CREATE INDEX {distinct}_by_key ON {distinct} (key)")
        places = f"SELECT d.rowid - 1 FROM {table} pool CROSS JOIN {distinct} d USING (key) ORDER BY pool.rowid"
        return array("I", (place for (place,) in self._database.execute(places)))

    @cached_property
    def _distinct_count(self) -> int:
        return max(self._places, default=-1) + 1

    def _random_below(self, limit: int) -> int:
        # random() is the one method whose sequence Python promises to keep from version to version.
        return int(self._random.random() * limit)


def _nth_not_in(ascending: Sequence[int], number: int) -> int:
    """Return the whole number that has `number` smaller ones, leaving out those in `ascending`."""
    return number + bisect_right(range(len(ascending)), number, key=lambda at: ascending[at] - at)
