"""Keeps tiny models that a version trained, with its predictions: python -m tests.upgrades.keep_models NAME CHECKOUT

CHECKOUT is a folder with that version's code, as `git archive` gives it. A kept zip is never edited.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertModel, BertTokenizer

from testkit.dialogs import lines
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import OPENINGS, rows
from tests.modeling.toy_dialogs import toy_dialog, toy_rows

KEPT_MODELS = Path(__file__).parent / "kept_models"

_TRAINING = {"encoder": "bert", "epochs": 3, "batch_size": 8, "learning_rate": 1e-3}
_FAST = {**_TRAINING, "recipe": "fast", "image_encoder": "dino"}
_PAPER = {**_TRAINING, "recipe": "paper", "word_vectors": "random"}
_DIALOGS = {**_TRAINING, "task": "dialogs", "decoder": "gpt2", "image_encoder": "dino"}
# A model's name starts with the folder of its splits.
SETTINGS = {
    "questions-fast": {**_FAST, "inputs": "U+I+G"},
    "questions-fast-without-gaze": {**_FAST, "inputs": "U+I"},
    "questions-paper-resnet": {**_PAPER, "inputs": "U+I+G", "image_model": "resnet50", "image_encoder": "resnet"},
    "questions-paper-vgg": {**_PAPER, "inputs": "U+I", "image_encoder": "vgg"},
    "questions-paper-lstm": {**_PAPER, "inputs": "U", "text_model": "lstm", "bilinear": "cosine"},
    "dialogs-fast": {**_DIALOGS, "recipe": "fast"},
    "dialogs-video": {**_DIALOGS, "recipe": "video"},
}
_TRAIN_EACH = """
import json, sys
from modeling.learn.train import main
sys.exit(any(map(main, json.loads(sys.argv[1]))))
"""
_MAX_DISTINCT_WEIGHTS, _PERIOD = 1000, 101


def write_encoders(models):
    torch.manual_seed(0)
    texts = [turn["text"] for number in range(8) for turn in toy_dialog(number)[0]["turns"]]
    words = {*small_models.WORDS, *(word.strip(".?").lower() for text in texts for word in text.split())}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    BertTokenizer({word: number for number, word in enumerate(vocabulary)}).save_pretrained(models / "bert")
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(vocabulary), initializer_range=0.3, **small)).save_pretrained(models / "bert")
    small_models.gpt2(models / "gpt2", texts)
    for make in (small_models.dino, small_models.resnet, small_models.vgg):
        make(models / make.__name__)
    # Nothing of a picture would get through thirteen narrow random layers, so each also passes its input on.
    vgg = load_file(path := models / "vgg/model.safetensors")
    for name, tensor in vgg.items():
        is_kernel = name.startswith("features") and name.endswith("weight")
        vgg[name] = tensor / 5 + torch.nn.init.dirac_(tensor.clone()) if is_kernel else tensor.clone()
    save_file(vgg, path)


def write_splits(kept):
    """The pictures are oblong and patterned, so that another crop, size or region gives other scores."""
    (questions := kept / "questions").mkdir(parents=True)
    (dialogs := kept / "dialogs").mkdir()
    rng = random.Random(0)
    for number in range(5):
        size = (90, 60) if number % 2 else (50, 80)
        Image.frombytes("RGB", (4, 3), rng.randbytes(36)).resize(size, Image.NEAREST).save(questions / f"{number}.png")
    seen = [{"media": f"{at % 5}.png", "eye": [0.8, at / 9], "gaze": [at / 8, 0.3]} for at in range(8)]
    seen += [{"media": "0.png"}, {}]
    for split, numbers in zip(OPENINGS, [range(12), [12], [13, 14]], strict=True):
        pictured = (row | view for row, view in zip(rows(split), seen * (2 if split == "train" else 1), strict=False))
        (questions / f"{split}.jsonl").write_bytes(lines(*pictured))
        (dialogs / f"{split}.jsonl").write_bytes(lines(*toy_rows(dialogs, numbers)))


def make_compressible(path):
    """Repeat the first weights of each large layer, whose size the recipe fixes. Names and shapes stay as saved."""
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    for name, tensor in weights.items():
        if tensor.numel() > _MAX_DISTINCT_WEIGHTS:
            # The first rows of an embedding are for padding, so the period is taken from the middle.
            places = tensor.numel() // 2 + torch.arange(tensor.numel()) % _PERIOD
            weights[name] = tensor.flatten()[places].view(tensor.shape)
    save_file(weights, path)


def main(name, checkout):
    with tempfile.TemporaryDirectory() as temporary:
        models, runs, kept = (Path(temporary) / part for part in ("models", "runs", "kept"))
        write_encoders(models)
        write_splits(kept)
        own = {"DEIXIS_MODELS_DIR": models, "DEIXIS_FEATURE_CACHE": models / "cache", "PYTHONPATH": checkout}

        def run_each(commands):
            command = [sys.executable, "-c", _TRAIN_EACH, json.dumps(commands)]
            subprocess.run(command, cwd=checkout, env=os.environ | own, stdout=subprocess.DEVNULL, check=True)

        commands = {model: [str(runs / model), f"--splits={kept / model.partition('-')[0]}"] for model in SETTINGS}
        for model, settings in SETTINGS.items():
            (runs / model).mkdir(parents=True)
            (runs / model / "settings.json").write_text(json.dumps(settings))
        run_each(list(commands.values()))
        for model in SETTINGS:
            shutil.move(runs / model / "output", kept / model)
            shutil.copy(kept / model / "settings.json", runs / model)
            make_compressible(kept / model / "weights.safetensors")
        run_each([[*command, f"--model={kept / model}"] for model, command in commands.items()])
        for model in SETTINGS:
            shutil.copytree(runs / model / "output", kept / model, dirs_exist_ok=True)
        for number in range(13):
            for path in (kept / "dialogs").glob(f"d{number}.*"):
                path.unlink()
        KEPT_MODELS.mkdir(exist_ok=True)
        with zipfile.ZipFile(KEPT_MODELS / f"{name}.zip", "x", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
            for path in sorted(kept.rglob("*.*")):
                if path.name not in ("train.jsonl", "validation.jsonl"):
                    archive.write(path, path.relative_to(kept))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
