"""What a researcher can choose about a run on dialogs. No torch here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from modeling.learn.options import Running, SettingsError, overridden

DIALOGS = "dialogs"


@dataclass(frozen=True)
class DialogSettings(Running):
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
READS = {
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
