"""Importing any table: its pictures, speakers, utterances and responses, each with its id, split and other columns.

It is stored from its staged copy a chunk at a time, and each thing once.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import BinaryIO

from django.db import transaction

from annotation.gaze import GazeKind
from annotation.importing.import_keys import import_key
from annotation.importing.pictures import CHUNK, ROWS, store_pictures
from annotation.importing.speakers import MarkOutcome, SpeakerMatcher
from annotation.importing.staging import ROWS_AT_ONCE, store_staged_pictures
from annotation.importing.table_staging import AnyTable, Details, StagedPerson, StagedText
from annotation.importing.twins import TwinCounter
from annotation.kinds import ResponseKind, UtteranceKind
from annotation.models import Photo, Picture, Speaker
from crowd import sql
from crowd.bulk_writes import insert_many, reserve_ids
from crowd.filters.hits import current_rule_set, matcher_for
from crowd.imports import ImportReport, bulk_insert
from crowd.imports.bulk_insert import ScreenedAnswer, screen_answers
from crowd.models import ImportedRow, Item, RuleSet
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from formats.media_sources import MediaSource
from formats.text import is_no_response
from jobs.context import Progress, no_progress, sub_progress
from jobs.files import chunked, scratch_database
from projects.actions import lock_project
from projects.models import Project

POINT_UNITS = ("fractions", "pixels")

# Details after the item and the answer that they belong to.
OwnedDetails = tuple[int | None, int | None, Details]


def key_with_id(key: str, source_id: str) -> str:
    """Return the key of a row whose plain key belongs to an equal row with another id."""
    return import_key(key, source_id)


def stored_details(column: str, ids: Collection[int]) -> dict[int, tuple[int, Details]]:
    """Return the id and the details of each ImportedRow, by its `item_id` or its `answer_id`."""
    statement = f"""
        SELECT {column}, id, source_id, split, CAST(metadata AS TEXT) FROM crowd_importedrow WHERE {column} {{among}}
    """
    return {owner: (row_id, Details(*rest)) for owner, row_id, *rest in sql.fetch_among(statement, ids)}


def add_rows(project: Project, rows: Sequence[OwnedDetails]) -> Sequence[int]:
    """Store the details of each item and answer, and return the new ids."""
    ids, columns = reserve_ids("crowd_importedrow", len(rows)), ["item_id", "answer_id", *Details._fields]
    values = [(item_id, answer_id, *details) for item_id, answer_id, details in rows]
    insert_many("crowd_importedrow", ids, {"project_id": project.pk}, columns, values)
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
        ids = known | bulk_insert.store_answers(rule_set, kind, new).ids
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
    if table.rows >= bulk_insert.ROWS_WORTH_ANALYZING:
        bulk_insert.analyze_tables("crowd_answer", "crowd_item", "crowd_importedrow")
    return importer


def _screen(rule_set: RuleSet, texts: Sequence[StagedText]) -> list[list[ScreenedAnswer]]:
    matcher = matcher_for(rule_set)
    verbal, non_verbal = [text.verbal for text in texts], [text.non_verbal for text in texts]
    utterances = screen_answers(matcher, {"text": [text.utterance for text in texts]})
    responses = screen_answers(matcher, {"verbal": verbal, "non_verbal": non_verbal}, is_no_response)
    return [
        [utterance, response] if text.verbal or text.non_verbal else [utterance]
        for text, utterance, response in zip(texts, utterances, responses, strict=True)
    ]


def _split_warnings(count: int, examples: Sequence[str]) -> list[str]:
    if not count:
        return []
    others = f"; and {count - len(examples):,} more" if count > len(examples) else ""
    return [
        f"Pictures that are in more than one split: {'; '.join(examples)}{others}. A release keeps each row's split, "
        "so its splits would share them. To mend that, import the file again as a corrected file (replace)."
    ]
