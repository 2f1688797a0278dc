"""After Adapted-VIOLET (Wu et al. 2023): frames, objects and words in one transformer, and a GPT-2 for responses."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from modeling.learn.dialogs.base_model import (
    BOXES,
    PIXELS,
    TEXT,
    DialogModel,
    IntentHeads,
    PretrainedParts,
    TurnEncoder,
    in_batches,
    pad_and_stack,
    require_pictures,
    tracked_examples,
)
from modeling.learn.dialogs.examples import (
    Example,
    LabelledDialog,
    LabelSet,
    TurnContext,
    balanced_instructions,
    examples_in,
)
from modeling.learn.dialogs.generation import (
    TextGenerator,
    plain_reply,
    reply_text,
    state_prompt,
    state_then_reply_text,
)
from modeling.learn.dialogs.motion import Odometer, motion_during
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State, value_text
from modeling.learn.dialogs.video_features import VideoFeatures, best_crops, crops_of
from modeling.learn.image_features import OnProgress
from modeling.learn.settings import DialogSettings

_MIN_FRAMES, _MAX_FRAMES, _WINDOW, _WITH_TRUE_OBJECTS = 10, 15, 12, 3
_WIDTH, _AGES, _AT_ONCE = 256, 32, 32
# Nearly every object is not the one meant, so a probability under a half already stands out.
_DEFAULT_THRESHOLD = 0.2


@dataclass(frozen=True)
class Clip:
    turn: TurnContext
    moments: Sequence[int]

    @property
    def objects(self) -> dict[int, int]:
        """The objects in the clip, each with its latest moment."""
        return {name: moment for moment in self.moments for name in self.turn.scene.boxes[moment]}


class VideoModel(DialogModel):
    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__(settings, labels, parts)
        self.reader, self.writer = TurnEncoder(*parts.encoder(), settings.max_tokens), TextGenerator(*parts.decoder())
        self.eyes = parts.image_encoder()
        self._video, self._crops_of = VideoFeatures(self.eyes, settings.crop_side), cache(crops_of)
        widths = {"words": self.reader.width, "frames": self.eyes.width, "objects": self._video.crop_width}
        self.into = nn.ModuleDict(
            {name: nn.Sequential(nn.LayerNorm(n), nn.Linear(n, _WIDTH)) for name, n in widths.items()}
        )
        self.boxes, self.ages = nn.Linear(4, _WIDTH), nn.Embedding(_AGES, _WIDTH)
        layer = nn.TransformerEncoderLayer(_WIDTH, 4, 2 * _WIDTH, batch_first=True, norm_first=True)
        self.fusion = nn.TransformerEncoder(layer, 2, nn.LayerNorm(_WIDTH), enable_nested_tensor=False)
        self.intent, self.failure = IntentHeads(labels, _WIDTH), nn.Linear(_WIDTH, 1)
        # The last class of each slot is that the turn lacks it.
        self.slots = nn.ModuleList(nn.Linear(_WIDTH, len(values) + 1) for values in labels.slots.values())
        self.query, self.prefix = nn.Linear(_WIDTH, _WIDTH), nn.Linear(_WIDTH, self.writer.width)
        self.threshold = nn.Buffer(torch.tensor(_DEFAULT_THRESHOLD))
        self.odometer = Odometer() if labels.has_failures else None
        self.register_load_state_dict_pre_hook(_keep_weights_if_absent)

    def inputs(self) -> dict[str, list[str]]:
        tasks = ["state", "coreference", "generation"]
        if self.labels.has_failures:
            tasks.append("failure")
        return {task: [TEXT, PIXELS, BOXES] for task in tasks}

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: OnProgress) -> None:
        require_pictures(scenes, "The video model")
        self._video.compute(scenes, ["frames", "crops", *(["motion"] if self.odometer else [])], on_progress)

    def training_examples(self, train: Sequence[LabelledDialog]) -> list[Example]:
        if self.odometer:
            self.odometer.fit(examples_in(train), self._motion, self.settings.seed)
        return [*tracked_examples(train), *balanced_instructions(examples_in(train), self.settings.seed)]

    def make_batch(self, examples: Sequence[Example], rng: random.Random) -> list[tuple[Example, Clip]]:
        return [(example, sampled_clip(example, rng)) for example in examples]

    def loss(self, batch: list[tuple[Example, Clip]]) -> Tensor:
        vectors, objects = self._fuse([clip for _, clip in batch])
        losses = []
        for (example, clip), vector, logits in zip(batch, vectors[:, None], objects, strict=True):
            if example.is_tracked:
                meant = logits.new_tensor([name in example.state.objects for name in clip.objects])
                losses += [self.intent.loss(vector, [example.state]), *self._slot_losses(vector, example.state)]
                losses.append(binary_cross_entropy_with_logits(logits, meant, reduction="sum") / 2)
            else:
                logit = self._failure_logits([example.turn], vector, [example.state])
                losses += self._slot_losses(vector, example.state)
                losses.append(binary_cross_entropy_with_logits(logit, logit.new_tensor([example.failed])))
        loss = torch.stack(losses).sum() / len(batch)
        pairs = {
            at: (_prompt(example.turn, example.state), reply_text(example.reply))
            for at, (example, _) in enumerate(batch)
            if example.reply
        }
        return loss + self.writer.loss([*pairs.values()], self._prefixes(vectors[list(pairs)])) if pairs else loss

    def calibrate(self, validation: Sequence[LabelledDialog]) -> None:
        """Choose the threshold for objects. No one value suits every run: less training gives lower chances."""
        tracked = tracked_examples(validation)
        _, chances = self._sweep([example.turn for example in tracked])
        scored = [
            (chance, name in example.state.objects)
            for example in tracked
            for name, chance in chances[example.turn].items()
        ]
        if threshold := best_threshold(scored, sum(len(set(example.state.objects)) for example in tracked)):
            self.threshold.fill_(threshold)

    def predict_states(self, turns: Sequence[TurnContext]) -> list[State]:
        (vectors, chances), threshold = self._sweep(turns), self.threshold.item()
        return [
            self._state(vectors[turn], [name for name, p in chances[turn].items() if p > threshold]) for turn in turns
        ]

    def predict_failures(self, turns: Sequence[TurnContext]) -> list[bool]:
        vectors = self._latest(turns)
        instructions = [self._state(vector, []) for vector in vectors[:, None]]
        return (self._failure_logits(turns, vectors, instructions) > 0).tolist()

    def generate_replies(self, turns: Sequence[TurnContext], states: Sequence[State]) -> list[str]:
        written = self.writer.write(list(map(_prompt, turns, states)), self._prefixes(self._latest(turns)))
        return list(map(plain_reply, written))

    def _sweep(
        self, turns: Sequence[TurnContext]
    ) -> tuple[dict[TurnContext, Tensor], dict[TurnContext, dict[int, float]]]:
        """Return each turn's vector in its last window, and each object's best probability in any window."""
        best: dict[TurnContext, dict[int, float]] = {turn: {} for turn in turns}
        latest = {}
        for clips in in_batches([clip for turn in turns for clip in sliding_clips(turn)], _AT_ONCE):
            for clip, vector, logits in zip(clips, *self._fuse(clips), strict=True):
                latest[clip.turn] = vector[None]
                for name, chance in zip(clip.objects, logits.sigmoid().tolist(), strict=True):
                    best[clip.turn][name] = max(chance, best[clip.turn].get(name, 0))
        return latest, best

    def _latest(self, turns: Sequence[TurnContext]) -> Tensor:
        return torch.cat(
            [self._fuse([sliding_clips(turn)[-1] for turn in some])[0] for some in in_batches(turns, _AT_ONCE)]
        )

    def _failure_logits(self, turns: Sequence[TurnContext], vectors: Tensor, instructions: Sequence[State]) -> Tensor:
        """Single frames do not show how far the user turned or walked, so the odometer's logit is added."""
        assert self.odometer
        return self.failure(vectors)[:, 0].float() + self.odometer(list(map(self._motion, turns)), instructions)

    def _motion(self, turn: TurnContext) -> Tensor:
        return motion_during(turn, self._video.seen[turn.scene].get("motion"))

    def _prefixes(self, vectors: Tensor) -> Tensor:
        # It is scaled to about the size of a word's embedding.
        return self.prefix(vectors)[:, None] / 5

    def _fuse(self, clips: Sequence[Clip]) -> tuple[Tensor, list[Tensor]]:
        """Return a vector for each clip's words, and a logit for each of its objects."""
        words, is_word = self.reader([clip.turn for clip in clips])
        seen, is_seen = pad_and_stack(list(map(self._visual_tokens, clips)), self.device)
        tokens, mask = torch.cat([self.into["words"](words), seen], dim=1), torch.cat([is_word, is_seen], dim=1)
        states = self.fusion(tokens, src_key_padding_mask=~mask)  # (clips, tokens, _WIDTH)
        vectors = (states[:, : words.shape[1]] * is_word[..., None]).sum(1) / is_word.sum(1, keepdim=True)
        logits = (states[:, words.shape[1] :] * self.query(vectors)[:, None]).sum(2).float() / _WIDTH**0.5 - 4
        return vectors, [row[: len(clip.objects)] for row, clip in zip(logits, clips, strict=True)]

    def _visual_tokens(self, clip: Clip) -> Tensor:
        """Embed a clip's objects, then its frames, each with how many moments ago it was."""
        scene, objects, places = clip.turn.scene, clip.objects, {at: n for n, at in enumerate(clip.turn.moments)}
        if not scene.has_pictures:
            return self.boxes.weight.new_zeros(len(objects), _WIDTH)
        features, crops = self._video.seen[scene], best_crops(self._crops_of(scene), clip.turn)
        looks = self.into["objects"](features["crops"][[crops[name] for name in objects]].to(self.boxes.weight))
        boxes = self.boxes.weight.new_tensor([scene.boxes[at][name] for name, at in objects.items()]).view(-1, 4)
        frames = self.into["frames"](features["frames"][[places[at] for at in clip.moments]].to(self.boxes.weight))
        ages = [min(len(places) - 1 - places[at], _AGES - 1) for at in (*objects.values(), *clip.moments)]
        return torch.cat([looks + self.boxes(boxes), frames]) + self.ages(torch.tensor(ages, device=self.device)) / 3

    def _slot_losses(self, vector: Tensor, state: State) -> list[Tensor]:
        losses = []
        for (name, values), head in zip(self.labels.slots.items(), self.slots, strict=True):
            texts, truth = list(map(value_text, values)), value_text(state.slots.get(name))
            place = texts.index(truth) if name in state.slots and truth in texts else len(values)
            losses.append(cross_entropy(head(vector).float(), torch.tensor([place], device=self.device)))
        return losses

    def _state(self, vector: Tensor, objects: list[int]) -> State:
        [(act, requests)] = self.intent.read(vector)
        chosen = zip(self.labels.slots.items(), (int(head(vector).argmax()) for head in self.slots), strict=True)
        return State(act, {name: values[at] for (name, values), at in chosen if at < len(values)}, requests, objects)


def sampled_clip(example: Example, rng: random.Random) -> Clip:
    """Return a clip for training, with the turn's own frames and some that show its true objects."""
    turn, count = example.turn, rng.randint(_MIN_FRAMES, _MAX_FRAMES)
    meant = set(example.state.objects) if example.is_tracked else set()
    showing = [moment for moment in turn.moments if not meant.isdisjoint(turn.scene.boxes[moment])]
    wanted = [*turn.moments[-3:], *rng.sample(showing, min(len(showing), _WITH_TRUE_OBJECTS))]
    by_priority = list(dict.fromkeys([*wanted, *rng.sample(turn.moments, len(turn.moments))]))
    return Clip(turn, sorted(by_priority[:count]))


def sliding_clips(turn: TurnContext) -> list[Clip]:
    """Return the clips for testing: windows over all of the video so far, the last ending with the turn."""
    ends = reversed(range(len(turn.moments), 0, -_WINDOW))
    return [Clip(turn, turn.moments[max(end - _WINDOW, 0) : end]) for end in ends]


def _keep_weights_if_absent(model: VideoModel, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Let a model that was saved without a threshold or an odometer load, with the default one or an unfitted one."""
    weights.setdefault(f"{prefix}threshold", model.threshold)
    if model.odometer:
        for name, own in model.odometer.state_dict(prefix=f"{prefix}odometer.").items():
            weights.setdefault(name, own)


def _prompt(turn: TurnContext, state: State) -> str:
    return state_prompt(turn) + state_then_reply_text(state)


def best_threshold(scored: Sequence[tuple[float, bool]], true_count: int) -> float | None:
    """Return the cut with the highest F1, from probabilities that each come with whether they are right.

    `true_count` includes the true objects that were never scored.
    """
    ranked = sorted(scored, reverse=True)
    chances, hits = [*(chance for chance, _ in ranked), 0.0], accumulate(is_right for _, is_right in ranked)
    cuts = [
        (right / (taken + true_count), (chances[taken - 1] + chances[taken]) / 2)
        for taken, right in enumerate(hits, 1)
        if right and chances[taken] < chances[taken - 1]
    ]
    return max(cuts)[1] if cuts else None
