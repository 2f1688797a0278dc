"""Checking a question against a run's model, and queueing its ranking."""

import secrets
import threading
from collections.abc import Sequence
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from crowd.privacy.erasure import count_erasures, erased_since, image_digests, tombstoned
from crowd.privacy.text_erasure import erased_text_finder
from formats.errors import FormatError
from formats.images import prepare_image
from formats.media_sources import MAX_MEMBER_BYTES
from jobs.actions import enqueue
from jobs.models import UNFINISHED, Job
from modeling.actions import require_model, require_predictions
from modeling.learn.selection.questions import Point
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from modeling.ranking.job import RANK, rankings
from modeling.ranking.upkeep import explain_waits
from projects.errors import Conflict, invalid
from projects.models import Project, Staff, audit
from releases.downloads import media_entries
from releases.models import Release

MAX_CANDIDATES = 100
MAX_UNFINISHED = 20
# Decoding the largest picture that is allowed takes about a gigabyte, so a web process decodes one at a time.
_decoding = threading.Lock()


def inputs_read(run: Run) -> dict[str, bool]:
    """Return whether the run's model reads each input beside the utterance."""
    inputs = run.settings["inputs"]
    return {"picture": "I" in inputs, "gaze": "G" in inputs, "history": bool(run.settings.get("history"))}


def _require_selector(run: Run) -> None:
    if run.task == DIALOGS:
        raise Conflict("not_selection", f"Run {run.pk} is on dialogs. Only a model of response selection can rank.")
    require_model(run)
    require_predictions(run)


def checked_picture(project: Project, upload: UploadedFile) -> bytes:
    """Return an uploaded picture as an import would store it: an upright JPEG without metadata."""
    if (upload.size or 0) > MAX_MEMBER_BYTES:
        raise invalid("picture", f"The file is larger than {MAX_MEMBER_BYTES // 1024**2} MB. Scale it down.")
    with _decoding:
        upload.seek(0)
        source = upload.read()
        try:
            image = prepare_image(source)
        except FormatError as error:
            raise invalid("picture", str(error)) from error
    if tombstoned(project.pk, image_digests(source, image)):
        raise invalid("picture", "This picture was erased from the project, and cannot be used again.")
    return image.data


def start_ranking(
    actor: Staff,
    run: Run,
    utterance: str,
    candidates: Sequence[str],
    history: Sequence[str] = (),
    picture: UploadedFile | None = None,
    media: str | None = None,
    eye: Point | None = None,
    gaze: Point | None = None,
) -> Job:
    """Queue a job that ranks the candidates. `picture` is an upload, and `media` a picture's path in the release."""
    project = run.release.project
    erasures = count_erasures(project.pk)
    _require_selector(run)
    if picture and media:
        raise invalid("picture", "Upload a picture or name one of the release's as media, not both.")
    if (eye or gaze) and not (picture or media):
        raise invalid("eye" if eye else "gaze", "A point needs its picture. Upload one, or name one as media.")
    _refuse_erased_text(project, {"utterance": [utterance], "candidates": candidates, "history": history})
    uploaded = checked_picture(project, picture) if picture else None
    released = _storage_name(run.release, media) if media else None

    reads = inputs_read(run)
    question: dict[str, Any] = {"utterance": utterance, "responses": list(candidates)}
    if reads["history"]:
        question["history"] = list(history)
    if reads["gaze"]:
        question |= {"eye": eye, "gaze": gaze}
    if not reads["picture"]:
        uploaded = released = None
    warnings = _input_warnings(reads, bool(picture or media), eye, gaze, history)
    # Under this folder and the parameter `media`, an erasure finds an upload that a killed process has left.
    upload = default_storage.save(f"uploads/{secrets.token_hex(16)}.jpg", ContentFile(uploaded)) if uploaded else None
    try:
        return _enqueue(actor, run, erasures, question=question, media=upload, file=released, warnings=warnings)
    except Exception:
        if upload:
            default_storage.delete(upload)
        raise


@transaction.atomic
def _enqueue(actor: Staff, run: Run, erasures: int, **parameters: Any) -> Job:
    project = run.release.project
    if erased_since(project.pk, erasures):
        raise Conflict("changed", "An erasure has just begun in this project. Send the question again.")
    if rankings().filter(project=project, created_by=actor, state__in=UNFINISHED).count() >= MAX_UNFINISHED:
        raise Conflict("too_many", f"{MAX_UNFINISHED} of your rankings are unfinished. Wait for one, or cancel it.")
    job = enqueue(actor, project, RANK, f"Rank responses with run {run.pk}", run=run.pk, **parameters)
    audit(actor, "run.rank", project, run=run.pk, job=job.pk)
    transaction.on_commit(explain_waits, robust=True)
    return job


def _refuse_erased_text(project: Project, texts_by_field: dict[str, Sequence[str]]) -> None:
    if holds_erased_text := erased_text_finder(project):
        for field, texts in texts_by_field.items():
            if any(map(holds_erased_text, texts)):
                raise invalid(field, "This holds text that was erased from the project, and cannot be used again.")


def _storage_name(release: Release, path: str) -> str:
    for entry in media_entries(release, path):
        if entry["path"] == path and path.endswith(".jpg"):
            return entry["storage_name"]
    raise invalid("media", f"“{release.name}” has no picture at this path. Give the `media` of one of its rows.")


def _input_warnings(
    reads: dict[str, bool], has_picture: bool, eye: Point | None, gaze: Point | None, history: Sequence[str]
) -> list[str]:
    given = {"picture": has_picture, "gaze": bool(eye or gaze), "history": bool(history)}
    unread = [name for name, is_given in given.items() if is_given and not reads[name]]
    warnings = [f"This model does not read the {name}, so it was left out." for name in unread]
    if reads["picture"] and not has_picture:
        warnings.append("This model reads a picture. None was given, so it went by the text alone.")
    elif reads["gaze"] and not (eye and gaze):
        missing = " and ".join(name for name, point in (("eye", eye), ("gaze", gaze)) if not point)
        warnings.append(f"This model reads the eye and gaze points, and went without the {missing}.")
    return warnings
