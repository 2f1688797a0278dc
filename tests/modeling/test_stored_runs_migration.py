"""Runs that were stored without a recipe among their settings, or without their metrics at chance."""

import json
from dataclasses import asdict
from importlib import import_module

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from modeling.learn.settings import selection_settings
from modeling.models import Run
from testkit import files
from tests.modeling.learn.folders import FIRST_SETTINGS, tiny_settings


@pytest.fixture
def queue_run(lab):
    lab.import_dialogue(files.dialogue(40))
    request = {"release": lab.release(), "task": "verbal"}

    def queue(**stored):
        run = lab.api.post("runs/", request, 202)["id"]
        Run.objects.filter(pk=run).update(**stored)
        return run

    return queue


@pytest.mark.torch
def test_a_queued_run_with_no_recipe_in_its_settings_trains_as_it_was_asked_to(
    transactional_db, lab, queue_run, in_process
):
    complete = asdict(tiny_settings(bilinear="plain"))
    early = queue_run(recipe="paper", settings={name: complete[name] for name in FIRST_SETTINGS})
    later = queue_run(settings=(fast := asdict(selection_settings("fast", {}, "en"))))
    lab.api.post(f"jobs/{Run.objects.get(pk=later).job_id}/cancel/")
    MigrationExecutor(connection).migrate([("modeling", "0003_grids_evaluations_and_relevance")])
    executor = MigrationExecutor(connection)
    executor.migrate(executor.loader.graph.leaf_nodes())
    # A run that names no history reads none.
    assert {"history": False} | Run.objects.get(pk=early).settings == complete
    assert Run.objects.get(pk=later).settings == fast
    lab.wait(lab.api.get(f"runs/{early}/"))
    assert lab.api.request("GET", f"runs/{early}/files/settings.json").json() == complete


def test_finished_runs_are_judged_against_chance_and_a_lost_file_stops_nothing(lab, queue_run):
    def finished(details, scores=None):
        name = default_storage.save("runs/scores.jsonl", ContentFile(scores)) if scores else "runs/lost.jsonl"
        return queue_run(metrics={"r10_at_1": 0.1}, details=details, files={"test_scores.jsonl": name})

    wrong, right = (json.dumps({"scores": [true, *[0] * 9]}).encode() + b"\n" for true in (-1, 1))
    expected = {
        finished({}, wrong * 50): ["r10_at_1", "r2_at_1"],
        finished({}, right * 50): [],
        finished({"intervals": {"r10_at_1": [0.3, 0.4], "r2_at_1": [0.4, 0.8]}}): ["r2_at_1"],
        finished({"at_chance": ["r10_at_1"]}, right * 50): ["r10_at_1"],
        finished({}, b"{cut short"): None,
        finished({}): None,
        queue_run(): None,
    }
    import_module("modeling.migrations.0004_complete_stored_runs").record_at_chance(apps, None)
    assert {run.pk: run.details.get("at_chance") for run in Run.objects.all()} == expected
    listed = {run["id"]: run["at_chance"] for run in lab.api.get("runs/")["results"]}
    assert listed == {run: metrics or [] for run, metrics in expected.items()}
