"""Importing vfd.tsv as existing utterances and responses, each once however often its file is imported.

The whole table is first staged on disk. It is then screened and stored a chunk at a time.
"""

import hashlib
import io
import json
import math
import pickle
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby, starmap
from operator import attrgetter, itemgetter
from typing import Any, BinaryIO, NamedTuple

from django.db import transaction
from django.db.models import Max

from annotation.importing.gazefollow import store_people
from annotation.importing.pictures import StoredPictures, store_pictures, text_only_warnings
from annotation.importing.speakers import CROWDED, SpeakerMatcher
from annotation.kinds import ResponseKind, UtteranceKind
from crowd import sql
from crowd.filters.hits import current_rule_set, matcher_for
from crowd.imports import MAX_PROBLEMS_LISTED, ImportReport, bulk_insert
from crowd.imports.bulk_insert import NewAnswers, ScreenedAnswer, answer_ids_by_import_key, screen_answer
from crowd.models import RuleSet
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT, erased_text_finder
from formats.errors import FormatError, Problem
from formats.gazefollow import Person, read_gazefollow
from formats.media_sources import MediaSource
from formats.tables import no_usable_row
from formats.vfd import VfdRow, vfd_rows
from jobs.context import Progress, no_progress, sub_progress
from jobs.files import chunked, scratch_database
from projects.actions import lock_project
from projects.models import Project

ROWS_AT_ONCE = 2000
_STAGED_AT_ONCE = 5000

_PICTURES_OF_IMAGES = """
    SELECT value, is_alone, picture_id, is_text_only FROM json_each(?)
    CROSS JOIN images ON images.image = value LEFT JOIN pictures ON pictures.image = value
"""
_COUNT_OCCURRENCE = "INSERT INTO occurrences VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"

_ITEMS_OF_UTTERANCES = """
    SELECT i.source_id, i.id, i.kind, (SELECT item_id FROM crowd_answer WHERE id = i.source_id), (
        SELECT eye_x FROM annotation_speaker WHERE item_id = (SELECT item_id FROM crowd_answer WHERE id = i.source_id)
    ) FROM crowd_item i WHERE i.source_id {among}
"""
_SPEAKERS_OF_PICTURES = """
    SELECT item_id, picture_id, CAST(source_ids AS TEXT), photo_id FROM annotation_speaker WHERE picture_id {among}
"""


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


class StagedRows(ABC):
    """A file's rows in a scratch database, with the problems of those that were left out."""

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


class StagedTable(StagedRows):
    """A vfd table on disk, with what only the whole file can say about each row."""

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


class ScreenedChunk:
    """Some rows, with all that can be worked out from them before the project's lock is taken."""

    def __init__(self, rule_set: RuleSet, rows: Sequence[StagedRow]) -> None:
        self.rule_set, matcher = rule_set, matcher_for(rule_set)
        self.utterances: dict[str, tuple[StagedUtterance, ScreenedAnswer]] = {}
        # For each row: its utterance's key, and its response's key and answer if it has one.
        self.responses: list[tuple[str, str, ScreenedAnswer | None]] = []
        self.text_only = 0
        for utterance, own in groupby(rows, key=itemgetter(0)):
            key = utterance_key(utterance.image, utterance.gf_id, utterance.text)
            self.utterances[key] = utterance, screen_answer(matcher, UtteranceKind.name, {"text": utterance.text})
            for _, verbal, non_verbal, _, occurrence in own:
                self.text_only += utterance.is_text_only
                data = {"verbal": verbal, "non_verbal": non_verbal}
                answer = screen_answer(matcher, ResponseKind.name, data) if verbal or non_verbal else None
                self.responses.append((key, response_key(key, verbal, non_verbal, occurrence), answer))


class TwinCounter:
    """Counts the items to which a file adds an answer while it lacks an earlier one, as a corrected file would."""

    def __init__(self, project: Project, database: sqlite3.Connection) -> None:
        self._database = database
        self.last_earlier_id = project.answer_set.aggregate(last=Max("pk", default=0))["last"]
        database.executescript("CREATE TABLE rivals (id PRIMARY KEY, item); CREATE TABLE repeated (id PRIMARY KEY)")

    def note(self, repeated_ids: Collection[int], answered_item_ids: Collection[int]) -> None:
        if not self.last_earlier_id:
            return
        statement = "SELECT id, item_id, import_key FROM crowd_answer WHERE item_id {among}"
        answers = sql.fetch_among(statement, answered_item_ids)
        rivals = [(one, item_id) for one, item_id, key in answers if key and one <= self.last_earlier_id]
        self.note_rivals(rivals)
        self._database.executemany("INSERT OR IGNORE INTO repeated VALUES (?)", zip(repeated_ids))

    def note_rivals(self, rivals: Iterable[tuple[int, int]]) -> None:
        """Note earlier answers, each with its item, that the file's new ones may correct."""
        self._database.executemany("INSERT OR IGNORE INTO rivals VALUES (?, ?)", rivals)

    def count(self) -> int:
        statement = "SELECT COUNT(DISTINCT item) FROM rivals WHERE id NOT IN (SELECT id FROM repeated)"
        return int(self._database.execute(statement).fetchone()[0])


class AnswerImporter:
    """Stores one file's rows, a chunk at a time, each under the project's lock."""

    def __init__(self, project: Project, twins: TwinCounter) -> None:
        self._matcher, self._twins = SpeakerMatcher(project), twins
        self.counts = Counter(utterances_added=0, responses_added=0, already_imported=0, without_gaze=0)
        # Ids rise, so an utterance with this one or a higher came with this file.
        self._first_added = math.inf

    def add(self, chunk: ScreenedChunk) -> NewAnswers:
        """Store a chunk's utterances, and return the responses that are still to be stored."""
        utterances = self._utterances(chunk)
        derived = sql.fetch_among(_ITEMS_OF_UTTERANCES, utterances.values())
        items = {source: (item_id, eye) for source, item_id, kind, _, eye in derived if kind == ResponseKind.name}
        note_rows(ITEMS, known=[speaker_id for _, _, _, speaker_id, _ in derived])
        # Only an utterance from an earlier import can have responses that are known.
        earlier = [key for utterance, key, _ in chunk.responses if utterances[utterance] < self._first_added]
        known = answer_ids_by_import_key(chunk.rule_set.project_id, earlier) if earlier else {}
        new, without_gaze, already_imported = {}, 0, len(known)
        for utterance, key, answer in chunk.responses:
            item_id, eye = items[utterances[utterance]]
            without_gaze += eye is None
            if answer is None:
                already_imported += utterances[utterance] < self._first_added
            elif key not in known:
                new[key] = item_id, answer
        self.counts.update(responses_added=len(new), already_imported=already_imported, without_gaze=without_gaze)
        note_rows(ANSWERS, known=known.values())
        self._twins.note(known.values(), {item_id for item_id, _ in new.values()} if earlier else ())
        return new

    def _utterances(self, chunk: ScreenedChunk) -> dict[str, int]:
        """Store the chunk's new utterances, and return the ids of all by key. A known one keeps its speaker."""
        known = answer_ids_by_import_key(chunk.rule_set.project_id, chunk.utterances)
        new = {key: row for key, (row, _) in chunk.utterances.items() if key not in known}
        matcher = self._matcher
        named = _named_speakers({row.picture_id for row in new.values() if not matcher.holds(row.picture_id)})
        speaker_ids = {key: pk for key, row in new.items() if (pk := named.get((row.picture_id, row.gf_id)))}
        unnamed = {key: row for key, row in new.items() if key not in speaker_ids}
        matcher.load({row.picture_id for row in unnamed.values()})
        speakers = {key: matcher.named(row.picture_id, row.gf_id, row.is_alone) for key, row in unnamed.items()}
        matcher.save()
        speaker_ids |= {key: speaker.pk for key, speaker in speakers.items()}
        answers = {key: (speaker_ids[key], answer) for key, (_, answer) in chunk.utterances.items() if key in new}
        added = bulk_insert.store_answers(chunk.rule_set, UtteranceKind.name, answers)
        self._first_added = min([self._first_added, *added.values()])
        self.counts["utterances_added"] += len(new)
        note_rows(ANSWERS, known=known.values())
        self._twins.note(known.values(), set(speaker_ids.values()))
        return known | added


def _named_speakers(picture_ids: Collection[int]) -> dict[tuple[int, str], int]:
    """Return speakers' keys by picture and id. It spares the usual row the cost of making a model.

    Crowded pictures are left to the matcher, which reads them once and not for every chunk.
    """
    named, speakers_in = {}, Counter[int]()
    for speaker_id, picture_id, source_ids, photo_id in sql.fetch_among(_SPEAKERS_OF_PICTURES, picture_ids):
        if photo_id is None:
            speakers_in[picture_id] += 1
            for source_id in json.loads(source_ids):
                named[picture_id, source_id] = speaker_id
    crowding = speakers_in | Counter(picture_id for picture_id, _ in named)
    return {(picture, name): pk for (picture, name), pk in named.items() if crowding[picture] < CROWDED}


def utterance_key(image: str, gf_id: str, utterance: str) -> str:
    return _digest(f"{image}\0{gf_id}\0{utterance}")


def response_key(of_utterance: str, verbal: str | None, non_verbal: str | None, occurrence: int) -> str:
    of_texts = _digest("\0".join((_dashed(of_utterance), verbal or "", non_verbal or "")))
    return _digest(f"{_dashed(of_texts)}\0{occurrence}")


def import_key(*parts: object) -> str:
    return _digest("\0".join(map(str, parts)))


def _digest(text: str) -> str:
    """Return a UUID in hex. Stored answers are known by these keys, so their formulas can never change."""
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _dashed(key: str) -> str:
    return f"{key[:8]}-{key[8:12]}-{key[12:16]}-{key[16:20]}-{key[20:]}"


def import_vfd(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    encoding: str = "",
    passed_over: Collection[int] = (),
) -> ImportReport:
    with scratch_database() as database:
        table = StagedTable(database, file, encoding, progress, erased_text_finder(project))
        twins = TwinCounter(project, database)
        total, split = table.rows + table.bad_rows, 0.6 if media else 0.1
        counts, warnings, faults = store_staged_pictures(project, table, media, sub_progress(progress, 0, split))
        counts.update(_store_rows(project, table, twins, faults, set(passed_over), sub_progress(progress, split, 1)))
        if twin_count := twins.count():
            counts["twins"] = twin_count
    if without_gaze := counts["without_gaze"]:
        warnings.append(
            f"{without_gaze:,} {'row has' if without_gaze == 1 else 'rows have'} no eye and gaze points yet. "
            "Import their gaze table to add them. Where a picture has several people, its ids must match gf_id."
        )
    return ImportReport({"rows": total, **counts}, table.problems, warnings, table.bad_rows)


def _store_rows(
    project: Project,
    table: StagedTable,
    twins: TwinCounter,
    faults: Mapping[str, str],
    passed_over: set[int],
    progress: Progress,
) -> Counter[str]:
    store = AnswerImporter(project, twins)
    bulk_insert.analyze_tables("annotation_picture", "annotation_speaker")
    wanted = (row for row in table if row[3] not in passed_over) if passed_over else table
    with bulk_insert.background_inserts(ResponseKind.name) as store_responses:
        for done, rows in enumerate(chunked(wanted, ROWS_AT_ONCE)):
            progress(done * ROWS_AT_ONCE / table.rows, "Storing utterances and responses")
            if faults:
                table.add_problems(
                    [Problem(line, faults[one.image]) for one, _, _, line, _ in rows if one.image in faults]
                )
                rows[:] = [row for row in rows if row[0].image not in faults]
            chunk = ScreenedChunk(current_rule_set(project), rows)
            store.counts["text_only"] += chunk.text_only
            with transaction.atomic():
                lock_project(project.pk)
                responses = store.add(chunk)
            # If the rules have changed meanwhile, their job waits for this one, and then reads every answer.
            store_responses(chunk.rule_set, responses)
            if done in (1, 16):
                bulk_insert.analyze_tables("crowd_answer", "crowd_item")
    if table.rows >= bulk_insert.ROWS_WORTH_ANALYZING:
        bulk_insert.analyze_tables("crowd_answer", "crowd_item")
    return store.counts


def store_staged_pictures(
    project: Project, table: StagedRows, media: MediaSource | None, progress: Progress
) -> tuple[Counter[str], list[str], dict[str, str]]:
    """Store the pictures. Return the counts, the warnings, and why some paths' rows cannot be imported."""
    if media is not None:
        # They are stored all at once, since which file a path means can depend on the other paths.
        pictures = store_pictures(project, list(table.images()), media, progress)
        table.add_pictures(pictures)
        warnings = pictures.warnings(had_media=True)
        if isinstance(table, StagedTable):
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
