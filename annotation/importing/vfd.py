"""Importing vfd.tsv as existing utterances and responses, each once however often its file is imported.

The whole table is first staged on disk. It is then screened and stored a chunk at a time.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

from django.db import transaction

from annotation.importing.import_keys import response_key, utterance_key
from annotation.importing.speakers import CROWDED, SpeakerMatcher
from annotation.importing.staging import ROWS_AT_ONCE, store_staged_pictures
from annotation.importing.twins import TwinCounter
from annotation.importing.vfd_staging import StagedRow, StagedTable, StagedUtterance
from annotation.kinds import ResponseKind, UtteranceKind
from crowd import sql
from crowd.filters.hits import current_rule_set, matcher_for
from crowd.imports import ImportReport, bulk_insert
from crowd.imports.bulk_insert import NewAnswers, ScreenedAnswer, answer_ids_by_import_key, screen_answer
from crowd.models import RuleSet
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from crowd.privacy.text_erasure import erased_text_finder
from formats.errors import Problem
from formats.media_sources import MediaSource
from jobs.context import Progress, sub_progress
from jobs.files import chunked, scratch_database
from projects.actions import lock_project
from projects.models import Project

_ITEMS_OF_UTTERANCES = """
    SELECT i.source_id, i.id, i.kind, (SELECT item_id FROM crowd_answer WHERE id = i.source_id), (
        SELECT eye_x FROM annotation_speaker WHERE item_id = (SELECT item_id FROM crowd_answer WHERE id = i.source_id)
    ) FROM crowd_item i WHERE i.source_id {among}
"""
_SPEAKERS_OF_PICTURES = """
    SELECT item_id, picture_id, CAST(source_ids AS TEXT), photo_id FROM annotation_speaker WHERE picture_id {among}
"""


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
