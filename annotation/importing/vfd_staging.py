"""Staging a vfd table on disk, so that each row comes with what only the whole file can say about it."""

import json
import pickle
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby, starmap
from operator import attrgetter
from typing import Any, BinaryIO, NamedTuple

from annotation.importing.import_keys import import_key
from annotation.importing.staging import StagedRows
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT
from formats.errors import Problem
from formats.tables import no_usable_row
from formats.vfd import VfdRow, vfd_rows
from jobs.context import Progress
from jobs.files import chunked

_STAGED_AT_ONCE = 5000

_PICTURES_OF_IMAGES = """
    SELECT value, is_alone, picture_id, is_text_only FROM json_each(?)
    CROSS JOIN images ON images.image = value LEFT JOIN pictures ON pictures.image = value
"""
_COUNT_OCCURRENCE = "INSERT INTO occurrences VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"


class StagedUtterance(NamedTuple):
    text: str
    image: str
    gf_id: str
    # The file names nobody else in its picture.
    is_alone: bool
    picture_id: int
    is_text_only: bool


# A row's utterance, its verbal and non-verbal responses, its line and its occurrence. Equal rows are different people's
# answers, so the third of its kind is a row of its own.
StagedRow = tuple[StagedUtterance, str | None, str | None, int, int]


class StagedTable(StagedRows):
    """A vfd table on disk, with what only the whole file can say about each row."""

    takes_marks_from_media = True

    def __init__(
        self,
        database: sqlite3.Connection,
        file: BinaryIO,
        encoding: str,
        progress: Progress,
        holds_erased_text: Callable[[str], bool] | None = None,
    ) -> None:
        """Read the whole file, and raise FormatError if no row can be used."""
        super().__init__(database)
        # Rows are staged in chunks, since SQLite takes ten times as long over them one by one.
        database.executescript("CREATE TABLE chunks (columns); CREATE TABLE utterances (image TEXT, gf_id, hash)")
        for batch in chunked(vfd_rows(file, encoding), _STAGED_AT_ONCE):
            if holds_erased_text:
                batch[:] = [_unless_erased(one, holds_erased_text) for one in batch]
            if rows := [one for one in batch if not isinstance(one, Problem)]:
                self._stage(rows)
            if len(rows) < len(batch):
                self.add_problems([one for one in batch if isinstance(one, Problem)])
            progress(0, f"Read {self.rows:,} rows")
        if not self.rows:
            raise no_usable_row(self.problems)
        self.run_script(
            progress,
            """
            CREATE TABLE images (image TEXT PRIMARY KEY, is_alone, first) WITHOUT ROWID;
            INSERT INTO images SELECT image, MIN(gf_id) = MAX(gf_id), MIN(rowid) FROM utterances GROUP BY image;
            CREATE TABLE pictures (image TEXT PRIMARY KEY, picture_id, is_text_only) WITHOUT ROWID;
            CREATE TABLE in_several_chunks (hash INTEGER PRIMARY KEY);
            INSERT INTO in_several_chunks SELECT hash FROM utterances GROUP BY hash HAVING COUNT(*) > 1;
            CREATE TABLE occurrences (row PRIMARY KEY, count) WITHOUT ROWID;
            """,
        )

    def _stage(self, rows: Sequence[VfdRow]) -> None:
        texts, images, gf_ids, *others = zip(*rows, strict=True)
        numbers: dict[tuple[str, str, str], int] = {}
        own = [numbers.setdefault(one, len(numbers)) for one in zip(texts, images, gf_ids, strict=True)]
        self._database.execute("INSERT INTO chunks VALUES (?)", [pickle.dumps([list(numbers), own, *others])])
        self._database.executemany(
            "INSERT INTO utterances VALUES (?, ?, ?)", [(*one[1:], hash(one)) for one in numbers]
        )
        self.rows += len(rows)

    def _chunks(self) -> Iterator[list[Any]]:
        """Yield each chunk's distinct utterances, and then its columns: the utterance's number, responses and line."""
        return (pickle.loads(chunk) for (chunk,) in self._database.execute("SELECT * FROM chunks ORDER BY rowid"))

    def rows_by_image(self) -> Iterator[tuple[str, list[VfdRow]]]:
        self._database.execute(f"CREATE TABLE rows ({', '.join(VfdRow._fields)})")
        for utterances, *columns in self._chunks():
            rows = [(*utterances[number], *others) for number, *others in zip(*columns, strict=True)]
            self._database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
        found = starmap(VfdRow, self._database.execute("SELECT * FROM rows ORDER BY image, rowid"))
        return ((image, list(rows)) for image, rows in groupby(found, key=attrgetter("image")))

    def images(self) -> Iterator[str]:
        return (image for (image,) in self._database.execute("SELECT image FROM images ORDER BY first"))

    def __iter__(self) -> Iterator[StagedRow]:
        """Yield the rows, once the pictures are added. It can be done once."""
        return chain.from_iterable(starmap(self._rows_of, self._chunks()))

    def _rows_of(
        self,
        utterances: Sequence[tuple[str, str, str]],
        numbers: Sequence[int],
        verbal: Sequence[str | None],
        non_verbal: Sequence[str | None],
        lines: Sequence[int],
    ) -> Iterator[StagedRow]:
        found = self._database.execute(_PICTURES_OF_IMAGES, [json.dumps(list({one[1] for one in utterances}))])
        pictures = {row[0]: row[1:] for row in found}
        staged = [StagedUtterance._make(one + pictures[one[1]]) for one in utterances]
        statement = "SELECT key FROM json_each(?) WHERE value IN in_several_chunks"
        shared = {number for (number,) in self._database.execute(statement, [json.dumps(list(map(hash, utterances)))])}
        counts: dict[tuple[int, str | None, str | None], int] = {}
        occurrences = []
        for row in zip(numbers, verbal, non_verbal, strict=True):
            if row[0] in shared:
                key = import_key(*utterances[row[0]], row[1] or "", row[2] or "")
                ((count,),) = self._database.execute(_COUNT_OCCURRENCE, [key])
            else:
                count = counts[row] = counts.get(row, 0) + 1
            occurrences.append(count)
        return zip(map(staged.__getitem__, numbers), verbal, non_verbal, lines, occurrences, strict=True)


def _unless_erased(row: VfdRow | Problem, holds_erased_text: Callable[[str], bool]) -> VfdRow | Problem:
    texts = (row.utterance, row.verbal, row.non_verbal) if isinstance(row, VfdRow) else ()
    return Problem(row.line, HOLDS_ERASED_TEXT) if any(map(holds_erased_text, filter(None, texts))) else row
