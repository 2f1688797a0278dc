"""A release's dialogs as examples: each turn's context, which is all that a model is shown, and its labels."""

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

APPEARANCE_FIELDS = ("type", "color", "pattern")
_MAX_VALUES, _MAX_SLOTS = 200, 40


@dataclass(frozen=True, slots=True)
class PastTurn:
    speaker: str
    text: str
    # Only the assistant's turns have them. It knows what it meant itself, but what the user meant is the task.
    objects: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TurnContext:
    """A turn's words, what was said before, and what has been seen up to its last frame."""

    scene: DialogScene
    speaker: str
    text: str
    history: tuple[PastTurn, ...]
    first_frame: int
    last_frame: int

    @cached_property
    def moments(self) -> list[int]:
        return [moment for moment in self.scene.boxes if moment <= self.last_frame]

    @cached_property
    def in_view(self) -> dict[int, Box]:
        """The objects seen during the turn, or in the video just before it, each with its earliest box."""
        start = self.first_frame - 1 if self.scene.video else self.first_frame
        own = [moment for moment in self.moments if moment >= start]
        return {name: box for moment in reversed(own) for name, box in self.scene.boxes[moment].items()}

    @cached_property
    def candidates(self) -> list[int]:
        """Every object seen or offered so far."""
        seen = {name for moment in self.moments for name in self.scene.boxes[moment]}
        return sorted(seen.union(*(past.objects for past in self.history)))

    def earlier(self, speaker: str) -> list[PastTurn]:
        """Return this speaker's earlier turns, the latest first."""
        return [past for past in reversed(self.history) if past.speaker == speaker]


@dataclass(frozen=True, eq=False)
class Example:
    turn: TurnContext
    state: State
    # On an instruction: the user did not follow it.
    failed: bool | None
    # On a user's turn: the assistant's next.
    reply: str | None
    reaches_back: bool

    @property
    def is_tracked(self) -> bool:
        return self.turn.speaker == "user" and bool(self.state.act)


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
                if line.strip():
                    dialogs.append(parse_dialog(json.loads(line), base))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise RunError(f"{path.name}, line {number} is not a dialog of a release: {error!r}") from error
    return dialogs


def parse_dialog(row: Mapping[str, Any], base: Path) -> LabelledDialog:
    scene = read_scene(row, base)
    return LabelledDialog(
        row["id"], scene, list(_examples(row["turns"], scene)), row.get("simmc", {}).get("dialogue_idx")
    )


def _examples(rows: Sequence[Mapping[str, Any]], scene: DialogScene) -> Iterator[Example]:
    history: tuple[PastTurn, ...] = ()
    for row, following in zip(rows, [*rows[1:], {}], strict=True):
        is_user, state = row["speaker"] == "user", State.of_turn(row)
        turn = TurnContext(scene, row["speaker"], row["text"], history, *frames_of(row))
        failed = None if row.get("followed") is None else not row["followed"]
        reply = following["text"] if is_user and state.act and following.get("speaker") == "assistant" else None
        yield Example(turn, state, failed, reply, _reaches_back(row, turn))
        history = (*history, PastTurn(row["speaker"], row["text"], () if is_user else tuple(state.objects)))


def _reaches_back(row: Mapping[str, Any], turn: TurnContext) -> bool:
    if "template" in row:
        return any(mention.get("kind") == "time" for mention in row.get("mentions", ()))
    # Other dialogs do not say, so a turn reaches back if its object was seen before and is out of view.
    return any(name in turn.candidates and name not in turn.in_view for name in row.get("objects") or ())


def examples_in(dialogs: Sequence[LabelledDialog]) -> list[Example]:
    return [example for dialog in dialogs for example in dialog.examples]


def balanced_instructions(examples: Sequence[Example], seed: int) -> list[Example]:
    """Return as many failures as successes."""
    kinds = [[example for example in examples if example.failed is failed] for failed in (True, False)]
    rng, count = random.Random(seed), min(map(len, kinds))
    return [example for kind in kinds for example in rng.sample(kind, count)]


@dataclass(frozen=True)
class LabelSet:
    """The labels that a training split uses. They size a model's heads, and are saved with it."""

    acts: list[str]
    requests: list[str]
    # The values of each slot, in users' turns and in instructions.
    slots: dict[str, list[Any]]
    # The values of each of APPEARANCE_FIELDS in the catalogues.
    looks: dict[str, list[str]]
    has_failures: bool
    # For guessing: the label of each training turn, by kind.
    drawn_from: dict[str, list[Any]]

    @classmethod
    def of(cls, dialogs: Sequence[LabelledDialog], for_guessing: bool = False) -> "LabelSet":
        examples = examples_in(dialogs)
        states = [example.state for example in examples if example.is_tracked]
        values, counts = defaultdict[str, dict[str, Any]](dict), defaultdict[str, Counter[str]](Counter)
        for example in examples:
            if example.is_tracked or example.failed is not None:
                for name, value in example.state.slots.items():
                    values[name][value_text(value)] = value
                    counts[name][value_text(value)] += 1
        names = sorted(sorted(counts, key=lambda name: -counts[name].total())[:_MAX_SLOTS])
        products = [product for dialog in dialogs for product in dialog.scene.products.values()]
        failures = [example.failed for example in examples if example.failed is not None]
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
