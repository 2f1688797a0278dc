"""What an erasure does to the runs on the releases that held its material."""

import sqlite3
from contextlib import closing

import pytest

from annotation.erasing import erase_picture
from annotation.models import Picture
from deixis.management.commands.doctor import check_files
from deixis.storage.inventory import stored_names
from modeling import training_job
from modeling.gpus import feature_cache_path
from modeling.learn.image_features import FeatureCache
from modeling.models import Run
from projects.content_store import read_stored
from projects.models import Staff
from tests.modeling.runs import finished
from tests.support.console import Tab, signed_in
from tests.support.training import pictured_release

pytestmark = pytest.mark.torch

LSTM = {"text_model": "lstm", "word_vectors": "random", "inputs": "U", "epochs": 1}


def start(lab, release):
    return lab.api.post("runs/", {"release": release, "task": "verbal", "recipe": "paper", "settings": LSTM}, 202)


def erase():
    return {"job": erase_picture(Staff.objects.get(), Picture.objects.get(path="p/1.png")).job_id}


def test_a_run_keeps_its_scores_and_weights_and_loses_all_that_quotes_the_release(lab, in_process):
    release = pictured_release(lab, 12, "Zanzibar ", ratios=[0.4, 0.3, 0.3])
    run = finished(lab, start(lab, release))
    queued = start(lab, release)
    training_job.checkpoint_path(queued["id"]).write_bytes(b"half trained")
    FeatureCache(feature_cache_path()).close()
    with closing(sqlite3.connect(feature_cache_path())) as cache, cache:
        cache.execute("INSERT INTO features VALUES ('key', 'a cached vector')")

    erasing = erase()

    own = f"runs/{run['id']}/"
    quoting = [f"{own}{name}" for name in ("predictions.jsonl", "model.zip", "files/words.json")]
    for path in [*quoting, f"runs/questions/?runs={run['id']}"]:
        assert lab.api.get(path, 409)["reason"] == "needs_reissue"
    lab.wait(erasing)
    assert b"zanzibar" not in b"".join(map(read_stored, stored_names("runs"))).lower()
    assert lab.api.get(own)["metrics"] == run["metrics"] and lab.api.get(f"{own}log/")["log"] == ""
    assert lab.api.request("GET", f"{own}weights.safetensors").status_code == 200
    assert lab.api.get(f"releases/{release}/holds/")["runs"] == [run["id"], queued["id"]]
    assert lab.api.post(f"runs/{queued['id']}/resume/", expect=409)["reason"] == "needs_reissue"
    assert lab.api.post(f"{own}evaluate/", {"release": lab.release()}, 409)["reason"] == "needs_reissue"
    assert not training_job.checkpoint_path(queued["id"]).exists()
    assert b"a cached vector" not in feature_cache_path().read_bytes()
    assert [result.level for result in check_files(deep=True)] == ["ok"]
    pages = f"/console/projects/{lab.project}/"
    assert "predictions are not offered" in Tab(signed_in(), f"{pages}{own}").text
    assert f"Run {run['id']}" in Tab(signed_in(), f"{pages}releases/{release}/").text
    assert len(lab.api.get(f"runs/compare/?runs={run['id']},{queued['id']}")["runs"]) == 2


def test_a_run_that_is_under_way_cannot_finish(lab, in_process, monkeypatch):
    release = pictured_release(lab, 12, ratios=[0.4, 0.3, 0.3])
    # This is the last step between training and storing.
    monkeypatch.setattr(training_job, "overlap_warnings", lambda context, run: erase() and [])
    assert "erased material (a picture)" in lab.wait(start(lab, release), "failed")["error"]
    assert Run.objects.get().files == {} and not list(stored_names("runs"))
