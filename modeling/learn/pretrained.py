"""Fetching pretrained models, from the hub or a folder: only their weights, and never any code of their own."""

import logging
import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from tokenizers import Tokenizer
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    PreTrainedTokenizerFast,
)
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from modeling.learn.errors import RunError, first_line, is_out_of_memory

logger = logging.getLogger(__name__)

_SAFE = "It must have weights as safetensors or pytorch_model.bin, and need no code of its own."


@contextmanager
def explaining_load_errors(called: str, needs: str = _SAFE) -> Iterator[None]:
    try:
        yield
    except pickle.UnpicklingError as error:
        # torch's own message advises loading the file unsafely.
        raise RunError(
            f"The {called} was refused: its PyTorch file is damaged, or holds more than weights and could run code. "
            "Use a copy of the model that has safetensors weights."
        ) from error
    except (OSError, EOFError, RuntimeError, ValueError, ImportError, SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        raise RunError(
            f"The {called} could not be downloaded or loaded. Check its name and the connection to the hub, or "
            f"put it under DEIXIS_MODELS_DIR. {needs} ({first_line(error) or type(error).__name__})"
        ) from error


def read_weights(name: str, auto_class: Any, config: Any, dtype: torch.dtype) -> tuple[PreTrainedModel, list[str]]:
    """Return a pretrained model and the names of the weights that its files lack. No code of the model's is run."""
    # Given a model with only pickled weights, transformers would ask a service on the hub to convert them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    # A configuration can name its own weights file, which would be read in place of the usual ones.
    vars(config).pop("transformers_weights", None)
    model, report = auto_class.from_pretrained(
        model_source(name),
        config=config,
        trust_remote_code=False,
        # Safetensors come first. Failing those, torch reads the pickle's tensors and refuses any other object.
        weights_only=True,
        dtype=dtype,
        output_loading_info=True,
    )
    return model, sorted(report["missing_keys"])


def load_weights(name: str, auto_class: Any = AutoModel) -> PreTrainedModel:
    with explaining_load_errors(f"encoder {name}"):
        config = AutoConfig.from_pretrained(model_source(name), trust_remote_code=False)
        model, lacking = read_weights(name, auto_class, config, torch.float32)
    # Many encoders come without a pooler, which no recipe reads.
    if missing := [key for key in lacking if "pooler" not in key]:
        logger.warning("%s lacks %d of its weights, such as %s. They start at random", name, len(missing), missing[0])
    return model


def untrained_model(config: Path, auto_class: Any = AutoModel) -> PreTrainedModel:
    return auto_class.from_config(AutoConfig.from_pretrained(config, trust_remote_code=False), trust_remote_code=False)


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    source = model_source(name)
    with explaining_load_errors(f"encoder {name}"):
        return AutoTokenizer.from_pretrained(source, trust_remote_code=False, **_mecab_options(source))


def load_padding_tokenizer(name: str, length: int) -> Tokenizer:
    """Return a model's tokenizer in the form that saves as one file, set to pad or cut every text to this length."""
    with explaining_load_errors(f"encoder {name}"):
        loaded = PreTrainedTokenizerFast.from_pretrained(model_source(name))
    tokenizer: Tokenizer = loaded.backend_tokenizer
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(pad_id=loaded.pad_token_id, pad_token=loaded.pad_token, length=length)
    return tokenizer


def _mecab_options(source: str) -> dict[str, Any]:
    """Return the options that make a Japanese BERT split words as it did in pretraining.

    The first ones, such as the VFD paper's, learned with IPADIC. They name no dictionary because that was the default
    of transformers, which has since become UniDic. The choice is saved with the tokenizer.
    """
    config = get_tokenizer_config(source)
    if config.get("word_tokenizer_type") != "mecab":
        return {}
    return {"mecab_kwargs": {"mecab_dic": "ipadic", **(config.get("mecab_kwargs") or {})}}


def model_file(name: str, choices: Sequence[str]) -> Path:
    """Return the first of these files that a local model has, or download the first from the hub."""
    source = model_source(name)
    if source == name:
        return Path(hf_hub_download(name, choices[0]))
    for choice in choices:
        if (Path(source) / choice).is_file():
            return Path(source) / choice
    raise FileNotFoundError(f"Its folder has no {' or '.join(choices)}.")


def load_image_encoder(name: str, auto_class: Any = AutoModel) -> PreTrainedModel:
    return image_half(load_weights(name, auto_class), name)


def image_half(model: PreTrainedModel, name: str) -> PreTrainedModel:
    # A model of pictures and text, such as CLIP, lends its half for pictures.
    encoder: PreTrainedModel = getattr(model, "vision_model", model)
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


def model_source(name: str) -> str:
    models = os.environ.get("DEIXIS_MODELS_DIR")
    if models and (Path(models) / name).is_dir():
        return str(Path(models) / name)
    # transformers would take such a folder in place of the hub, which would make the name a relative path.
    if Path(name).exists():
        raise RunError(f"The encoder {name} is a path on the server. Give a hub name, or use DEIXIS_MODELS_DIR.")
    return name
