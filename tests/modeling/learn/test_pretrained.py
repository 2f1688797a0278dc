import json
import os

import pytest
import torch
from safetensors.torch import load_file

from modeling.learn.errors import RunError
from modeling.learn.pretrained import load_text_encoder
from tests.modeling.learn.folders import TINY

pytestmark = pytest.mark.torch


@pytest.fixture
def local(tmp_path, monkeypatch):
    """The tiny encoder as lab/own in the models folder."""
    monkeypatch.setenv("DEIXIS_MODELS_DIR", str(tmp_path))
    for part in load_text_encoder(TINY):
        part.save_pretrained(tmp_path / "lab/own")
    return tmp_path / "lab/own"


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def test_a_folder_of_the_name_is_used_in_place_of_the_hub(local):
    edit_config(local, num_hidden_layers=1)
    assert load_text_encoder("lab/own")[0].config.num_hidden_layers == 1


class WritesAFile:
    """Its pickle makes a file when it is loaded without care."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def pickle_weights(folder, name="pytorch_model.bin", extra=None, zipped=True):
    weights = load_file(folder / "model.safetensors")
    torch.save(weights | (extra or {}), folder / name, _use_new_zipfile_serialization=zipped)
    (folder / "model.safetensors").unlink()


each_format = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "before torch 1.6"])


@each_format
def test_weights_that_come_only_as_a_pickle_are_read(local, zipped):
    expected = load_text_encoder("lab/own")[0].state_dict()
    pickle_weights(local, zipped=zipped)
    torch.testing.assert_close(load_text_encoder("lab/own")[0].state_dict(), expected, rtol=0, atol=0)


@each_format
def test_a_pickle_that_would_run_code_is_refused(local, zipped, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    pickle_weights(local, extra={"more": WritesAFile(local / "ran")}, zipped=zipped)
    with pytest.raises(RunError, match=r"lab/own was refused.*could run code"):
        load_text_encoder("lab/own")
    assert not (local / "ran").exists()


@each_format
def test_a_pickle_that_is_cut_short_is_named(local, zipped):
    pickle_weights(local, zipped=zipped)
    for size in (100_000, 300, 0):
        os.truncate(local / "pytorch_model.bin", size)
        with pytest.raises(RunError, match="encoder lab/own"):
            load_text_encoder("lab/own")


def test_a_pickle_beside_safetensors_is_not_opened(local):
    torch.save(WritesAFile(local / "ran"), local / "pytorch_model.bin")
    load_text_encoder("lab/own")
    assert not (local / "ran").exists()


def test_a_configuration_cannot_name_another_weights_file(local):
    pickle_weights(local, "adapter_model.bin")
    edit_config(local, transformers_weights="adapter_model.bin")
    with pytest.raises(RunError, match="safetensors"):
        load_text_encoder("lab/own")


def test_a_models_own_code_is_never_run(local):
    (local / "own.py").write_text(f"open({str(local / 'ran')!r}, 'w').close()")
    edit_config(local, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(RunError, match="code of its own"):
        load_text_encoder("lab/own")
    assert not (local / "ran").exists()


def test_a_folder_without_its_tokenizer_is_refused(local):
    for path in local.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(RunError, match="lab/own"):
        load_text_encoder("lab/own")


def test_a_name_is_never_a_path_from_the_working_directory(local, monkeypatch):
    monkeypatch.chdir(local.parent)
    with pytest.raises(RunError, match="is a path"):
        load_text_encoder("own")
