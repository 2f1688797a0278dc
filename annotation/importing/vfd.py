"""Importing vfd.tsv as existing utterances and responses, each once however often its file is imported.

The whole table is first staged on disk. It is then screened and stored a chunk at a time.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress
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
from crowd.imports.bulk_insert import NewAnswers, answer_ids_by_import_key, screen_answers
from crowd.models import RuleSet
from crowd.models.imports import ANSWERS, ITEMS, note_rows
from crowd.privacy.text_erasure import erased_text_finder
from formats.errors import Problem
from formats.media_sources import MediaSource
from formats.text import is_no_response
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
    SELECT photo_id, item_id, picture_id, CAST(source_ids AS TEXT), eye_x
    FROM annotation_speaker WHERE picture_id {among}
"""


# A speaker's or a response item's id, and whether the speaker lacks points.
_Target = tuple[int, bool]


class ScreenedChunk:
    """Some rows, with all that can be worked out from them before the project's lock is taken."""

    def __init__(self, rule_set: RuleSet, rows: Sequence[StagedRow]) -> None:
        self.rule_set, matcher = rule_set, matcher_for(rule_set)
        staged, verbal, non_verbal, _, occurrences = zip(*rows, strict=True)
        keys = {one: utterance_key(one.image, one.gf_id, one.text) for one in dict.fromkeys(staged)}
        screened = screen_answers(matcher, {"text": [one.text for one in keys]})
        self.utterances = {key: (one, answer) for (one, key), answer in zip(keys.items(), screened, strict=True)}
        self.text_only = sum([one.is_text_only for one in staged])
        # For each row: its utterance's key, whether it has a response, and that response's key and answer.
        self.utterance_keys = list(map(keys.__getitem__, staged))
        self.has_response = list(map(any, zip(verbal, non_verbal, strict=True)))
        self.response_keys = list(map(response_key, self.utterance_keys, verbal, non_verbal, occurrences))
        self.responses = screen_answers(matcher, {"verbal": verbal, "non_verbal": non_verbal}, is_no_response)


class AnswerImporter:
    """Stores one file's rows, a chunk at a time, each under the project's lock."""

    def __init__(self, project: Project, twins: TwinCounter) -> None:
        self._matcher, self._twins = SpeakerMatcher(project), twins
        self.counts = Counter(utterances_added=0, responses_added=0, already_imported=0, without_gaze=0)
        # Ids rise, so an utterance with this one or a higher came with this file.
        self._first_added = math.inf

    def add(self, chunk: ScreenedChunk) -> NewAnswers:
        """Store a chunk's utterances, and return the responses that are still to be stored."""
        project_id = chunk.rule_set.project_id
        stored = answer_ids_by_import_key(project_id, chunk.utterances)
        items = self._add_utterances(chunk, stored) | _items_of_utterances(stored)
        # Only an utterance from an earlier import can have responses that are known.
        earlier = {key for key, answer_id in stored.items() if answer_id < self._first_added}
        asked = list(compress(chunk.response_keys, map(earlier.__contains__, chunk.utterance_keys))) if earlier else []
        known = answer_ids_by_import_key(project_id, asked) if asked else {}
        new, without_gaze, already_imported = {}, 0, len(known)
        rows = zip(chunk.utterance_keys, chunk.has_response, chunk.response_keys, chunk.responses, strict=True)
        for utterance, has_response, key, answer in rows:
            item_id, lacks_points = items[utterance]
            without_gaze += lacks_points
            if not has_response:
                already_imported += utterance in earlier
            elif key not in known:
                new[key] = item_id, answer
        self.counts.update(responses_added=len(new), already_imported=already_imported, without_gaze=without_gaze)
        note_rows(ANSWERS, known=known.values())
        self._twins.note(known.values(), {item_id for item_id, _ in new.values()} if earlier else ())
        return new

    def _add_utterances(self, chunk: ScreenedChunk, stored: Mapping[str, int]) -> dict[str, _Target]:
        """Store the chunk's utterances that are not yet `stored`, and return the response item of each, by key."""
        speakers = self._speakers({key: row for key, (row, _) in chunk.utterances.items() if key not in stored})
        answers = {key: (speakers[key][0], answer) for key, (_, answer) in chunk.utterances.items() if key in speakers}
        added, items = bulk_insert.store_answers(chunk.rule_set, UtteranceKind.name, answers)
        self._first_added = min([self._first_added, *added.values()])
        self.counts["utterances_added"] += len(added)
        speaker_ids = {speaker_id for speaker_id, _ in speakers.values()}
        note_rows(ANSWERS, known=stored.values())
        note_rows(ITEMS, known=speaker_ids)
        self._twins.note(stored.values(), speaker_ids)
        return {key: (items[answer_id, ResponseKind.name], speakers[key][1]) for key, answer_id in added.items()}

    def _speakers(self, utterances: Mapping[str, StagedUtterance]) -> dict[str, _Target]:
        """Return the speaker of each new utterance, by its key. Those that the project lacks are added."""
        matcher = self._matcher
        named = _named_speakers({row.picture_id for row in utterances.values() if not matcher.holds(row.picture_id)})
        found = {key: one for key, row in utterances.items() if (one := named.get((row.picture_id, row.gf_id)))}
        unnamed = {key: row for key, row in utterances.items() if key not in found}
        matcher.load({row.picture_id for row in unnamed.values()})
        matched = {key: matcher.named(row.picture_id, row.gf_id, row.is_alone) for key, row in unnamed.items()}
        matcher.save()
        return found | {key: (speaker.pk, speaker.eye_x is None) for key, speaker in matched.items()}


def _items_of_utterances(stored: Mapping[str, int]) -> dict[str, _Target]:
    """Return the response item of each stored utterance, by key. The utterance keeps its speaker."""
    derived = sql.fetch_among(_ITEMS_OF_UTTERANCES, stored.values()) if stored else []
    note_rows(ITEMS, known=[speaker_id for _, _, _, speaker_id, _ in derived])
    items = {source: (item_id, eye is None) for source, item_id, kind, _, eye in derived if kind == ResponseKind.name}
    return {key: items[answer_id] for key, answer_id in stored.items()}


def _named_speakers(picture_ids: Collection[int]) -> dict[tuple[int, str], _Target]:
    """Return speakers by picture and id. It spares the usual row the cost of making a model.

    Crowded pictures are left to the matcher, which reads them once and not for every chunk.
    """
    speakers = [others for photo_id, *others in sql.fetch_among(_SPEAKERS_OF_PICTURES, picture_ids) if photo_id is None]
    named = {
        (picture_id, source_id): (speaker_id, eye is None)
        for speaker_id, picture_id, source_ids, eye in speakers
        for source_id in json.loads(source_ids)
    }
    crowding = Counter([picture_id for _, picture_id, *_ in speakers]) | Counter([picture for picture, _ in named])
    return {(picture, name): one for (picture, name), one in named.items() if crowding[picture] < CROWDED}


def import_vfd(
    project: Project,
    file: BinaryIO,
    media: MediaSource | None,
    progress: Progress,
    encoding: str = "",
    passed_over: Collection[int] = (),
) -> ImportReport:
    with scratch_database(megabytes=2) as database:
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
        for done, rows in enumerate(_sound_chunks(table, wanted, faults, progress)):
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


def _sound_chunks(
    table: StagedTable, rows: Iterable[StagedRow], faults: Mapping[str, str], progress: Progress
) -> Iterator[list[StagedRow]]:
    """Yield the rows in chunks. One whose picture has a fault becomes a problem of the table instead."""
    for done, chunk in enumerate(chunked(rows, ROWS_AT_ONCE)):
        progress(done * ROWS_AT_ONCE / table.rows, "Storing utterances and responses")
        if faults:
            table.add_problems(
                [Problem(line, faults[one.image]) for one, _, _, line, _ in chunk if one.image in faults]
            )
            chunk[:] = [row for row in chunk if row[0].image not in faults]
        if chunk:
            yield chunk
