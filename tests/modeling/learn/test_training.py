import json
from dataclasses import asdict

import pytest
import torch

from modeling.learn.saving import load_model
from modeling.learn.selection.metrics import selection_metrics
from modeling.learn.selection.paper_model import DualEncoder
from modeling.learn.selection.questions import read_splits
from modeling.learn.selection.run import best_epoch, should_stop
from tests.modeling.learn.folders import FIRST_SETTINGS, TINY, make_folder, rows, saved_scores, train

pytestmark = pytest.mark.torch

QUICK = {"learning_rate": 1e-3, "batch_size": 16}


def history(*accuracies):
    return [{"r10_at_1": accuracy, "r2_at_1": 0.5} for accuracy in accuracies]


def test_it_learns_what_pretraining_cannot_know(tmp_path):
    [*_, untrained] = train(make_folder(tmp_path / "untrained", {"learning_rate": 1e-8}))
    *epochs, trained = train(
        make_folder(tmp_path / "trained", {**QUICK, "learning_rate": 4e-4, "epochs": 16, "stop_drop": 1})
    )
    assert untrained["metrics"]["r10_at_1"] <= 0.3
    assert trained["metrics"]["r10_at_1"] >= 0.8
    assert epochs[-1]["train_loss"] < epochs[0]["train_loss"] / 2


@pytest.mark.parametrize("settings", [{}, {"pooling": "cls", "bilinear": "plain", "freeze_embeddings": False}])
def test_train_save_reload(tmp_path, settings):
    [*_, done] = train(make_folder(tmp_path, settings))
    model = load_model(tmp_path / "output")
    assert model.score(read_splits(tmp_path).test) == saved_scores(tmp_path)
    assert selection_metrics(saved_scores(tmp_path)) == done["metrics"]
    assert {path.suffix for path in (tmp_path / "output").iterdir()} == {".json", ".jsonl", ".safetensors"}
    ours, theirs = model.utterance_encoder.state_dict(), model.response_encoder.state_dict()
    differ = {name for name in ours if not torch.equal(ours[name], theirs[name])}
    assert "encoder.layer.0.output.dense.weight" in differ
    assert ("embeddings.word_embeddings.weight" in differ) != model.settings.freeze_embeddings


def test_the_seed_decides_the_result(tmp_path):
    def scores(seed):
        train(make_folder(tmp_path, {"seed": seed}))
        return saved_scores(tmp_path)

    assert scores(1) == scores(1) != scores(2)


def test_a_fall_stops_training_and_the_best_epoch_is_tested(tmp_path, monkeypatch):
    # Each of the two runs ends by scoring its test split.
    scripted = iter(history(0.3, 0.5, 0.49, 0.48, 0.9, 0.9))
    monkeypatch.setattr("modeling.learn.selection.run.selection_metrics", lambda scores: next(scripted))
    *epochs, done = train(make_folder(tmp_path / "stopped", {"epochs": 5}))
    assert (len(epochs), done["details"]["best_epoch"]) == (4, 2)
    train(make_folder(tmp_path / "two", {"epochs": 2}, validation=[]))
    assert saved_scores(tmp_path / "stopped") == saved_scores(tmp_path / "two")


def test_only_a_fall_of_more_than_the_allowance_stops():
    assert not should_stop(history(0.5, 0.485), 0.015)
    assert should_stop(history(0.5, 0.49, 0.484), 0.015)


def test_r2_then_the_earlier_epoch_break_ties():
    assert best_epoch(history(0.4, 0.5, 0.5)) == 2
    assert best_epoch([*history(0.5), {"r10_at_1": 0.5, "r2_at_1": 0.6}]) == 2


def test_without_validation_the_last_epoch_is_used(tmp_path):
    *epochs, done = train(make_folder(tmp_path, {"epochs": 2}, train=rows("train")[:1], validation=[]))
    assert [epoch["validation"] for epoch in epochs] == [{}, {}]
    assert done["details"]["best_epoch"] == 2
    assert "last epoch" in done["details"]["warnings"][0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda logits: logits * torch.nan, "diverged"), (lambda logits: torch.empty(2**60), "ran out of memory")],
)
def test_a_failure_in_training_gives_a_plain_cause_and_no_output(tmp_path, monkeypatch, fault, cause):
    forward = DualEncoder.forward
    monkeypatch.setattr(
        DualEncoder,
        "forward",
        lambda self, batch: fault(forward(self, batch)) if self.training else forward(self, batch),
    )
    [error] = train(make_folder(tmp_path))
    assert cause in error["message"]
    assert not (tmp_path / "output").exists()


def test_an_encoder_that_will_not_download_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    [error] = train(make_folder(tmp_path, {"encoder": "lab/absent"}))
    assert "lab/absent could not be downloaded" in error["message"]


def test_bad_settings_are_named(tmp_path):
    (make_folder(tmp_path) / "settings.json").write_text('{"epochs": 0}')
    [error] = train(tmp_path)
    assert "epochs: Must be" in error["message"]


def test_a_folder_that_names_no_recipe_trains_the_default_one(tmp_path):
    (make_folder(tmp_path) / "settings.json").write_text(json.dumps({"encoder": TINY, "epochs": 1}))
    train(tmp_path)
    assert load_model(tmp_path / "output").settings.recipe == "fast"


def test_a_model_that_was_saved_before_there_were_recipes_loads_and_is_tested(tmp_path):
    [*_, trained] = train(make_folder(tmp_path / "trained", {"bilinear": "plain"}))
    model = tmp_path / "trained/output"
    settings = json.loads((model / "settings.json").read_text())
    first_settings = json.dumps({name: settings[name] for name in FIRST_SETTINGS})
    for folder in (model, make_folder(tmp_path / "tested")):
        (folder / "settings.json").write_text(first_settings)
    assert asdict(load_model(model).settings) == settings
    [tested] = train(tmp_path / "tested", model=model)
    assert (tested["metrics"], tested["details"]["inputs"]) == (trained["metrics"], "U")
