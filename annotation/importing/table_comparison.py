"""Comparing a corrected table with a project: its people first, then its utterances, and then its responses.

Texts are paired in a scratch database, since all the utterances without a picture are rivals of one another.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from typing import Any, BinaryIO, NamedTuple

from django.db.models import JSONField, Value
from django.db.models.functions import Cast

from annotation.importing.gazefollow import compare_picture, store_points, with_imported_responses
from annotation.importing.speakers import People, may_get_points
from annotation.importing.table import add_rows, key_with_id, stored_details
from annotation.importing.table_staging import AnyTable, Details, StagedPerson
from annotation.importing.vfd_comparison import store_corrections
from annotation.models import Photo, Speaker
from crowd import sql
from crowd.imports import Comparison, Difference, Outcome
from crowd.kinds import AnswerData
from crowd.models import ImportedRow, Item
from formats.any_table import metadata_json
from jobs.context import Progress
from jobs.files import chunked, scratch_database
from projects.models import Project, Staff

_AT_ONCE = 200

_IMPORTED_ANSWERS = """
    SELECT a.id, a.item_id, a.import_key, CAST(a.data AS TEXT), a.erased,
        (SELECT MIN(id) FROM crowd_item WHERE source_id = a.id AND depth = 0)
    FROM crowd_answer a WHERE a.item_id {among} AND a.import_key IS NOT NULL AND a.id > {after} ORDER BY a.id LIMIT 2000
"""
# `parent` is the item that a text answers. `first` and `second` are an utterance alone, or a response's two texts.
# SQLite uses an index for a comparison only if both columns have one type.
_TABLES = """
    DROP TABLE IF EXISTS given; DROP TABLE IF EXISTS stored;
    CREATE TABLE given (
        name PRIMARY KEY, key, own_key, parent, line, image, first, second, source_id, split, metadata,
        answer INTEGER, is_same_row DEFAULT 0
    );
    CREATE TABLE stored (
        answer INTEGER PRIMARY KEY, key UNIQUE, parent, image, first, second, is_erased, item,
        source_id, split, metadata
    );
    CREATE INDEX given_by_answer ON given (answer);
    CREATE INDEX stored_by_parent ON stored (parent);
"""
_UNPAIRED = "NOT EXISTS (SELECT 1 FROM given taken WHERE taken.answer = stored.answer)"


class _Stored(NamedTuple):
    answer: int
    key: str
    first: str | None
    second: str | None
    is_erased: bool
    # The item that asks for responses to it, if it is an utterance.
    item: int | None
    details: Details


@dataclass
class _Changes:
    """What one comparison stores when it is applied."""

    project: Project
    moved: list[Speaker] = field(default_factory=list)
    corrections: dict[int, AnswerData] = field(default_factory=dict)
    keys: dict[int, str] = field(default_factory=dict)
    # The new details, by the item and the answer that they belong to.
    details: dict[tuple[int | None, int | None], Details] = field(default_factory=dict)

    def __call__(self, actor: Staff) -> None:
        store_points(self.moved, actor)
        store_corrections(actor, self.project, self.corrections, self.keys)
        new = []
        for (item_id, answer_id), details in self.details.items():
            rows = (
                ImportedRow.objects.filter(answer=answer_id) if answer_id else ImportedRow.objects.filter(item=item_id)
            )
            metadata = Cast(Value(details.metadata), JSONField())
            if not rows.update(**details._asdict() | {"metadata": metadata}):
                new.append((item_id, answer_id, details))
        add_rows(self.project, new)


def compare_table(
    project: Project, file: BinaryIO, progress: Progress, encoding: str = "", columns: str = "", points: str = ""
) -> Iterator[Comparison]:
    with scratch_database() as database:
        table = AnyTable(database, project, file, progress, encoding, columns)
        if table.choose_unit(points) == "pixels":
            table.convert_pixels(project, None, progress)
        yield Comparison.of_problems(table.problems)
        table.find_people(progress)
        by_picture = ((path, list(people)) for path, people in groupby(table.people(), attrgetter("image")))
        for chunk in chunked(by_picture, _AT_ONCE):
            progress(0.1, "Comparing speakers")
            yield _compare_people(project, table, dict(chunk))
        texts = _TextComparer(project, table, database, progress)
        yield from texts.compare_utterances()
        if table.has_responses:
            yield from texts.compare_responses()


def _compare_people(project: Project, table: AnyTable, people_in: dict[str, list[StagedPerson]]) -> Comparison:
    """Compare some pictures' people, and give each a speaker. One whom the project lacks gets a negative number."""
    changes = _Changes(project)
    comparison = Comparison(changes)
    path_of = dict(project.pictures.filter(path__in=people_in).values_list("pk", "path"))
    speakers = list(Speaker.objects.filter(picture__in=path_of, photo=None).order_by("pk"))
    stored = stored_details("item_id", [one.pk for one in speakers])
    photos = dict(Photo.objects.filter(picture__in=path_of).values_list("picture", "pk"))
    speakers_in = defaultdict(list)
    for known in speakers:
        speakers_in[path_of[known.picture_id]].append(known)
        # Here a speaker is known by the table's id. This is never saved.
        source_id = stored[known.pk][1].source_id if known.pk in stored else ""
        known.source_ids = [source_id] if source_id else []
    for path, people in people_in.items():
        found = _find_speakers(table, people, speakers_in[path], comparison, changes.moved)
        table.add_speakers({person.number: speaker.pk if speaker else -person.number for person, speaker in found})
        for person, speaker in found:
            if speaker is None or (speaker.pk, None) in changes.details:
                continue
            old = stored[speaker.pk][1] if speaker.pk in stored else Details()
            new = person.details if person.has_own_row else _still_shared(old, person.details)
            if not new.equals(old):
                changes.details[speaker.pk, None] = new
                if not person.marked and speaker.picture_id in photos:
                    changes.details[photos[speaker.picture_id], None] = new
            if person.has_own_row and not new.equals(old):
                comparison.differences.append(Difference(Outcome.CHANGED, person.line, path, *_contrast(old, new)))
            elif person.has_own_row and not person.marked:
                comparison.unchanged += 1
    comparison.item_ids += with_imported_responses(changes.moved)
    return comparison


def _find_speakers(
    table: AnyTable, people: list[StagedPerson], speakers: list[Speaker], comparison: Comparison, moved: list[Speaker]
) -> list[tuple[StagedPerson, Speaker | None]]:
    """Pair one picture's people with its speakers, as an import would. Those in doubt are passed over."""
    index, path, noted = People(0), people[0].image, len(comparison.differences)
    for speaker in speakers:
        index.add(speaker)
    marked = [
        replace(one.marked, ids=(one.details.source_id,) if one.details.source_id else ())
        for one in people
        if one.marked
    ]
    pairs = compare_picture(path, marked, speakers, comparison, moved) if marked else []
    speaker_at = {person.line: speaker for person, speaker in pairs}
    doubts = {one.row: one for one in comparison.differences[noted:] if one.outcome == Outcome.AMBIGUOUS}
    found: list[tuple[StagedPerson, Speaker | None]] = []
    for person in people:
        if doubt := doubts.get(person.line):
            comparison.differences += (replace(doubt, row=line) for line in table.lines_of(person)[1:])
        elif not person.marked:
            found.append((person, index.meant_without_points()))
            if person.has_own_row and found[-1][1] is None:
                comparison.differences.append(Difference(Outcome.ADDED, person.line, path))
        elif person.is_alone and len(speakers) == 1 and may_get_points(speakers[0]):
            found.append((person, speakers[0]))
        else:
            found.append((person, speaker_at.get(person.line)))
    return found


def _still_shared(old: Details, new: Details) -> Details:
    """Correct what a speaker's rows have in common. The file may hold only some of them, so nothing is added."""
    before, after = json.loads(old.metadata), json.loads(new.metadata)
    metadata = {name: after[name] for name in before if name in after}
    return Details(old.source_id and new.source_id, new.split, metadata_json(metadata))


def _contrast(old: Details, new: Details) -> tuple[str, str]:
    """Describe the id, split and columns in which two rows differ."""
    before, after = ({**json.loads(one.metadata), "(id)": one.source_id, "(split)": one.split} for one in (old, new))
    names = [name for name in before | after if before.get(name) != after.get(name)]
    was, now = ("\n".join(f"{name}: {side.get(name, '')}"[:200] for name in names[:10]) for side in (before, after))
    return was, now


def _wording(first: str | None, second: str | None, is_response: bool) -> str:
    return f"{first or '(none)'} / {second or '(none)'}" if is_response else first or ""


class _TextComparer:
    def __init__(self, project: Project, table: AnyTable, database: sqlite3.Connection, progress: Progress) -> None:
        self._project, self._table, self._database, self._progress = project, table, database, progress
        # `names` has the row of `given` that each line belongs to, and `utterances` what became of each utterance.
        database.executescript("""
            CREATE TABLE names (line INTEGER PRIMARY KEY, name); CREATE INDEX names_by_name ON names (name);
            CREATE TABLE utterances (name PRIMARY KEY, answer, item, is_passed_over);
        """)

    def compare_utterances(self) -> Iterator[Comparison]:
        database, ids_tell_apart = self._database, not self._table.has_responses
        database.executescript(_TABLES)
        self._read_project("SELECT DISTINCT speaker_id, image FROM speakers JOIN people p ON person = p.rowid")
        for text in self._table.texts():
            self._progress(0.3, "Comparing utterances")
            key, own_key = text.utterance_key, key_with_id(text.utterance_key, text.details.source_id)
            is_apart = ids_tell_apart or database.execute("SELECT 1 FROM stored WHERE key = ?", [own_key]).fetchone()
            name = own_key if is_apart else key
            database.execute("INSERT INTO names VALUES (?, ?)", [text.line, name])
            self._add_given(
                name, key, own_key, text.speaker_id, text.line, text.image, text.utterance, None, *text.details
            )
        self._pair(ids_tell_apart, ["first"])
        yield from self._comparisons(is_response=False)

    def compare_responses(self) -> Iterator[Comparison]:
        database = self._database
        database.executescript(f"""
            CREATE TABLE parents AS SELECT DISTINCT u.item, image FROM utterances u JOIN given USING (name)
            WHERE u.item AND NOT is_passed_over; {_TABLES}
        """)
        self._read_project("SELECT * FROM parents")
        statement = (
            "SELECT u.rowid, answer, item, is_passed_over FROM names JOIN utterances u USING (name) WHERE line = ?"
        )
        for text in self._table.texts():
            self._progress(0.6, "Comparing responses")
            number, answer_id, item_id, is_passed_over = database.execute(statement, [text.line]).fetchone()
            if (text.verbal or text.non_verbal) and not is_passed_over:
                key = text.response_key(answer_id or -number)
                own_key, wording = key_with_id(key, text.details.source_id), (text.verbal, text.non_verbal)
                self._add_given(
                    own_key, key, own_key, item_id or -number, text.line, text.image, *wording, *text.details
                )
        self._pair(True, ["first", "second"])
        yield from self._comparisons(is_response=True)

    def _add_given(self, *columns: Any) -> None:
        self._database.execute(
            f"INSERT OR IGNORE INTO given VALUES ({', '.join('?' * len(columns))}, NULL, 0)", columns
        )

    def _read_project(self, items_and_images: str) -> None:
        """Copy the imported answers to the items that a query gives."""
        for chunk in chunked(self._database.execute(items_and_images), _AT_ONCE):
            image_of = dict(chunk)
            for answers in _imported_answers(image_of):
                self._progress(0.2, "Reading the project's rows")
                details = stored_details("answer_id", [answer[0] for answer in answers])
                for answer_id, parent, key, text, is_erased, item_id in answers:
                    data, own = json.loads(text), details.get(answer_id, (0, Details()))[1]
                    wording = data.get("text", data.get("verbal")), data.get("non_verbal")
                    self._database.execute(
                        "INSERT INTO stored VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        [
                            answer_id,
                            getattr(key, "hex", key),
                            parent,
                            image_of[parent],
                            *wording,
                            is_erased,
                            item_id,
                            *own,
                        ],
                    )

    def _pair(self, ids_tell_apart: bool, texts: Sequence[str]) -> None:
        """Pair the file's rows with the project's, in each of these ways in turn."""
        same_id, no_id = "given.source_id = stored.source_id", "'' IN (given.source_id, stored.source_id)"
        self._pair_by_key("given.own_key = stored.key")
        for condition in (same_id, no_id) if ids_tell_apart else ("1",):
            self._pair_by_key(f"given.key = stored.key AND {condition}")
        self._pair_by("NULLIF(source_id, '')")
        self._pair_by("json_array(first, second)", interchangeable=True)
        # Where both rows have ids and those differ, they are different rows.
        for column in (*texts, "0"):
            self._pair_by(column, condition=no_id.replace("given", "g").replace("stored", "s"))

    def _pair_by_key(self, condition: str) -> None:
        self._table.run_script(
            self._progress,
            f"""
            UPDATE given SET answer = pairs.answer, is_same_row = 1 FROM (
                SELECT MIN(given.rowid) AS row, stored.answer FROM given JOIN stored ON {condition}
                WHERE given.answer IS NULL AND {_UNPAIRED} GROUP BY stored.answer
            ) AS pairs WHERE given.rowid = pairs.row
            """,
        )

    def _pair_by(self, value: str, interchangeable: bool = False, condition: str = "1") -> None:
        """Pair the rows of one parent that share a value. Unless `interchangeable`, it must be once on each side."""
        columns = f"""
            rowid AS row, parent, source_id, {value} AS value, COUNT(*) OVER alike AS rivals,
            ROW_NUMBER() OVER (alike ORDER BY rowid) AS place
        """
        alike = f"WINDOW alike AS (PARTITION BY parent, {value})"
        self._table.run_script(
            self._progress,
            f"""
            CREATE TABLE g AS SELECT {columns} FROM given WHERE answer IS NULL {alike};
            CREATE TABLE s AS SELECT {columns} FROM stored WHERE {_UNPAIRED} {alike};
            CREATE INDEX s_by_value ON s (parent, value, place);
            UPDATE given SET answer = s.row FROM g JOIN s USING (parent, value, place)
            WHERE given.rowid = g.row AND {condition} AND ({int(interchangeable)} OR g.rivals + s.rivals = 2);
            DROP TABLE g; DROP TABLE s;
            """,
        )

    def _comparisons(self, is_response: bool) -> Iterator[Comparison]:
        database = self._database
        database.executescript(f"""
            DROP TABLE IF EXISTS rivals; CREATE TABLE rivals (parent, source_id, PRIMARY KEY (parent, source_id));
            INSERT OR IGNORE INTO rivals SELECT parent, source_id FROM stored WHERE {_UNPAIRED};
        """)
        found = database.execute("""
            SELECT name, line, g.image, g.first, g.second, g.source_id, g.split, g.metadata, is_same_row,
                EXISTS (SELECT 1 FROM rivals r WHERE r.parent = g.parent AND r.source_id IN ('', g.source_id))
                OR (g.source_id = '' AND EXISTS (SELECT 1 FROM rivals r WHERE r.parent = g.parent)),
                s.answer, s.key, s.first, s.second, is_erased, item, s.source_id, s.split, s.metadata
            FROM given g LEFT JOIN stored s USING (answer) ORDER BY g.rowid
        """)
        for rows in chunked(found, _AT_ONCE):
            self._progress(0.9 if is_response else 0.5, "Listing the differences")
            changes = _Changes(self._project)
            comparison = Comparison(changes)
            for row in rows:
                self._compare(row, is_response, comparison, changes)
            comparison.item_ids += Item.objects.filter(source__in=changes.corrections).values_list("pk", flat=True)
            yield comparison
        for rows in chunked(database.execute(f"SELECT image, first, second FROM stored WHERE {_UNPAIRED}"), _AT_ONCE):
            left = [
                Difference(Outcome.UNMATCHED, None, image, _wording(first, second, is_response))
                for image, first, second in rows
            ]
            yield Comparison(differences=left)

    def _compare(self, row: tuple[Any, ...], is_response: bool, comparison: Comparison, changes: _Changes) -> None:
        name, line, image, first, second, source_id, split, metadata, is_same_row, has_rivals, *of_stored = row
        stored = _Stored._make([*of_stored[:-3], Details(*of_stored[-3:])])
        details, new, cause = Details(source_id, split, metadata), _wording(first, second, is_response), ""
        if stored.answer is None and has_rivals:
            cause = "Several rows differ here, and nothing says which one it corrects. Give each row its id."
        elif stored.is_erased and not is_same_row:
            cause = "The text that it would replace was erased."
        if not is_response:
            self._database.execute(
                "INSERT INTO utterances VALUES (?, ?, ?, ?)", [name, stored.answer, stored.item, bool(cause)]
            )
        if cause:
            lines = (
                [(line,)] if is_response else self._database.execute("SELECT line FROM names WHERE name = ?", [name])
            )
            comparison.differences += (Difference(Outcome.AMBIGUOUS, one, image, "", new, cause) for (one,) in lines)
            return
        if stored.answer is None:
            comparison.differences.append(Difference(Outcome.ADDED, line, image, new=new))
            return
        contrasts = []
        # An admin's correction in the console stands while the file's row is as it was imported.
        if not is_same_row:
            changes.keys[stored.answer] = name
            if (first, second) != (stored.first, stored.second):
                changes.corrections[stored.answer] = (
                    {"verbal": first, "non_verbal": second} if is_response else {"text": first}
                )
                contrasts.append((_wording(stored.first, stored.second, is_response), new))
        if not stored.is_erased and not details.equals(stored.details):
            changes.details[stored.item, stored.answer] = details
            contrasts.append(_contrast(stored.details, details))
        if contrasts:
            was, now = ("\n".join(side) for side in zip(*contrasts, strict=True))
            comparison.differences.append(Difference(Outcome.CHANGED, line, image, was, now))
        else:
            comparison.unchanged += 1


def _imported_answers(item_ids: Collection[int]) -> Iterator[list[tuple[Any, ...]]]:
    """Yield the imported answers to these items, a chunk at a time."""
    after = 0
    while answers := sql.fetch_among(_IMPORTED_ANSWERS.replace("{after}", str(after)), item_ids):
        yield answers
        after = answers[-1][0]
