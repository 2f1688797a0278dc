"""A release's dialogs as cues, which are all that a model is shown, and labels, which are kept apart. No torch here."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from modeling.learn.dialogs.scenes import Box, DialogScene, frames_of, read_scene
from modeling.learn.dialogs.state_metrics import State, value_text
from modeling.learn.errors import RunError


@dataclass(frozen=True, slots=True)
class PastTurn:
    speaker: str
    text: str
    # Only the assistant's. It knows what it meant itself, but what the user meant is the task.
    objects: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TurnContext:
    """A turn's words, what was said before, and what has been seen up to its last frame."""

    scene: DialogScene
    speaker: str
    text: str
    history: tuple[PastTurn, ...]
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

    def earlier(self, speaker: str) -> list[PastTurn]:
        """The latest first."""
        return [said for said in reversed(self.history) if said.speaker == speaker]


@dataclass(frozen=True, eq=False)
class Example:
    cue: TurnContext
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
class LabelledDialog:
    id: str
    scene: DialogScene
    # One for each turn.
    examples: Sequence[Example]
    simmc_index: int | str | None = None


def read_dialogs(path: Path, base: Path) -> list[LabelledDialog]:
    if not path.is_file():
        raise RunError(f"The run folder has no {path.name}.")
    dialogs = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                dialogs += [parse_dialog(json.loads(line), base)] if line.strip() else []
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise RunError(f"{path.name}, line {number} is not a dialog of a release: {error!r}") from error
    return dialogs


def parse_dialog(row: Mapping[str, Any], base: Path) -> LabelledDialog:
    scene = read_scene(row, base)
    return LabelledDialog(
        row["id"], scene, list(_examples(row["turns"], scene)), row.get("simmc", {}).get("dialogue_idx")
    )


def _examples(turns: Sequence[Mapping[str, Any]], scene: DialogScene) -> Iterator[Example]:
    history: tuple[PastTurn, ...] = ()
    for turn, following in zip(turns, [*turns[1:], {}], strict=True):
        is_user, objects = turn["speaker"] == "user", tuple(turn.get("objects") or ())
        cue = TurnContext(scene, turn["speaker"], turn["text"], history, frames_of(turn))
        state = State(turn.get("act") or "", turn.get("slots") or {}, tuple(turn.get("request_slots") or ()), objects)
        failed = None if turn.get("followed") is None else not turn["followed"]
        reply = following["text"] if is_user and state.act and following.get("speaker") == "assistant" else None
        yield Example(cue, state, failed, reply, _reaches_back(turn, cue))
        history = (*history, PastTurn(turn["speaker"], turn["text"], () if is_user else objects))


def _reaches_back(turn: Mapping[str, Any], cue: TurnContext) -> bool:
    if "template" in turn:
        return any(mention.get("kind") == "time" for mention in turn.get("mentions", ()))
    # Without the simulator's word for it: an object that was seen before, and is out of view now.
    return any(name in cue.candidates and name not in cue.in_view for name in turn.get("objects") or ())


def examples_in(dialogs: Sequence[LabelledDialog]) -> list[Example]:
    return [example for dialog in dialogs for example in dialog.examples]


def balanced_instructions(examples: Sequence[Example], seed: int) -> list[Example]:
    """As many failures as successes."""
    kinds = [[one for one in examples if one.failed is failed] for failed in (True, False)]
    rng, count = random.Random(seed), min(map(len, kinds))
    return [one for kind in kinds for one in rng.sample(kind, count)]


APPEARANCE_FIELDS = ("type", "color", "pattern")
_MAX_VALUES, _MAX_SLOTS = 200, 40


@dataclass(frozen=True)
class LabelSet:
    acts: list[str]
    requests: list[str]
    # The values of each slot, in users' turns and in instructions.
    slots: dict[str, list[Any]]
    # The values of each of LOOKS in the catalogues.
    looks: dict[str, list[str]]
    has_failures: bool
    # For guessing: the label of each training turn, by kind.
    drawn_from: dict[str, list[Any]]

    @classmethod
    def of(cls, dialogs: Sequence[LabelledDialog], for_guessing: bool = False) -> "LabelSet":
        examples = examples_in(dialogs)
        states = [one.state for one in examples if one.is_tracked]
        values, counts = defaultdict[str, dict[str, Any]](dict), defaultdict[str, Counter[str]](Counter)
        for one in examples:
            for name, value in one.state.slots.items() if one.is_tracked or one.failed is not None else ():
                values[name][value_text(value)] = value
                counts[name][value_text(value)] += 1
        names = sorted(sorted(counts, key=lambda name: -counts[name].total())[:_MAX_SLOTS])
        products = [product for dialog in dialogs for product in dialog.scene.products.values()]
        failures = [one.failed for one in examples if one.failed is not None]
        drawn_from: dict[str, list[Any]] = {
            "act": [state.act for state in states],
            "slots": [state.slots for state in states],
            "request_slots": [state.request_slots for state in states],
            "objects": [len(set(state.objects)) for state in states],
            "failed": failures,
        }
        return cls(
            sorted({state.act for state in states}),
            sorted({name for state in states for name in state.request_slots}),
            {name: [values[name][text] for text, _ in counts[name].most_common(_MAX_VALUES)] for name in names},
            {name: sorted({str(product.get(name) or "") for product in products}) for name in APPEARANCE_FIELDS},
            len(set(failures)) == 2,
            drawn_from if for_guessing else {},
        )
