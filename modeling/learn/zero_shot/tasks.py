"""What the run needs of a task: its prompts, and the scoring of their replies."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.settings import ZeroShotSettings


@dataclass(frozen=True)
class Scored:
    metrics: dict[str, float | None]
    # `at_chance` and `warnings` are among them.
    details: dict[str, Any]
    # For each prompt: the `id` of its row, and what was `parsed` from its reply, or None.
    readings: list[dict[str, Any]]
    # Writes the predictions into the output folder.
    write: Callable[[Path], None]


class PromptedTask(Protocol):
    settings: ZeroShotSettings
    prompts: list[Prompt]

    def score(self, replies: Sequence[str | None]) -> Scored: ...


def missing_label(replies: Sequence[str | None]) -> str:
    """Return what a warning calls the replies that give no prediction."""
    return "Replies that were lost or could not be parsed" if None in replies else "Replies that could not be parsed"


def sampled_places(count: int, settings: ZeroShotSettings) -> list[int]:
    """Return the places of the sampled rows, in order. With one seed, a larger sample holds every smaller one."""
    places = list(range(count))
    random.Random(settings.seed).shuffle(places)
    return sorted(places[: settings.sample or count])
