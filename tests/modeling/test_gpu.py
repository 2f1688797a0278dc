"""What only a GPU can show. Without one, these skip."""

import json
from functools import partial

import pytest
import torch
from torch.utils.data import DataLoader

from modeling.learn.dialogs import run as dialogs
from modeling.learn.dialogs.base_model import PretrainedParts
from modeling.learn.dialogs.evaluation import dialog_metrics
from modeling.learn.dialogs.examples import read_dialogs
from modeling.learn.dialogs.generation import TextGenerator
from modeling.learn.distributed import gpu_fault
from modeling.learn.saving import load_model
from modeling.learn.selection.paper_model import DualEncoder
from modeling.learn.selection.questions import read_splits
from modeling.learn.settings import DialogSettings
from tests.modeling.learn.folders import make_folder, recipe_folder, saved_scores, train
from tests.modeling.learn.test_dialog_models import LEARNS, RECIPES, small_parts, trained
from tests.modeling.learn.test_encoders import ENCODERS, LSTM
from tests.modeling.learn.test_other_systems import before_training
from tests.modeling.learn.test_process import trainer

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
pytestmark = [pytest.mark.torch, pytest.mark.gpu, needs_a_gpu]
each_precision = pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])


def ran_on(done):
    assert done["event"] == "done", done
    return done["details"]["device"], done["details"]["hardware"]["precision"]


@each_precision
@pytest.mark.parametrize("name", ENCODERS)
def test_a_selector_trained_on_a_gpu_scores_the_same_on_the_cpu(tmp_path, models, name, precision):
    recipe, make, settings = ENCODERS[name]
    if make:
        make(models / "own")
    *_, done = train(recipe_folder(tmp_path, recipe, settings | {"precision": precision}, "image_encoder" in settings))
    assert ran_on(done) == ("cuda", precision)
    on_gpu = torch.tensor(saved_scores(tmp_path))
    on_cpu = torch.tensor(load_model(tmp_path / "output").score(read_splits(tmp_path).test))
    assert (on_cpu - on_gpu).abs().max() < 0.02 * on_gpu.abs().max()


@each_precision
@pytest.mark.parametrize("name", RECIPES)
def test_a_model_of_dialogs_learns_on_a_gpu_and_answers_alike_on_the_cpu(tmp_path, models, name, precision):
    torch.manual_seed(0)
    small_parts(models)
    recipe, settings = RECIPES[name]
    done = trained(tmp_path, recipe, settings | {"precision": precision})
    assert ran_on(done) == ("cuda", precision)
    assert all(done["metrics"][metric] >= least for metric, least in LEARNS.get(name, {}).items()), done["metrics"]
    model, test = dialogs.load_model(tmp_path / "output"), read_dialogs(tmp_path / "test.jsonl", tmp_path)
    model.prepare_pictures([dialog.scene for dialog in test], lambda _: None)
    assert dialog_metrics(test, model.predict(test)) == pytest.approx(done["metrics"], abs=0.15)


@each_precision
def test_a_killed_run_resumes_on_a_gpu(tmp_path, precision):
    settings = {"epochs": 12, "checkpoint_seconds": 0, "learning_rate": 1e-3, "precision": precision}
    *_, whole = train(recipe_folder(tmp_path / "whole", "fast", settings))
    with trainer(folder := recipe_folder(tmp_path / "killed", "fast", settings)) as process:
        next(line for line in process.stdout if b'"epoch": 2' in line)
    *_, done = train(folder)
    assert ran_on(done) == ("cuda", precision) and done["details"]["resumed_from_step"]
    assert [loss for _, loss in done["losses"]] == pytest.approx([loss for _, loss in whole["losses"]], abs=0.02)


def test_auto_takes_the_gpu_in_mixed_precision_beside_loader_workers(tmp_path):
    with trainer(make_folder(tmp_path, {"loader_workers": 2})) as process:
        *_, done = map(json.loads, process.stdout)
    assert ran_on(done) in [("cuda", "bf16"), ("cuda", "fp16")]
    assert done["details"]["hardware"]["gpus"] == [torch.cuda.get_device_name()]


@each_precision
def test_an_lstm_that_cudnn_has_flattened_is_checkpointed_and_saved(tmp_path, monkeypatch, precision):
    specs, settings = [], {**LSTM, "precision": precision, "epochs": 2, "stop_drop": 1, "checkpoint_seconds": 0}
    before_training(monkeypatch, specs.append)
    assert ran_on(train(recipe_folder(tmp_path, "paper", settings))[-1]) == ("cuda", precision)
    model = specs[0].model
    assert len({one.untyped_storage().data_ptr() for one in model.utterance_encoder.lstm.parameters()}) == 1
    torch.testing.assert_close(load_model(tmp_path / "output").state_dict(), model.state_dict(), check_device=False)


def test_spawned_loader_workers_feed_a_model_on_the_gpu(tmp_path, models, monkeypatch):
    recipe, make, settings = ENCODERS["fast, DINOv2"]
    make(models / "own")
    monkeypatch.setattr("modeling.learn.training_loop.DataLoader", partial(DataLoader, multiprocessing_context="spawn"))
    *_, done = train(recipe_folder(tmp_path, recipe, settings | {"loader_workers": 2, "precision": "fp32"}, True))
    assert ran_on(done) == ("cuda", "fp32")


def test_a_working_gpu_has_no_fault_and_an_absent_one_has():
    assert not gpu_fault()
    assert gpu_fault(torch.cuda.device_count())


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_padding_does_not_change_the_writers_loss_in_the_gpus_kernels(models, precision):
    small_parts(models)
    writer = TextGenerator(*PretrainedParts(DialogSettings(decoder="writer")).decoder()).cuda()
    pairs = [("User: How much is the red hat? " * times, " It costs $20.") for times in (1, 9, 4)]
    with torch.autocast("cuda", precision, enabled=precision != torch.float32):
        alone = torch.stack([writer.loss([pair]) for pair in pairs]).mean()
        assert writer.loss(pairs).item() == pytest.approx(alone.item(), rel=5e-3)


def test_the_cpu_is_used_when_asked_for(tmp_path):
    assert ran_on(train(make_folder(tmp_path, {"device": "cpu"}))[-1]) == ("cpu", "fp32")


def test_more_processes_than_gpus_are_refused(tmp_path):
    [error] = train(make_folder(tmp_path, {"processes": torch.cuda.device_count() + 1}))
    assert "a GPU each" in error["message"]


def test_a_full_gpu_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(DualEncoder, "loss", lambda self, batch: torch.empty(2**40, device=self.device))
    [error] = train(make_folder(tmp_path))
    assert "ran out of memory" in error["message"]
