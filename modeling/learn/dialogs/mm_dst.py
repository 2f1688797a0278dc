"""MM-DST (Kottur et al. 2021): one GPT-2 reads the flattened context, and writes the state, objects and response."""

import random
from collections.abc import Callable, Sequence

from torch import Tensor

from modeling.learn.dialogs import flattening as flat
from modeling.learn.dialogs.base import BOXES, TEXT, DialogModel, Parts, require_pictures, tracked_in
from modeling.learn.dialogs.describing import Describer
from modeling.learn.dialogs.examples import Cue, Dialog, Example
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.scenes import Scene
from modeling.learn.dialogs.settings import DialogSettings
from modeling.learn.dialogs.states import State
from modeling.learn.dialogs.watching import Watcher
from modeling.learn.dialogs.writing import Writer


class MmDst(DialogModel):
    def __init__(self, settings: DialogSettings, labels: Labels, parts: Parts) -> None:
        super().__init__(settings, labels, parts)
        self.writer = Writer(*parts.decoder())
        self.eyes = parts.eyes() if settings.descriptions == "pixels" else None
        self._watcher = Watcher(self.eyes, settings.crop_side)
        self.describer = Describer(settings.descriptions, labels, self._watcher)

    def inputs(self) -> dict[str, list[str]]:
        return {task: [TEXT, BOXES, *self.describer.inputs] for task in ("state", "coreference", "generation")}

    def look_at(self, scenes: Sequence[Scene], on_progress: Callable[[float], None]) -> None:
        if self.eyes:
            require_pictures(scenes, "Predicting descriptions")
            self._watcher.watch(scenes, ["crops"], on_progress)

    def lessons(self, train: Sequence[Dialog]) -> list[Example]:
        self.describer.fit([dialog.scene for dialog in train])
        return tracked_in(train)

    def batch_of(self, lessons: Sequence[Example], rng: random.Random) -> list[tuple[str, str]]:
        return [(self._prompt(one.cue), _target(one)) for one in lessons]

    def loss(self, batch: list[tuple[str, str]]) -> Tensor:
        return self.writer.loss(batch)

    def track(self, cues: Sequence[Cue]) -> list[State]:
        return list(map(flat.parsed_state, self.writer.write(list(map(self._prompt, cues)))))

    def reply(self, cues: Sequence[Cue], states: Sequence[State]) -> list[str]:
        prompts = [self._prompt(cue) + _given(state) for cue, state in zip(cues, states, strict=True)]
        return list(map(flat.plain_reply, self.writer.write(prompts)))

    def _prompt(self, cue: Cue) -> str:
        objects = flat.flat_objects(cue, self.describer.products(cue), self.settings.most_objects)
        return f"{objects}\n{flat.flat_context(cue)}{flat.STATE_STARTS}"


def _given(state: State) -> str:
    return flat.flat_state(state) + flat.STATE_ENDS + flat.REPLY_STARTS


def _target(example: Example) -> str:
    return _given(example.state) + (flat.flat_reply(example.reply) if example.reply else "")
