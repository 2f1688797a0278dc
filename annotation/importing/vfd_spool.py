"""A vfd table on disk, with what only the whole file can say about each row."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import BinaryIO, NamedTuple

from annotation.importing.pictures import StoredPictures
from crowd.imports import MAX_PROBLEMS_LISTED
from formats.problems import Problem
from formats.tables import no_usable_row
from formats.vfd import VfdRow, vfd_rows
from jobs.context import Progress
from jobs.scratch_database import batches

_columns_of = attrgetter("utterance", "image", "gf_id", "verbal", "non_verbal", "line")


class SpooledRow(NamedTuple):
    utterance: str
    image: str
    gf_id: str
    verbal: str | None
    non_verbal: str | None
    line: int
    # Equal rows are different people's answers, so the third of its kind is a row of its own.
    occurrence: int
    # The file names nobody else in its picture.
    is_alone: bool
    picture_id: int
    is_text_only: bool


class VfdSpool:
    def __init__(self, database: sqlite3.Connection, file: BinaryIO, encoding: str, progress: Progress) -> None:
        """Reads the whole file, and raises FormatError if no row can be used."""
        self._database = database
        self.problems: list[Problem] = []
        self.rows = self.bad_rows = 0
        database.execute("CREATE TABLE rows (utterance, image TEXT, gf_id, verbal, non_verbal, line)")
        for batch in batches(vfd_rows(file, encoding), 5000):
            rows = [_columns_of(one) for one in batch if isinstance(one, VfdRow)]
            database.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
            self.rows += len(rows)
            self.note([one for one in batch if isinstance(one, Problem)])
            progress(0, f"Read {self.rows:,} rows")
        if not self.rows:
            raise no_usable_row(self.problems)
        _run_until_cancelled(
            database,
            partial(progress, 0, f"Sorting {self.rows:,} rows"),
            """
            CREATE TABLE images (image TEXT PRIMARY KEY, is_alone, first) WITHOUT ROWID;
            INSERT INTO images SELECT image, COUNT(DISTINCT gf_id) = 1, MIN(rowid) FROM rows GROUP BY image;
            CREATE TABLE pictures (image TEXT PRIMARY KEY, picture_id, is_text_only) WITHOUT ROWID;
            CREATE TABLE repeats (row INTEGER PRIMARY KEY, occurrence);
            INSERT INTO repeats SELECT * FROM (
                SELECT rowid, ROW_NUMBER() OVER (
                    PARTITION BY image, gf_id, utterance, verbal, non_verbal ORDER BY rowid
                ) AS occurrence FROM rows
            ) WHERE occurrence > 1;
            """,
        )

    def note(self, problems: list[Problem]) -> None:
        self.bad_rows += len(problems)
        if problems:
            self.problems = sorted(self.problems + problems, key=lambda one: one.line)[:MAX_PROBLEMS_LISTED]

    def note_pictures(self, stored: StoredPictures) -> None:
        rows = ((path, picture_id, path in stored.text_only) for path, picture_id in stored.ids.items())
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?)", rows)

    def images(self) -> Iterator[str]:
        return (image for (image,) in self._database.execute("SELECT image FROM images ORDER BY first"))

    def __iter__(self) -> Iterator[SpooledRow]:
        statement = """
            SELECT r.*, COALESCE(occurrence, 1), is_alone, picture_id, is_text_only FROM rows r
            LEFT JOIN repeats ON repeats.row = r.rowid LEFT JOIN images ON images.image = r.image
            LEFT JOIN pictures ON pictures.image = r.image ORDER BY r.rowid
        """
        return map(SpooledRow._make, self._database.execute(statement))


def _run_until_cancelled(database: sqlite3.Connection, report: Callable[[], None], script: str) -> None:
    database.set_progress_handler(report, 100_000)
    try:
        database.executescript(script)
    except sqlite3.OperationalError:
        # SQLite turns whatever its handler raises into "interrupted". A cancelled job raises it again here.
        report()
        raise
    finally:
        database.set_progress_handler(None, 0)
