"""The demo projects. They are made through the same functions as real ones, and their answers are marked generated."""

import io
import random
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from annotation.importing.gazefollow import import_gazefollow
from annotation.importing.photos import import_photos
from crowd.batches.editing import create_batch
from crowd.batches.opening import fill_and_open
from crowd.models import Worker
from crowd.quality.refresh import refresh_ranking
from crowd.work.screening import screen_new_answers
from crowd.workers.invitations import invite_worker
from deixis.demo.answers import answer_items, generate_response, generate_utterance
from deixis.demo.pictures import DemoPicture, draw_picture, shop_pictures
from formats.media_sources import open_folder, open_zip
from jobs.context import no_progress
from paraphrase.background.rendering import prepare_scenes
from paraphrase.importing.dialogs_format import import_dialogs
from paraphrase.kind import REQUIRE_SCENE
from paraphrase.models import KIND
from projects.actions import create_project
from projects.errors import invalid
from projects.models import AuditEvent, Project, Role, Staff, audit
from projects.staff_members import ensure_staff
from simulator.environment import DIALOG_PACKAGES, VIDEO_PACKAGES
from simulator.output import DIALOGS

ADMIN_NAME = "demo-admin"
# The gaps between these leave work in both batches for whoever follows the worker link.
PICTURES, UTTERANCES, ANSWERED_UTTERANCES = 100, 80, 60
CARELESS_ANSWERS = 15
PHOTOS, MARKED_PHOTOS = 8, 4
# In the minor units of each language's usual currency.
RATES = {"en": 8, "ja": 10}
WAGE_FLOORS = {"en": 1000, "ja": 1200}
DIALOG_RATE = 300
# The actions of the audit rows that say what has been made.
_PICTURES_SEEDED, _DIALOGS_SEEDED = "demo.seed", "demo.seed_dialogs"

# The project's name, and each batch's by its kind.
NAMES = {
    "en": {
        "project": "Demo in English (generated data)",
        "utterance": "What are they saying?",
        "response": "How would you respond?",
        "gaze": "Where are they looking?",
    },
    "ja": {
        "project": "日本語のデモ（生成データ）",
        "utterance": "この人は何と言っていますか",
        "response": "あなたならどう応じますか",
        "gaze": "この人はどこを見ていますか",
    },
}


def holds_demo() -> bool:
    return AuditEvent.objects.filter(action=_PICTURES_SEEDED).exists()


@transaction.atomic
def ensure_demo() -> tuple[Staff, Worker]:
    """Make the picture projects unless they exist, and return the demo's admin and the worker whose link is printed."""
    admin, _ = ensure_staff(None, ADMIN_NAME, Role.ADMIN)
    if seeded := AuditEvent.objects.filter(action=_PICTURES_SEEDED).first():
        return admin, Worker.objects.get(pk=seeded.detail["worker"])
    # Rendering is slower than drawing, so it is kept for the pictures that still have work in them.
    pictures = [draw_picture(seed) for seed in range(ANSWERED_UTTERANCES)]
    pictures += shop_pictures(range(ANSWERED_UTTERANCES, PICTURES + PHOTOS))
    scenes = {f"scenes/{index:03}.jpg": pictures[index] for index in range(PICTURES)}
    generators = [invite_worker(admin, f"Generator {number}", generated=True)[0] for number in range(1, 8)]
    photos = {f"photos/{index:03}.jpg": pictures[index] for index in range(PICTURES, PICTURES + PHOTOS)}
    for language in NAMES:
        project = _seed_project(admin, language, scenes, generators)
        _seed_gaze_batch(admin, project, photos, generators[:3])
        refresh_ranking(project.pk)
    visitor, _ = invite_worker(admin, "Demo worker")
    audit(None, _PICTURES_SEEDED, worker=visitor.pk)
    return admin, visitor


def _seed_project(admin: Staff, language: str, scenes: dict[str, DemoPicture], generators: Sequence[Worker]) -> Project:
    names, rate = NAMES[language], RATES[language]
    project = create_project(admin, names["project"], language, wage_floor=WAGE_FLOORS[language])
    import_gazefollow(project, _gazefollow_table(scenes), open_zip(zip_of(scenes)), no_progress)
    utterances = create_batch(admin, project, "utterance", names["utterance"], rate=rate)
    responses = create_batch(admin, project, "response", names["response"], follows=utterances, rate=rate)
    for batch in (utterances, responses):
        fill_and_open(batch, no_progress)

    rng = random.Random(language)
    author, *responders, careless = generators

    def say(image: str) -> dict[str, Any]:
        return {"text": generate_utterance(scenes[image], language, rng)}

    def respond(image: str) -> dict[str, Any]:
        verbal, non_verbal = generate_response(scenes[image], language, rng)
        return {"verbal": verbal, "non_verbal": non_verbal}

    answer_items(author, utterances, UTTERANCES, say)
    screen_new_answers(project.pk)
    for responder in responders:
        answer_items(responder, responses, ANSWERED_UTTERANCES, respond)
    # A careless worker gives the ranking something to find, and the review queue something to start with.
    lazy = dict.fromkeys(("verbal", "non_verbal"), {"en": "ok sure", "ja": "そうですね"}[language])
    answer_items(careless, responses, CARELESS_ANSWERS, lambda image: lazy, usual_seconds=3)
    screen_new_answers(project.pk)
    return project


def _seed_gaze_batch(admin: Staff, project: Project, photos: dict[str, DemoPicture], markers: Sequence[Worker]) -> None:
    import_photos(project, [open_zip(zip_of(photos))], no_progress)
    batch = create_batch(admin, project, "gaze", NAMES[project.language]["gaze"], rate=RATES[project.language])
    fill_and_open(batch, no_progress)
    rng = random.Random(project.language)

    def mark(image: str) -> dict[str, Any]:
        points = {"eye": photos[image].eye, "gaze": photos[image].gaze}
        return {name: [min(max(rng.gauss(axis, 0.01), 0), 1) for axis in point] for name, point in points.items()}

    for marker in markers:
        answer_items(marker, batch, MARKED_PHOTOS, mark)
    screen_new_answers(project.pk)


def _gazefollow_table(scenes: dict[str, DemoPicture]) -> io.BytesIO:
    lines = ["image,eye_x,eye_y,gaze_x,gaze_y"]
    for path, scene in scenes.items():
        lines.append(",".join([path, *(f"{value:.5f}" for value in (*scene.eye, *scene.gaze))]))
    return io.BytesIO("\n".join(lines).encode())


def zip_of(scenes: dict[str, DemoPicture]) -> io.BytesIO:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, scene in scenes.items():
            archive.writestr(path, scene.jpeg)
    return buffer


@contextmanager
def simulating_dialogs() -> Iterator[Callable[[Staff], None]]:
    """Simulate dialogs on another core while the block runs. Yield a function that waits and makes their project.

    All but the first video are rendered once the server is up. A demo that was made without the simulate extra gets its
    dialogs at the first start that has it.
    """
    if AuditEvent.objects.filter(action=_DIALOGS_SEEDED).exists() or not all(
        map(find_spec, DIALOG_PACKAGES + VIDEO_PACKAGES)
    ):
        yield lambda admin: None
        return
    with tempfile.TemporaryDirectory(dir=settings.SCRATCH_DIR) as folder:
        command = [sys.executable, "-P", "-m", "deixis.demo.simulate_dialogs", folder]
        with subprocess.Popen(command) as process:
            try:
                yield partial(_seed_dialog_project, process, Path(folder))
            finally:
                process.kill()


def _seed_dialog_project(process: subprocess.Popen[bytes], folder: Path, admin: Staff) -> None:
    if process.wait():
        raise invalid("dialogs", "The demo's dialogs could not be simulated. The cause is printed above.")
    with transaction.atomic(), (folder / DIALOGS).open("rb") as lines:
        project = create_project(admin, "Shopping dialogs (simulated)", "en", wage_floor=WAGE_FLOORS["en"])
        import_dialogs(project, lines, open_folder(folder), no_progress)
        batch = create_batch(
            admin, project, KIND, "Say it your way", rate=DIALOG_RATE, options={REQUIRE_SCENE.name: True}
        )
        fill_and_open(batch, no_progress)
        prepare_scenes(admin, project)
        audit(None, _DIALOGS_SEEDED, project)
