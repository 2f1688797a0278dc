"""Starting runs. Real training goes through the Celery worker, in tests/live."""

import time

import pytest
from django.core.files.storage import default_storage

from jobs.context import JobFailed
from modeling import training_job
from modeling.gpus import reserve_gpus
from modeling.models import Run
from releases.models import Release
from testkit import files
from tests.modeling.toy_dialogs import toy_release
from tests.support.races import at_once
from tests.support.training import pictured_release


@pytest.fixture
def release(lab):
    lab.import_dialogue([(*row[:4], "") for row in files.dialogue(20)])
    return lab.release()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"task": "poetry"}, "verbal"),
        ({"task": "non_verbal"}, "no non_verbal rows"),
        ({"recipe": "magic"}, "paper"),
        ({"settings": {"epochs": 0}}, "epochs"),
        ({"settings": {"encoder": "/etc"}}, "not a path"),
        ({"settings": {"inputs": "U+I"}}, "needs pictures"),
        ({"settings": {"\ud800": 1}}, "no such setting"),
    ],
)
def test_a_bad_request_is_refused_before_queuing(lab, release, given, cause):
    reasons = lab.api.post("runs/", {"release": release, "task": "verbal", **given}, 400)
    assert cause in reasons[next(iter(given))][0]
    assert lab.api.get("runs/")["count"] == 0


def test_a_test_split_of_one_utterance_is_refused_with_advice(lab):
    lab.import_dialogue(files.dialogue(4))
    assert "larger test share" in lab.api.post("runs/", {"release": lab.release(), "task": "verbal"}, 400)["release"][0]


def test_a_changed_release_file_is_not_trained_on(lab, release):
    with default_storage.open(Release.objects.get().files["verbal/test.jsonl"], "ab") as file:
        file.write(b"\n")
    started = lab.api.post("runs/", {"release": release, "task": "verbal"})
    assert "no longer matches its manifest" in lab.wait(started, "failed")["error"]


def test_a_missing_extra_is_named(lab, release, monkeypatch):
    monkeypatch.setattr("modeling.learn.errors.find_spec", lambda name: None)
    started = lab.api.post("runs/", {"release": release, "task": "verbal"})
    lab.wait(started, "failed")
    assert "[train]" in lab.api.get(f"runs/{started['id']}/")["error"]


def test_the_default_recipe_is_fast_and_reads_all_that_the_release_has(lab, release):
    def started(release, **given):
        run = lab.api.post("runs/", {"release": release, "task": "verbal", **given}, 202)
        return run["recipe"], run["settings"]["inputs"]

    assert started(release) == ("fast", "U")
    assert started(release, recipe="paper", settings={"bilinear": "plain"}) == ("paper", "U")
    request = {"release": release, "task": "verbal", "settings": {"bilinear": "plain"}}
    assert "Only the recipe paper" in lab.api.post("runs/", request, 400)["settings"][0]
    assert started(pictured_release(lab.another_project())) == ("fast", "U+I+G")


def test_a_default_run_claims_no_gaze_where_the_release_has_none(lab):
    rows = files.dialogue(40)
    pictures = {image: files.picture(number) for number, image in enumerate(dict.fromkeys(row[1] for row in rows))}
    lab.import_file("vfd", files.vfd_table(rows), files.zipped(pictures))
    release = Release.objects.get(pk=lab.release())

    def default_inputs():
        return lab.api.post("runs/", {"release": release.pk, "task": "verbal"}, 202)["settings"]["inputs"]

    assert default_inputs() == "U+I"
    control = {"release": release.pk, "task": "verbal", "settings": {"shuffle_gaze": True}}
    assert "no gaze to shuffle" in lab.api.post("runs/", control, 400)["settings"][0]
    grid = lab.api.post("grids/", {"release": release.pk, "recipe": "fast", "tasks": ["verbal"]}, 202)
    assert sorted(run.settings["inputs"] for run in Run.objects.filter(grid=grid["id"])) == ["U", "U+I"]
    # An older release has no count.
    assert release.manifest["tasks"]["verbal"].pop("rows_with_gaze") == 0
    release.save()
    assert default_inputs() == "U+I+G"


def test_only_a_stopped_run_resumes_and_only_a_finished_one_is_tested(lab, release):
    run = lab.api.post("runs/", {"release": release, "task": "verbal"})
    assert lab.api.post(f"runs/{run['id']}/resume/", expect=409)["reason"] == "not_stopped"
    assert lab.api.post(f"runs/{run['id']}/evaluate/", {"release": release}, 409)["reason"] == "not_trained"
    training_job.checkpoint_path(run["id"]).write_bytes(b"")
    lab.api.post(f"jobs/{run['job']}/cancel/")
    assert not training_job.checkpoint_path(run["id"]).exists()
    assert lab.api.post(f"runs/{run['id']}/resume/", expect=202)["state"] == "queued"


def test_a_grid_has_the_ten_models_of_table_3_for_each_task(lab):
    grid = lab.api.post("grids/", {"release": pictured_release(lab), "settings": {"epochs": 2}}, 202)
    names = ("inputs", "text_model", "image_encoder", "epochs")
    models = {(run["task"], *map(run["settings"].get, names)) for run in grid["runs"]}
    assert len(models) == len(grid["runs"]) == 20
    assert ("non_verbal", "U+I+G", "lstm", "microsoft/resnet-50", 2) in models
    assert lab.api.post(f"grids/{grid['id']}/cancel/")["state"] == "cancelled"
    assert (
        r"U+I+G & BERT + VGGNet & -- & -- & -- & -- \\" in lab.api.request("GET", f"grids/{grid['id']}/table.tex").text
    )


@pytest.mark.parametrize("given", [{"settings": {"inputs": "U"}}, {"tasks": ["verbal", "poetry"]}, {"recipe": "magic"}])
def test_a_bad_grid_queues_nothing(lab, release, given):
    lab.api.post("grids/", {"release": release, **given}, 400)
    assert lab.api.get("runs/")["count"] == lab.api.get("grids/")["count"] == 0


def test_two_runs_never_hold_one_gpu(transactional_db, settings, tmp_path):
    settings.GPUS, settings.DATA_DIR, in_use = ["0", "3"], tmp_path, []

    def hold(count):
        with reserve_gpus(count, lambda: None) as environment:
            own = environment["CUDA_VISIBLE_DEVICES"].split(",")
            in_use.extend(own)
            time.sleep(0.1)
            seen = list(in_use)
            for gpu in own:
                in_use.remove(gpu)
        return len(own), len(seen) == len(set(seen))

    counts = [1, 2, 1, 2, 1, 1]
    assert at_once(hold, counts) == [(count, True) for count in counts]
    with pytest.raises(JobFailed, match="DEIXIS_GPUS names 2"):
        hold(3)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"recipe": "paper"}, "mm-dst"),
        ({"settings": {"inputs": "U"}}, "no such setting"),
        ({"settings": {"motion": "gps"}}, "poses"),
    ],
)
def test_a_bad_request_on_dialogs_is_refused_before_queuing(lab, given, cause):
    reasons = lab.api.post("runs/", {"release": toy_release(lab, 4), "task": "dialogs", **given}, 400)
    assert cause in reasons[next(iter(given))][0]


def test_a_grids_setting_can_name_its_recipe(lab):
    settings = {"video.minutes": 9, "minutes": 2, "mm-dst.learning_rate": 0.001}
    grid = lab.api.post("grids/", {"release": toy_release(lab, 4), "settings": settings}, 202)
    chosen = {(run["recipe"], run["settings"]["minutes"], run["settings"]["learning_rate"]) for run in grid["runs"][2:]}
    assert chosen == {("mm-dst", 2, 0.001), ("video", 9, 0.00001), ("fast", 2, 0.0001)}
    assert grid["settings"] == settings


def test_a_grid_with_a_bad_setting_for_one_recipe_queues_nothing(lab):
    release = toy_release(lab, 4)
    causes = {"violet.minutes": "mm-dst, video, fast", "fast.descriptions": "grid chooses", "video.minuts": "no such"}
    for name, cause in causes.items():
        [reason] = lab.api.post("grids/", {"release": release, "settings": {name: 1}}, 400)["settings"]
        assert cause in reason
    assert lab.api.get("runs/")["count"] == 0
