"""Drawing negatives: the false responses among which a model must find the true one."""

import random
import sqlite3
from array import array
from functools import cached_property

# Blind draws that may miss before the few eligible responses are listed instead.
_MOST_BLIND_DRAWS = 200
_SHORT_LIST = 50
_UNTRUE = "NOT EXISTS (SELECT 1 FROM truths WHERE prompt = ? AND truths.key = pool.key)"

# Each response with its writer, by its key.
_Drawn = dict[int, tuple[str, int | None]]


class NegativePool:
    """One split's responses to one task. Texts and prompts are known by the hashes of their comparison keys.

    Negatives are drawn by row, as in the paper, not by distinct text: otherwise a common response would be true more
    often than false, and a model could score without reading the utterance.
    """

    def __init__(self, database: sqlite3.Connection, table: str, seed: str) -> None:
        """`table` has each row's `key`, `response` and `worker`, and `truths` each `prompt` with each true `key`."""
        self._database, self._table, self._random = database, table, random.Random(seed)
        self._size = database.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]
        # For each prompt that leaves few responses eligible, their places among the distinct ones.
        self._scarce: dict[int, array[int]] = {}

    def draw(self, count: int, prompt: int) -> dict[str, int | None]:
        """Return up to `count` responses with their writers: none that is true of the prompt, and no two of one key."""
        drawn: _Drawn = {}
        scarce = self._scarce.get(prompt)
        # With no more eligible responses than are wanted, there is nothing to choose.
        if scarce is None or len(scarce) > count:
            self._draw_blindly(drawn, count, prompt, self._table, self._size)
        # One common response can crowd out all the others. A short list is quicker read than drawn from.
        if scarce is None and len(drawn) < count and self._distinct[1] > _SHORT_LIST:
            self._draw_blindly(drawn, count, prompt, *self._distinct)
        if len(drawn) < count:
            self._draw_from_list(drawn, count, prompt)
        return dict(drawn.values())

    def _draw_blindly(self, drawn: _Drawn, count: int, prompt: int, table: str, size: int) -> None:
        pick = f"SELECT key, response, worker FROM {table} pool WHERE rowid = ? AND {_UNTRUE}"
        for _ in range(_MOST_BLIND_DRAWS):
            if found := self._database.execute(pick, (self._random_below(size) + 1, prompt)).fetchone():
                drawn.setdefault(found[0], found[1:])
                if len(drawn) == count:
                    return

    def _draw_from_list(self, drawn: _Drawn, count: int, prompt: int) -> None:
        """Draw from a list of the prompt's eligible responses, which is slow to make and so is kept."""
        table = self._distinct[0]
        if prompt not in self._scarce:
            listed = self._database.execute(f"SELECT rowid FROM {table} pool WHERE {_UNTRUE} ORDER BY rowid", [prompt])
            self._scarce[prompt] = array("I", (rowid for (rowid,) in listed))
        eligible = self._scarce[prompt]
        # This is a shuffle that stops as soon as there are enough.
        for at in range(len(eligible)):
            other = at + self._random_below(len(eligible) - at)
            eligible[at], eligible[other] = eligible[other], eligible[at]
            pick = f"SELECT key, response, worker FROM {table} WHERE rowid = ?"
            found = self._database.execute(pick, [eligible[at]]).fetchone()
            drawn.setdefault(found[0], found[1:])
            if len(drawn) == count:
                return

    @cached_property
    def _distinct(self) -> tuple[str, int]:
        """Make a table that has each response once, and return its name and size."""
        name = f"{self._table}_distinct"
        self._database.execute(
            f"CREATE TABLE {name} AS SELECT key, response, worker, MIN(rowid) AS first FROM {self._table} "
            "GROUP BY key ORDER BY first"
        )
        return name, self._database.execute(f"SELECT COUNT(*) FROM {name}").fetchone()[0]

    def _random_below(self, limit: int) -> int:
        # random() is the one method whose sequence Python promises to keep from version to version.
        return int(self._random.random() * limit)
