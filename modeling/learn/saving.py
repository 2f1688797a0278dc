"""Saving and loading a response selector, without the hub and without pickles."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import tokenizers
from safetensors.torch import load_file
from safetensors.torch import load_model as load_weights
from transformers import AutoModelForImageClassification, AutoTokenizer, PreTrainedModel

from modeling.learn.aligned_features import ALIGNED_MODEL_TYPE, AlignedEncoder
from modeling.learn.errors import RunError
from modeling.learn.image_features import FrozenImageEncoder
from modeling.learn.pretrained import untrained_model
from modeling.learn.release_checks import folder_containing
from modeling.learn.run_files import SETTINGS, WEIGHTS, WORDS, write_json
from modeling.learn.selection.fast_model import FastSelector
from modeling.learn.selection.lstm import LstmEncoder, WordTokenizer
from modeling.learn.selection.paper_model import ConvNet, DualEncoder, Vgg16
from modeling.learn.selection.selector import Selector, TextEncoder, Tokenizer
from modeling.learn.settings import Settings
from modeling.learn.weights_file import save_weights

_IMAGE_CONFIG, _IMAGE_TOKENIZER = "image_config.json", "image_tokenizer.json"


def save_model(model: Selector, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(model, folder / WEIGHTS)
    write_json(folder / SETTINGS, asdict(model.settings))
    if isinstance(tokenizer := model.batcher.tokenizer, WordTokenizer):
        (folder / WORDS).write_text(json.dumps(tokenizer.words), encoding="utf-8")
    else:
        tokenizer.save_pretrained(folder)
    if isinstance(model.utterance_encoder, PreTrainedModel):
        model.utterance_encoder.config.save_pretrained(folder)
    for part in model.modules():
        if isinstance(part, AlignedEncoder):
            part.config.to_json_file(folder / _IMAGE_CONFIG)
            part.tokenizer.save(str(folder / _IMAGE_TOKENIZER), pretty=False)
            break
        if isinstance(part, PreTrainedModel) and part.main_input_name == "pixel_values":
            part.config.to_json_file(folder / _IMAGE_CONFIG)
            break


def load_model(folder: Path | str) -> Selector:
    """Load a saved model from its folder or its zip, on the CPU and ready to score."""
    folder = Path(folder)
    if zipfile.is_zipfile(folder):
        with TemporaryDirectory() as unpacked, zipfile.ZipFile(folder) as archive:
            archive.extractall(unpacked)
            return _load(Path(unpacked), folder)
    return _load(folder, folder)


def _load(folder: Path, given: Path) -> Selector:
    folder = folder_containing(WEIGHTS, folder) or folder
    if missing := [name for name in (WEIGHTS, SETTINGS) if not (folder / name).is_file()]:
        raise RunError(f"{given} is not a trained model's folder or a whole zip of one: it has no {missing[0]}.")
    settings = Settings(**json.loads((folder / SETTINGS).read_bytes()))
    text = _text_encoder(folder, settings)
    model: Selector
    if settings.recipe == "fast":
        model = FastSelector(*text, settings, _frozen_encoder(folder) if settings.sees_picture else None)
    else:
        model = DualEncoder(*text, settings, _convnet(folder, settings) if settings.sees_picture else None)
    load_weights(model, folder / WEIGHTS)
    return model.eval()


def _text_encoder(folder: Path, settings: Settings) -> tuple[TextEncoder, Tokenizer]:
    if settings.text_model == "lstm":
        tokenizer = WordTokenizer(json.loads((folder / WORDS).read_bytes()), settings.language)
        return LstmEncoder(len(tokenizer)), tokenizer
    return untrained_model(folder), AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def _frozen_encoder(folder: Path) -> FrozenImageEncoder:
    encoder = untrained_model(folder / _IMAGE_CONFIG)
    if encoder.config.model_type == ALIGNED_MODEL_TYPE:
        return AlignedEncoder(encoder, tokenizers.Tokenizer.from_file(str(folder / _IMAGE_TOKENIZER)))
    return FrozenImageEncoder(encoder)


def _convnet(folder: Path, settings: Settings) -> ConvNet:
    if settings.image_model == "resnet50":
        return ConvNet(untrained_model(folder / _IMAGE_CONFIG, AutoModelForImageClassification), settings.freeze_image)
    weights = {name.removeprefix("image_encoder.body."): tensor for name, tensor in load_file(folder / WEIGHTS).items()}
    return ConvNet(Vgg16(weights), settings.freeze_image)
