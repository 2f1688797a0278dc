"""Speaking accepted paraphrases. The dialog's own video and frames stay as they are, for its other answers."""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from PIL import Image

from crowd.models import Answer, Decision, Verdict, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.sweeping import try_each
from formats.dialogs import key_frame_of
from formats.frame_boxes import FrameBoxes, FrameSpan, read_boxes
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.files import chunked
from jobs.models import UNFINISHED, Job
from jobs.parent_process import Event
from paraphrase.background.child_process import VIDEO_FILE
from paraphrase.background.dialog_jobs import per_dialog_job_types, run_child
from paraphrase.models import BOXES, CAPTIONS, POSES, VIDEO, Dialog, Paraphrase, Pictures, store_file
from projects.actions import lock_project
from projects.content_store import adding_files, delete_unless_used, read_stored
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit

BY_SPEECH, BY_WORD_COUNT = "speech", "word_count"


def speak_accepted() -> None:
    """Queue speech for the paraphrases that a reviewer has newly accepted. The scheduler calls it."""
    # For a join, SQLite would start from the decisions, and read those of every task.
    is_accepted = Exists(Decision.objects.filter(answer=OuterRef("pk"), verdict=Verdict.ACCEPT))
    due = Paraphrase.objects.filter(
        is_accepted,
        speech_asked=False,
        answer__erased=False,
        answer__item__removed=False,
        answer__item__dialog__awaits_scene=False,
    ).exclude(answer__worker__state=WorkerState.WITHDRAWN)

    @transaction.atomic
    def start(project_id: int) -> None:
        project = lock_project(project_id)
        own = due.filter(answer__project=project_id)
        if not _unfinished_jobs(project).exists() and (rows := _usable_ids(own)):
            _start(own.get(pk=rows[-1]).answer.decision.review.reviewer, project, rows)

    try_each(set(due.values_list("answer__project", flat=True)), start)


def _latest_paraphrases(project: Project) -> QuerySet[Paraphrase]:
    return Paraphrase.objects.filter(answer__project=project, answer__revision=None)


def count_spoken(project: Project) -> dict[str, int]:
    spoken = Count("pk", filter=Q(speech__isnull=False))
    return _latest_paraphrases(project).aggregate(paraphrases=Count("pk"), spoken=spoken)


def speech_facts(project: Project) -> Facts:
    return {"Paraphrases": _latest_paraphrases(project).count()}


@transaction.atomic
def speak_project(
    actor: Staff, project: Project, imported: bool = False, again: bool = False, etag: str | None = None
) -> Job:
    """Queue speech for the project's usable paraphrases, whether they are reviewed or not."""
    lock_project(project.pk)
    require_etag(etag, speech_facts(project))
    if _unfinished_jobs(project).exists():
        raise Conflict("speaking", "A job is already speaking this project's dialogs. Wait for it, or cancel it.")
    wanted = Paraphrase.objects.filter(answer__project=project, answer__item__dialog__awaits_scene=False)
    wanted = wanted if again else wanted.filter(speech__isnull=True)
    wanted = wanted if imported else wanted.exclude(answer__worker=None, speech_asked=False)
    if not (rows := _usable_ids(wanted)):
        raise Conflict("nothing_to_speak", "No paraphrase is waiting to be spoken.")
    return _start(actor, project, rows)


def _unfinished_jobs(project: Project) -> QuerySet[Job]:
    return project.jobs.filter(type=SPEAK.name, state__in=UNFINISHED)


def _usable_ids(paraphrases: QuerySet[Paraphrase]) -> list[int]:
    rows = paraphrases.order_by("pk").values_list("pk", *(f"answer__{column}" for column in USABILITY_COLUMNS))
    return [pk for pk, *usability in rows if not why_unusable(usability)]


def _start(actor: Staff, project: Project, rows: list[int]) -> Job:
    for some in chunked(rows, 1000):
        Paraphrase.objects.filter(pk__in=some).update(speech_asked=True)
    job = enqueue(actor, project, SPEAK, "Speak the paraphrases", rows=rows)
    audit(actor, "speech.start", project, job=job.pk)
    return job


def _speak(context: JobContext, answer_id: int, folder: Path) -> str:
    answer = Paraphrase.objects.select_related("answer__item__dialog").get(pk=answer_id).answer
    dialog: Dialog = answer.item.dialog
    turns, has_video = dialog.record["turns"], dialog.pictures == Pictures.VIDEO
    # Drawn stills are left out, since they would spell out the labels in a release.
    stills = {f"{at}.jpg": stored for at, stored in enumerate(dialog.stills) if dialog.pictures == Pictures.STILLS}
    lines = [
        {
            "speaker": turn["speaker"],
            "text": text,
            "frames": turn["frames"] if dialog.pictures else [0, 0],
        }
        for turn, text in zip(turns, answer.data["turns"], strict=True)
    ]
    task = {"step": "speech", "lines": lines, "video": has_video, "stills": list(stills)}
    task |= {"language": context.job.project.base_language, "voices": settings.VOICES}
    done = run_child(context, folder, {VIDEO_FILE: dialog.files[VIDEO]} if has_video else stills, task)
    speech: dict[str, Any] = {
        "timing": BY_SPEECH if done["voices"] else BY_WORD_COUNT,
        # A path would say where things are on the server.
        "voices": {speaker: Path(name).name for speaker, name in done["voices"].items()},
        "note": done["note"],
        "fps": done["fps"],
        "turns": [
            _retime_turn(turn, frames, done["sources"]) | {"seconds": round(seconds, 2)}
            for turn, frames, seconds in zip(turns, done["frames"], done["seconds"], strict=True)
        ],
    }
    with adding_files():
        files = _store_files(dialog, folder, done)
        with context.commit():
            lock_project(answer.project_id)
            # Its text may have been corrected meanwhile, or its text or its scene erased.
            present = Answer.objects.filter(pk=answer_id, erased=False, item__erased=False)
            if is_current := present.values_list("data", flat=True).first() == answer.data:
                Paraphrase.objects.filter(pk=answer_id).update(speech=speech | {"files": files}, speech_error="")
    if not is_current:
        delete_unless_used([files[VIDEO], files[CAPTIONS]])
    return str(done["note"])


def _retime_turn(turn: dict[str, Any], frames: Sequence[int], sources: list[int]) -> dict[str, Any]:
    """Return the turn's frames, its key frame and its mentions' frames in the spoken video."""

    def moved(old: int) -> int:
        start = frames[0] if old in sources[frames[0] : frames[1] + 1] else 0
        return sources.index(old if old in sources else max(sources), start)

    return {
        "frames": frames,
        "key_frame": moved(key_frame_of(turn)),
        "mention_frames": [moved(one["frame"]) if "frame" in one else None for one in turn.get("mentions", ())],
    }


def _store_files(dialog: Dialog, folder: Path, done: Event) -> dict[str, str]:
    paths = {name: folder / done["files"][name] for name in (VIDEO, CAPTIONS)}
    made = {name: (path.read_bytes(), path.suffix) for name, path in paths.items()}
    if dialog.pictures and BOXES in dialog.files:
        boxes = read_boxes(read_stored(dialog.files[BOXES]))
        if dialog.pictures == Pictures.STILLS:
            boxes = _letterboxed(boxes, [Image.open(io.BytesIO(read_stored(still))).size for still in dialog.stills])
        made[BOXES] = boxes.retimed(done["sources"]).as_lines(), ".jsonl"
    if dialog.pictures and POSES in dialog.files:
        poses = json.loads(read_stored(dialog.files[POSES]))["poses"]
        retimed = {"fps": done["fps"], "poses": [poses[old] for old in done["sources"]]}
        made[POSES] = json.dumps(retimed).encode(), ".json"
    return {name: store_file(dialog.project_id, data, suffix) for name, (data, suffix) in made.items()}


def _letterboxed(boxes: FrameBoxes, sizes: Sequence[tuple[int, int]]) -> FrameBoxes:
    """Move the boxes of stills of these sizes into the spoken video, which pads each still to the first one's shape."""
    stretches, (first_width, first_height) = [], sizes[0]
    for frame, (still_width, still_height) in enumerate(sizes):
        if stretch := boxes.at(frame):
            width, height = stretch.size
            widening = (first_width * still_height) / (first_height * still_width)
            left = round(width * max(widening - 1, 0) / 2)
            top = round(height * max(1 / widening - 1, 0) / 2)
            moved: dict[str, Sequence[float]] = {
                name: [x + left, y + top, *extent] for name, (x, y, *extent) in stretch.boxes.items()
            }
            stretches.append(FrameSpan(frame, frame, [width + 2 * left, height + 2 * top], moved))
    return FrameBoxes(stretches)


def _record_failure(answer_id: int, cause: str) -> str:
    Paraphrase.objects.filter(pk=answer_id).update(speech_error=cause)
    return f"Answer {answer_id}"


SPEAK, SPEAK_PART = per_dialog_job_types("speech", "spoken", _speak, _record_failure)
