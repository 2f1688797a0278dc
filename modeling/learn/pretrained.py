"""Fetching a pretrained text encoder: safetensors only, and never a model's own code."""

import os
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.errors import RunError, summary


def load_pretrained(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    source = _source(name)
    # Given a model with only pickled weights, transformers would ask a service on the hub to convert them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        # A configuration can name its own weights file, and that name overrides use_safetensors.
        vars(config).pop("transformers_weights", None)
        encoder = AutoModel.from_pretrained(
            source, config=config, trust_remote_code=False, use_safetensors=True, dtype=torch.float32
        )
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError, ImportError) as error:
        raise RunError(
            f"The encoder {name} could not be downloaded or loaded. Check its name and the connection to the hub, or "
            f"put it under DEIXIS_MODELS_DIR. It must have safetensors weights and need no code of its own. "
            f"({summary(error)})"
        ) from error
    if encoder.main_input_name != "input_ids" or encoder.config.is_encoder_decoder or tokenizer.pad_token_id is None:
        raise RunError(f"{name} is not a text encoder. Choose a model like BERT, RoBERTa or MiniLM.")
    # Without its files a tokenizer still loads, and then reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise RunError(f"The encoder {name} has no vocabulary. Its tokenizer files are missing.")
    return encoder, tokenizer


def _source(name: str) -> str:
    models = os.environ.get("DEIXIS_MODELS_DIR")
    if models and (Path(models) / name).is_dir():
        return str(Path(models) / name)
    # transformers would take such a folder in place of the hub, which would make the name a relative path.
    if Path(name).exists():
        raise RunError(f"The encoder {name} is a path on the server. Give a hub name, or use DEIXIS_MODELS_DIR.")
    return name
