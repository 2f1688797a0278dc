import json

import pytest
import torch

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


@pytest.mark.parametrize("name", ["pytorch_model.bin", "adapter_model.bin"])
def test_pickled_weights_are_refused(local, name):
    torch.save(load_text_encoder(TINY)[0].state_dict(), local / name)
    (local / "model.safetensors").unlink()
    if name == "adapter_model.bin":
        edit_config(local, transformers_weights=name)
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
