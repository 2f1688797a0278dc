"""MM-DST (Kottur et al. 2021): one GPT-2 reads the flattened context, and writes the state, objects and response."""

import random
from collections.abc import Sequence

from torch import Tensor

from modeling.learn.dialogs.base_model import (
    BOXES,
    TEXT,
    DialogModel,
    PretrainedParts,
    require_pictures,
    tracked_examples,
)
from modeling.learn.dialogs.examples import Example, LabelledDialog, LabelSet, TurnContext
from modeling.learn.dialogs.generation import (
    TextGenerator,
    objects_text,
    parse_state,
    plain_reply,
    reply_text,
    state_prompt,
    state_then_reply_text,
)
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.dialogs.video_features import ObjectDescriber, VideoFeatures
from modeling.learn.image_features import OnProgress
from modeling.learn.settings import DialogSettings


class MmDst(DialogModel):
    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__(settings, labels, parts)
        self.writer = TextGenerator(*parts.decoder())
        self.eyes = parts.image_encoder() if settings.descriptions == "pixels" else None
        self._video = VideoFeatures(self.eyes, settings.crop_side)
        self.describer = ObjectDescriber(settings.descriptions, labels, self._video)

    def inputs(self) -> dict[str, list[str]]:
        return {task: [TEXT, BOXES, *self.describer.inputs] for task in ("state", "coreference", "generation")}

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: OnProgress) -> None:
        if self.eyes:
            require_pictures(scenes, "Predicting descriptions")
            self._video.compute(scenes, ["crops"], on_progress)

    def training_examples(self, train: Sequence[LabelledDialog]) -> list[Example]:
        self.describer.fit([dialog.scene for dialog in train])
        return tracked_examples(train)

    def make_batch(self, examples: Sequence[Example], rng: random.Random) -> list[tuple[str, str]]:
        return [(self._prompt(example.turn), _target(example)) for example in examples]

    def loss(self, batch: list[tuple[str, str]]) -> Tensor:
        return self.writer.loss(batch)

    def predict_states(self, turns: Sequence[TurnContext]) -> list[State]:
        return list(map(parse_state, self.writer.write(list(map(self._prompt, turns)))))

    def generate_replies(self, turns: Sequence[TurnContext], states: Sequence[State]) -> list[str]:
        prompts = [self._prompt(turn) + state_then_reply_text(state) for turn, state in zip(turns, states, strict=True)]
        return list(map(plain_reply, self.writer.write(prompts)))

    def _prompt(self, turn: TurnContext) -> str:
        objects = objects_text(turn, self.describer.products(turn), self.settings.most_objects)
        return f"{objects}\n{state_prompt(turn)}"


def _target(example: Example) -> str:
    return state_then_reply_text(example.state) + (reply_text(example.reply) if example.reply else "")
