"""Drawing negatives: the false responses among which a model must find the true one."""

import os
import random
import sqlite3
import struct
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import BinaryIO

from formats.text import comparison_key

# Blind draws that may miss before the few eligible responses are listed instead.
_MOST_BLIND_DRAWS = 200
_PAIRS_AT_ONCE = 5000
# A pool of up to this size is read whole. Most draws are from the small held-out splits.
_MOST_BYTES_HELD = 3_000_000
# A pool's file has each response after its key and its writer.
_HEAD = struct.Struct("qq")

# A response in whatever form it is to be written out, its writer's id or 0, and its row in the pool.
Response = tuple[bytes, int, int]
# By key.
_Drawn = dict[int, Response]


def response_key(response: str) -> int:
    """Return a hash that is equal for equal responses. It holds only within this process."""
    return hash(comparison_key(response))


def prompt_key(task: str, utterance_key: int) -> int:
    """Return the hash of an utterance in one task, given its `response_key`."""
    return hash((task, utterance_key))


class TrueResponses:
    """Which responses were given to which prompts, as pairs of their keys. `add` all before the first question.

    The pairs are in a scratch file. Memory holds only a hash of each and a filter, in at most twelve bytes.
    """

    def __init__(self, database: sqlite3.Connection, file: BinaryIO) -> None:
        self.database, self._file, self._count = database, file, 0

    def add(self, pairs: Collection[tuple[int, int]]) -> None:
        array("q", list(chain.from_iterable(pairs))).tofile(self._file)
        self._count += len(pairs)

    def _pairs(self) -> Iterator["array[int]"]:
        self._file.seek(0)
        while data := self._file.read(16 * _PAIRS_AT_ONCE):
            yield array("q", data)

    @cached_property
    def index(self) -> tuple["memoryview[int]", "memoryview[int]"]:
        """The pairs' hashes in ascending order, and a bitmap that has a bit set for the last bits of each.

        A pair's hash is `prompt ^ key`. The bitmap rules out nearly all false pairs without a search.
        """
        # Imported here, so that the web server does without numpy's memory.
        import numpy as np

        # One more, so that a search never runs off the end.
        hashes, done = np.full(self._count + 1, np.iinfo(np.int64).max), 0
        bitmap = np.zeros(2 << self._count.bit_length(), np.uint8)
        for pairs in map(np.asarray, self._pairs()):
            hashes[done : (done := done + len(pairs) // 2)] = own = pairs[::2] ^ pairs[1::2]
            bits = own & (8 * len(bitmap) - 1)
            np.bitwise_or.at(bitmap, bits >> 3, (1 << (bits & 7)).astype(np.uint8))
        hashes.sort()
        return hashes.data, bitmap.data

    @cached_property
    def table(self) -> str:
        """The name of a table of each `prompt` with each true `key`. Few releases need it."""
        self.database.execute("CREATE TABLE all_truths (prompt, key)")
        for pairs in self._pairs():
            self.database.executemany("INSERT INTO all_truths VALUES (?, ?)", zip(pairs[::2], pairs[1::2], strict=True))
        self.database.execute("CREATE TABLE truths (prompt, key, PRIMARY KEY (prompt, key)) WITHOUT ROWID")
        self.database.execute("INSERT OR IGNORE INTO truths SELECT * FROM all_truths ORDER BY prompt, key")
        return "truths"


class NegativePool:
    """One split's responses to one task, in a scratch file. `add` all of them before the first `draw`.

    Negatives are drawn by row, as in the paper, not by distinct text: otherwise a common response would be true more
    often than false, and a model could score without reading the utterance.

    Stored projects must freeze to the same rows in every version, so no change may use the random numbers otherwise.
    """

    def __init__(self, truths: TrueResponses, name: str, file: BinaryIO, seed: str) -> None:
        """`name` is for its table in the database of `truths`, should it need one."""
        self._truths, self._database, self._distinct, self._file = truths, truths.database, f"{name}_distinct", file
        # random() is the one method whose sequence Python promises to keep from version to version.
        self._random = random.Random(seed).random
        self._offsets, self._size, self._descriptor = array("Q", [0]), 0, file.fileno()
        # For each prompt that blind draws have failed, the places of its true responses among the distinct ones.
        self._true_places: dict[int, array[int]] = {}

    def add(self, rows: Iterable[tuple[int, bytes, int | None]]) -> None:
        """Add responses, each with its key before it and its writer after it."""
        records = [_HEAD.pack(key, worker_id or 0) + text for key, text, worker_id in rows]
        self._offsets.extend(islice(accumulate(map(len, records), initial=self._offsets[-1]), 1, None))
        self._file.write(b"".join(records))
        self._file.flush()
        self._size += len(records)

    def draw(self, count: int, prompt: int, barred: Collection[str] = ()) -> list[Response]:
        """Return up to `count` responses. None is true of the prompt or equals a `barred` text or another of them."""
        if not self._size:
            return []
        keys = set(map(response_key, barred)) if barred else ()
        # Each barred text can rule out one of those drawn.
        wanted = count + len(keys)
        drawn = (self._draw_in_memory if prompt in self._true_places else self._draw_blindly)(wanted, prompt)
        if len(drawn) < wanted:
            self._draw_from_list(drawn, wanted, prompt)
        return [one for key, one in drawn.items() if key not in keys][:count] if keys else list(drawn.values())

    @cached_property
    def _draw_blindly(self) -> Callable[[int, int], _Drawn]:
        """A function that draws rows until it has enough or gives up. A large release draws a million."""
        random, size, offsets, descriptor = self._random, self._size, self._offsets, self._descriptor
        held = os.pread(descriptor, offsets[-1], 0) if offsets[-1] <= _MOST_BYTES_HELD else b""
        (hashes, bitmap), read_head, tries = self._truths.index, _HEAD.unpack_from, range(_MOST_BLIND_DRAWS)
        last_bit = 8 * len(bitmap) - 1

        def draw(count: int, prompt: int) -> _Drawn:
            drawn: _Drawn = {}
            for _ in tries:
                row = int(random() * size)
                start, end = offsets[row], offsets[row + 1]
                record = held[start:end] if held else os.pread(descriptor, end - start, start)
                key, worker_id = read_head(record)
                bit = (pair := prompt ^ key) & last_bit
                if key in drawn or (bitmap[bit >> 3] >> (bit & 7) & 1 and hashes[bisect_left(hashes, pair)] == pair):
                    continue
                drawn[key] = record[16:], worker_id, row
                if len(drawn) == count:
                    break
            return drawn

        return draw

    def _draw_in_memory(self, count: int, prompt: int) -> _Drawn:
        """Draw just what `_draw_blindly` would, without reading each of the many misses."""
        drawn: _Drawn = {}
        true, places, seen = self._true_places[prompt], self._places, set()
        for _ in range(_MOST_BLIND_DRAWS):
            row = int(self._random() * self._size)
            if (place := places[row]) not in seen:
                seen.add(place)
                if bisect_left(true, place) == bisect_right(true, place):
                    drawn.update([self._read(row)])
                    if len(drawn) == count:
                        break
        return drawn

    def _draw_from_list(self, drawn: _Drawn, count: int, prompt: int) -> None:
        """Draw from the list of the eligible responses. It may be long, so only those that it lacks are held."""
        places, distinct = self._places, self._distinct
        if prompt not in self._true_places:
            truths = self._truths.table
            listed = f"SELECT d.rowid - 1 FROM {truths} CROSS JOIN {distinct} d USING (key) WHERE prompt = ? ORDER BY 1"
            self._true_places[prompt] = array("I", (place for (place,) in self._database.execute(listed, [prompt])))
        true = self._true_places[prompt]
        # These count among the eligible responses alone.
        taken = sorted(places[row] - bisect_left(true, places[row]) for _, _, row in drawn.values())
        while len(drawn) < count and (left := self._distinct_count - len(true) - len(taken)):
            insort(taken, rank := _nth_not_in(taken, int(self._random() * left)))
            first = f"SELECT first FROM {distinct} WHERE rowid = ? + 1"
            drawn.update([self._read(self._database.execute(first, [_nth_not_in(true, rank)]).fetchone()[0])])

    def _read(self, row: int) -> tuple[int, Response]:
        start = self._offsets[row]
        record = os.pread(self._descriptor, self._offsets[row + 1] - start, start)
        key, worker_id = _HEAD.unpack_from(record)
        return key, (record[16:], worker_id, row)

    def _keys(self) -> Iterator[int]:
        return (self._read(row)[0] for row in range(self._size))

    @cached_property
    def _places(self) -> "array[int]":
        """Make a table that has each response once, and return each row's place in it, from 0."""
        database, distinct = self._database, self._distinct
        database.execute(f"CREATE TABLE {distinct} (key UNIQUE, first)")
        database.executemany(f"INSERT OR IGNORE INTO {distinct} (first, key) VALUES (?, ?)", enumerate(self._keys()))
        place = f"SELECT rowid - 1 FROM {distinct} WHERE key = ?"
        return array("I", (database.execute(place, [key]).fetchone()[0] for key in self._keys()))

    @cached_property
    def _distinct_count(self) -> int:
        return max(self._places, default=-1) + 1


def _nth_not_in(ascending: Sequence[int], number: int) -> int:
    """Return the whole number that has `number` smaller ones, leaving out those in `ascending`."""
    return number + bisect_right(range(len(ascending)), number, key=lambda at: ascending[at] - at)
