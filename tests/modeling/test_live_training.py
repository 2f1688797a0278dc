import io
import json
import zipfile

import pytest

from modeling.learn.selection.metrics import selection_metrics
from testkit import files
from testkit.lab import Lab
from testkit.polling import eventually
from testkit.server import is_alive
from tests.support.samples import sample
from tests.support.training import TINY


def start_run(lab, release, task="verbal", **settings):
    return lab.api.post("runs/", {"release": release, "task": task, "settings": {**TINY, **settings}}, 202)


@pytest.mark.any_deployment
def test_two_runs_in_a_row_with_loader_workers_both_learn(live, server):
    live.import_dialogue(files.dialogue(100))
    release = live.release()
    for started in [start_run(live, release, task, loader_workers=2, epochs=2) for task in ("verbal", "non_verbal")]:
        live.wait(started)
        run = live.api.get(f"runs/{started['id']}/")
        assert (run["state"], [entry["epoch"] for entry in run["curves"]]) == ("done", [1, 2])
        assert run["metrics"]["r10_at_1"] > 0.3
    model = zipfile.ZipFile(io.BytesIO(live.api.request("GET", f"runs/{started['id']}/model.zip").content))
    assert any(name.endswith(".safetensors") for name in model.namelist())
    assert selection_metrics(json.loads(line)["scores"] for line in model.open("test_scores.jsonl")) == run["metrics"]
    mapped = [area.path for child in server.children() if is_alive(child) for area in child.memory_maps()]
    assert mapped and not any("torch" in path for path in mapped)


@pytest.mark.any_deployment
def test_cancelling_a_run_ends_its_process(live, server):
    live.import_dialogue(files.dialogue(100))
    started = start_run(live, live.release(), epochs=1000, stop_drop=1)
    trainers = eventually(lambda: server.children("modeling.learn.train"))
    assert live.api.post(f"jobs/{started['job']}/cancel/")["state"] == "cancelled"
    assert eventually(lambda: not any(map(is_alive, trainers)))
    assert live.api.get(f"runs/{started['id']}/model.zip", 409)["reason"] == "not_trained"


@pytest.mark.any_deployment
def test_a_run_whose_worker_is_killed_starts_again_and_leaves_no_orphan(own_server):
    own_server.environment["DEIXIS_JOB_TIMEOUT"] = "8"
    lab = Lab(own_server.start().admin)
    lab.import_dialogue(files.dialogue(40))
    started = start_run(lab, lab.release(), epochs=1)
    trainer = eventually(lambda: own_server.children("modeling.learn.train"))[0]
    trainer.parent().kill()
    eventually(lambda: not is_alive(trainer))
    assert lab.wait(started)["attempt"] == 2
    assert list((own_server.folder / "data/scratch").iterdir()) == []


@pytest.mark.any_deployment
def test_the_real_answers_go_through_import_filter_release_and_training(server):
    lab = Lab(server.admin, language="ja")
    assert lab.import_file("vfd", sample("vfd/vfd.tsv").read_bytes())["text_only"] == 3000
    assert sum(lab.rules("apply/")["hits"].values()) <= 15
    started = start_run(lab, lab.release(), "non_verbal", epochs=1)
    lab.wait(started)
    run = lab.api.get(f"runs/{started['id']}/")
    # This English encoder is only quick; benchmarks/selection.py measures the default one.
    assert run["details"]["test_questions"] == pytest.approx(300, abs=15)
    assert 0 < run["metrics"]["r10_at_1"] < run["metrics"]["r10_at_2"] < run["metrics"]["r10_at_5"] < 1


@pytest.mark.any_deployment
def test_a_run_shows_its_progress_and_goes_on_when_its_trainer_is_killed(live, server):
    live.import_dialogue(files.dialogue(100))
    started = start_run(live, live.release(), epochs=8, batch_size=8, checkpoint_seconds=0)
    path = f"runs/{started['id']}/"
    run = eventually(lambda: (run := live.api.get(path))["curves"] and run["expected_finish"] and run)
    assert run["state"] == "running" and run["losses"]
    assert "Epoch 1 ended" in live.api.get(f"{path}log/")["log"]
    server.children("modeling.learn.train")[0].kill()
    live.wait(started)
    run = live.api.get(path)
    assert [entry["epoch"] for entry in run["curves"]] == list(range(1, 9))
    assert run["details"]["resumed_from_step"] > 0 and run["expected_finish"] is None
