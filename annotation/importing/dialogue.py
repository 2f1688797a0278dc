"""Storing imported utterances and responses, each once however often its file is imported."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from operator import itemgetter

from annotation.importing.speakers import CROWD, Cast
from annotation.importing.vfd_spool import SpooledRow
from annotation.kinds import ResponseKind, UtteranceKind
from crowd import sql
from crowd.filters.current import matcher_for
from crowd.imported import NewAnswers, Screened, known_answers, screened, store_answers
from crowd.models import RuleSet
from projects.models import Project

_ITEMS_OF_UTTERANCES = """
    SELECT i.source_id, i.id, i.kind, (
        SELECT eye_x FROM annotation_speaker WHERE item_id = (SELECT item_id FROM crowd_answer WHERE id = i.source_id)
    ) FROM crowd_item i WHERE i.source_id {among}
"""
_SPEAKERS_OF_PICTURES = """
    SELECT item_id, picture_id, CAST(source_ids AS TEXT), photo_id FROM annotation_speaker WHERE picture_id {among}
"""


class Chunk:
    """Some rows, with all that can be worked out from them before the project's lock is taken."""

    def __init__(self, rule_set: RuleSet, rows: Sequence[SpooledRow]) -> None:
        self.rule_set, self.rows, matcher = rule_set, rows, matcher_for(rule_set)
        self.utterances: dict[str, tuple[SpooledRow, Screened]] = {}
        # For each row: its utterance's key, and its response's key and answer if it has one.
        self.responses: list[tuple[str, str, Screened | None]] = []
        for (utterance, image, gf_id), own in groupby(rows, key=itemgetter(0, 1, 2)):
            key, group = _key(image, gf_id, utterance), list(own)
            self.utterances[key] = group[0], screened(matcher, UtteranceKind.name, {"text": utterance})
            dashed = _dashed(key)
            for row in group:
                response_key = _key(_dashed(_key(dashed, row.verbal or "", row.non_verbal or "")), row.occurrence)
                data = {"verbal": row.verbal, "non_verbal": row.non_verbal}
                self.responses.append(
                    (key, response_key, screened(matcher, ResponseKind.name, data) if any(data.values()) else None)
                )


class DialogueStore:
    """Takes one file's rows, a chunk at a time, each under the project's lock."""

    def __init__(self, project: Project) -> None:
        self._cast = Cast(project)
        self.counts = Counter(utterances_added=0, responses_added=0, already_imported=0, without_gaze=0)
        # Ids rise, so an utterance with this one or a higher came with this file.
        self._first_added = math.inf

    def add(self, chunk: Chunk) -> NewAnswers:
        """Stores its utterances, and returns the responses that are still to be stored."""
        utterances = self._utterances(chunk)
        derived = sql.fetch_among(_ITEMS_OF_UTTERANCES, utterances.values())
        items = {source: (item_id, eye) for source, item_id, kind, eye in derived if kind == ResponseKind.name}
        # Only an utterance from an earlier import can have responses that are known.
        earlier = [(key, answer) for said, key, answer in chunk.responses if utterances[said] < self._first_added]
        known = known_answers(chunk.rule_set.project_id, [key for key, answer in earlier if answer]) if earlier else {}
        new = {
            key: (items[utterances[said]][0], answer)
            for said, key, answer in chunk.responses
            if answer and key not in known
        }
        self.counts.update(
            responses_added=len(new),
            already_imported=len(known) + sum(answer is None for _, answer in earlier),
            without_gaze=sum(items[utterances[said]][1] is None for said, _, _ in chunk.responses),
        )
        return new

    def _utterances(self, chunk: Chunk) -> dict[str, int]:
        """A known utterance keeps the speaker that it has."""
        known = known_answers(chunk.rule_set.project_id, chunk.utterances)
        new = {key: row for key, (row, _) in chunk.utterances.items() if key not in known}
        cast = self._cast
        named = _named_speakers({row.picture_id for row in new.values() if not cast.holds(row.picture_id)})
        speaker_ids = {key: named.get((row.picture_id, row.gf_id)) for key, row in new.items()}
        unnamed = {key: row for key, row in new.items() if speaker_ids[key] is None}
        cast.load({row.picture_id for row in unnamed.values()})
        speakers = {key: cast.named(row.picture_id, row.gf_id, row.is_alone) for key, row in unnamed.items()}
        cast.save()
        said = {key: (speaker_ids[key] or speakers[key].pk, chunk.utterances[key][1]) for key in new}
        added = store_answers(chunk.rule_set, UtteranceKind.name, said)
        self._first_added = min([self._first_added, *added.values()])
        self.counts["utterances_added"] += len(new)
        return known | added


def _named_speakers(picture_ids: Collection[int]) -> dict[tuple[int, str], int]:
    """Return speakers' keys by picture and id. It spares the usual row the cost of making a model.

    Crowded pictures are left to the cast, which reads them once and not for every chunk.
    """
    rows = [row for row in sql.fetch_among(_SPEAKERS_OF_PICTURES, picture_ids) if row[-1] is None]
    named = {(picture, one): speaker for speaker, picture, ids, _ in rows for one in json.loads(ids)}
    crowding = Counter(picture for _, picture, _, _ in rows) | Counter(picture for picture, _ in named)
    return {key: speaker for key, speaker in named.items() if crowding[key[0]] < CROWD}


def _key(*parts: object) -> str:
    """A UUID in hex. Stored answers are known by these, so they can never change."""
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=16).hexdigest()


def _dashed(key: str) -> str:
    return f"{key[:8]}-{key[8:12]}-{key[12:16]}-{key[16:20]}-{key[20:]}"
