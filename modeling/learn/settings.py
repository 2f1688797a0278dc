"""Checking settings against the dataclass that lists them. No torch here."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from formats.words import base_language

# No part starts or ends with a dot, so a name cannot climb out of the models folder.
_NAME_PART = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"(?:{_NAME_PART}/)?{_NAME_PART}", re.ASCII)
_EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_SETTINGS = 100

_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (1, 1000),
    "batch_size": (1, 4096),
    "learning_rate": (1e-8, 1),
    "max_tokens": (4, 512),
    "seed": (0, 2**32 - 1),
    "loader_workers": (0, 16),
    "stop_drop": (0, 1),
    "cosine_scale": (1, 100),
    "freeze_layers": (0, 48),
    "processes": (1, 16),
    "checkpoint_seconds": (0, 86400),
    "most_objects": (0, 60),
    "crop_side": (28, 224),
    "minutes": (0, 100_000),
}
CHOICES = {
    "pooling": ("mean", "cls"),
    "bilinear": ("cosine", "plain"),
    "inputs": ("auto", "U", "U+I", "U+I+G"),
    "text_model": ("bert", "lstm"),
    "image_model": ("vgg16", "resnet50"),
    "descriptions": ("catalogue", "pixels", "none"),
    "motion": ("pixels", "poses", "none"),
    "keep": ("best", "last"),
    "device": ("auto", "cpu", "cuda"),
    "precision": ("auto", "fp32", "bf16", "fp16"),
}


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """Where and for how long a model trains, whatever the model."""

    device: str = "auto"
    precision: str = "auto"
    processes: int = 1
    checkpoint_seconds: int = 300
    minutes: float = 0.0


Chosen = TypeVar("Chosen", bound=RunSettings)


class SettingsError(ValueError):
    """Settings that cannot be used, with a reason for each by name."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return " ".join(f"{name}: {reason}" for name, reason in self.reasons.items())


def overridden(defaults: Chosen, given: Mapping[str, object]) -> Chosen:
    if len(given) > _MOST_SETTINGS:
        raise SettingsError({"settings": f"Give at most {_MOST_SETTINGS}."})
    types = {field.name: type(getattr(defaults, field.name)) for field in fields(defaults)}
    reasons = {name: reason for name, value in given.items() if (reason := _objection(name, value, types))}
    if reasons:
        raise SettingsError(reasons)
    # JSON does not tell 1 from 1.0, so each value takes the type of its default.
    chosen = replace(defaults, **{name: types[name](value) for name, value in given.items()})
    if (chosen.device, chosen.precision) == ("cpu", "fp16"):
        raise SettingsError({"precision": "fp16 needs a GPU. On the CPU, choose fp32 or bf16."})
    return chosen


def _objection(name: str, value: object, types: Mapping[str, type]) -> str | None:
    if name not in types:
        return f"There is no such setting. Choose from {', '.join(types)}."
    if name in _RANGES:
        return _number_objection(value, *_RANGES[name], whole=types[name] is int)
    if name in CHOICES:
        *others, last = CHOICES[name]
        return None if value in CHOICES[name] else f"Must be {', '.join(others)} or {last}."
    if types[name] is bool:
        return None if isinstance(value, bool) else "Must be true or false."
    if name in ("language", "recipe"):
        return None if isinstance(value, str) and re.fullmatch(r"[\w-]{0,35}", value) else "Must be a short code."
    if isinstance(value, str) and _HUB_NAME.fullmatch(value) and ".." not in value:
        return None
    return f"Must be a model's name on the Hugging Face hub, such as {_EXAMPLE}, not a path or an address."


def _number_objection(value: object, low: float, high: float, *, whole: bool) -> str | None:
    is_number = type(value) is int or (type(value) is float and not whole)
    if is_number and isinstance(value, int | float) and low <= value <= high:
        return None
    return f"Must be a {'whole ' if whole else ''}number from {low} to {high}."


def parse_assignment(text: str) -> tuple[str, object]:
    """`epochs=2`, as typed in a shell or a form. A value that is not JSON is text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"Write NAME=VALUE, such as epochs=2, not {text}.")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except (ValueError, RecursionError):
        return name, value


__all__ = [
    "ENGLISH_ENCODER",
    "MULTILINGUAL_ENCODER",
    "Settings",
    "SettingsError",
    "parse_settings",
    "selection_settings",
]

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FAST_ENCODERS = {
    "en": "sentence-transformers/all-mpnet-base-v2",
    "other": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}
IMAGE_ENCODERS = {"vgg16": "timm/vgg16.tv_in1k", "resnet50": "microsoft/resnet-50"}
RANDOM_VECTORS = "random"
SELECTION_RECIPES = ("fast", "paper")
PAPER_ONLY = ("bilinear", "text_model", "word_vectors", "image_model", "freeze_image")


@dataclass(frozen=True)
class Settings(RunSettings):
    """The defaults fill in a settings.json that names no recipe. Each recipe has its own, in `selection_settings`."""

    encoder: str
    epochs: int = 3
    batch_size: int = 32
    learning_rate: float = 3e-5
    max_tokens: int = 64
    seed: int = 0
    loader_workers: int = 0
    stop_drop: float = 0.015
    pooling: str = "mean"
    bilinear: str = "cosine"
    cosine_scale: float = 10.0
    freeze_embeddings: bool = True
    recipe: str = "paper"
    language: str = ""
    inputs: str = "U"
    text_model: str = "bert"
    word_vectors: str = RANDOM_VECTORS
    image_model: str = "vgg16"
    image_encoder: str = IMAGE_ENCODERS["vgg16"]
    freeze_image: bool = True
    freeze_layers: int = 0
    shuffle_gaze: bool = False
    keep: str = "best"

    @property
    def sees_picture(self) -> bool:
        return "I" in self.inputs

    @property
    def sees_gaze(self) -> bool:
        return "G" in self.inputs


def parse_settings(given: Mapping[str, object], language: str) -> Settings:
    """Check what was given and fill in the rest. The default encoder follows the language code."""
    if "recipe" in given:
        return selection_settings(str(given["recipe"]), given, str(given.get("language", language)))
    encoder = ENGLISH_ENCODER if base_language(language) == "en" else MULTILINGUAL_ENCODER
    return _checked(Settings(encoder, language=language), given)


def implied_recipe(given: Mapping[str, object]) -> str:
    """For a request that names none."""
    return str(given.get("recipe") or ("paper" if any(name in given for name in PAPER_ONLY) else "fast"))


def selection_settings(recipe: str, given: Mapping[str, object], language: str) -> Settings:
    if recipe not in SELECTION_RECIPES or given.get("recipe", recipe) != recipe:
        raise SettingsError({"recipe": f"Must be the run's own recipe, {' or '.join(SELECTION_RECIPES)}."})
    defaults = (_paper if recipe == "paper" else _fast)(base_language(language))
    defaults = replace(defaults, recipe=recipe, language=language, inputs="auto", batch_size=64)
    settings = _checked(defaults, given)
    if recipe == "fast":
        if changed := [name for name in PAPER_ONLY if getattr(settings, name) != getattr(defaults, name)]:
            raise SettingsError(dict.fromkeys(changed, "Only the recipe paper has this setting."))
        if settings.batch_size < 2:
            raise SettingsError({"batch_size": "Must be 2 or more: the other rows of a batch are the negatives."})
    return settings


def with_inputs_decided(settings: Settings, has_pictures: bool) -> Settings:
    if settings.inputs == "auto":
        return replace(settings, inputs="U+I+G" if has_pictures else "U")
    if settings.sees_picture and not has_pictures:
        raise SettingsError({"inputs": f"{settings.inputs} needs pictures, and this release has none. Choose U."})
    return settings


def _checked(defaults: Settings, given: Mapping[str, object]) -> Settings:
    settings = overridden(defaults, given)
    if settings.recipe == "paper" and "image_encoder" not in given:
        settings = replace(settings, image_encoder=IMAGE_ENCODERS[settings.image_model])
    if settings.shuffle_gaze and settings.inputs in ("U", "U+I"):
        raise SettingsError({"shuffle_gaze": f"{settings.inputs} has no gaze to shuffle. Choose the inputs U+I+G."})
    return settings


def _paper(language: str) -> Settings:
    return Settings(
        encoder="google-bert/bert-base-uncased" if language == "en" else "google-bert/bert-base-multilingual-cased",
        word_vectors=f"facebook/fasttext-{language}-vectors" if language else RANDOM_VECTORS,
        epochs=30,
        learning_rate=1e-4,
        pooling="cls",
        bilinear="plain",
        freeze_embeddings=False,
    )


def _fast(language: str) -> Settings:
    return Settings(
        encoder=FAST_ENCODERS.get(language, FAST_ENCODERS["other"]),
        image_encoder="facebook/dinov2-small",
        learning_rate=5e-5,
        freeze_layers=4,
        cosine_scale=12.0,
        stop_drop=1.0,
        keep="last",
    )


DIALOGS = "dialogs"


@dataclass(frozen=True)
class DialogSettings(RunSettings):
    task: str = DIALOGS
    recipe: str = "fast"
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    decoder: str = "openai-community/gpt2"
    image_encoder: str = "facebook/dinov2-small"
    epochs: int = 10
    batch_size: int = 4
    learning_rate: float = 5e-5
    max_tokens: int = 96
    seed: int = 0
    descriptions: str = "catalogue"
    most_objects: int = 30
    crop_side: int = 56
    motion: str = "pixels"


_DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {"batch_size": 16, "learning_rate": 1e-4},
    "guess": {},
    "last-mentioned": {},
    "mm-dst": {},
    "video": {"encoder": "google-bert/bert-base-uncased", "learning_rate": 1e-5},
}
DIALOG_RECIPES = tuple(_DEFAULTS)
_TRAINED = ("epochs", "batch_size", "learning_rate", "max_tokens", "seed", "minutes", "precision", "processes")
_SEEN = ("image_encoder", "crop_side")
# The settings that each recipe reads.
DIALOG_SETTINGS_USED = {
    "fast": (*_TRAINED, *_SEEN, "encoder", "descriptions", "motion"),
    "guess": ("seed",),
    "last-mentioned": (),
    "mm-dst": (*_TRAINED, *_SEEN, "decoder", "descriptions", "most_objects"),
    "video": (*_TRAINED, *_SEEN, "encoder", "decoder"),
}


def dialog_settings(recipe: str, given: Mapping[str, object]) -> DialogSettings:
    if recipe not in _DEFAULTS or given.get("recipe", recipe) != recipe:
        raise SettingsError({"recipe": f"Must be the run's own recipe, one of {', '.join(DIALOG_RECIPES)}."})
    if given.get("task", DIALOGS) != DIALOGS:
        raise SettingsError({"task": f"Must be {DIALOGS}."})
    return overridden(replace(DialogSettings(recipe=recipe), **_DEFAULTS[recipe]), given)
