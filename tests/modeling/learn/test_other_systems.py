"""Conditions of a GPU or of another operating system, simulated here."""

import multiprocessing
import pickle
from functools import partial

import pytest
import torch
from safetensors.torch import load_file, save_model
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from modeling.learn.checkpoint import Checkpoint
from modeling.learn.dialogs.base_model import PretrainedParts
from modeling.learn.dialogs.generation import TextGenerator
from modeling.learn.dialogs.run import load_model as load_dialog_model
from modeling.learn.saving import load_model
from modeling.learn.selection.questions import read_splits
from modeling.learn.settings import DialogSettings
from modeling.learn.training_loop import Trainer, _Steps
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import make_folder, recipe_folder, saved_scores, train
from tests.modeling.learn.test_dialog_models import small_parts, trained
from tests.modeling.learn.test_encoders import ENCODERS, LSTM

pytestmark = pytest.mark.torch

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."
OLD_GPU = "CUDA error: no kernel image is available for execution on the device"


def flatten(module):
    """Make a module's weights parts of one buffer, as cuDNN does to an LSTM's."""
    weights = list(module.parameters())
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(weights).detach(), weights)
    assert len({one.untyped_storage().data_ptr() for one in weights}) == 1 < len(weights)


def before_training(monkeypatch, action):
    """Call `action` with each run's TrainSpec."""
    start = Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda self, spec, *rest: action(spec) or start(self, spec, *rest))


@pytest.mark.parametrize("shares_embeddings", [False, True])
def test_a_flattened_lstm_is_checkpointed_resumed_and_saved(tmp_path, monkeypatch, shares_embeddings):
    settings = {**LSTM, "epochs": 2, "stop_drop": 1, "checkpoint_seconds": 0, "freeze_embeddings": shares_embeddings}
    train(recipe_folder(tmp_path / "apart", "paper", settings))

    def flatten_lstms(spec):
        for encoder in (spec.model.utterance_encoder, spec.model.response_encoder):
            flatten(encoder.lstm)
        with pytest.raises(RuntimeError, match="None is covering the entire storage"):
            save_model(spec.model, str(tmp_path / "refused"))

    def save_then_die(self, state, *parts):
        save(self, state, *parts)
        assert len(state.epochs) < 1

    before_training(monkeypatch, flatten_lstms)
    folder, save = recipe_folder(tmp_path / "flat", "paper", settings), Checkpoint.save
    with monkeypatch.context() as first_attempt:
        first_attempt.setattr(Checkpoint, "save", save_then_die)
        assert train(folder)[-1]["event"] == "error"
    assert train(folder)[-1]["details"]["resumed_from_step"] == 6

    flat, apart = (load_file(tmp_path / name / "output/weights.safetensors") for name in ("flat", "apart"))
    torch.testing.assert_close(flat, apart)
    assert sum("embeddings" in name for name in flat) == (1 if shares_embeddings else 2)
    reloaded = load_model(folder / "output").score(read_splits(folder).test)
    torch.testing.assert_close(reloaded, saved_scores(folder), atol=1e-5, rtol=0)


def test_a_model_of_dialogs_with_flattened_and_tied_weights_is_saved(tmp_path, models, monkeypatch):
    small_parts(models)
    seen = []
    before_training(monkeypatch, lambda spec: seen.append(spec.model) or flatten(spec.model))
    monkeypatch.setattr("modeling.learn.dialogs.generation._MAX_NEW_TOKENS", 4)
    done = trained(tmp_path, "mm-dst", {"minutes": 1e-6, "checkpoint_seconds": 0})
    assert done["event"] == "done", done
    torch.testing.assert_close(load_dialog_model(tmp_path / "output").state_dict(), seen[0].state_dict())


@pytest.fixture(params=[OLD_DRIVER, OLD_GPU], ids=["old driver", "old GPU"])
def fault(request, monkeypatch):
    """A GPU that PyTorch counts, but cannot start or has no code for."""

    def fail(*arguments, **options):
        raise RuntimeError(f"{request.param}\nMore advice.")

    ones = torch.ones
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda.init", fail if request.param == OLD_DRIVER else lambda: None)
    monkeypatch.setattr(
        "torch.ones", lambda *size, **how: (fail if "cuda" in str(how.get("device")) else ones)(*size, **how)
    )
    return request.param


@pytest.mark.parametrize("settings", [{"device": "cuda"}, {"precision": "fp16"}], ids=str)
def test_a_run_that_needs_an_unusable_gpu_fails_and_says_why(tmp_path, fault, settings):
    [error] = train(make_folder(tmp_path, settings))
    assert "needs a GPU" in error["message"] and "update the NVIDIA driver" in error["message"]
    assert fault in error["message"]


def test_auto_leaves_an_unusable_gpu_for_the_cpu_and_says_why(tmp_path, fault, caplog):
    details = train(recipe_folder(tmp_path, "paper", LSTM))[-1]["details"]
    assert (details["device"], details["hardware"]["precision"], details["hardware"]["gpus"]) == ("cpu", "fp32", [])
    warning = details["warnings"][0]
    assert warning.startswith("The run used the CPU.") and fault in warning and warning in caplog.messages


def test_a_run_that_asks_for_the_cpu_hears_nothing_of_the_gpu(tmp_path, fault):
    details = train(recipe_folder(tmp_path, "paper", {**LSTM, "device": "cpu"}))[-1]["details"]
    assert "GPU" not in " ".join(details["warnings"])


def test_a_spawned_loader_worker_serves_every_epoch_with_the_same_batches(tmp_path, models, monkeypatch):
    small_models.dino(models / "own")
    settings = {"image_encoder": "own", "epochs": 2, "learning_rate": 1e-3}
    train(recipe_folder(tmp_path / "alone", "fast", settings, pictures=True))
    spawn, started = multiprocessing.get_context("spawn"), []
    start = spawn.Process.start
    monkeypatch.setattr(spawn.Process, "start", lambda self: started.append(self) or start(self))
    monkeypatch.setattr("modeling.learn.training_loop.DataLoader", partial(DataLoader, multiprocessing_context=spawn))
    *_, done = train(recipe_folder(tmp_path / "spawned", "fast", settings | {"loader_workers": 1}, pictures=True))
    assert done["event"] == "done", done
    assert saved_scores(tmp_path / "spawned") == saved_scores(tmp_path / "alone")
    assert [worker.is_alive() for worker in started] == [False]


@pytest.mark.parametrize("name", ["Japanese BERT", "LSTM with MeCab", "VGG", "ResNet", "fast, SigLIP"])
def test_what_a_spawned_worker_is_sent_has_no_weights_and_makes_the_same_batch(tmp_path, models, monkeypatch, name):
    recipe, make, settings = ENCODERS[name]
    if make:
        make(models / "own")
    specs = []
    before_training(monkeypatch, specs.append)
    train(recipe_folder(tmp_path, recipe, settings, "image_encoder" in settings))
    steps = _Steps(specs[0], 0, 1)
    sent = pickle.loads(pickle.dumps(steps))
    assert all(weights.is_meta for weights in sent._model.parameters())
    assert not any(weights.is_meta for weights in specs[0].model.parameters())
    with torch._tensor_str.printoptions(threshold=500):
        assert repr(sent[1]) == repr(steps[1])


@pytest.mark.parametrize("with_prefixes", [False, True])
def test_the_writers_loss_is_batched_and_equals_that_of_each_row_alone(models, with_prefixes):
    small_parts(models)
    model, tokenizer = PretrainedParts(DialogSettings(decoder="writer")).decoder()
    pairs = [("User: How much is the red hat?", " It costs $20.\n"), ("User:", " I"), ("Show me", " a coat by Alder")]
    pairs.insert(1, ("User: How much is the red hat? " * 9, " It costs $20."))
    prefixes = torch.randn(len(pairs), 2, model.config.hidden_size, requires_grad=True) if with_prefixes else None
    logits, truths = [], []
    for place, pair in enumerate(pairs):
        prompt, truth = (torch.tensor(tokenizer(text)["input_ids"]) for text in pair)
        fed = model.get_input_embeddings()(torch.cat([prompt, truth[:-1]]))
        fed = torch.cat([prefixes[place], fed]) if with_prefixes else fed
        logits.append(model(inputs_embeds=fed[None]).logits[0, -len(truth) :])
        truths.append(truth)
    alone, passes = cross_entropy(torch.cat(logits), torch.cat(truths)), []

    model.base_model.register_forward_hook(lambda module, given, output: passes.append(len(output[0])))
    together = TextGenerator(model, tokenizer).loss(pairs, prefixes)
    # On a CPU, the one long row goes alone.
    assert passes == [3, 1]
    torch.testing.assert_close(together, alone)
    learning = [one for one in (*model.parameters(), prefixes) if one is not None and one.requires_grad]
    torch.testing.assert_close(torch.autograd.grad(together, learning), torch.autograd.grad(alone, learning))
