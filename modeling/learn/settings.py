"""A run's settings: their names, bounds and defaults, for each recipe.

The web process checks settings before it queues a run, so this module imports no torch. A checkpoint is matched to its
run by the settings' repr, so the names and the order of the classes' fields must stay as they are.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import field, replace
from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from formats.words import base_language

DIALOGS = "dialogs"
DEFAULT_RECIPE = "fast"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IMAGE_ENCODERS = {"vgg16": "timm/vgg16.tv_in1k", "resnet50": "microsoft/resnet-50"}
RANDOM_VECTORS = "random"

_MAX_SETTINGS = 100
_MAX_TOKENS_WITH_HISTORY = 192
_STRICT = ConfigDict(strict=True)
# No part starts or ends with a dot, so a name cannot climb out of the models folder.
_NAME_PART = r"\w(?:[\w.-]{0,94}\w)?"

HubName = Annotated[
    str,
    Field(
        pattern=re.compile(rf"\A(?!.*\.\.)(?:{_NAME_PART}/)?{_NAME_PART}\Z", re.ASCII),
        description=f"a model's name on the Hugging Face hub, such as {ENGLISH_ENCODER}, not a path or an address",
    ),
]
Inputs = Literal["auto", "U", "U+I", "U+I+G"]
Epochs = Annotated[int, Field(ge=1, le=1000)]
BatchSize = Annotated[int, Field(ge=1, le=4096)]
LearningRate = Annotated[float, Field(ge=1e-8, le=1)]
MaxTokens = Annotated[int, Field(ge=4, le=512)]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class DeviceSettings:
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class RunSettings(DeviceSettings):
    """Where and for how long a model trains, whatever the model."""

    processes: Annotated[int, Field(ge=1, le=16)] = 1
    checkpoint_seconds: Annotated[int, Field(ge=0, le=86_400)] = 300
    minutes: Annotated[float, Field(ge=0, le=100_000)] = 0.0


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class Settings(RunSettings):
    """The settings of response selection.

    The defaults are the recipe `paper` on the utterance alone. They also complete the settings of a saved model.
    """

    encoder: HubName = "google-bert/bert-base-multilingual-cased"
    epochs: Epochs = 30
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 1e-4
    max_tokens: MaxTokens = 64
    seed: Seed = 0
    loader_workers: Annotated[int, Field(ge=0, le=16)] = 0
    stop_drop: Annotated[float, Field(ge=0, le=1)] = 0.015
    pooling: Literal["mean", "cls"] = "cls"
    bilinear: Literal["cosine", "plain"] = "plain"
    cosine_scale: Annotated[float, Field(ge=1, le=100)] = 10.0
    freeze_embeddings: bool = False
    recipe: Literal["fast", "paper"] = "paper"
    language: Annotated[str, Field(pattern=r"^[\w-]{0,35}$", description="a short code")] = ""
    inputs: Inputs = "U"
    text_model: Literal["bert", "lstm"] = "bert"
    word_vectors: HubName = RANDOM_VECTORS
    image_model: Literal["vgg16", "resnet50"] = "vgg16"
    image_encoder: HubName = IMAGE_ENCODERS["vgg16"]
    freeze_image: bool = True
    freeze_layers: Annotated[int, Field(ge=0, le=48)] = 0
    shuffle_gaze: bool = False
    keep: Literal["best", "last"] = "best"
    # It is not in the repr, so that the checkpoints of runs without it still match.
    history: bool = field(default=False, repr=False)

    @property
    def sees_picture(self) -> bool:
        return "I" in self.inputs

    @property
    def sees_gaze(self) -> bool:
        return "G" in self.inputs


@dataclass(frozen=True, kw_only=True, config=_STRICT)
class DialogSettings(RunSettings):
    task: str = DIALOGS
    recipe: str = DEFAULT_RECIPE
    encoder: HubName = ENGLISH_ENCODER
    decoder: HubName = "openai-community/gpt2"
    image_encoder: HubName = "facebook/dinov2-small"
    epochs: Epochs = 10
    batch_size: BatchSize = 4
    learning_rate: LearningRate = 5e-5
    max_tokens: MaxTokens = 96
    seed: Seed = 0
    descriptions: Literal["catalogue", "pixels", "none"] = "catalogue"
    most_objects: Annotated[int, Field(ge=0, le=60)] = 30
    crop_side: Annotated[int, Field(ge=28, le=224)] = 56
    motion: Literal["pixels", "poses", "none"] = "pixels"


AnySettings = TypeVar("AnySettings", bound=DeviceSettings)

SELECTION_RECIPES = ("fast", "paper")
PAPER_ONLY = ("bilinear", "text_model", "word_vectors", "image_model", "freeze_image")
_FAST_DEFAULTS = {
    "encoder": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    "image_encoder": "google/siglip2-base-patch16-224",
    "epochs": 3,
    "learning_rate": 5e-5,
    "stop_drop": 1.0,
    "pooling": "mean",
    "bilinear": "cosine",
    "cosine_scale": 12.0,
    "freeze_embeddings": True,
    "freeze_layers": 4,
    "keep": "last",
}
_ENGLISH_ENCODERS = {"fast": "sentence-transformers/all-mpnet-base-v2", "paper": "google-bert/bert-base-uncased"}

_DIALOG_DEFAULTS: dict[str, dict[str, Any]] = {
    "fast": {"batch_size": 16, "learning_rate": 1e-4},
    "guess": {},
    "last-mentioned": {},
    "mm-dst": {},
    "video": {"encoder": "google-bert/bert-base-uncased", "learning_rate": 1e-5},
}
DIALOG_RECIPES = tuple(_DIALOG_DEFAULTS)
_FOR_TRAINING = ("epochs", "batch_size", "learning_rate", "max_tokens", "seed", "minutes", "precision", "processes")
_FOR_PICTURES = ("image_encoder", "crop_side")
DIALOG_SETTINGS_USED = {
    "fast": (*_FOR_TRAINING, *_FOR_PICTURES, "encoder", "descriptions", "motion"),
    "guess": ("seed",),
    "last-mentioned": (),
    "mm-dst": (*_FOR_TRAINING, *_FOR_PICTURES, "decoder", "descriptions", "most_objects"),
    "video": (*_FOR_TRAINING, *_FOR_PICTURES, "encoder", "decoder"),
}


class SettingsError(ValueError):
    """Settings that cannot be used, with a reason for each by name."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return " ".join(f"{name}: {reason}" for name, reason in self.reasons.items())


def selection_settings(recipe: str, given: Mapping[str, object], language: str) -> Settings:
    """Check the given settings, and fill in the rest from the recipe and the language."""
    if recipe not in SELECTION_RECIPES or given.get("recipe", recipe) != recipe:
        raise SettingsError({"recipe": f"Must be the run's own recipe, {' or '.join(SELECTION_RECIPES)}."})
    defaults: dict[str, object] = {"recipe": recipe, "language": language, "inputs": "auto"}
    code = base_language(language)
    if recipe == "fast":
        defaults |= _FAST_DEFAULTS
    elif code:
        defaults["word_vectors"] = f"facebook/fasttext-{code}-vectors"
    if code == "en":
        defaults["encoder"] = _ENGLISH_ENCODERS[recipe]
    if recipe == "paper" and given.get("image_model") == "resnet50":
        defaults["image_encoder"] = IMAGE_ENCODERS["resnet50"]
    if given.get("history"):
        defaults["max_tokens"] = _MAX_TOKENS_WITH_HISTORY

    settings = validate_settings(Settings, given, defaults)
    _check_shuffling(settings)
    if recipe == "fast":
        usual = validate_settings(Settings, _FAST_DEFAULTS)
        if changed := [name for name in PAPER_ONLY if getattr(settings, name) != getattr(usual, name)]:
            raise SettingsError(dict.fromkeys(changed, "Only the recipe paper has this setting."))
        if settings.batch_size < 2:
            raise SettingsError({"batch_size": "Must be 2 or more: the other rows of a batch are the negatives."})
    return settings


def with_inputs_decided(settings: Settings, has_pictures: bool, has_gaze: bool = True) -> Settings:
    decided = replace(settings, inputs=decided_inputs(settings.inputs, has_pictures, has_gaze))
    _check_shuffling(decided)
    return decided


def _check_shuffling(settings: Settings) -> None:
    if settings.shuffle_gaze and settings.inputs in ("U", "U+I"):
        raise SettingsError({"shuffle_gaze": f"{settings.inputs} has no gaze to shuffle. Choose the inputs U+I+G."})


def decided_inputs(inputs: Inputs, has_pictures: bool, has_gaze: bool = True) -> Inputs:
    """Replace the inputs `auto` by all that the release has."""
    if inputs == "auto":
        return ("U+I+G" if has_gaze else "U+I") if has_pictures else "U"
    if "I" in inputs and not has_pictures:
        raise SettingsError({"inputs": f"{inputs} needs pictures, and this release has none. Choose U."})
    return inputs


def dialog_settings(recipe: str, given: Mapping[str, object]) -> DialogSettings:
    if recipe not in DIALOG_RECIPES or given.get("recipe", recipe) != recipe:
        raise SettingsError({"recipe": f"Must be the run's own recipe, one of {', '.join(DIALOG_RECIPES)}."})
    if given.get("task", DIALOGS) != DIALOGS:
        raise SettingsError({"task": f"Must be {DIALOGS}."})
    return validate_settings(DialogSettings, given, {"recipe": recipe, **_DIALOG_DEFAULTS[recipe]})


def validate_settings(
    kind: type[AnySettings], given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None
) -> AnySettings:
    """Return settings of this class, or raise SettingsError with every name that is unknown or has a bad value."""
    if len(given) > _MAX_SETTINGS:
        raise SettingsError({"settings": f"Give at most {_MAX_SETTINGS}."})
    schemas = setting_schemas(kind)  # type: ignore[arg-type]
    values = {**(defaults or {}), **given}
    unknown = f"There is no such setting. Choose from {', '.join(schemas)}."
    reasons = {name: unknown for name in values if name not in schemas}
    try:
        settings = kind(**{name: value for name, value in values.items() if name in schemas})
    except ValidationError as error:
        names = [str(problem["loc"][0]) for problem in error.errors()]
        raise SettingsError(reasons | {name: f"Must be {_allowed_values(schemas[name])}." for name in names}) from None
    if reasons:
        raise SettingsError(reasons)
    if (settings.device, settings.precision) == ("cpu", "fp16"):
        raise SettingsError({"precision": "fp16 needs a GPU. On the CPU, choose fp32 or bf16."})
    return settings


@cache
def setting_schemas(kind: type[DeviceSettings]) -> dict[str, dict[str, Any]]:
    """Return each setting's JSON schema, from which error messages and the console's forms take its bounds."""
    return dict(TypeAdapter(kind).json_schema()["properties"])


def _allowed_values(schema: Mapping[str, Any]) -> str:
    if "enum" in schema:
        *others, last = schema["enum"]
        return f"{', '.join(others)} or {last}"
    if "minimum" in schema:
        noun = "a whole number" if schema["type"] == "integer" else "a number"
        return f"{noun} from {schema['minimum']} to {schema['maximum']}"
    return "true or false" if schema["type"] == "boolean" else str(schema["description"])


def parse_assignment(text: str) -> tuple[str, object]:
    """Parse `epochs=2`, as typed in a shell or a form. A value that is not JSON is text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"Write NAME=VALUE, such as epochs=2, not {text}.")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except (ValueError, RecursionError):
        return name, value
