"""The project that benchmarks.review measures. `deixis shell` runs this, once for each size."""

import io
import json
import time
from collections.abc import Callable

from django.test import Client

from annotation.importing.vfd import import_vfd
from benchmarks.filled_batch import fill
from crowd.batches import create_batch
from crowd.filling import fill_and_open
from crowd.models import Answer
from crowd.review.bulk import decide_search
from crowd.screening import screen_new_answers
from jobs.context import no_progress
from jobs.runner import run_job
from projects.actions import create_project
from projects.models import Project, Role, Staff
from projects.staff import ensure_staff
from tests.support import files

ANSWERS_AN_ITEM = 5
ANSWERS_A_WORKER = 206

PAGES = {
    "Grid": "answers/",
    "Grid, last page": "answers/?page=999999",
    "Grid, by text": "answers/?text=closer+look+before",
    "Grid, by worker": "answers/?worker=7",
    "Grid, unreviewed in a batch": "answers/?batch=1&status=unreviewed",
    "Grid, kept": "answers/?status=kept",
    "Queue, opening": "review/",
    "Queue, next 20 answers": "review/cards/?of=7",
    "Worker by worker": "review/workers/",
    "Batch dashboard": "batches/1/",
    "A worker's page": "workers/7/",
    "Pay": "pay/",
}


def build(answers: int) -> None:
    if Project.objects.exists():
        return
    admin, _ = ensure_staff(None, "owner", Role.ADMIN)
    project, items = create_project(admin, "Benchmark", "en"), answers // ANSWERS_AN_ITEM
    rows = [(f"What about thing {n}?", f"p/{n % 200}.png", "", "", "") for n in range(items)]
    import_vfd(project, io.BytesIO(files.vfd_table(rows)), None, no_progress)
    batch = create_batch(admin, project, "response", "Replies", rate=8)
    fill_and_open(batch, no_progress)
    fill(batch.pk, answers // ANSWERS_A_WORKER)
    screen_new_answers(project.pk)
    _, job = decide_search(admin, project, {"batch": batch.pk, "up_to": items + answers // 2}, "accept")
    if job:
        run_job(job.pk)


def measure() -> None:
    """Prints the milliseconds that each page takes, three times over."""
    client = Client(HTTP_HOST="127.0.0.1")
    client.force_login(Staff.objects.get())
    verdict = {"project": 1, "answers": [Answer.objects.latest("pk").pk], "verdict": "accept"}

    def visit(path: str) -> Callable[[], int]:
        return lambda: client.get(f"/console/projects/1/{path}").status_code

    actions = {name: visit(path) for name, path in PAGES.items()}
    actions["One verdict"] = lambda: client.post("/api/v1/reviews/", verdict, "application/json").status_code
    # The first of four loads the templates.
    print(json.dumps({name: [_milliseconds(action) for _ in range(4)][1:] for name, action in actions.items()}))


def _milliseconds(action: Callable[[], int]) -> float:
    started = time.perf_counter()
    assert action() < 300
    return (time.perf_counter() - started) * 1000
