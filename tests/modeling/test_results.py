"""From a request to the tables, the comparisons and the downloads."""

import csv
import json
from importlib import import_module

import pytest
from django.apps import apps
from safetensors.torch import load

from deixis.standalone_commands import train as command
from modeling.learn.selection.metrics import selection_metrics, true_rank
from modeling.learn.settings import IMAGE_ENCODERS
from modeling.models import Run
from testkit import files
from tests.modeling.learn import small_models
from tests.modeling.runs import finished
from tests.support.console import signed_in
from tests.support.training import TINY, pictured_release

pytestmark = pytest.mark.torch

MARKUP = "<script>alert(1)</script>"


def predictions(lab, run):
    return [json.loads(line) for line in lab.api.request("GET", f"runs/{run}/predictions.jsonl").content.splitlines()]


def test_one_request_gives_table_3_and_its_runs_can_be_compared(lab, models, in_process):
    small_models.vgg(models / IMAGE_ENCODERS["vgg16"])
    small_models.resnet(models / IMAGE_ENCODERS["resnet50"])
    release = pictured_release(lab, 30, MARKUP, ratios=[0.3, 0.2, 0.5])
    settings = {**TINY, "epochs": 1, "word_vectors": "random"}
    grid = lab.api.post("grids/", {"release": release, "tasks": ["verbal"], "settings": settings}, 202)
    runs = [finished(lab, run) for run in grid["runs"]]
    assert lab.api.get(f"grids/{grid['id']}/")["state"] == "done"

    sheet = list(csv.DictReader(lab.api.request("GET", f"grids/{grid['id']}/table.csv").text.splitlines()))
    assert [row["inputs"] for row in sheet] == ["U"] * 2 + ["U+I"] * 4 + ["U+I+G"] * 4
    for row, run in zip(sheet, runs, strict=True):
        figures = [float(row[f"r2_at_1{end}"]) for end in ("_low", "", "_high")]
        assert figures == sorted(set(figures)) and figures[1] == pytest.approx(
            run["metrics"]["r2_at_1"] * 100, abs=0.01
        )
    latex = lab.api.request("GET", f"grids/{grid['id']}/table.tex").text
    assert f"U+I+G & BERT + ResNet & {runs[-1]['metrics']['r10_at_1'] * 100:.1f} (" in latex.replace("{*}", "")

    right_by_run = [{row["id"] for row in predictions(lab, run["id"]) if true_rank(row["scores"]) == 1} for run in runs]
    # A U+I run and the U+I+G run of the same encoders. Such small models often get the very same questions right.
    at = next(at for at in (5, 4, 3, 2) if right_by_run[at] != right_by_run[at + 4])
    without, having, right = runs[at]["id"], runs[at + 4]["id"], [right_by_run[at], right_by_run[at + 4]]
    pair = f"?runs={without},{having}"
    first, second = lab.api.get(f"runs/compare/{pair}")["runs"]
    lead = runs[at + 4]["metrics"]["r2_at_1"] - runs[at]["metrics"]["r2_at_1"]
    assert first["ahead"] is None and second["ahead"]["r2_at_1"]["mean"] == pytest.approx(lead)
    for show, expected in (("gaze_helped", right[1] - right[0]), ("gaze_hurt", right[0] - right[1])):
        assert {one["id"] for one in lab.api.get(f"runs/questions/{pair}&show={show}")["results"]} == expected
    assert "missed" in lab.api.get(f"runs/questions/?runs={having}&show=gaze_helped", 400)["show"][0]

    admin, base = signed_in("owner"), f"/console/projects/{lab.project}/runs/"
    paths = ["", f"{having}/", f"compare/{pair}", "grids/", f"grids/{grid['id']}/", f"questions/{pair}"]
    pages = [admin.get(base + path) for path in paths]
    assert {(page.status_code, MARKUP in page.text) for page in pages} == {(200, False)}
    assert "&lt;script&gt;" in pages[-1].text and "Gaze helped" in pages[-1].text


def test_a_model_is_tested_on_another_release_and_overlap_is_named(lab, in_process):
    lab.import_dialogue(files.dialogue(60))
    own = lab.release()
    run = finished(lab, lab.api.post("runs/", {"release": own, "task": "verbal", "settings": TINY}))
    assert selection_metrics(row["scores"] for row in predictions(lab, run["id"])) == run["metrics"]
    assert load(lab.api.request("GET", f"runs/{run['id']}/weights.safetensors").content)

    again = finished(lab, lab.api.post(f"runs/{run['id']}/evaluate/", {"release": own}, 202))
    assert (again["source"], again["metrics"]) == (run["id"], run["metrics"])
    assert not any("share a picture" in warning for warning in again["warnings"])
    other = finished(lab, lab.api.post(f"runs/{again['id']}/evaluate/", {"release": lab.release(seed=1)}, 202))
    assert other["source"] == run["id"] and "figures are too high" in other["details"]["warnings"][-1]
    assert other["details"]["release"]["sha256"] != run["details"]["release"]["sha256"]
    assert lab.api.get(f"runs/compare/?runs={run['id']},{other['id']}")["runs"][1]["ahead"] is None
    assert lab.api.get(f"runs/questions/?runs={run['id']},{other['id']}", 409)["reason"] == "other_questions"


def test_a_run_with_the_first_versions_settings_still_trains_shows_and_is_tested(lab, in_process):
    lab.import_dialogue(files.dialogue(40))
    started = lab.api.post("runs/", {"release": lab.release(), "task": "verbal"})
    old = {**TINY, "epochs": 1, "batch_size": 32, "max_tokens": 64, "seed": 0, "loader_workers": 0, "stop_drop": 0.015}
    old |= {"pooling": "mean", "bilinear": "cosine", "cosine_scale": 10.0, "freeze_embeddings": True}
    Run.objects.update(recipe="paper", settings=old)
    import_module("modeling.migrations.0004_complete_stored_runs").complete_settings(apps, None)
    run = finished(lab, started)
    Run.objects.update(losses=[], details={name: run["details"][name] for name in ("device", "warnings", "versions")})
    assert "BERT, U" in signed_in("owner").get(f"/console/projects/{lab.project}/runs/{run['id']}/").text
    assert (
        finished(lab, lab.api.post(f"runs/{run['id']}/evaluate/", {"release": run["release"]}))["metrics"]
        == run["metrics"]
    )


def test_the_command_gives_the_servers_result_from_a_download(lab, in_process, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    lab.import_dialogue(files.dialogue(60))
    release = lab.release()
    run = finished(lab, lab.api.post("runs/", {"release": release, "task": "verbal", "settings": TINY}))
    for name, path in (("release.zip", f"releases/{release}"), ("model.zip", f"runs/{run['id']}")):
        (tmp_path / name).write_bytes(lab.api.request("GET", f"{path}/{name}").content)

    def deixis_train(out, *options, release="release.zip"):
        status = command.train_command([str(tmp_path / release), "--task=verbal", f"--out={tmp_path / out}", *options])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    settings = [f"--set={name}={value}" for name, value in TINY.items()]
    result = deixis_train("run", *settings)
    assert result["metrics"] == run["metrics"]
    assert result["details"]["release"]["sha256"] == run["details"]["release"]["sha256"]
    assert deixis_train("run", *settings) == result
    assert deixis_train("test", f"--model={tmp_path / 'model.zip'}")["metrics"] == run["metrics"]
    assert "Choose another --out" in deixis_train("run", *settings, "--set=seed=1")
    assert "epochs: Must be" in deixis_train("other", "--set=epochs=0")
    assert "has no manifest.json" in deixis_train("other", release="model.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "release.zip").read_bytes()[:-100])
    assert "Download it again" in deixis_train("other", release="cut.zip")
