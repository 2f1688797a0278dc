"""Storing imported utterances and responses, each once however often its file is imported."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from annotation.importing.pictures import StoredPictures
from annotation.importing.speakers import Cast
from annotation.kinds import ResponseKind, UtteranceKind
from annotation.models import Speaker
from crowd.kinds import AnswerData
from crowd.models import Answer, Item, Origin, RuleSet
from crowd.screening import screen
from formats.vfd import VfdRow


class DialogueStore:
    """Takes one file's rows, a chunk at a time, each under the project's lock."""

    def __init__(self, rows: Sequence[VfdRow], pictures: StoredPictures) -> None:
        self.counts = Counter(utterances_added=0, responses_added=0, already_imported=0, without_gaze=0)
        self._picture_ids = pictures.ids
        self._people_named = Counter(image for image, _ in {(row.image, row.gf_id) for row in rows})
        self._occurrences: Counter[UUID] = Counter()
        self._new_utterances: set[UUID] = set()

    def add(self, rule_set: RuleSet, rows: Sequence[VfdRow]) -> None:
        keys = [_key(row.image, row.gf_id, row.utterance) for row in rows]
        utterances = self._utterances(rule_set, dict(zip(keys, rows, strict=True)))
        derived = Item.objects.filter(source__in=utterances.values()).values_list("source", "kind", "pk")
        item_ids = {source: item_id for source, kind, item_id in derived if kind == ResponseKind.name}
        speakers = Speaker.objects.filter(pk__in=[utterance.item_id for utterance in utterances.values()])
        eyes = dict(speakers.values_list("pk", "eye_x"))

        responses = {}
        for key, row in zip(keys, rows, strict=True):
            self.counts["without_gaze"] += eyes[utterances[key].item_id] is None
            if row.verbal is None and row.non_verbal is None:
                self.counts["already_imported"] += key not in self._new_utterances
                continue
            # Equal rows are different people's answers, so the third of its kind is a row of its own.
            content = _key(key, row.verbal or "", row.non_verbal or "")
            self._occurrences[content] += 1
            data = {"verbal": row.verbal, "non_verbal": row.non_verbal}
            responses[_key(content, self._occurrences[content])] = (item_ids[utterances[key].pk], data)
        known = _known(rule_set, responses)
        _store(rule_set, ResponseKind.name, {key: new for key, new in responses.items() if key not in known})
        self.counts.update(already_imported=len(known), responses_added=len(responses) - len(known))

    def _utterances(self, rule_set: RuleSet, rows: Mapping[UUID, VfdRow]) -> dict[UUID, Answer]:
        """A known utterance keeps the speaker that it has."""
        known = _known(rule_set, rows)
        new = {key: row for key, row in rows.items() if key not in known}
        cast = Cast(rule_set.project, {self._picture_ids[row.image] for row in new.values()})
        speakers = {
            key: cast.named(self._picture_ids[row.image], row.gf_id, alone=self._people_named[row.image] == 1)
            for key, row in new.items()
        }
        cast.save()
        self._new_utterances.update(new)
        self.counts["utterances_added"] += len(new)
        said = {key: (speakers[key].pk, {"text": row.utterance}) for key, row in new.items()}
        return known | _store(rule_set, UtteranceKind.name, said)


def _key(*parts: object) -> UUID:
    return UUID(bytes=hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=16).digest())


def _known(rule_set: RuleSet, keys: Collection[UUID]) -> dict[UUID, Answer]:
    # The project is checked here, not in the query, where it could draw the planner to all of its answers.
    found = Answer.objects.filter(import_key__in=keys, import_key__isnull=False).only("import_key", "project", "item")
    return {one.import_key: one for one in found if one.import_key and one.project_id == rule_set.project_id}


def _store(rule_set: RuleSet, kind: str, answers: Mapping[UUID, tuple[int, AnswerData]]) -> dict[UUID, Answer]:
    shared = {"project_id": rule_set.project_id, "kind": kind, "origin": Origin.IMPORTED, "screened": True}
    created = Answer.objects.bulk_create(
        Answer(item_id=item_id, data=data, import_key=key, **shared) for key, (item_id, data) in answers.items()
    )
    screen(rule_set, created)
    return dict(zip(answers, created, strict=True))
