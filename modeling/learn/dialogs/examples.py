"""A release's dialogs as cues, which are all that a model is shown, and labels, which are kept apart. No torch here."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from modeling.learn.dialogs.scenes import Box, Scene, frames_of, read_scene
from modeling.learn.dialogs.states import State
from modeling.learn.errors import RunError


@dataclass(frozen=True, slots=True)
class Said:
    speaker: str
    text: str
    # Only the assistant's. It knows what it meant itself, but what the user meant is the task.
    objects: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Cue:
    """A turn's words, what was said before, and what has been seen up to its last frame."""

    scene: Scene
    speaker: str
    text: str
    history: tuple[Said, ...]
    frames: tuple[int, int]

    @cached_property
    def moments(self) -> list[int]:
        return [moment for moment in self.scene.boxes if moment <= self.frames[1]]

    @cached_property
    def in_view(self) -> dict[int, Box]:
        """During the turn, or in the video just before it. Each has its earliest box."""
        own = [moment for moment in self.moments if moment >= self.frames[0] - bool(self.scene.video)]
        return {name: box for moment in reversed(own) for name, box in self.scene.boxes[moment].items()}

    @cached_property
    def candidates(self) -> list[int]:
        """Every object seen or offered so far."""
        seen = {name for moment in self.moments for name in self.scene.boxes[moment]}
        return sorted(seen.union(*(said.objects for said in self.history)))

    def earlier(self, speaker: str) -> list[Said]:
        """The latest first."""
        return [said for said in reversed(self.history) if said.speaker == speaker]


@dataclass(frozen=True, eq=False)
class Example:
    cue: Cue
    state: State
    # On an instruction: the user did not follow it.
    failed: bool | None
    # On a user's turn: the assistant's next.
    reply: str | None
    reaches_back: bool

    @property
    def is_tracked(self) -> bool:
        return self.cue.speaker == "user" and bool(self.state.act)


@dataclass(frozen=True, eq=False)
class Dialog:
    id: str
    scene: Scene
    # One for each turn.
    examples: Sequence[Example]
    simmc_index: int | str | None = None


def read_dialogs(path: Path, base: Path) -> list[Dialog]:
    if not path.is_file():
        raise RunError(f"The run folder has no {path.name}.")
    dialogs = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                dialogs += [dialog_of(json.loads(line), base)] if line.strip() else []
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise RunError(f"{path.name}, line {number} is not a dialog of a release: {error!r}") from error
    return dialogs


def dialog_of(row: Mapping[str, Any], base: Path) -> Dialog:
    scene = read_scene(row, base)
    return Dialog(row["id"], scene, list(_examples(row["turns"], scene)), row.get("simmc", {}).get("dialogue_idx"))


def _examples(turns: Sequence[Mapping[str, Any]], scene: Scene) -> Iterator[Example]:
    history: tuple[Said, ...] = ()
    for turn, following in zip(turns, [*turns[1:], {}], strict=True):
        is_user, objects = turn["speaker"] == "user", tuple(turn.get("objects") or ())
        cue = Cue(scene, turn["speaker"], turn["text"], history, frames_of(turn))
        state = State(turn.get("act") or "", turn.get("slots") or {}, tuple(turn.get("request_slots") or ()), objects)
        failed = None if turn.get("followed") is None else not turn["followed"]
        reply = following["text"] if is_user and state.act and following.get("speaker") == "assistant" else None
        yield Example(cue, state, failed, reply, _reaches_back(turn, cue))
        history = (*history, Said(turn["speaker"], turn["text"], () if is_user else objects))


def _reaches_back(turn: Mapping[str, Any], cue: Cue) -> bool:
    if "template" in turn:
        return any(mention.get("kind") == "time" for mention in turn.get("mentions", ()))
    # Without the simulator's word for it: an object that was seen before, and is out of view now.
    return any(name in cue.candidates and name not in cue.in_view for name in turn.get("objects") or ())


def examples_in(dialogs: Sequence[Dialog]) -> list[Example]:
    return [example for dialog in dialogs for example in dialog.examples]


def balanced_instructions(examples: Sequence[Example], seed: int) -> list[Example]:
    """As many failures as successes."""
    kinds = [[one for one in examples if one.failed is failed] for failed in (True, False)]
    rng, count = random.Random(seed), min(map(len, kinds))
    return [one for kind in kinds for one in rng.sample(kind, count)]
