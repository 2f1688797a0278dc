"""Nested, seeded shares of a training split's pictures."""

import hashlib
import json
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from formats.text import comparison_key

SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
# With fewer, two shares would be of the same size.
MIN_PICTURES = 16
# Draws that may miss for one row. Only in a share with hardly any different responses do they all miss.
_MOST_DRAWS = 200

Row = Mapping[str, Any]


class ShareSize(NamedTuple):
    pictures: int
    rows: int


def picture_of(row: Row) -> str:
    """Return the name of a row's picture. A row that names none goes with the utterance that opens its dialogue."""
    opening, *_ = row.get("history") or [row["utterance"]]
    return str(row.get("media") or row.get("image") or f"said:{comparison_key(opening)}")


def training_plan(seed: int, repeats: int) -> list[tuple[float, int]]:
    """Return the share and the seed of each training. A seed picks the pictures, and is the training's own too."""
    return [(share, (seed + repeat) % 2**32) for repeat in range(repeats) for share in SHARES]


class TrainingSplit:
    """A file of training rows, from which shares are written. `on_row` is called often, and may raise to stop."""

    def __init__(self, path: Path, on_row: Callable[[], None] = lambda: None) -> None:
        self._path, self._on_row = path, on_row
        self._has_file = {picture_of(row): bool(row.get("media")) for row in self._rows()}

    @property
    def pictures(self) -> int:
        return len(self._has_file)

    def write_share(self, path: Path, share: float, seed: int) -> ShareSize:
        """Write the rows of a share of the pictures. Under one seed, each share holds all the smaller ones."""
        chosen = self._choose(share, seed)

        def rows() -> Iterator[Row]:
            return (row for row in self._rows() if picture_of(row) in chosen)

        negatives = _Negatives(rows(), random.Random(f"{seed} {share}"))
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps({**row, "negatives": negatives.draw(row)}) + "\n" for row in rows())
        return ShareSize(len(chosen), len(negatives.responses))

    def _choose(self, share: float, seed: int) -> set[str]:
        ordered = sorted(self._has_file, key=lambda name: hashlib.sha256(f"{seed}:{name!a}".encode()).digest())
        # Those with and without a file are taken apart, so that a model that reads pictures has some in every share.
        kinds = ([name for name in ordered if self._has_file[name] is has_file] for has_file in (True, False))
        return {name for names in kinds for name in names[: math.ceil(share * len(names))]}

    def _rows(self) -> Iterator[Row]:
        with self._path.open("rb") as lines:
            for line in lines:
                self._on_row()
                yield json.loads(line)


class _Negatives:
    """Draws negatives from a share's own responses, by row and by the rules of a release.

    A row's own negatives would show the model text from outside the share. None is kept even if the share has its text,
    since those are the common responses, which would then be false more often than true.
    """

    def __init__(self, rows: Iterable[Row], rng: random.Random) -> None:
        self._rng, self._truths = rng, defaultdict[str, set[str]](set)
        self.responses: list[tuple[str, str]] = []
        for row in rows:
            self.responses.append((row["response"], key := comparison_key(row["response"])))
            self._truths[comparison_key(row["utterance"])].add(key)

    def draw(self, row: Row) -> list[str]:
        truths, barred = self._truths[comparison_key(row["utterance"])], set(map(comparison_key, _earlier_texts(row)))
        drawn: list[str] = []
        for _ in range(_MOST_DRAWS):
            if len(drawn) == len(row.get("negatives") or ()):
                break
            text, key = self._rng.choice(self.responses)
            if key not in truths and key not in barred:
                drawn.append(text)
                barred.add(key)
        return drawn


def _earlier_texts(row: Row) -> Sequence[str]:
    if not row.get("history"):
        return []
    return [*row["history"], row["utterance"], *(row.get("history_actions") or ()), row.get("utterance_action") or ""]
