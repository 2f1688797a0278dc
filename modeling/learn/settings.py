"""What a researcher can choose about a run. No torch here: the web process checks settings before it queues one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from formats.words import base_language
from modeling.learn.options import Running, SettingsError, overridden

__all__ = ["ENGLISH_ENCODER", "MULTILINGUAL_ENCODER", "Settings", "SettingsError", "parse_settings", "recipe_settings"]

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
class Settings(Running):
    """The defaults fill in a settings.json that names no recipe. Each recipe has its own, in `recipe_settings`."""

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
        return recipe_settings(str(given["recipe"]), given, str(given.get("language", language)))
    encoder = ENGLISH_ENCODER if base_language(language) == "en" else MULTILINGUAL_ENCODER
    return _checked(Settings(encoder, language=language), given)


def implied_recipe(given: Mapping[str, object]) -> str:
    """For a request that names none."""
    return str(given.get("recipe") or ("paper" if any(name in given for name in PAPER_ONLY) else "fast"))


def recipe_settings(recipe: str, given: Mapping[str, object], language: str) -> Settings:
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
