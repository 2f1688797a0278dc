"""Finding pictures that are nearly the same: resized, compressed again, brightened, mirrored or barely cropped.

Each picture is reduced to a sketch, and each sketch to a hash in which similar sketches share most bits. Sorting by
some of those bits brings copies next to each other, so only neighbours are compared and the work grows with the
number of pictures, not of pairs. Nothing is left to chance: the same sketches in the same order give the same sets.
"""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from jobs.context import Progress
from jobs.files import chunked

SIDE = 16
SKETCH_BYTES = SIDE * SIDE * 3
_LEAST_CORRELATION = 0.85
# These are out of 255, once brightness and contrast are matched. A copy differs a little everywhere. Two scenes
# that share a background differ a lot in a few cells, and two drawings of one layout differ in colour.
_ROUNDING, _MOST_TIMES_THE_MEAN, _MOST_DIFFERENCE, _MOST_TINT = 10, 8, 50, 5
_MOST_GAIN = 1.5
# A plain colour or gradient has less detail than this. It is nobody's copy, and there is nothing in it to leak.
_LEAST_DETAIL = 2.0

_HASH_BYTES, _MOST_BITS_APART = 32, 56
_ROUNDS, _NEIGHBOURS = 32, 4
# Among look-alikes, a picture that has missed this often is compared only with those closer than any that it missed.
_MOST_MISSES = 12
_AT_ONCE = 250

Sketches = NDArray[np.uint8]
Indices = NDArray[np.intp]


def make_sketch(data: bytes) -> bytes:
    """Return a stored JPEG as 16×16 RGB cells."""
    with Image.open(io.BytesIO(data)) as image:
        # It then decodes at as little as an eighth of its size. The box leaves out the padding that this adds.
        drafted = image.draft("RGB", (8 * SIDE, 8 * SIDE))
        cells = image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.HAMMING, drafted[1] if drafted else None)
        return cells.tobytes()


def find_first_copies(sketches: Iterable[bytes], folder: Path, progress: Progress) -> list[int]:
    """Return, for each sketch, the index of the first one that it is linked to by a chain of near-duplicates."""
    with TemporaryFile(dir=folder) as file:
        hashes, has_detail = _store_and_hash(sketches, file)
        first = np.arange(len(has_detail))
        # Entry 2n is picture n, and entry 2n + 1 its mirror image.
        entries = np.flatnonzero(has_detail.repeat(2))
        hashes = hashes[entries]
        misses, closest_miss = np.zeros_like(first), np.full_like(first, _MOST_BITS_APART + 1)
        for number in range(_ROUNDS):
            for pairs, distances in _close_neighbours(hashes, number):
                progress(number / _ROUNDS, "Looking for near-duplicate pictures")
                pairs = entries[pairs]
                pictures = pairs // 2
                is_promising = (misses[pictures] < _MOST_MISSES) | (distances < closest_miss[pictures])
                wanted = is_promising.any(axis=0) & (_roots(first, pictures[0]) != _roots(first, pictures[1]))
                pairs, pictures, distances = pairs[:, wanted], pictures[:, wanted], distances[wanted]
                alike = _are_alike(_read(file, pairs[0]), _read(file, pairs[1]))
                _link(first, *pictures[:, alike])
                for missed in pictures[:, ~alike]:
                    np.add.at(misses, missed, 1)
                    np.minimum.at(closest_miss, missed, distances[~alike])
    return list(_roots(first, np.arange(len(first))).tolist())


def are_copies_of(sketch: bytes, others: Sequence[bytes]) -> list[bool]:
    """Return, for each of the other sketches, whether it is a near-duplicate of this one or of its mirror image."""
    cells, those = _as_cells(sketch), _as_cells(b"".join(others))
    found = np.zeros(len(those), np.bool_)
    if _has_detail(_detail(cells))[0]:
        wanted = _has_detail(_detail(those))
        for these in (cells, cells[:, :, ::-1]):
            found[wanted] |= _are_alike(these.repeat(wanted.sum(), axis=0), those[wanted])
    return list(found.tolist())


def _has_detail(details: NDArray[np.float32]) -> NDArray[np.bool_]:
    return np.asarray(details.std(axis=1) >= 3 * _LEAST_DETAIL)


def _store_and_hash(sketches: Iterable[bytes], file: IO[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Write the sketches to the file. Return the hash of each and of its mirror image, and which have any detail."""
    size = (SIDE - 1) ** 2
    # Random directions that no library's version can change. Each bit says on which side of one a picture lies.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"directions").digest(size * _HASH_BYTES), np.uint8))
    directions = bits.reshape(size, -1).astype(np.float32) * 2 - 1
    hashes, has_detail = bytearray(), bytearray()
    for some in chunked(sketches, _AT_ONCE):
        file.write(data := b"".join(some))
        detail = _detail(_as_cells(data)).reshape(-1, SIDE - 1, SIDE - 1)
        # Mirroring a picture mirrors the differences between its columns, and changes their signs.
        both = np.stack([detail, -detail[:, :, ::-1]], axis=1).reshape(-1, 2, size)
        hashes += np.packbits(both.reshape(-1, size) @ directions > 0, axis=1).tobytes()
        has_detail += _has_detail(both[:, 0]).tobytes()
    return np.frombuffer(hashes, np.uint8).reshape(-1, _HASH_BYTES), np.frombuffer(has_detail, np.bool_)


def _close_neighbours(hashes: NDArray[np.uint8], round_number: int) -> Iterator[tuple[Indices, Indices]]:
    """Sort the hashes by eight of their bytes, and yield the pairs that land close together and share most bits.

    The pairs come as two rows of indices, with the number of bits in which each pair differs.
    """
    columns = [(round_number + step * (2 * (round_number // 8) + 3)) % _HASH_BYTES for step in range(8)]
    order = _stable_order(np.ascontiguousarray(hashes[:, columns]).view(">u8").ravel().astype(np.uint64))
    # With a row for each word, since numpy adds long rows far more quickly than short ones.
    words = hashes.view(np.uint64).T.take(order, axis=1)
    for gap in range(1, _NEIGHBOURS + 1):
        distances = np.bitwise_count(words[:, gap:] ^ words[:, :-gap]).sum(axis=0, dtype=np.intp)
        close = np.flatnonzero(distances <= _MOST_BITS_APART)
        for start in range(0, len(close), _AT_ONCE):
            some = close[start : start + _AT_ONCE]
            yield order[np.stack([some, some + gap])], distances[some]


def _stable_order(keys: NDArray[np.uint64]) -> Indices:
    """Return what a stable `argsort` would. Where few keys are equal, this takes a third of its time."""
    order = np.argsort(keys)
    equals_next = np.diff(keys[order]) == 0
    places = np.flatnonzero(np.r_[equals_next, False] | np.r_[False, equals_next])
    tied = order[places]
    order[places] = tied[np.lexsort((tied, keys[tied]))]
    return order


def _read(file: IO[bytes], entries: Indices) -> Sketches:
    data = bytearray()
    for entry in entries.tolist():
        file.seek(entry // 2 * SKETCH_BYTES)
        data += file.read(SKETCH_BYTES)
    cells, mirrored = _as_cells(data), entries % 2 == 1
    cells[mirrored] = cells[mirrored, :, ::-1]
    return cells


def _as_cells(data: bytes | bytearray) -> Sketches:
    return np.frombuffer(data, np.uint8).reshape(-1, SIDE, SIDE, 3)


def _detail(cells: Sketches) -> NDArray[np.float32]:
    """Subtract rows' and columns' means from sketches, or any two pictures of sky over ground would correlate.

    The values are whole numbers, so that sums of them are exact on every machine.
    """
    grey = cells.astype(np.float32) @ np.ones(3, np.float32)
    return np.diff(np.diff(grey, axis=1), axis=2).reshape(len(cells), (SIDE - 1) ** 2)


def _are_alike(these: Sketches, those: Sketches) -> NDArray[np.bool_]:
    ours, theirs = _detail(these).astype(np.float64), _detail(those).astype(np.float64)
    lengths = np.sqrt((ours * ours).sum(axis=1) * (theirs * theirs).sum(axis=1))
    alike = (ours * theirs).sum(axis=1) >= _LEAST_CORRELATION * lengths
    ours, theirs = (cells[alike].reshape(-1, SKETCH_BYTES).astype(np.float64) for cells in (these, those))
    # Brightening burns out highlights, so a brightened copy may differ more.
    brightening = np.abs(ours.mean(axis=1) - theirs.mean(axis=1))
    ours, theirs = ours - ours.mean(axis=1, keepdims=True), theirs - theirs.mean(axis=1, keepdims=True)
    scale = np.sqrt((theirs.std(axis=1) / ours.std(axis=1)).clip(1 / _MOST_GAIN, _MOST_GAIN))[:, np.newaxis]
    difference = ours * scale - theirs / scale
    allowed = np.minimum(_ROUNDING + _MOST_TIMES_THE_MEAN * np.abs(difference).mean(axis=1), _MOST_DIFFERENCE)
    tint = np.abs(difference.reshape(-1, SIDE * SIDE, 3).mean(axis=1)).max(axis=1)
    alike[alike] = (np.abs(difference).max(axis=1) <= allowed + brightening) & (tint <= _MOST_TINT + brightening / 4)
    return np.asarray(alike)


def _roots(first: Indices, pictures: Indices) -> Indices:
    """Follow each picture's links to the first of its set, and shorten them for the next time."""
    roots = first[pictures]
    while not np.array_equal(further := first[roots], roots):
        first[roots] = first[further]
        roots = further
    first[pictures] = roots
    return roots


def _link(first: Indices, these: Indices, those: Indices) -> None:
    while len(these):
        these, those = _roots(first, these), _roots(first, those)
        apart = these != those
        these, those = these[apart], those[apart]
        np.minimum.at(first, np.maximum(these, those), np.minimum(these, those))
