"""Responses as rows of the two selection tasks."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import TextField
from django.db.models.functions import Cast

from annotation.models import Speaker, point
from crowd.kinds import MediaFile, ReleaseRow, RuleAgainst
from crowd.models import Answer, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.text import is_no_response
from projects.models import Project
from releases.splits import name_without_file
from releases.worker_names import NAMES_A_WORKER, WorkerNames

_SPEAKER = "item__source__item__speaker__"
_OF_RESPONSE = ["pk", "data", "worker", "origin", *USABILITY_COLUMNS]
# As text, so that they are parsed once for all of an utterance's responses.
_OF_UTTERANCE: list[Any] = [
    *[Cast(name, TextField()) for name in ("item__source__data", f"{_SPEAKER}source_ids")],
    *[f"item__source__{name}" for name in ("pk", "worker", "origin", "item", "item__withdrawn")],
    *[_SPEAKER + name for name in ("eye_x", "eye_y", "gaze_x", "gaze_y")],
    *[f"{_SPEAKER}picture__{name}" for name in ("path", "content_hash", "storage_name", "sha256", "width", "height")],
    *[f"item__source__{name}" for name in USABILITY_COLUMNS],
]


class _Utterance(NamedTuple):
    context: dict[str, Any]
    group: str
    media: MediaFile | None
    worker_ids: tuple[int | None, ...]
    left_out: str | None
    rule: str


def selection_rows(
    project: Project, kind: str, fields: Sequence[str], rule_against: RuleAgainst
) -> Iterator[ReleaseRow]:
    names = WorkerNames(project)
    read_utterance = lru_cache(2000)(_UtteranceReader(project, rule_against, names))
    # One statement, so that the release sees one moment even while workers go on answering.
    answers = (
        Answer.objects.filter(project=project, kind=kind).order_by("id").values_list(*_OF_RESPONSE, *_OF_UTTERANCE)
    )
    for row in answers.iterator(chunk_size=2000):
        answer_id, data, worker_id, origin = row[:4]
        unusable, said = why_unusable(row[4 : len(_OF_RESPONSE)]), read_utterance(row[len(_OF_RESPONSE) :])
        context = {"id": answer_id, **said.context}
        for field in fields:
            text, rule = data[field] or "", ""
            if is_no_response(text):
                left_out: str | None = "no_response"
            elif unusable or said.left_out:
                left_out, rule = unusable or said.left_out, "" if unusable else said.rule
            elif rule := rule_against(field, text):
                left_out = "filtered"
            else:
                left_out = NAMES_A_WORKER if names.are_in(answer_id, worker_id, text, context["utterance"]) else None
            yield ReleaseRow(
                task=field,
                group=said.group,
                prompt=context["utterance"],
                response=text,
                worker_id=worker_id,
                origins=(origin, context["utterance_origin"]),
                context=context,
                media=said.media,
                left_out=left_out,
                other_worker_ids=said.worker_ids,
                rule=rule,
            )


class _UtteranceReader:
    def __init__(self, project: Project, rule_against: RuleAgainst, names: WorkerNames) -> None:
        self._rule_against, self._names = rule_against, names
        self._markers, self._revoked = _markers(project)

    def __call__(self, columns: tuple[Any, ...]) -> _Utterance:
        data, source_ids, utterance_id, author_id, origin, speaker_id, fallen, eye_x, eye_y, gaze_x, gaze_y = columns[
            :11
        ]
        path, content_hash, storage_name, sha256, width, height, *usability = columns[11:]
        text, rule = json.loads(data)["text"], ""
        if unusable := why_unusable(usability):
            left_out: str | None = f"utterance_{unusable}"
        elif speaker_id in self._revoked or fallen:
            left_out = "mark_withdrawn" if speaker_id in self._revoked else "mark_unusable"
        elif rule := self._rule_against("text", text):
            left_out = "utterance_filtered"
        else:
            left_out = NAMES_A_WORKER if self._names.are_in(utterance_id, author_id, text) else None
        context = {
            "utterance_id": utterance_id,
            "utterance": text,
            "utterance_origin": origin,
            "image": path or None,
            "gf_id": next(iter(json.loads(source_ids)), None),
            "width": width,
            "height": height,
            "eye": point(eye_x, eye_y),
            "gaze": point(gaze_x, gaze_y),
        }
        media = MediaFile(storage_name, sha256) if storage_name else None
        worker_ids = (author_id, *self._markers.get(speaker_id, ()))
        return _Utterance(context, group_of(content_hash, path, text), media, worker_ids, left_out, rule)


def group_of(content_hash: str, path: str, utterance: str) -> str:
    return content_hash or name_without_file(path, utterance)


def _markers(project: Project) -> tuple[dict[int, list[int]], set[int]]:
    """The workers whose marks gave each merged speaker their points, and the speakers for whom one has withdrawn."""
    markers, revoked = defaultdict(list), set()
    links = Speaker.marks.through.objects.filter(speaker__item__project=project).order_by("answer")
    for speaker_id, worker_id, state in links.values_list("speaker", "answer__worker", "answer__worker__state"):
        markers[speaker_id].append(worker_id)
        # Read here, so that a release does not depend on how far screening has come.
        if state == WorkerState.WITHDRAWN:
            revoked.add(speaker_id)
    return markers, revoked
