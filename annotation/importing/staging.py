"""What the formats `vfd` and `table` share: a file's rows in a scratch database, and storing their pictures."""

import io
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import partial

from annotation.importing.gazefollow import store_people
from annotation.importing.pictures import StoredPictures, store_pictures, text_only_warnings
from crowd.imports import MAX_PROBLEMS_LISTED
from crowd.imports.bulk_insert import analyze_tables
from formats.errors import FormatError, Problem
from formats.gazefollow import Person, read_gazefollow
from formats.media_sources import MediaSource
from jobs.context import Progress, no_progress, sub_progress
from jobs.files import chunked
from projects.models import Project

ROWS_AT_ONCE = 2000


class StagedRows(ABC):
    """A file's rows in a scratch database, with the problems of those that were left out."""

    # Whether its people get their points from a GazeFollow annotation file that comes with the images.
    takes_marks_from_media = False

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.problems: list[Problem] = []
        self.rows = self.bad_rows = 0

    @abstractmethod
    def images(self) -> Iterator[str]:
        """Yield each picture's path once, in the file's order."""

    def add_problems(self, problems: list[Problem]) -> None:
        self.bad_rows += len(problems)
        if problems:
            self.problems = sorted(self.problems + problems, key=lambda one: one.line)[:MAX_PROBLEMS_LISTED]

    def add_pictures(self, stored: StoredPictures) -> None:
        rows = ((path, picture_id, path in stored.text_only) for path, picture_id in stored.ids.items())
        self._database.executemany("INSERT INTO pictures VALUES (?, ?, ?)", rows)

    def run_script(self, progress: Progress, script: str) -> None:
        """Run statements that may take long, and heed Cancel meanwhile."""
        report = partial(progress, 0, f"Sorting {self.rows:,} rows")
        self._database.set_progress_handler(report, 100_000)
        try:
            self._database.executescript(script)
        except sqlite3.OperationalError:
            # SQLite turns whatever its handler raises into "interrupted". A cancelled job raises it again here.
            report()
            raise
        finally:
            self._database.set_progress_handler(None, 0)


def store_staged_pictures(
    project: Project, table: StagedRows, media: MediaSource | None, progress: Progress
) -> tuple[Counter[str], list[str], dict[str, str]]:
    """Store the pictures. Return the counts, the warnings, and why some paths' rows cannot be imported."""
    # With statistics from before its pictures came, PostgreSQL would read all of a project's for each chunk of paths.
    analyze_tables("annotation_picture")
    if media is not None:
        # They are stored all at once, since which file a path means can depend on the other paths.
        pictures = store_pictures(project, list(table.images()), media, progress)
        table.add_pictures(pictures)
        warnings = pictures.warnings(had_media=True)
        if table.takes_marks_from_media:
            store_people(project, _people_in(media, pictures, warnings), pictures, sub_progress(progress, 1, 1))
        return Counter(images_added=pictures.files_added, text_only=0), warnings, pictures.faults
    faults: dict[str, str] = {}
    examples, lacking = [], 0
    for paths in chunked(table.images(), 5000):
        progress(0, "Storing the pictures' paths")
        pictures = store_pictures(project, paths, None, no_progress)
        table.add_pictures(pictures)
        faults |= pictures.faults
        examples += sorted(pictures.text_only)[:1]
        lacking += len(pictures.text_only)
    return Counter(images_added=0, text_only=0), text_only_warnings(lacking, examples, had_media=False), faults


def _people_in(media: MediaSource, pictures: StoredPictures, warnings: list[str]) -> list[Person]:
    """Return the marks for these pictures, from any GazeFollow annotation file that came with the images."""
    people = []
    for name in media.names:
        file_name = name.rpartition("/")[2].lower()
        if "annotation" in file_name and file_name.endswith((".txt", ".csv", ".tsv", ".xlsx")):
            try:
                people += read_gazefollow(io.BytesIO(media.read(name))).people
            except FormatError as error:
                warnings.append(f"{name} was not read as gaze marks: {error}")
    return [person for person in people if person.image in pictures.ids]
