"""Runs whose scores cannot be told from chance."""

import csv
import random

import pytest

from jobs.models import Job
from modeling.learn.chance import dialogs_at_chance, selection_at_chance
from modeling.learn.selection.metrics import selection_intervals
from modeling.models import Run
from testkit import files
from tests.modeling.runs import finished
from tests.support.console import Tab, signed_in
from tests.support.training import TINY

METRICS = ["slot_f1", "act_f1", "object_f1", "failure_f1", "bleu"]


@pytest.mark.parametrize(
    ("questions", "negatives", "lead", "expected"),
    [
        (500, 9, 0, ["r10_at_1", "r2_at_1"]),
        (500, 9, 0.2, []),
        (3, 9, 0.2, ["r2_at_1"]),
        # Guessing among two gets half of them first.
        (500, 1, 0, ["r2_at_1"]),
    ],
)
def test_selection_must_be_clearly_above_chance(questions, negatives, lead, expected):
    rng = random.Random(0)
    scores = [[rng.random() + lead, *(rng.random() for _ in range(negatives))] for _ in range(questions)]
    found = selection_at_chance(selection_intervals(scores, range(questions)))
    assert found[-len(expected) :] == expected


def labelled(rng):
    act = rng.choices(["ASK:GET", "REQUEST:GET"], [4, 1])[0]
    slots, failed = {"color": rng.choice(["red", "blue"])}, rng.random() < 0.3
    reply = f"It is the {rng.choice(['hat', 'coat', 'dress'])}"
    return {"act": act, "slots": slots, "objects": [rng.randrange(4)], "failed": failed, "reply": reply}


def judged(predict, count=40):
    rng, dialogs = random.Random(0), []
    for _ in range(count):
        labels = [labelled(rng) for _ in range(6)]
        turns = [turn for one in labels for turn in (one | {"followed": not one["failed"]}, {"text": one["reply"]})]
        dialogs.append((turns, [made for one in labels for made in (predict(one, rng), {})]))
    return dialogs_at_chance(dialogs, dict.fromkeys(METRICS, 0.5))


def test_dialog_predictions_must_depend_on_their_turns():
    commonest = {"act": "ASK:GET", "slots": {"color": "red"}, "objects": [0, 1, 2, 3], "failed": True, "reply": "It is"}
    assert judged(lambda true, rng: commonest) == METRICS
    assert judged(lambda true, rng: labelled(rng)) == METRICS
    assert judged(lambda true, rng: true if rng.random() < 0.6 else labelled(rng)) == []
    assert judged(lambda true, rng: true | {"failed": rng.random() < 0.5}) == ["failure_f1"]
    assert judged(lambda true, rng: true, count=1) == METRICS


@pytest.mark.torch
def test_a_run_at_chance_is_marked_everywhere(lab, in_process):
    rng = random.Random(0)
    lab.import_dialogue([(*row[:3], f"Yes {rng.random()}", row[4]) for row in files.dialogue(40)])
    request = {"release": lab.release(), "recipe": "fast", "tasks": ["verbal"], "settings": {**TINY, "epochs": 1}}
    grid = lab.api.post("grids/", request, 202)
    run = finished(lab, grid["runs"][0])
    warning = run["warnings"][0]
    assert "r2_at_1" in run["at_chance"] and "R2@1 cannot be told from chance" in warning
    assert warning in run["details"]["warnings"] and warning in Job.objects.get(pk=run["job"]).result["warnings"]

    admin, base = signed_in(), f"/console/projects/{lab.project}/runs/"
    for details in (run["details"], {"warnings": [], "at_chance": run["at_chance"]}):
        Run.objects.update(details=details)
        Job.objects.filter(pk=run["job"]).update(result={"warnings": details["warnings"]})
        for path in (f"{run['id']}/", f"grids/{grid['id']}/"):
            assert Tab(admin, base + path).text.count("cannot be told from chance") == 1
        for path in ("", "grids/", f"compare/?runs={run['id']}"):
            assert "at chance" in Tab(admin, base + path).text
        assert "cannot be told from chance" in lab.api.get("runs/")["results"][0]["warnings"][0]
    (row,) = csv.DictReader(lab.api.request("GET", f"grids/{grid['id']}/table.csv").text.splitlines())
    assert "r2_at_1" in row["at_chance"]
    latex = lab.api.request("GET", f"grids/{grid['id']}/table.tex").text
    assert "fast{*} &" in latex and "cannot be told from chance" in latex

    Run.objects.update(details={"warnings": [], "at_chance": []})
    assert lab.api.get(f"runs/{run['id']}/")["warnings"] == [] and "at chance" not in Tab(admin, base).text
