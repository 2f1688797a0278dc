"""Reading some words' vectors from a fastText file of several gigabytes, without loading the rest."""

import hashlib
import mmap
import os
import re
import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float32]

_MAGIC = 793712314
# In a .bin's dictionary, a word ends with a zero byte, and is followed by its count and its type.
_ENTRY, _BYTES_AFTER_WORD = re.compile(rb"([^\0]{0,65536})\0.{9}", re.DOTALL), 10
_SECONDS_FOR_INDEX_LOCK = 3600
_FNV_OFFSET, _FNV_PRIME = 2166136261, 16777619


class _Entry(NamedTuple):
    row: int
    word: str
    end: int  # the offset in the file at which the word ends


def read_word_vectors(path: Path, wanted: Iterable[str], common: int, width: int, cache: Path) -> dict[str, Vector]:
    """Return the vectors of the wanted words that have one, and of the file's `common` first words, in sorted order.

    The folder `cache` keeps an index of the file's own words. It never learns which were wanted, so it holds nothing
    of a release, and an erasure has nothing to take from it.
    """
    with path.open("rb") as file:
        try:
            vectors = _BinaryFile(file) if path.suffix == ".bin" else _TextFile(file)
            if vectors.width != width:
                raise ValueError(f"Its vectors have {vectors.width} dimensions, and {width} are needed.")
            with closing(_open_index(path, vectors.entries(), cache)) as index:
                select = "SELECT row, word, end FROM words"
                if isinstance(vectors, _BinaryFile):
                    vectors.find_matrix(_Entry(*index.execute(f"{select} ORDER BY row DESC LIMIT 1").fetchone()))
                words = {*wanted, *(word for _, word, _ in index.execute(f"{select} WHERE row < ?", [common]))}
                found = {}
                for word in sorted(words):
                    entry = index.execute(f"{select} WHERE word = ? ORDER BY row", [word]).fetchone()
                    if (vector := vectors.vector(word, entry and _Entry(*entry))) is not None:
                        found[word] = vector
                return found
        except (struct.error, EOFError) as error:
            raise ValueError(f"{path.name} is cut short, or not in fastText's format.") from error


def ngram_buckets(word: str, shortest: int, longest: int, buckets: int) -> list[int]:
    """Return the bucket of each of a word's character n-grams, by fastText's FNV-1a hash, which reads signed bytes.

    gensim has this function too, but no build for Python 3.14.
    """
    characters = [memoryview(character.encode()).cast("b") for character in f"<{word}>"]
    found = []
    for start in range(len(characters)):
        value = _FNV_OFFSET
        for length, character in enumerate(characters[start : start + longest], 1):
            for byte in character:
                value = (value ^ byte) * _FNV_PRIME & 0xFFFFFFFF
            is_lone_bracket = length == 1 and start in (0, len(characters) - 1)
            if length >= shortest and not is_lone_bracket:
                found.append(value % buckets)
    return found


def _open_index(path: Path, entries: Iterator[_Entry], cache: Path) -> sqlite3.Connection:
    """Open a file's index. The entries are read only if the file is new or has changed."""
    cache.mkdir(parents=True, exist_ok=True)
    name, status = hashlib.sha256(bytes(path.resolve())).hexdigest()[:32], path.stat()
    version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    index = sqlite3.connect(cache / f"{name}.sqlite3", timeout=_SECONDS_FOR_INDEX_LOCK)
    try:
        # One transaction, so that another run waits for the index, and a killed run leaves no half of one.
        with index:
            index.execute("BEGIN IMMEDIATE")
            index.execute("CREATE TABLE IF NOT EXISTS indexed (version TEXT)")
            if index.execute("SELECT version FROM indexed").fetchone() != (version,):
                index.execute("DROP TABLE IF EXISTS words")
                index.execute("CREATE TABLE words (row INTEGER PRIMARY KEY, word TEXT, end INTEGER)")
                index.executemany("INSERT INTO words VALUES (?, ?, ?)", entries)
                index.execute("CREATE INDEX by_word ON words (word)")
                index.execute("DELETE FROM indexed")
                index.execute("INSERT INTO indexed VALUES (?)", [version])
    except BaseException:
        index.close()
        raise
    return index


class _TextFile:
    """A .vec: a line with the number of words and the width, and then a line for each word."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        if not (header := re.fullmatch(rb"(?:\xef\xbb\xbf)?(\d+)\s+(\d+)\s*", file.readline(100))):
            raise EOFError
        self._words, self.width = map(int, header.groups())

    def entries(self) -> Iterator[_Entry]:
        row, start, line = -1, self._file.tell(), b""
        non_ascii, garbled = 0, 0
        for row, line in enumerate(islice(self._file, self._words)):
            word = line.partition(b" ")[0]
            yield _Entry(row, text := word.decode(errors="replace"), start + len(word))
            start += len(line)
            non_ascii += not word.isascii()
            garbled += text.encode() != word
        if row + 1 < self._words or line.count(b" ") < self.width:
            raise EOFError
        if any(map(bytes.strip, self._file)):
            raise ValueError(f"Its first line counts {self._words:,} words, and more lines follow. Correct that count.")
        # A file in UTF-8 may have a few words that were cut inside a character.
        if 2 * garbled > non_ascii:
            raise ValueError(f"Its words are not in UTF-8, so {garbled:,} of them cannot be read. Save it as UTF-8.")

    def vector(self, word: str, entry: _Entry | None) -> Vector | None:
        if not entry:
            return None
        self._file.seek(entry.end)
        numbers = self._file.readline().split()
        if len(numbers) != self.width:
            raise ValueError(f"Line {entry.row + 2} has {len(numbers)} numbers, and not {self.width}.")
        with suppress(ValueError):
            if np.isfinite(vector := np.array(numbers, dtype=np.float32)).all():
                return vector
        raise ValueError(f"Line {entry.row + 2} has a value that is not a number like 0.25.")


class _BinaryFile:
    """A .bin: settings, a dictionary, and a matrix with a row for each word and each bucket of character n-grams.

    gensim reads this format only whole. The earliest files lack the magic number and two fields.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._matrix = file, 0
        self._has_magic = self._unpack("<i") == (_MAGIC,)
        file.seek(8 if self._has_magic else 0)
        self.width, *_, self._buckets, self._shortest, self._longest, _, _ = self._unpack("<12id")
        size, self._words, labels, _ = self._unpack("<3iq")
        if self.width <= 0 or self._words <= 0 or size != self._words + labels:
            raise EOFError
        if labels or (self._has_magic and self._unpack("<q")[0] > 0):
            raise ValueError("It is a classifier or a compressed model, and not word vectors.")

    def entries(self) -> Iterator[_Entry]:
        start = self._file.tell()
        with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for row in range(self._words):
                if not (entry := _ENTRY.match(content, start)):
                    raise EOFError
                yield _Entry(row, entry[1].decode(errors="backslashreplace"), entry.end(1))
                start = entry.end()

    def find_matrix(self, last: _Entry) -> None:
        self._file.seek(last.end + _BYTES_AFTER_WORD)
        rows, width = self._unpack("<x2q" if self._has_magic else "<2q")
        self._matrix = self._file.tell()
        is_whole = self._matrix + 4 * rows * width <= os.fstat(self._file.fileno()).st_size
        if (rows, width) != (self._words + self._buckets, self.width) or not is_whole:
            raise EOFError

    def vector(self, word: str, entry: _Entry | None) -> Vector | None:
        """Return the mean of the word's own row, if it has one, and of its n-grams' rows."""
        has_ngrams = self._buckets and self._shortest <= self._longest
        if not entry and not has_ngrams:
            return None
        buckets = ngram_buckets(word, self._shortest, self._longest, self._buckets) if has_ngrams else []
        rows = [*([entry.row] if entry else []), *(self._words + bucket for bucket in buckets)]
        size = 4 * self.width
        content = b"".join(os.pread(self._file.fileno(), size, self._matrix + row * size) for row in rows)
        return np.frombuffer(content, "<f4").reshape(-1, self.width).sum(0) / max(len(rows), 1)

    def _unpack(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self._file.read(struct.calcsize(layout)))
