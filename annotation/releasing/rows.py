"""Reading a project's responses as rows of the selection tasks, each with the reason why it is left out, if it is."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import TextField
from django.db.models.functions import Cast

from annotation.models import Speaker, point
from crowd.kinds import KINDS, MediaFile, ReleaseRow, RuleAgainst
from crowd.models import Answer, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from formats.text import comparison_key, is_no_response
from projects.models import Project
from releases.frozen import FrozenRelease
from releases.worker_names import NAMES_A_WORKER, WorkerNames

_UTTERANCE = "item__source__"
_SPEAKER = f"{_UTTERANCE}item__speaker__"
_PICTURE = f"{_SPEAKER}picture__"
_RESPONSE_COLUMNS = ["pk", "data", "worker", "origin", "corrected", *USABILITY_COLUMNS]
# The JSON columns are read as text, so that they are parsed once for all of an utterance's responses.
_UTTERANCE_COLUMNS: dict[str, Any] = {
    "data": Cast(f"{_UTTERANCE}data", TextField()),
    "source_ids": Cast(f"{_SPEAKER}source_ids", TextField()),
    **{name: _UTTERANCE + name for name in ("pk", "worker", "origin", "corrected")},
    "speaker": f"{_UTTERANCE}item",
    "speaker_withdrawn": f"{_UTTERANCE}item__withdrawn",
    **{name: _SPEAKER + name for name in ("eye_x", "eye_y", "gaze_x", "gaze_y")},
    **{name: _PICTURE + name for name in ("path", "content_hash", "storage_name", "sha256", "width", "height")},
    **{name: _UTTERANCE + name for name in USABILITY_COLUMNS},
}


class _Utterance(NamedTuple):
    context: dict[str, Any]
    group: str
    media: MediaFile | None
    worker_ids: tuple[int | None, ...]
    left_out: str | None
    rule: str
    corrected: bool


def selection_tasks() -> list[str]:
    return [task for kind in KINDS.values() for task in kind.release_tasks]


def selection_tasks_in(frozen: FrozenRelease) -> list[str]:
    """Return the selection tasks that have rows in a release."""
    return [task for task in frozen.tasks if task in selection_tasks() and frozen.count(task)]


def selection_rows(
    project: Project, kind: str, fields: Sequence[str], rule_against: RuleAgainst
) -> Iterator[ReleaseRow]:
    names = WorkerNames(project)
    read_utterance = lru_cache(2000)(_UtteranceReader(project, rule_against, names))
    # It is one statement, so that the release sees one moment even while workers go on answering.
    answers = Answer.objects.filter(project=project, kind=kind).order_by("id")
    for row in answers.values_list(*_RESPONSE_COLUMNS, *_UTTERANCE_COLUMNS.values()).iterator(chunk_size=2000):
        answer_id, data, worker_id, origin, corrected, *usability = row[: len(_RESPONSE_COLUMNS)]
        unusable, utterance = why_unusable(usability), read_utterance(row[len(_RESPONSE_COLUMNS) :])
        context = {"id": answer_id, **utterance.context}
        for field in fields:
            text, left_out, rule = data[field] or "", None, ""
            if is_no_response(text):
                left_out = "no_response"
            elif unusable:
                left_out = unusable
            elif utterance.left_out:
                left_out, rule = utterance.left_out, utterance.rule
            elif rule := rule_against(field, text):
                left_out = "filtered"
            elif names.are_in(answer_id, worker_id, text, context["utterance"]):
                left_out = NAMES_A_WORKER
            yield ReleaseRow(
                task=field,
                group=utterance.group,
                prompt=context["utterance"],
                response=text,
                worker_id=worker_id,
                origins=(origin, context["utterance_origin"]),
                context=context,
                media=utterance.media,
                left_out=left_out,
                other_worker_ids=utterance.worker_ids,
                rule=rule,
                corrected=utterance.corrected or field in corrected.split(),
            )


class _UtteranceReader:
    def __init__(self, project: Project, rule_against: RuleAgainst, names: WorkerNames) -> None:
        self._rule_against, self._names = rule_against, names
        self._markers, self._revoked = _markers(project)

    def __call__(self, columns: tuple[Any, ...]) -> _Utterance:
        row = dict(zip(_UTTERANCE_COLUMNS, columns, strict=True))
        text, left_out, rule = json.loads(row["data"])["text"], None, ""
        if unusable := why_unusable([row[name] for name in USABILITY_COLUMNS]):
            left_out = f"utterance_{unusable}"
        elif row["speaker"] in self._revoked:
            left_out = "mark_withdrawn"
        elif row["speaker_withdrawn"]:
            left_out = "mark_unusable"
        elif rule := self._rule_against("text", text):
            left_out = "utterance_filtered"
        elif self._names.are_in(row["pk"], row["worker"], text):
            left_out = NAMES_A_WORKER
        context = {
            "utterance_id": row["pk"],
            "utterance": text,
            "utterance_origin": row["origin"],
            "image": row["path"] or None,
            "gf_id": next(iter(json.loads(row["source_ids"])), None),
            "width": row["width"],
            "height": row["height"],
            "eye": point(row["eye_x"], row["eye_y"]),
            "gaze": point(row["gaze_x"], row["gaze_y"]),
        }
        media = MediaFile(row["storage_name"], row["sha256"]) if row["storage_name"] else None
        worker_ids = (row["worker"], *self._markers.get(row["speaker"], ()))
        group = group_of(row["content_hash"], row["path"], text)
        return _Utterance(context, group, media, worker_ids, left_out, rule, bool(row["corrected"]))


def group_of(content_hash: str, path: str, utterance: str) -> str:
    return content_hash or _name_without_file(path, utterance)


def picture_aliases(image: str | None, media: str | None, utterance: str) -> list[str]:
    """Return a picture's path and its file's name, since either may be all that two releases have in common."""
    return [_name_without_file(image, utterance), *filter(None, [media])]


def _name_without_file(image: str | None, utterance: str) -> str:
    # An imported row may name no image at all. Then its utterance is what the splits must not share.
    return f"path:{image}" if image else f"said:{comparison_key(utterance)}"


def _markers(project: Project) -> tuple[dict[int, list[int]], set[int]]:
    """Return the workers behind each merged speaker's points, and the speakers for whom one has withdrawn."""
    markers, revoked = defaultdict(list), set()
    links = Speaker.marks.through.objects.filter(speaker__item__project=project).order_by("answer")
    for speaker_id, worker_id, state in links.values_list("speaker", "answer__worker", "answer__worker__state"):
        markers[speaker_id].append(worker_id)
        # The state is read here, so that a release does not depend on how far screening has come.
        if state == WorkerState.WITHDRAWN:
            revoked.add(speaker_id)
    return markers, revoked
