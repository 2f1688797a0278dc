"""Responses as rows of the two selection tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from annotation.models import Speaker, point
from crowd.kinds import MediaFile, ReleaseRow
from crowd.models import Answer, WorkerState
from crowd.usable import USABILITY_COLUMNS, why_unusable
from formats.text import comparison_key, is_no_response
from projects.models import Project

_SPEAKER = "item__source__item__speaker__"
_COLUMNS = [
    *[path + name for path in ("", "item__source__") for name in USABILITY_COLUMNS],
    *[path + name for path in ("", "item__source__") for name in ("pk", "data", "worker", "origin")],
    *["item__source__item", "item__source__item__withdrawn"],
    *[_SPEAKER + name for name in ("eye_x", "eye_y", "gaze_x", "gaze_y")],
    *[f"{_SPEAKER}picture__{name}" for name in ("path", "content_hash", "storage_name", "sha256", "width", "height")],
]
_USABILITY = len(USABILITY_COLUMNS)


def selection_rows(
    project: Project, kind: str, fields: Sequence[str], is_filtered: Callable[[str, str], bool]
) -> Iterator[ReleaseRow]:
    utterance_is_filtered = lru_cache(maxsize=50_000)(lambda text: is_filtered("text", text))
    group_of_file: dict[str, str] = {}
    markers, revoked = _markers(project)
    # One statement, so that the release sees one moment even while workers go on answering.
    answers = Answer.objects.filter(project=project, kind=kind).order_by("id").values_list(*_COLUMNS)
    for row in answers.iterator(chunk_size=2000):
        unusable, utterance_unusable = why_unusable(row[:_USABILITY]), why_unusable(row[_USABILITY : 2 * _USABILITY])
        answer_id, data, worker_id, origin, utterance_id, said, author_id, utterance_origin, *scene = row[
            2 * _USABILITY :
        ]
        speaker_id, fallen, eye_x, eye_y, gaze_x, gaze_y, path, content_hash, storage_name, sha256, width, height = (
            scene
        )
        context = {
            "id": answer_id,
            "utterance_id": utterance_id,
            "utterance": said["text"],
            "utterance_origin": utterance_origin,
            "image": path or None,
            "width": width,
            "height": height,
            "eye": point(eye_x, eye_y),
            "gaze": point(gaze_x, gaze_y),
        }
        if content_hash:
            # Uploads that differ too little to survive scaling are one picture too.
            group = group_of_file.setdefault(sha256, content_hash)
        else:
            # An imported row may name no image at all; then its utterance is what the splits must not share.
            group = f"path:{path}" if path else f"said:{comparison_key(said['text'])}"
        for field in fields:
            left_out = None
            if is_no_response(data[field]):
                left_out = "no_response"
            elif unusable:
                left_out = unusable
            elif utterance_unusable:
                left_out = f"utterance_{utterance_unusable}"
            elif speaker_id in revoked:
                left_out = "mark_withdrawn"
            elif fallen:
                left_out = "mark_unusable"
            elif utterance_is_filtered(said["text"]):
                left_out = "utterance_filtered"
            elif is_filtered(field, data[field]):
                left_out = "filtered"
            yield ReleaseRow(
                task=field,
                group=group,
                prompt=said["text"],
                response=data[field] or "",
                worker_id=worker_id,
                origins=(origin, utterance_origin),
                context=context,
                media=MediaFile(storage_name, sha256) if storage_name else None,
                left_out=left_out,
                other_worker_ids=(author_id, *markers.get(speaker_id, ())),
            )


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
