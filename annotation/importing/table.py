"""Importing any table: its pictures, speakers, utterances and responses, each with its id, split and other columns.

The whole table is first staged on disk. It is then stored a chunk at a time, and each thing once.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

from django.db import transaction

from annotation.gaze import GazeKind
from annotation.importing.pictures import CHUNK, ROWS, store_pictures
from annotation.importing.speakers import MarkOutcome, SpeakerMatcher
from annotation.importing.vfd import ROWS_AT_ONCE, StagedRows, TwinCounter, import_key, store_staged_pictures
from annotation.kinds import ResponseKind, UtteranceKind
from annotation.models import Photo, Picture, Speaker
from crowd import sql
from crowd.filters.hits import current_rule_set, matcher_for
from crowd.imports import ImportReport, bulk_insert
from crowd.imports.bulk_insert import ScreenedAnswer, screen_answer
from crowd.models import ImportedRow, Item, RuleSet
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from crowd.privacy.text_columns import texts_in
from crowd.privacy.text_erasure import HOLDS_ERASED_TEXT, erased_text_finder
from formats.any_table import TableRow, match_columns, open_table, parse_columns, table_rows
from formats.errors import Problem
from formats.gazefollow import Person
from formats.images import MAX_SIDE, prepare_image
from formats.media_sources import MediaSource
from formats.tables import no_usable_row
from jobs.context import Progress, no_progress, sub_progress
from jobs.files import chunked, scratch_database
from projects.actions import lock_project
from projects.models import Project

POINT_UNITS = ("fractions", "pixels")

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


# Details after the item and the answer that they belong to.
OwnedDetails = tuple[int | None, int | None, Details]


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


def key_with_id(key: str, source_id: str) -> str:
    """Return the key of a row whose plain key belongs to an equal row with another id."""
    return import_key(key, source_id)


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
    return False, Details(source_id, split, json.dumps(shared, ensure_ascii=False))


def stored_details(column: str, ids: Collection[int]) -> dict[int, tuple[int, Details]]:
    """Return the id and the details of each ImportedRow, by its `item_id` or its `answer_id`."""
    statement = f"""
        SELECT {column}, id, source_id, split, CAST(metadata AS TEXT) FROM crowd_importedrow WHERE {column} {{among}}
    """
    return {owner: (row_id, Details(*rest)) for owner, row_id, *rest in sql.fetch_among(statement, ids)}


def add_rows(project: Project, rows: Sequence[OwnedDetails]) -> Sequence[int]:
    """Store the details of each item and answer, and return the new ids."""
    ids, columns = sql.reserve_ids("crowd_importedrow", len(rows)), ["item_id", "answer_id", *Details._fields]
    values = [(item_id, answer_id, *details) for item_id, answer_id, details in rows]
    sql.insert_many("crowd_importedrow", ids, {"project_id": project.pk}, columns, values)
    return ids


class _TableImporter:
    """Stores one file's people and texts, a chunk at a time, each under the project's lock."""

    def __init__(self, project: Project, table: AnyTable, twins: TwinCounter) -> None:
        self._project, self._table, self._twins = project, table, twins
        self.matcher = SpeakerMatcher(project)
        self.counts = Counter(speakers_added=0, utterances_added=0, responses_added=0, already_imported=0)
        # Rows whose other gaze point, or whose other id, split or metadata, is not stored.
        self.other_gaze = self.other_details = 0
        self._last_earlier_answer = twins.last_earlier_id

    def add_people(self, people: Sequence[StagedPerson]) -> None:
        picture_ids, matcher = self._table.picture_ids({one.image for one in people}), self.matcher
        matcher.load(set(picture_ids.values()))
        speakers = []
        for person in people:
            picture_id = picture_ids[person.image]
            if person.marked:
                outcome = matcher.mark(picture_id, person.marked, person.is_alone)
                speaker, is_new = matcher.at(picture_id, person.marked.eye), outcome == MarkOutcome.ADDED
                self.other_gaze += outcome == MarkOutcome.OTHER_GAZE
            else:
                speaker = matcher.whole_picture(picture_id)
                is_new = speaker.pk is None
            self.counts["speakers_added"] += is_new and bool(person.image)
            self.counts["already_imported"] += person.has_own_row and not is_new
            speakers.append(speaker)
        matcher.save()
        pairs = list(zip(people, speakers, strict=True))
        note_rows(ITEMS, known=[speaker.pk for speaker in speakers])
        self._table.add_speakers({person.number: speaker.pk for person, speaker in pairs})
        photos = self._photos([one for person, one in pairs if person.has_own_row and not person.marked])
        rows: list[OwnedDetails] = []
        for person, speaker in pairs:
            rows.append((speaker.pk, None, person.details))
            if not person.marked and speaker.picture_id in photos:
                rows.append((photos[speaker.picture_id], None, person.details))
        self._add_details("item_id", rows, own={speaker.pk for person, speaker in pairs if person.has_own_row})

    def _photos(self, speakers: Sequence[Speaker]) -> dict[int, int]:
        """Let gaze batches take the pictures that came alone, and return their items by picture."""
        known = dict(
            Photo.objects.filter(picture__in=[one.picture_id for one in speakers]).values_list("picture", "pk")
        )
        unmarked = [one.picture_id for one in speakers if one.eye_x is None and one.picture_id not in known]
        pictures = list(Picture.objects.filter(pk__in=unmarked).exclude(storage_name="").order_by("pk"))
        items = Item.objects.bulk_create(Item(project=self._project, kind=GazeKind.name) for _ in pictures)
        new = Photo.objects.bulk_create(
            Photo(item=item, picture=one) for item, one in zip(items, pictures, strict=True)
        )
        note_rows(ITEMS, added=[one.pk for one in new], known=known.values())
        return known | {one.picture_id: one.pk for one in new}

    def add_texts(
        self, rule_set: RuleSet, texts: Sequence[StagedText], screened: Sequence[Sequence[ScreenedAnswer]]
    ) -> None:
        """Store rows with an utterance. `screened` has each row's utterance, and then its response if it has one."""
        wanted = [
            (text.utterance_key, text.speaker_id, text, own[0]) for text, own in zip(texts, screened, strict=True)
        ]
        # Where a table has responses, an id is a response's, and so does not tell utterances apart.
        utterance_ids = self._add_answers(rule_set, UtteranceKind.name, wanted, not self._table.has_responses)
        statement = "SELECT source_id, id FROM crowd_item WHERE source_id {among}"
        item_of = dict(sql.fetch_among(statement, set(utterance_ids)))
        rows = list(zip(texts, screened, utterance_ids, strict=True))
        unanswered = {one for _, own, one in rows if len(own) == 1}
        self.counts["already_imported"] += sum(
            len(own) == 1 and one <= self._last_earlier_answer for _, own, one in rows
        )
        details = [(item_of[one], one, text.details) for text, _, one in rows]
        self._add_details("answer_id", details, own=set() if self._table.has_responses else unanswered)

        wanted = [(text.response_key(one), item_of[one], text, own[1]) for text, own, one in rows if len(own) > 1]
        response_ids = self._add_answers(rule_set, ResponseKind.name, wanted, True)
        self.counts["already_imported"] += sum(one <= self._last_earlier_answer for one in response_ids)
        responses = [(None, one, text.details) for (_, _, text, _), one in zip(wanted, response_ids, strict=True)]
        self._add_details("answer_id", responses, own=set(response_ids))

    def _add_answers(
        self,
        rule_set: RuleSet,
        kind: str,
        wanted: Sequence[tuple[str, int, StagedText, ScreenedAnswer]],
        ids_tell_apart: bool,
    ) -> list[int]:
        """Store the answers that the project lacks, and return each one's id. Each comes with its key and its item."""
        own_keys = [key_with_id(key, text.details.source_id) for key, _, text, _ in wanted]
        known = bulk_insert.answer_ids_by_import_key(self._project.pk, {*own_keys, *(one[0] for one in wanted)})
        details = stored_details("answer_id", known.values())
        id_by_key = {key: details[one][1].source_id if one in details else "" for key, one in known.items()}
        keys, new = [], {}
        for (key, item_id, text, answer), own_key in zip(wanted, own_keys, strict=True):
            source_id = text.details.source_id
            if own_key in id_by_key or (ids_tell_apart and source_id and id_by_key.get(key, "") not in ("", source_id)):
                key = own_key
            if key not in id_by_key:
                new[key] = item_id, answer
            id_by_key[key] = id_by_key.get(key) or source_id
            keys.append(key)
        repeated = {known[key] for key in keys if key in known}
        note_rows(ANSWERS, known=repeated)
        self._note_twins(repeated, [(item_id, text) for key, item_id, text, _ in wanted if key in new])
        self.counts[f"{kind}s_added"] += len(new)
        ids = known | bulk_insert.store_answers(rule_set, kind, new)
        return [ids[key] for key in keys]

    def _note_twins(self, repeated_ids: Collection[int], added: Sequence[tuple[int, StagedText]]) -> None:
        """Note the earlier answers that new rows may correct: those with the same id, or any if a row has none."""
        self._twins.note(
            repeated_ids, {item_id for item_id, text in added if text.image and not text.details.source_id}
        )
        named = {(item_id, text.details.source_id) for item_id, text in added if text.details.source_id}
        if named and self._last_earlier_answer:
            item_ids, source_ids = map(set, zip(*named, strict=True))
            rows = ImportedRow.objects.filter(
                answer__item__in=item_ids, source_id__in=source_ids, answer__lte=self._last_earlier_answer
            )
            found = rows.values_list("answer", "answer__item", "source_id")
            self._twins.note_rivals((answer, item) for answer, item, source_id in found if (item, source_id) in named)

    def _add_details(self, column: str, rows: Sequence[OwnedDetails], own: Collection[int]) -> None:
        """Store the first details of each item or answer. Those in `own` have a row of the file to themselves."""
        owners = [answer_id or item_id or 0 for item_id, answer_id, _ in rows]
        known = stored_details(column, set(owners))
        new: dict[int, OwnedDetails] = {}
        for owner, (item_id, answer_id, details) in zip(owners, rows, strict=True):
            if details != Details():
                first = known[owner][1] if owner in known else new.setdefault(owner, (item_id, answer_id, details))[2]
                self.other_details += owner in own and first != details and not first.equals(details)
        note_rows(ROWS, added=add_rows(self._project, [*new.values()]), known=[one for one, _ in known.values()])


def import_table(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    encoding: str = "",
    passed_over: Collection[int] = (),
    columns: str = "",
    points: str = "",
) -> ImportReport:
    with scratch_database() as database:
        table = AnyTable(database, project, file, progress, encoding, columns)
        unit, share = table.choose_unit(points), 0.6 if media else 0.1
        table.pass_over(passed_over)
        counts, warnings = _store_pictures(project, table, media, sub_progress(progress, 0, share))
        if unit == "pixels":
            table.convert_pixels(project, media, sub_progress(progress, share, share))
            warnings.append("The points were read as pixels of each picture as it was uploaded.")
        if not passed_over:
            table.require_rows()
        counts["text_only"] = table.count("image IN (SELECT image FROM pictures WHERE is_text_only AND image > '')")
        twins = TwinCounter(project, database)
        importer = _store_rows(project, table, twins, sub_progress(progress, share, 1))
        counts.update(importer.counts)
        if twin_count := twins.count() + importer.matcher.twins:
            counts["twins"] = twin_count
        if "split" in table.columns:
            counts["pictures_in_several_splits"], examples = table.in_several_splits(project)
            warnings += _split_warnings(counts["pictures_in_several_splits"], examples)
    for count, what in ((importer.other_gaze, "gaze point"), (importer.other_details, "id, split or other column")):
        if count:
            warnings.append(
                f"Rows that repeat an earlier one with another {what}: {count:,}. The first stands. To change what an "
                "earlier file gave, import this one again as a corrected file (replace)."
            )
    counts_in_order = {"rows": table.total, **counts}
    return ImportReport(counts_in_order, table.problems, warnings, table.bad_rows, table.columns)


def _store_pictures(
    project: Project, table: AnyTable, media: MediaSource | None, progress: Progress
) -> tuple[Counter[str], list[str]]:
    counts, warnings, faults = store_staged_pictures(project, table, media, progress)
    if table.count("image = ''"):
        nothing = store_pictures(project, [""], None, no_progress)
        table.add_pictures(nothing)
        faults |= nothing.faults
    for path, cause in faults.items():
        table.leave_out(cause, "image = ?", path)
    return counts, warnings


def _store_rows(project: Project, table: AnyTable, twins: TwinCounter, progress: Progress) -> _TableImporter:
    importer = _TableImporter(project, table, twins)
    table.find_people(progress)
    for people in chunked(table.people(), CHUNK):
        progress(0, "Storing speakers")
        with transaction.atomic():
            lock_project(project.pk)
            importer.add_people(people)
    bulk_insert.analyze_tables("annotation_picture", "annotation_speaker")
    for done, texts in enumerate(chunked(table.texts(), ROWS_AT_ONCE)):
        progress(done * ROWS_AT_ONCE / table.rows, "Storing utterances and responses")
        # If the rules change meanwhile, their job waits for this one, and then reads every answer.
        rule_set = current_rule_set(project)
        screened = _screen(rule_set, texts)
        with transaction.atomic():
            lock_project(project.pk)
            importer.add_texts(rule_set, texts, screened)
        if done in (1, 16):
            bulk_insert.analyze_tables("crowd_answer", "crowd_item", "crowd_importedrow")
    return importer


def _screen(rule_set: RuleSet, texts: Sequence[StagedText]) -> list[list[ScreenedAnswer]]:
    matcher, distinct = matcher_for(rule_set), {text.utterance for text in texts}
    utterances = {one: screen_answer(matcher, UtteranceKind.name, {"text": one}) for one in distinct}
    screened = [[utterances[text.utterance]] for text in texts]
    for text, own in zip(texts, screened, strict=True):
        if text.verbal or text.non_verbal:
            own.append(
                screen_answer(matcher, ResponseKind.name, {"verbal": text.verbal, "non_verbal": text.non_verbal})
            )
    return screened


def _split_warnings(count: int, examples: Sequence[str]) -> list[str]:
    if not count:
        return []
    others = f"; and {count - len(examples):,} more" if count > len(examples) else ""
    return [
        f"Pictures that are in more than one split: {'; '.join(examples)}{others}. A release keeps each row's split, "
        "so its splits would share them. To mend that, import the file again as a corrected file (replace)."
    ]
