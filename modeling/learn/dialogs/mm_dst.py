"""MM-DST (Kottur et al. 2021): one GPT-2 reads the flattened context, and writes the state, objects and response."""

import random
from collections.abc import Callable, Sequence

from torch import Tensor

from modeling.learn.dialogs import generation as flat
from modeling.learn.dialogs.base_model import (
    BOXES,
    TEXT,
    DialogModel,
    PretrainedParts,
    require_pictures,
    tracked_examples,
)
from modeling.learn.dialogs.examples import Example, LabelledDialog, LabelSet, TurnContext
from modeling.learn.dialogs.generation import TextGenerator
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.dialogs.video_features import ObjectDescriber, VideoFeatures
from modeling.learn.settings import DialogSettings


class MmDst(DialogModel):
    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__(settings, labels, parts)
        self.writer = TextGenerator(*parts.decoder())
        self.eyes = parts.eyes() if settings.descriptions == "pixels" else None
        self._watcher = VideoFeatures(self.eyes, settings.crop_side)
        self.describer = ObjectDescriber(settings.descriptions, labels, self._watcher)

    def inputs(self) -> dict[str, list[str]]:
        return {task: [TEXT, BOXES, *self.describer.inputs] for task in ("state", "coreference", "generation")}

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: Callable[[float], None]) -> None:
        if self.eyes:
            require_pictures(scenes, "Predicting descriptions")
            self._watcher.watch(scenes, ["crops"], on_progress)

    def lessons(self, train: Sequence[LabelledDialog]) -> list[Example]:
        self.describer.fit([dialog.scene for dialog in train])
        return tracked_examples(train)

    def make_batch(self, lessons: Sequence[Example], rng: random.Random) -> list[tuple[str, str]]:
        return [(self._prompt(one.cue), _target(one)) for one in lessons]

    def loss(self, batch: list[tuple[str, str]]) -> Tensor:
        return self.writer.loss(batch)

    def track(self, cues: Sequence[TurnContext]) -> list[State]:
        return list(map(flat.parse_state, self.writer.write(list(map(self._prompt, cues)))))

    def reply(self, cues: Sequence[TurnContext], states: Sequence[State]) -> list[str]:
        prompts = [self._prompt(cue) + _state_then_reply_prompt(state) for cue, state in zip(cues, states, strict=True)]
        return list(map(flat.plain_reply, self.writer.write(prompts)))

    def _prompt(self, cue: TurnContext) -> str:
        objects = flat.objects_text(cue, self.describer.products(cue), self.settings.most_objects)
        return f"{objects}\n{flat.context_text(cue)}{flat.STATE_STARTS}"


def _state_then_reply_prompt(state: State) -> str:
    return flat.state_text(state) + flat.STATE_ENDS + flat.REPLY_STARTS


def _target(example: Example) -> str:
    return _state_then_reply_prompt(example.state) + (flat.reply_text(example.reply) if example.reply else "")
