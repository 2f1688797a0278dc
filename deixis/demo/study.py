"""The demo's study: an imported table, added questions, two conditions, and dialogues of four turns."""

import csv
import io
import itertools
import random
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.db import transaction

from annotation.importing.table import import_table
from annotation.kinds import SHOW_GAZE_LINE
from crowd.batches.editing import add_condition, change_batch, create_batch
from crowd.batches.opening import fill_and_open
from crowd.quality.refresh import refresh_ranking
from crowd.work.screening import screen_new_answers
from crowd.workers.invitations import invite_worker
from deixis.demo.answers import answer_items, generate_response, generate_utterance
from deixis.demo.pictures import DemoPicture, draw_picture
from deixis.demo.seed import RATES, WAGE_FLOORS, zip_of
from formats.media_sources import open_zip
from jobs.context import no_progress
from projects.actions import create_project
from projects.models import AuditEvent, Staff, audit

PICTURES = 20
# These leave some opening lines, and some fourth turns, for whoever follows the worker link.
DIALOGUES = 16
ANSWERS_BY_TURN = (DIALOGUES, DIALOGUES, DIALOGUES // 2)
# The comparison counts each worker once, so it needs several in a condition.
ANSWERS_A_WORKER = 4
QUESTIONS = [
    {"name": "verbal", "type": "text", "label": "What would you say next?"},
    {
        "name": "visible",
        "type": "choice",
        "label": "Can you see what they are talking about?",
        "choices": ["Yes", "No"],
    },
    {
        "name": "referent",
        "type": "box",
        "label": "Draw a box around it.",
        "shown_if": {"question": "visible", "choice": "Yes"},
    },
    {
        "name": "certainty",
        "type": "scale",
        "label": "How sure are you of what they mean?",
        "min_label": "Guessing",
        "max_label": "Certain",
    },
]
STUDY_SEEDED = "demo.seed_study"


@transaction.atomic
def ensure_study(admin: Staff) -> None:
    """Make the study's project, unless it has been made before."""
    if AuditEvent.objects.filter(action=STUDY_SEEDED).exists():
        return
    scenes = {f"study/{number:02}.jpg": draw_picture(1000 + number) for number in range(PICTURES)}
    project = create_project(admin, "A study of gaze cues (generated data)", "en", wage_floor=WAGE_FLOORS["en"])
    import_table(project, _table_of(scenes), open_zip(zip_of(scenes)), no_progress)
    openings = create_batch(admin, project, "utterance", "Start a conversation", rate=RATES["en"])
    with_line = create_batch(
        admin,
        project,
        "response",
        "Carry the conversation on",
        follows=openings,
        questions=QUESTIONS,
        answers_per_item=1,
        max_turns=1 + len(ANSWERS_BY_TURN),
        experiment="Gaze cue",
        condition="gaze line",
        rate=2 * RATES["en"],
    )
    without_line = add_condition(admin, with_line, "no gaze line")
    without_line = change_batch(admin, without_line, options={SHOW_GAZE_LINE.name: False})
    for batch in (openings, with_line, without_line):
        fill_and_open(batch, no_progress)

    rng = random.Random("study")
    workers = (invite_worker(admin, f"Study generator {number}", generated=True)[0] for number in itertools.count(1))
    answer_items(
        next(workers), openings, DIALOGUES, lambda image: {"text": generate_utterance(scenes[image], "en", rng)}
    )
    for batch, clarity in ((with_line, 0.9), (without_line, 0.45)):
        write = partial(_generate_answer, scenes, clarity, rng)
        for count in ANSWERS_BY_TURN:
            screen_new_answers(project.pk)
            for _ in range(count // ANSWERS_A_WORKER):
                answer_items(next(workers), batch, ANSWERS_A_WORKER, write, usual_seconds=40)
    screen_new_answers(project.pk)
    refresh_ranking(project.pk)
    audit(None, STUDY_SEEDED, project)


def _table_of(scenes: Mapping[str, DemoPicture]) -> io.BytesIO:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["id", "image", "eye_x", "eye_y", "gaze_x", "gaze_y", "thing", "colour"])
    for number, (path, scene) in enumerate(scenes.items(), start=1):
        table.writerow([f"scene-{number:02}", path, *scene.eye, *scene.gaze, scene.thing, scene.colour])
    return io.BytesIO(text.getvalue().encode())


def _generate_answer(
    scenes: Mapping[str, DemoPicture], clarity: float, rng: random.Random, image: str
) -> dict[str, Any]:
    """Return an answer to every question. `clarity` is the chance that the thing is found, so the conditions differ."""
    verbal, _action = generate_response(scenes[image], "en", rng)
    if rng.random() > clarity:
        return {"verbal": verbal, "visible": "No", "certainty": rng.randint(1, 3)}
    x, y = scenes[image].gaze
    reach = rng.uniform(0.06, 0.1)
    box = [min(max(edge, 0), 1) for edge in (x - reach, y - reach, x + reach, y + reach)]
    return {"verbal": verbal, "visible": "Yes", "referent": box, "certainty": rng.randint(3, 5)}
