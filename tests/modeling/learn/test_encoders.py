"""Every encoder trains, is saved, and reloads without the model that it started from."""

import shutil

import pytest
import torch

from modeling.learn.saving import load_model
from modeling.learn.selection.questions import read_splits
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import recipe_folder, saved_scores, train

pytestmark = pytest.mark.torch

LSTM = {"text_model": "lstm", "word_vectors": "random"}
ENCODERS = {
    "BERT": ("paper", None, {}),
    "Japanese BERT": ("paper", small_models.japanese_bert, {"encoder": "own"}),
    "LSTM with MeCab": ("paper", None, {**LSTM, "language": "ja"}),
    "LSTM, model.bin": ("paper", small_models.fasttext_binary, {**LSTM, "word_vectors": "own"}),
    "LSTM, model.vec": ("paper", small_models.fasttext_text, {**LSTM, "word_vectors": "own"}),
    "VGG": ("paper", small_models.vgg, {"image_encoder": "own", "inputs": "U+I"}),
    "VGG, trained too": ("paper", small_models.vgg, {**LSTM, "image_encoder": "own", "freeze_image": False}),
    "ResNet": ("paper", small_models.resnet, {**LSTM, "image_encoder": "own", "image_model": "resnet50"}),
    "fast": ("fast", None, {}),
    "fast, DINOv2": ("fast", small_models.dino, {"image_encoder": "own"}),
    "fast, ResNet": ("fast", small_models.resnet, {"image_encoder": "own", "inputs": "U+I"}),
    "fast, SigLIP": ("fast", small_models.siglip, {"image_encoder": "own", "precision": "fp32"}),
    "fast, CLIP": ("fast", small_models.clip, {"image_encoder": "own"}),
}


@pytest.mark.parametrize(("recipe", "make", "settings"), ENCODERS.values(), ids=ENCODERS)
def test_train_save_reload(tmp_path, models, recipe, make, settings):
    if make:
        make(models / "own")
    pictures = "image_encoder" in settings
    *_, done = train(recipe_folder(tmp_path, recipe, settings, pictures))
    assert done.get("details", {}).get("inputs") == settings.get("inputs", "U+I+G" if pictures else "U"), done
    shutil.rmtree(models)
    reloaded = load_model(tmp_path / "output").score(read_splits(tmp_path).test)
    assert torch.allclose(torch.tensor(reloaded), torch.tensor(saved_scores(tmp_path)), atol=1e-3)
    assert len(set(reloaded[0])) > 1
    assert {path.suffix for path in (tmp_path / "output").iterdir()} <= {".json", ".jsonl", ".safetensors", ".txt"}


def test_the_lstm_starts_from_the_word_vectors_and_has_the_papers_sizes(tmp_path, models):
    small_models.fasttext_text(models / "own")
    train(recipe_folder(tmp_path, "paper", {**LSTM, "word_vectors": "own", "learning_rate": 1e-8}))
    model = load_model(tmp_path / "output")
    word, *numbers = (models / "own/model.vec").read_text().splitlines()[3].split()
    [[row]] = model.batcher.tokenizer([word], truncation=False, max_length=1)["input_ids"]
    assert model.utterance_encoder.embeddings.weight[row].tolist() == pytest.approx(list(map(float, numbers)), abs=1e-4)
    assert (model.utterance_encoder.lstm.input_size, *model.weight.shape) == (300, 100, 100)


def test_the_papers_plain_score_learns_from_fixed_negatives(tmp_path):
    *_, done = train(recipe_folder(tmp_path, "paper", {**LSTM, "epochs": 20, "learning_rate": 3e-3, "stop_drop": 1}))
    assert done["metrics"]["r10_at_1"] >= 0.7


def test_a_zipped_model_ranks_responses(tmp_path):
    train(recipe_folder(tmp_path, "fast", {"epochs": 8, "learning_rate": 1e-3}))
    model = load_model(shutil.make_archive(tmp_path / "model", "zip", tmp_path / "output"))
    assert model.rank("wow, the dog", ["wave", "nod", "clap"])[0][0] == "nod"


def test_a_missing_picture_is_named(tmp_path, models):
    small_models.dino(models / "own")
    (recipe_folder(tmp_path, "fast", {"image_encoder": "own"}, pictures=True) / "3.png").unlink()
    assert "3.png cannot be read" in train(tmp_path)[-1]["message"]
