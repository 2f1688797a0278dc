"""A language or vision-language model from the hub or a folder, which answers prompts in this process."""

import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoProcessor,
    AutoTokenizer,
)

from jobs.child_process import EventWriter
from modeling.learn.distributed import accelerator_for, describe_hardware
from modeling.learn.errors import RunError
from modeling.learn.pretrained import explaining_load_errors, model_source, read_weights
from modeling.learn.settings import RunSettings
from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.settings import ZeroShotSettings

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_MARKUP = re.compile(r"<.+>|\[.+\]")


class LocalModel:
    """Decodes greedily, a prompt at a time, so that a reply depends on no other prompt and resuming changes none."""

    def __init__(self, settings: ZeroShotSettings, events: EventWriter) -> None:
        self._settings, name = settings, settings.model
        with accelerator_for(RunSettings(device=settings.device, precision=settings.precision), (), events) as chosen:
            self._device, self._hardware = chosen.device, describe_hardware(chosen)
            self._warnings = list(chosen.warnings)
        self._config = _load(name, AutoConfig)
        self._revision = _hub_revision(name)
        self._sees = type(self._config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        self._auto_class = AutoModelForImageTextToText if self._sees else _text_model_class(name, self._config)
        if settings.sees_picture and not self._sees:
            raise RunError(f"{name} reads no pictures. Choose the inputs U, or a vision-language model.")
        self._processor = _load(name, AutoProcessor if self._sees else AutoTokenizer)
        if self._sees and not self._processor.chat_template:
            raise RunError(f"{name} has no chat template. Choose a model that was tuned to follow instructions.")
        self._tokenizer = self._processor.tokenizer if self._sees else self._processor
        added = self._tokenizer.added_tokens_decoder.values()
        control = [re.escape(one.content) for one in added if one.special or _MARKUP.fullmatch(one.content)]
        self._control_start = re.compile(f"(?={'|'.join(control) or '(?!)'})(.)")

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, str]]:
        if not prompts:
            return
        self._check_lengths(prompts)
        dtype = _DTYPES[self._hardware["precision"]]
        model = self._load_model(dtype).to(self._device)
        for prompt in prompts:
            inputs = self.encode(prompt).to(self._device)
            with torch.inference_mode():
                (tokens,) = model.generate(
                    **{name: one.to(dtype) if one.is_floating_point() else one for name, one in inputs.items()},
                    max_new_tokens=self._settings.reply_tokens,
                    do_sample=False,
                    num_beams=1,
                )
            start = 0 if self._config.is_encoder_decoder else inputs["input_ids"].shape[1]
            yield prompt, self._tokenizer.decode(tokens[start:], skip_special_tokens=True)

    def details(self) -> dict[str, Any]:
        return {
            "device": self._device.type,
            "hardware": self._hardware,
            "versions": {name: version(name) for name in ("torch", "transformers", "tokenizers")},
            "warnings": self._warnings,
            "model_revision": self._revision,
        }

    def encode(self, prompt: Prompt) -> Any:
        """Return the model's inputs for a prompt, as a batch of one."""
        # A space within a control token, such as <image>, makes it plain text.
        text = self._control_start.sub(r"\1 ", prompt.text)
        if not self._processor.chat_template:
            return self._tokenizer(text, return_tensors="pt", return_token_type_ids=False)
        content: Any = text
        options: dict[str, Any] = {}
        # Models that reason by default would spend the reply's tokens on that.
        if "enable_thinking" in str(self._processor.chat_template):
            options["enable_thinking"] = False
        if self._sees:
            picture = prompt.picture()
            content = [*([{"type": "image", "image": picture}] if picture else []), {"type": "text", "text": text}]
            if hasattr(self._processor.image_processor, "do_image_splitting"):
                options["processor_kwargs"] = {"do_image_splitting": self._settings.split_image}
        return self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **options,
        )

    def _load_model(self, dtype: torch.dtype) -> Any:
        """Load the weights in their final precision, since a large model may not fit the memory in fp32."""
        name = self._settings.model
        with explaining_load_errors(f"model {name}"):
            model, missing = read_weights(name, self._auto_class, self._config, dtype)
        if missing:
            raise RunError(f"{name} lacks weights that it needs to write text, such as {missing[0]}.")
        return model

    def _check_lengths(self, prompts: Sequence[Prompt]) -> None:
        """Refuse at once a prompt that is too long, and not after hours of the others."""
        if limit := getattr(self._config.get_text_config(), "max_position_embeddings", None):
            longest = max(prompts, key=lambda prompt: len(self._tokenizer.tokenize(prompt.text)))
            if (length := self.encode(longest)["input_ids"].shape[1]) + self._settings.reply_tokens > limit:
                raise RunError(
                    f"A prompt of {length:,} tokens and a reply of {self._settings.reply_tokens:,} do not fit the "
                    f"{limit:,} of {self._settings.model}. Shorten the prompt, lower reply_tokens, or change the model."
                )


def _load(name: str, auto_class: Any) -> Any:
    with explaining_load_errors(f"model {name}"):
        return auto_class.from_pretrained(model_source(name), trust_remote_code=False)


def _hub_revision(name: str) -> str | None:
    """Return the commit of a model that has been fetched from the hub, which names its folder in the cache."""
    config = try_to_load_from_cache(name, "config.json") if model_source(name) == name else None
    return Path(config).parent.name if isinstance(config, str) else None


def _text_model_class(name: str, config: Any) -> Any:
    if config.is_encoder_decoder and type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        return AutoModelForSeq2SeqLM
    # An encoder such as BERT can be loaded as a decoder too, and would then write noise.
    if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and getattr(config, "is_decoder", True):
        return AutoModelForCausalLM
    raise RunError(f"{name} is not a model that writes text. Choose one like SmolLM2 or SmolVLM.")
