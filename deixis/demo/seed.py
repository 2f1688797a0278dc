"""The demo projects. They are made through the same functions as real ones, and their answers are marked generated."""

import io
import random
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from annotation.importing.gazefollow import import_gazefollow
from crowd.batches import create_batch
from crowd.filling import fill_and_open
from crowd.models import Batch, Worker
from crowd.screening import screen_new_answers
from crowd.work.claim import claim
from crowd.work.leases import skip, submit
from crowd.work.outcomes import Grant
from crowd.workers import invite_worker
from deixis.demo import lines
from deixis.demo.scenes import Scene, draw_scene
from formats.media import open_zip
from jobs.context import no_progress
from projects.actions import create_project
from projects.audit import audit
from projects.models import AuditEvent, Role, Staff
from projects.staff import ensure_staff

ADMIN_NAME = "demo-admin"
# The gaps between these leave work in both batches for whoever follows the worker link.
PICTURES, UTTERANCES, ANSWERED_UTTERANCES = 100, 80, 60
TRIES = 10

NAMES = {
    "en": ("Demo in English (generated data)", "What are they saying?", "How would you respond?"),
    "ja": ("日本語のデモ（生成データ）", "この人は何と言っていますか", "あなたならどう応じますか"),
}


def holds_demo() -> bool:
    return AuditEvent.objects.filter(action="demo.seed").exists()


@transaction.atomic
def ensure_demo() -> tuple[Staff, Worker]:
    """The demo's admin, and the worker whose link is printed. A second call changes nothing."""
    admin, _ = ensure_staff(None, ADMIN_NAME, Role.ADMIN)
    if seeded := AuditEvent.objects.filter(action="demo.seed").first():
        return admin, Worker.objects.get(pk=seeded.detail["worker"])
    scenes = {f"scenes/{seed:03}.jpg": draw_scene(seed) for seed in range(PICTURES)}
    generators = [invite_worker(admin, f"Generator {number}", generated=True)[0] for number in range(1, 7)]
    for language in NAMES:
        _seed_project(admin, language, scenes, generators)
    visitor, _ = invite_worker(admin, "Demo worker")
    audit(None, "demo.seed", worker=visitor.pk)
    return admin, visitor


def _seed_project(admin: Staff, language: str, scenes: dict[str, Scene], generators: Sequence[Worker]) -> None:
    project_name, utterance_name, response_name = NAMES[language]
    project = create_project(admin, project_name, language)
    import_gazefollow(project, _table(scenes), open_zip(_archive(scenes)), no_progress)
    utterances = create_batch(admin, project, "utterance", utterance_name)
    responses = create_batch(admin, project, "response", response_name, follows=utterances)
    for batch in (utterances, responses):
        fill_and_open(batch, no_progress)

    rng = random.Random(language)
    author, *responders = generators

    def say(image: str) -> dict[str, Any]:
        return {"text": lines.utterance(scenes[image], language, rng)}

    def respond(image: str) -> dict[str, Any]:
        return dict(zip(("verbal", "non_verbal"), lines.response(scenes[image], language, rng), strict=True))

    _answer(author, utterances, UTTERANCES, say)
    screen_new_answers(project.pk)
    for responder in responders:
        _answer(responder, responses, ANSWERED_UTTERANCES, respond)
    screen_new_answers(project.pk)


def _answer(worker: Worker, batch: Batch, count: int, write: Callable[[str], dict[str, Any]]) -> None:
    while count and isinstance(grant := claim(worker, batch.pk), Grant):
        for _ in range(TRIES):
            # The templates may give a line that this worker has already used.
            with suppress(ValidationError):
                submit(worker, grant.lease_id, write(grant.item["image"]))
                count -= 1
                break
        else:
            skip(worker, grant.lease_id)


def _table(scenes: dict[str, Scene]) -> io.BytesIO:
    rows = [",".join([path, *(f"{value:.5f}" for value in (*one.eye, *one.gaze))]) for path, one in scenes.items()]
    return io.BytesIO("\n".join(["image,eye_x,eye_y,gaze_x,gaze_y", *rows]).encode())


def _archive(scenes: dict[str, Scene]) -> io.BytesIO:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, scene in scenes.items():
            archive.writestr(path, scene.jpeg)
    return buffer
