"""Staging any table on disk, where its rows are checked and grouped by person before anything is stored."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

from annotation.importing.import_keys import import_key
from annotation.importing.pictures import CHUNK
from annotation.importing.staging import ROWS_AT_ONCE, StagedRows
from annotation.models import Picture
from crowd.privacy.text_columns import texts_in
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT, erased_text_finder
from formats.any_table import TableRow, match_columns, metadata_json, open_table, parse_columns, table_rows
from formats.errors import Problem
from formats.gazefollow import Person
from formats.images import MAX_SIDE, prepare_image
from formats.media_sources import MediaSource
from formats.tables import no_usable_row
from jobs.context import Progress
from jobs.files import chunked
from projects.models import Project

_LARGEST_COORDINATE = "MAX(eye_x, eye_y, IFNULL(gaze_x, 0), IFNULL(gaze_y, 0))"
_SAME_PERSON = "r.image = p.image AND r.eye_x IS p.eye_x AND r.eye_y IS p.eye_y"
_EXAMPLES = 5


class Details(NamedTuple):
    """What an ImportedRow holds. `metadata` is JSON."""

    source_id: str = ""
    split: str = ""
    metadata: str = "{}"

    def equals(self, other: "Details") -> bool:
        return self[:2] == other[:2] and json.loads(self.metadata) == json.loads(other.metadata)


class StagedPerson(NamedTuple):
    """All the rows that have one picture and one eye point, or none."""

    number: int
    image: str
    # It is None for the rows without points.
    marked: Person | None
    line: int
    # The file has no other marked person in the picture.
    is_alone: bool
    # One of the rows has no utterance.
    has_own_row: bool
    details: Details


class StagedText(NamedTuple):
    """A row that has an utterance."""

    line: int
    image: str
    speaker_id: int
    utterance: str
    verbal: str | None
    non_verbal: str | None
    # Equal rows are different people's responses, so the third of its kind is a response of its own.
    occurrence: int
    details: Details

    @property
    def utterance_key(self) -> str:
        return import_key("table", self.speaker_id, self.utterance)

    def response_key(self, utterance_id: int) -> str:
        return import_key("table", utterance_id, self.verbal or "", self.non_verbal or "", self.occurrence)


class AnyTable(StagedRows):
    """A table on disk, with what only the whole file can say about each row."""

    def __init__(
        self,
        database: sqlite3.Connection,
        project: Project,
        file: BinaryIO,
        progress: Progress,
        encoding: str,
        columns: str,
    ) -> None:
        """Read the whole file, and raise FormatError if no row can be used."""
        super().__init__(database)
        given = parse_columns(columns) if columns else None
        table = open_table(file, encoding, [*given.values()] if given else ())
        self.columns = match_columns(table.header, given)
        self.has_responses = bool(self.columns.keys() & {"verbal", "non_verbal"})
        holds_erased_text = erased_text_finder(project)
        database.execute(f"CREATE TABLE rows ({', '.join(TableRow._fields)})")
        for batch in chunked(table_rows(table, self.columns), ROWS_AT_ONCE):
            if holds_erased_text:
                batch[:] = [_unless_erased(one, holds_erased_text) for one in batch]
            rows = [one for one in batch if isinstance(one, TableRow)]
            database.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * len(TableRow._fields))})", rows)
            self.rows += len(rows)
            self.add_problems([one for one in batch if isinstance(one, Problem)])
            progress(0, f"Read {self.rows:,} rows")
        self.total = self.rows + self.bad_rows
        self.run_script(
            progress,
            """
            CREATE INDEX rows_by_person ON rows (image, eye_x, eye_y);
            CREATE TABLE pictures (image TEXT PRIMARY KEY, picture_id, is_text_only) WITHOUT ROWID;
            """,
        )
        self.require_rows()

    def pass_over(self, lines: Collection[int]) -> None:
        self._database.execute(
            "DELETE FROM rows WHERE line IN (SELECT value FROM json_each(?))", [json.dumps([*lines])]
        )

    def require_rows(self) -> None:
        if not self.count("1"):
            raise no_usable_row(self.problems)

    def count(self, condition: str) -> int:
        return int(self._database.execute(f"SELECT COUNT(*) FROM rows WHERE {condition}").fetchone()[0])

    def images(self) -> Iterator[str]:
        statement = "SELECT image FROM rows WHERE image > '' GROUP BY image ORDER BY MIN(rowid)"
        return (image for (image,) in self._database.execute(statement))

    def leave_out(self, cause: str, condition: str, *parameters: object) -> None:
        found = self._database.execute(f"SELECT line FROM rows WHERE {condition}", parameters)
        for lines in chunked(found, ROWS_AT_ONCE):
            self.add_problems([Problem(line, cause) for (line,) in lines])
        self._database.execute(f"DELETE FROM rows WHERE {condition}", parameters)

    def choose_unit(self, named: str) -> str:
        """Return whether the points are fractions or pixels, as most rows show, and leave out the rows that differ."""
        large, small = f"{_LARGEST_COORDINATE} > 1", f"{_LARGEST_COORDINATE} <= 1"
        unit = named or ("pixels" if self.count(f"{_LARGEST_COORDINATE} >= 2") > self.count(small) else "fractions")
        if unit == "fractions":
            self.leave_out("A point is above 1, but the file's points are read as fractions of the picture.", large)
        elif not named:
            self.leave_out("The points look like fractions, but most of the file's are pixels.", small)
        self.require_rows()
        return unit

    def convert_pixels(self, project: Project, media: MediaSource | None, progress: Progress) -> None:
        """Turn the points into fractions of each picture as it was uploaded."""
        of_picture = "image = ? AND eye_x IS NOT NULL"
        self._database.execute("CREATE TABLE marked AS SELECT DISTINCT image FROM rows WHERE eye_x IS NOT NULL")
        for paths in chunked((path for (path,) in self._database.execute("SELECT image FROM marked")), CHUNK):
            pictures = {one.path: one for one in project.pictures.filter(path__in=paths)}
            for path in paths:
                progress(0, "Turning pixels into fractions")
                if not (size := path in pictures and _source_size(pictures[path], media)):
                    cause = f"The points are pixels, so the size of {path} is needed. Import it with its image."
                    self.leave_out(cause, of_picture, path)
                    continue
                width, height = size
                outside = f"(eye_x > {width} OR gaze_x > {width} OR eye_y > {height} OR gaze_y > {height})"
                cause = f"A point is outside {path}, which has {width} × {height} pixels."
                self.leave_out(cause, f"{of_picture} AND {outside}", path)
                self._database.execute(
                    f"""
                    UPDATE rows SET eye_x = eye_x / {width}, gaze_x = gaze_x / {width},
                        eye_y = eye_y / {height}, gaze_y = gaze_y / {height} WHERE {of_picture}
                    """,
                    [path],
                )

    def find_people(self, progress: Progress) -> None:
        """Group the rows by person. Call it once no more rows are left out."""
        self.run_script(
            progress,
            """
            CREATE TABLE people AS SELECT image, eye_x, eye_y, ROUND(AVG(gaze_x), 12) AS gaze_x,
                ROUND(AVG(gaze_y), 12) AS gaze_y, MIN(line) AS line, COUNT(eye_x) OVER picture AS marked,
                IIF(image > '' AND MIN(NULLIF(split, '')) = MAX(split), MAX(split), '') AS only_split
            FROM rows GROUP BY image, eye_x, eye_y WINDOW picture AS (PARTITION BY image)
            ORDER BY MIN(MIN(line)) OVER picture, eye_x IS NULL, MIN(line);
            CREATE INDEX people_by_eye ON people (image, eye_x, eye_y);
            CREATE TABLE speakers (person INTEGER PRIMARY KEY, speaker_id);
            """,
        )

    def people(self) -> Iterator[StagedPerson]:
        """Yield the people a picture at a time, those with points first."""
        statement = f"""
            SELECT p.rowid, p.image, p.eye_x, p.eye_y, p.gaze_x, p.gaze_y, p.line, marked,
                r.utterance IS NULL, r.source_id, r.split, r.metadata
            FROM people p JOIN rows r ON {_SAME_PERSON} ORDER BY p.rowid, r.rowid
        """
        for columns, rows in groupby(self._database.execute(statement), key=lambda row: row[:8]):
            number, image, eye_x, eye_y, gaze_x, gaze_y, line, marked = columns
            gaze = None if gaze_x is None else (gaze_x, gaze_y)
            person = None if eye_x is None else Person(image, (eye_x, eye_y), gaze, (), line)
            has_own_row, details = _details_of_person(map(itemgetter(slice(8, None)), rows))
            # Utterances without a picture share one speaker, and nothing else.
            yield StagedPerson(number, image, person, line, marked <= 1, has_own_row, details if image else Details())

    def lines_of(self, person: StagedPerson) -> list[int]:
        statement = f"SELECT r.line FROM people p JOIN rows r ON {_SAME_PERSON} WHERE p.rowid = ? ORDER BY r.line"
        return [line for (line,) in self._database.execute(statement, [person.number])]

    def picture_ids(self, paths: Collection[str]) -> dict[str, int]:
        statement = "SELECT image, picture_id FROM pictures WHERE image IN (SELECT value FROM json_each(?))"
        return dict(self._database.execute(statement, [json.dumps([*paths])]))

    def add_speakers(self, speaker_by_person: Mapping[int, int]) -> None:
        self._database.executemany("INSERT INTO speakers VALUES (?, ?)", speaker_by_person.items())

    def texts(self) -> Iterator[StagedText]:
        """Yield the rows that have an utterance, and whose person has been given a speaker."""
        statement = f"""
            SELECT r.line, r.image, speaker_id, utterance, verbal, non_verbal, ROW_NUMBER() OVER (
                PARTITION BY speaker_id, utterance, verbal, non_verbal, source_id ORDER BY r.rowid
            ), source_id, IIF(split = '', only_split, split), metadata
            FROM rows r JOIN people p ON {_SAME_PERSON} JOIN speakers ON person = p.rowid
            WHERE utterance IS NOT NULL ORDER BY r.rowid
        """
        return (StagedText._make([*row[:-3], Details(*row[-3:])]) for row in self._database.execute(statement))

    def in_several_splits(self, project: Project) -> tuple[int, list[str]]:
        """Count the file's pictures to which the project's rows give several splits, and describe the first few."""
        self._database.execute("CREATE TABLE splits (picture, image, split, PRIMARY KEY (picture, image, split))")
        rows = project.imported_rows.exclude(split="").exclude(item__removed=True)
        for way in ("item__speaker", "answer__item__speaker", "answer__item__root__item__speaker"):
            columns = f"{way}__picture__content_hash", f"{way}__picture__path", "split"
            found = rows.filter(**{f"{way}__picture__path__gt": ""}).values_list(*columns).distinct()
            self._database.executemany(
                "INSERT OR IGNORE INTO splits VALUES (?, ?, ?)",
                ((pixels or path, path, split) for pixels, path, split in found.iterator()),
            )
        statement = """
            SELECT GROUP_CONCAT(DISTINCT image), GROUP_CONCAT(DISTINCT split), COUNT(*) OVER () FROM splits
            GROUP BY picture HAVING COUNT(DISTINCT split) > 1 AND MAX(image IN (SELECT image FROM pictures))
            ORDER BY 1 LIMIT ?
        """
        first = self._database.execute(statement, [_EXAMPLES]).fetchall()
        examples = [f"{images} ({' and '.join(sorted(splits.split(',')))})" for images, splits, _ in first]
        return (first[0][2] if first else 0), examples


def _unless_erased(row: TableRow | Problem, holds_erased_text: Callable[[str], bool]) -> TableRow | Problem:
    if isinstance(row, Problem):
        return row
    texts = texts_in([row.source_id, row.utterance, row.verbal, row.non_verbal, json.loads(row.metadata)])
    return Problem(row.line, HOLDS_ERASED_TEXT) if any(map(holds_erased_text, texts)) else row


def _source_size(picture: Picture, media: MediaSource | None) -> tuple[int, int] | None:
    if picture.source_width and picture.source_height:
        return picture.source_width, picture.source_height
    if not picture.width or not picture.height:
        return None
    # An earlier version stored it without noting that size.
    if max(picture.width, picture.height) < MAX_SIDE:
        return picture.width, picture.height
    if not media or not (name := media.find(picture.path)):
        return None
    width, height = prepare_image(media.read(name)).source_size
    Picture.objects.filter(pk=picture.pk).update(source_width=width, source_height=height)
    return width, height


def _details_of_person(rows: Iterator[tuple[Any, ...]]) -> tuple[bool, Details]:
    """Return the details of a person's first row without an utterance, or else those on which all their rows agree."""
    ids, splits, shared = set[str](), set[str](), None
    for is_own, source_id, split, metadata in rows:
        if is_own:
            return True, Details(source_id, split, metadata)
        if len(ids) < 2:
            ids.add(source_id)
        splits.add(split)
        if shared is None:
            shared = json.loads(metadata)
        elif shared:
            values = json.loads(metadata)
            shared = {name: value for name, value in shared.items() if name in values and values[name] == value}
    source_id, split = (min(some) if len(some) == 1 else "" for some in (ids, splits - {""}))
    return False, Details(source_id, split, metadata_json(shared))
