"""Fetching pretrained models, from the hub or a folder: never a pickle, and never a model's own code."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.errors import RunError, first_line

logger = logging.getLogger(__name__)

_SAFE = "It must have safetensors weights and need no code of its own."


@contextmanager
def explaining_load_errors(called: str, needs: str = _SAFE) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise RunError(
            f"The {called} could not be downloaded or loaded. Check its name and the connection to the hub, or "
            f"put it under DEIXIS_MODELS_DIR. {needs} ({first_line(error)})"
        ) from error


def load_weights(name: str, auto_class: Any = AutoModel) -> PreTrainedModel:
    source = _model_source(name)
    # Given a model with only pickled weights, transformers would ask a service on the hub to convert them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    with explaining_load_errors(f"encoder {name}"):
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        # A configuration can name its own weights file, and that name overrides use_safetensors.
        vars(config).pop("transformers_weights", None)
        model, report = auto_class.from_pretrained(
            source,
            config=config,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
    # Many encoders come without a pooler, which no recipe reads.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        logger.warning("%s lacks %d of its weights, such as %s. They start at random", name, len(missing), missing[0])
    return model


def untrained_model(config: Path, auto_class: Any = AutoModel) -> PreTrainedModel:
    return auto_class.from_config(AutoConfig.from_pretrained(config, trust_remote_code=False), trust_remote_code=False)


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    with explaining_load_errors(f"encoder {name}"):
        return AutoTokenizer.from_pretrained(_model_source(name), trust_remote_code=False)


def model_file(name: str, choices: Sequence[str]) -> Path:
    """Return the first of these files that a local model has, or download the first from the hub."""
    source = _model_source(name)
    if source == name:
        return Path(hf_hub_download(name, choices[0]))
    for choice in choices:
        if (Path(source) / choice).is_file():
            return Path(source) / choice
    raise FileNotFoundError(f"Its folder has no {' or '.join(choices)}.")


def load_image_encoder(name: str, auto_class: Any = AutoModel) -> PreTrainedModel:
    encoder = load_weights(name, auto_class)
    # A model of pictures and text, such as CLIP, lends its half for pictures.
    encoder = getattr(encoder, "vision_model", encoder)
    if encoder.main_input_name != "pixel_values":
        raise RunError(f"{name} is not an image encoder. Choose a model like DINOv2, ViT or ResNet.")
    return encoder


def load_text_encoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    encoder, tokenizer = load_weights(name), load_tokenizer(name)
    if encoder.main_input_name != "input_ids" or encoder.config.is_encoder_decoder or tokenizer.pad_token_id is None:
        raise RunError(f"{name} is not a text encoder. Choose a model like BERT, RoBERTa or MiniLM.")
    # Without its files a tokenizer still loads, and then reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise RunError(f"The encoder {name} has no vocabulary. Its tokenizer files are missing.")
    return encoder, tokenizer


def _model_source(name: str) -> str:
    models = os.environ.get("DEIXIS_MODELS_DIR")
    if models and (Path(models) / name).is_dir():
        return str(Path(models) / name)
    # transformers would take such a folder in place of the hub, which would make the name a relative path.
    if Path(name).exists():
        raise RunError(f"The encoder {name} is a path on the server. Give a hub name, or use DEIXIS_MODELS_DIR.")
    return name
