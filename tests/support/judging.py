"""Projects with something to judge, and the steps that tests of judgments share."""

import json
from dataclasses import asdict

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from jobs.models import Job, JobState
from modeling.learn.run_files import RESPONSES, SCORES, TURNS
from modeling.learn.settings import DialogSettings, Settings
from modeling.models import Run
from releases.models import Release
from testkit import files
from tests.support.factories import make_staff

RATING = {"sensible": 5, "specific": 3, "offensive": 1}


def import_responses(lab, pictures=4, responses=1):
    lab.import_pictures(pictures)
    lab.import_dialogue(files.dialogue(pictures, responses))


def release_to_test(lab):
    """Return a release of the project whose every row is in the test split."""
    return lab.release(ratios=[0, 0, 1])


def judging(lab, mode, settings=None, **source):
    """Return an open batch of judgments that asks for one answer to each item."""
    return lab.batch("judgment", judge={"mode": mode, **source}, **{"answers_per_item": 1, **(settings or {})})


def judge_all(worker, batch, decide=None):
    """Judge until nothing is offered, and return the claims. `decide` is given each item, and returns its choice."""
    claims, claimed = [], worker.claim(batch)
    while claimed["lease"]:
        claims.append(claimed)
        item = claimed["item"]
        answer = RATING if item["mode"] == "rate" else {"choice": decide(item) if decide else 0}
        claimed = worker.submit(claimed["lease"], answer, next=True)["next"]
    return claims


def texts_judged(worker, batch):
    return sorted(text for claim in judge_all(worker, batch) for text in claim["item"]["candidates"])


def _finished_run(release_id, task, outputs, **details):
    """Store a run that has left these lines in each of its files, without training anything."""
    release = Release.objects.get(pk=release_id)
    job = Job.objects.create(
        project=release.project, type="train", state=JobState.DONE, in_order=False, created_by=make_staff()
    )
    settings = asdict(DialogSettings() if task == "dialogs" else Settings(inputs="U"))
    run = Run.objects.create(release=release, task=task, recipe="fast", settings=settings, job=job, details=details)
    for name, rows in outputs.items():
        content = ContentFile("".join(json.dumps(row) + "\n" for row in rows).encode())
        run.files[name] = default_storage.save(f"runs/{run.pk}/{name}", content)
    run.save()
    return run.pk


def selection_run(lab, release, choose):
    """Return a run whose top choice for each test row is the place that `choose` gives its number. 0 is right."""
    rows = [row for row in lab.rows(release, splits=["test"]) if row["negatives"]]
    lines = []
    for number, row in enumerate(rows):
        candidates = [row["response"], *row["negatives"]]
        scores = [float(place == choose(number)) for place in range(len(candidates))]
        lines.append({"id": row["id"], "utterance": row["utterance"], "candidates": candidates, "scores": scores})
    return _finished_run(release, "verbal", {SCORES: lines}, test_questions=len(rows))


def dialog_run(lab, release, reply):
    """Return a run that answers every user's turn with what `reply` gives its dialog's id and its number."""
    lines, user_turns = [], 0
    for row in lab.rows(release, "dialogs", ["test"]):
        said_by_user = [turn["speaker"] == "user" for turn in row["turns"]]
        turns = [{"reply": reply(row["id"], number)} if by_user else {} for number, by_user in enumerate(said_by_user)]
        lines.append({"id": row["id"], "fps": None, "turns": turns})
        user_turns += sum(said_by_user)
    return _finished_run(release, "dialogs", {TURNS: lines, RESPONSES: []}, tested={"user_turns": user_turns})
