"""What a researcher can choose about a run. No torch here: the web process checks settings before it queues one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Settings:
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


class SettingsError(ValueError):
    """Settings that cannot be used, with a reason for each by name."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return " ".join(f"{name}: {reason}" for name, reason in self.reasons.items())


_TYPES = {field.name: field.type for field in fields(Settings)}
_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (1, 1000),
    "batch_size": (1, 4096),
    "learning_rate": (1e-8, 1),
    "max_tokens": (4, 512),
    "seed": (0, 2**32 - 1),
    "loader_workers": (0, 16),
    "stop_drop": (0, 1),
    "cosine_scale": (1, 100),
}
_CHOICES = {"pooling": ("mean", "cls"), "bilinear": ("cosine", "plain")}
# No part starts or ends with a dot, so a name cannot climb out of the models folder.
_NAME_PART = r"\w(?:[\w.-]{0,94}\w)?"
_HUB_NAME = re.compile(rf"(?:{_NAME_PART}/)?{_NAME_PART}", re.ASCII)


def parse_settings(given: Mapping[str, object], language: str) -> Settings:
    """Check what was given and fill in the rest. The default encoder follows the language code."""
    reasons = {name: reason for name, value in given.items() if (reason := _objection(name, value))}
    if reasons:
        raise SettingsError(reasons)
    is_english = re.split("[-_]", language.strip().lower())[0] == "en"
    defaults = Settings(encoder=ENGLISH_ENCODER if is_english else MULTILINGUAL_ENCODER)
    # JSON does not tell 1 from 1.0, so each value takes the type of its default.
    return replace(defaults, **{name: type(getattr(defaults, name))(value) for name, value in given.items()})


def _objection(name: str, value: object) -> str | None:
    if name not in _TYPES:
        return f"There is no such setting. Choose from {', '.join(_TYPES)}."
    if name in _RANGES:
        return _number_objection(value, *_RANGES[name], whole=_TYPES[name] is int)
    if name in _CHOICES:
        return None if value in _CHOICES[name] else f"Must be {' or '.join(_CHOICES[name])}."
    if _TYPES[name] is bool:
        return None if isinstance(value, bool) else "Must be true or false."
    if isinstance(value, str) and _HUB_NAME.fullmatch(value) and ".." not in value:
        return None
    return f"Must be a model's name on the Hugging Face hub, such as {ENGLISH_ENCODER}, not a path or an address."


def _number_objection(value: object, low: float, high: float, *, whole: bool) -> str | None:
    is_number = type(value) is int or (type(value) is float and not whole)
    if is_number and isinstance(value, int | float) and low <= value <= high:
        return None
    return f"Must be a {'whole ' if whole else ''}number from {low} to {high}."
