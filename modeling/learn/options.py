"""Checking settings against the dataclass that lists them. No torch here."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TypeVar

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
class Running:
    """Where and for how long a model trains, whatever the model."""

    device: str = "auto"
    precision: str = "auto"
    processes: int = 1
    checkpoint_seconds: int = 300
    minutes: float = 0.0


Chosen = TypeVar("Chosen", bound=Running)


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
