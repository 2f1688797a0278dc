"""The demo's generated judgments: the study's responses are rated, compared by condition, and selected in a release."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import transaction

from crowd.batches.editing import create_batch
from crowd.batches.opening import fill_and_open
from crowd.models import Lease, Worker
from crowd.quality.refresh import refresh_ranking
from crowd.work.eligibility import Grant
from crowd.work.screening import screen_new_answers
from crowd.workers.invitations import invite_worker
from deixis.demo.answers import answer_grants
from deixis.demo.study import STUDY_SEEDED
from jobs.context import no_progress
from jobs.runner import run_job
from judgment.kind import workers_order
from judgment.models import CHOICE, KIND, TIE, JudgedItem
from projects.models import AuditEvent, Project, Staff, audit
from releases.actions import create_release
from releases.models import Release

JUDGES = 3
# Each item wants one judgment more than it is given, which leaves work for whoever follows the worker link.
ITEMS, JUDGMENTS_PER_ITEM = 16, JUDGES + 1
RATE = 3
RELEASE_NAME = "Judged (generated data)"
_SEEDED = "demo.seed_judgments"

_Judge = Callable[[Worker, random.Random, Grant], dict[str, Any]]


def ensure_judgments(admin: Staff) -> None:
    """Give the study's project a batch in each mode, unless that has been done before or the study is gone."""
    study = AuditEvent.objects.filter(action=STUDY_SEEDED, project__isnull=False).first()
    if study is None or study.project is None or AuditEvent.objects.filter(action=_SEEDED).exists():
        return
    release = study.project.releases.filter(name=RELEASE_NAME).first()
    # Half of the dialogues are tested on, so that each question finds its nine wrong responses.
    release = release or create_release(admin, study.project, RELEASE_NAME, ratios=(0.5, 0, 0.5))
    run_job(release.job_id)
    release.refresh_from_db()
    _seed_batches(admin, study.project, release)


@transaction.atomic
def _seed_batches(admin: Staff, project: Project, release: Release) -> None:
    judges = [invite_worker(admin, f"Generated judge {number}", generated=True)[0] for number in range(1, JUDGES + 1)]
    tasks: list[tuple[str, dict[str, Any], _Judge]] = [
        ("Rate the response", {"mode": "rate", "answers": {}}, _rate),
        ("Which response is better?", {"mode": "compare", "answers": {}}, _compare),
    ]
    if release.is_frozen:
        # It comes first, since a judge who has rated a response is not asked to find it.
        tasks.insert(0, ("Find the real response", {"mode": "select", "release": release.pk}, _select))
    for name, judge, generate in tasks:
        settings = {"judge": judge, "max_items": ITEMS, "answers_per_item": JUDGMENTS_PER_ITEM, "rate": RATE}
        batch = create_batch(admin, project, KIND, name, **settings)
        fill_and_open(batch, no_progress)
        rng = random.Random(name)
        for worker in judges:
            answer_grants(worker, batch, ITEMS, partial(generate, worker, rng), usual_seconds=9)
    screen_new_answers(project.pk)
    refresh_ranking(project.pk)
    audit(None, _SEEDED, project)


def _worth(text: str) -> float:
    """Return a made-up quality of a text, from 0 to 1, which every generated judge perceives with some noise."""
    return random.Random(text).random()


def _rate(worker: Worker, rng: random.Random, grant: Grant) -> dict[str, Any]:
    (text,) = grant.item["candidates"]
    means = {"sensible": 2.5 + 2.5 * _worth(text), "specific": 1 + 4 * _worth(text[::-1]), "offensive": 1.1}
    return {name: min(max(round(rng.gauss(mean, 0.4)), 1), 5) for name, mean in means.items()}


def _compare(worker: Worker, rng: random.Random, grant: Grant) -> dict[str, Any]:
    first, second = (rng.gauss(_worth(text), 0.12) for text in grant.item["candidates"])
    return {CHOICE: TIE if abs(first - second) < 0.08 else int(second > first)}


def _select(worker: Worker, rng: random.Random, grant: Grant) -> dict[str, Any]:
    judged = JudgedItem.objects.get(pk=Lease.objects.get(pk=grant.lease_id).item_id)
    order = workers_order(judged, worker.pk)
    if judged.right is not None and rng.random() < 0.75:
        return {CHOICE: order.index(judged.right)}
    return {CHOICE: rng.randrange(len(order))}
