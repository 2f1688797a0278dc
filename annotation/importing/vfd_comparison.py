"""Comparing a corrected vfd table with the utterances and responses that a project has, a picture at a time."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import BinaryIO

from annotation.importing.import_keys import response_key, utterance_key
from annotation.importing.vfd_staging import StagedTable
from annotation.models import Speaker
from crowd import sql
from crowd.imports import Comparison, Difference, Outcome, pair_up
from crowd.kinds import AnswerData
from crowd.models import Answer, Item
from crowd.privacy.text_erasure import erased_text_finder
from crowd.review.corrections import correct_answers
from formats.vfd import VfdRow
from jobs.context import Progress
from jobs.files import chunked, scratch_database
from projects.models import Project, Staff

PICTURES_AT_ONCE = 40
_KEYS_AT_ONCE = 500

_IMPORTED_ANSWERS = """
    SELECT id, item_id, import_key, CAST(data AS TEXT), erased FROM crowd_answer WHERE item_id {among} ORDER BY id
"""


@dataclass
class _Text:
    """An utterance or a response, in the file or in the project."""

    key: str
    data: AnswerData
    responses: list["_Text"] = field(default_factory=list)
    # An utterance's speaker. It is 0 for one without an id, and negative for one that the project lacks.
    speaker: int = 0
    # These are set only for one in the file.
    lines: list[int] = field(default_factory=list)
    occurrence: int = 1
    # These are set only for one in the project. `item_id` is the response item of an utterance.
    answer_id: int = 0
    item_id: int = 0
    is_erased: bool = False

    @property
    def wording(self) -> tuple[str | None, ...]:
        return (self.data["text"],) if "text" in self.data else (self.data["verbal"], self.data["non_verbal"])

    def __str__(self) -> str:
        return " / ".join(text or "(none)" for text in self.wording)


def compare_vfd(project: Project, file: BinaryIO, progress: Progress, encoding: str = "") -> Iterator[Comparison]:
    with scratch_database() as database:
        table, done = StagedTable(database, file, encoding, progress, erased_text_finder(project)), 0
        yield Comparison.of_problems(table.problems)
        for chunk in chunked(table.rows_by_image(), PICTURES_AT_ONCE):
            progress(done / table.rows, "Comparing utterances and responses")
            comparer = _Comparer(project, [image for image, _ in chunk])
            for image, rows in chunk:
                comparer.compare_picture(image, rows)
                done += len(rows)
            comparer.note_later_turns()
            yield comparer.comparison


class _Comparer:
    def __init__(self, project: Project, paths: Collection[str]) -> None:
        self.comparison = Comparison(self._apply)
        self._project, self._image = project, ""
        self._corrections: dict[int, AnswerData] = {}
        # A row takes the key that it has in the corrected file, so that importing that file adds nothing.
        self._keys: dict[int, str] = {}
        self._speaker_named: dict[tuple[str, str], int] = {}
        self._utterances_in: dict[str, list[_Text]] = defaultdict(list)
        self._read_project(paths)

    def _read_project(self, paths: Collection[str]) -> None:
        path_of = dict(self._project.pictures.filter(path__in=paths).values_list("pk", "path"))
        speakers = Speaker.objects.filter(picture__in=path_of, photo=None).values_list("pk", "picture", "source_ids")
        utterances = _imported_answers([speaker_id for speaker_id, _, _ in speakers])
        sources = [one.answer_id for own in utterances.values() for one in own]
        item_of = dict(sql.fetch_among("SELECT source_id, id FROM crowd_item WHERE source_id {among}", sources))
        responses = _imported_answers(item_of.values())
        for speaker_id, picture_id, source_ids in speakers:
            self._speaker_named |= {(path_of[picture_id], name): speaker_id for name in source_ids}
            for utterance in utterances[speaker_id]:
                utterance.speaker, utterance.item_id = speaker_id if source_ids else 0, item_of[utterance.answer_id]
                utterance.responses = responses[utterance.item_id]
                self._utterances_in[path_of[picture_id]].append(utterance)

    def _read_rows(self, rows: list[VfdRow]) -> list[_Text]:
        utterances: dict[str, _Text] = {}
        occurrences = Counter[tuple[str, str | None, str | None]]()
        # A row without an id means the picture's only speaker.
        speakers = {one.speaker for one in self._utterances_in[self._image]}
        unnamed = min(speakers) if len(speakers) == 1 else 0
        for row in rows:
            key = utterance_key(row.image, row.gf_id, row.utterance)
            speaker = self._speaker_named.get((row.image, row.gf_id), -1) if row.gf_id else unnamed
            utterance = utterances.setdefault(key, _Text(key, {"text": row.utterance}, speaker=speaker))
            utterance.lines.append(row.line)
            if row.verbal or row.non_verbal:
                texts = key, row.verbal, row.non_verbal
                occurrences[texts] += 1
                data, count = {"verbal": row.verbal, "non_verbal": row.non_verbal}, occurrences[texts]
                utterance.responses.append(_Text(response_key(*texts, count), data, lines=[row.line], occurrence=count))
        return list(utterances.values())

    def compare_picture(self, image: str, rows: list[VfdRow]) -> None:
        self._image = image
        given, stored = self._read_rows(rows), self._utterances_in[image]
        pairs = []
        for key in (attrgetter("key"), attrgetter("speaker", "wording"), _speaker_and_responses, attrgetter("speaker")):
            pairs += pair_up(given, stored, key, key)
        for utterance, known in pairs:
            # An admin's correction in the console stands while the file's row is as it was imported.
            if not self._match(utterance, known, is_same_row=utterance.key == known.key):
                continue
            if known.answer_id in self._corrections:
                self.comparison.item_ids.append(known.item_id)
            self._compare_responses(utterance, known)
        self._note_unpaired(given, stored)

    def note_later_turns(self) -> None:
        """Note the items that ask for the turn after an imported response, if that is corrected."""
        for some in chunked(self._corrections, _KEYS_AT_ONCE):
            made = Item.objects.filter(source__in=some).values_list("pk", "depth")
            self.comparison.item_ids += [item_id for item_id, depth in made if depth]

    def _compare_responses(self, utterance: _Text, known: _Text) -> None:
        def key_under_old_utterance(response: _Text) -> str:
            return response_key(known.key, response.data["verbal"], response.data["non_verbal"], response.occurrence)

        given, stored, own_key = utterance.responses, known.responses, attrgetter("key")
        for key in (own_key, key_under_old_utterance):
            for response, same in pair_up(given, stored, key, own_key):
                self._match(response, same, is_same_row=True)
        pairs = pair_up(given, stored, attrgetter("wording"), attrgetter("wording"), interchangeable=True)
        for key in (lambda one: one.data["verbal"], lambda one: one.data["non_verbal"], attrgetter("speaker")):
            pairs += pair_up(given, stored, key, key)
        for response, same in pairs:
            self._match(response, same, is_same_row=False)
        self._note_unpaired(given, stored)

    def _match(self, given: _Text, stored: _Text, is_same_row: bool) -> bool:
        """Note that a row of the file is this stored one, and return False if it has to be passed over."""
        if stored.is_erased and given.key != stored.key:
            self._pass_over(given, "The text that it would replace was erased.")
            return False
        if given.key != stored.key:
            self._keys[stored.answer_id] = given.key
        if is_same_row or given.wording == stored.wording:
            self.comparison.unchanged += 1
        else:
            self._corrections[stored.answer_id] = given.data
            self._note(Outcome.CHANGED, given.lines[0], str(stored), str(given))
        return True

    def _note_unpaired(self, given: list[_Text], stored: list[_Text]) -> None:
        rivals = {one.speaker for one in stored}
        for text in given:
            if text.speaker in rivals:
                self._pass_over(text, "Several rows differ here, and nothing says which one it corrects.")
            else:
                for new in (text, *text.responses):
                    self._note(Outcome.ADDED, new.lines[0], new=str(new))
        for text in stored:
            self._note(Outcome.UNMATCHED, None, old=str(text))

    def _pass_over(self, text: _Text, cause: str) -> None:
        for line in text.lines:
            self._note(Outcome.AMBIGUOUS, line, new=str(text), cause=cause)

    def _note(self, outcome: Outcome, line: int | None, old: str = "", new: str = "", cause: str = "") -> None:
        self.comparison.differences.append(Difference(outcome, line, self._image, old, new, cause))

    def _apply(self, actor: Staff) -> None:
        store_corrections(actor, self._project, self._corrections, self._keys)


def store_corrections(
    actor: Staff, project: Project, corrections: Mapping[int, AnswerData], keys: Mapping[int, str]
) -> None:
    """Give imported answers their corrected data and their new import keys. Needs the project's lock."""
    for some in chunked(corrections.items(), _KEYS_AT_ONCE):
        correct_answers(actor, project, dict(some))
    # The old keys go first, since two rows may exchange theirs.
    Answer.objects.filter(pk__in=keys).update(import_key=None)
    rekeyed = [Answer(pk=answer_id, import_key=key) for answer_id, key in keys.items()]
    Answer.objects.bulk_update(rekeyed, ["import_key"], batch_size=100)


def _speaker_and_responses(utterance: _Text) -> Hashable:
    return (utterance.speaker, frozenset(one.wording for one in utterance.responses)) if utterance.responses else None


def _imported_answers(item_ids: Collection[int]) -> dict[int, list[_Text]]:
    answers = defaultdict(list)
    for answer_id, item_id, key, data, erased in sql.fetch_among(_IMPORTED_ANSWERS, item_ids):
        if key:
            text = _Text(getattr(key, "hex", key), json.loads(data), answer_id=answer_id, is_erased=bool(erased))
            answers[item_id].append(text)
    return answers
