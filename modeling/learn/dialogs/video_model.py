"""After Adapted-VIOLET (Wu et al. 2023): frames, objects and words in one transformer, and a GPT-2 for responses."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from modeling.learn.dialogs import generation as flat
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
from modeling.learn.dialogs.generation import TextGenerator
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State, value_text
from modeling.learn.dialogs.video_features import VideoFeatures, best_crops, crops_of
from modeling.learn.settings import DialogSettings

_MIN_FRAMES, _MAX_FRAMES, _WINDOW, _WITH_TRUE_OBJECTS = 10, 15, 12, 3
_WIDTH, _AGES, _AT_ONCE = 256, 32, 32
# Nearly every object is not the one meant, so a probability under a half already stands out.
_DEFAULT_THRESHOLD = 0.2


@dataclass(frozen=True)
class Clip:
    cue: TurnContext
    moments: Sequence[int]

    @property
    def objects(self) -> dict[int, int]:
        """Those in it, each with its latest moment."""
        return {name: moment for moment in self.moments for name in self.cue.scene.boxes[moment]}


class VideoModel(DialogModel):
    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__(settings, labels, parts)
        self.reader, self.writer = TurnEncoder(*parts.encoder(), settings.max_tokens), TextGenerator(*parts.decoder())
        self.eyes = parts.eyes()
        self._watcher, self._crops_of = VideoFeatures(self.eyes, settings.crop_side), cache(crops_of)
        widths = {"words": self.reader.width, "frames": self.eyes.width, "objects": self._watcher.crop_width}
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
        self.register_load_state_dict_pre_hook(_keep_threshold_if_absent)

    def inputs(self) -> dict[str, list[str]]:
        tasks = ["state", "coreference", "generation", *["failure"] * self.labels.has_failures]
        return {task: [TEXT, PIXELS, BOXES] for task in tasks}

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: Callable[[float], None]) -> None:
        require_pictures(scenes, "The video model")
        self._watcher.watch(scenes, ["frames", "crops"], on_progress)

    def lessons(self, train: Sequence[LabelledDialog]) -> list[Example]:
        return [*tracked_examples(train), *balanced_instructions(examples_in(train), self.settings.seed)]

    def make_batch(self, lessons: Sequence[Example], rng: random.Random) -> list[tuple[Example, Clip]]:
        return [(one, sampled_clip(one, rng)) for one in lessons]

    def loss(self, batch: list[tuple[Example, Clip]]) -> Tensor:
        vectors, objects = self._fuse([clip for _, clip in batch])
        losses = []
        for (one, clip), vector, logits in zip(batch, vectors[:, None], objects, strict=True):
            if one.is_tracked:
                meant = logits.new_tensor([name in one.state.objects for name in clip.objects])
                losses += [self.intent.loss(vector, [one.state]), *self._slot_losses(vector, one.state)]
                losses.append(binary_cross_entropy_with_logits(logits, meant, reduction="sum") / 2)
            else:
                logit = self.failure(vector)[0].float()
                losses.append(binary_cross_entropy_with_logits(logit, logit.new_tensor([one.failed])))
        loss = torch.stack(losses).sum() / len(batch)
        pairs = {
            at: (_prompt(one.cue, one.state), flat.reply_text(one.reply))
            for at, (one, _) in enumerate(batch)
            if one.reply
        }
        return loss + self.writer.loss([*pairs.values()], self._prefixes(vectors[list(pairs)])) if pairs else loss

    def calibrate(self, validation: Sequence[LabelledDialog]) -> None:
        """The less it has trained, the more thinly it spreads its belief, so no one threshold suits every run."""
        tracked = tracked_examples(validation)
        _, chances = self._sweep([one.cue for one in tracked])
        scored = [(chance, name in one.state.objects) for one in tracked for name, chance in chances[one.cue].items()]
        if threshold := best_threshold(scored, sum(len(set(one.state.objects)) for one in tracked)):
            self.threshold.fill_(threshold)

    def track(self, cues: Sequence[TurnContext]) -> list[State]:
        (vectors, chances), threshold = self._sweep(cues), self.threshold.item()
        return [self._state(vectors[cue], [name for name, p in chances[cue].items() if p > threshold]) for cue in cues]

    def predict_failures(self, cues: Sequence[TurnContext]) -> list[bool]:
        return (self.failure(self._latest(cues))[:, 0] > 0).tolist()

    def reply(self, cues: Sequence[TurnContext], states: Sequence[State]) -> list[str]:
        written = self.writer.write(list(map(_prompt, cues, states)), self._prefixes(self._latest(cues)))
        return list(map(flat.plain_reply, written))

    def _sweep(
        self, cues: Sequence[TurnContext]
    ) -> tuple[dict[TurnContext, Tensor], dict[TurnContext, dict[int, float]]]:
        """Each cue's vector in its last window, and each object's best chance in any."""
        best: dict[TurnContext, dict[int, float]] = {cue: {} for cue in cues}
        latest = {}
        for clips in in_batches([clip for cue in cues for clip in sliding_clips(cue)], _AT_ONCE):
            for clip, vector, logits in zip(clips, *self._fuse(clips), strict=True):
                latest[clip.cue] = vector[None]
                for name, chance in zip(clip.objects, logits.sigmoid().tolist(), strict=True):
                    best[clip.cue][name] = max(chance, best[clip.cue].get(name, 0))
        return latest, best

    def _latest(self, cues: Sequence[TurnContext]) -> Tensor:
        return torch.cat(
            [self._fuse([sliding_clips(cue)[-1] for cue in some])[0] for some in in_batches(cues, _AT_ONCE)]
        )

    def _prefixes(self, vectors: Tensor) -> Tensor:
        # About as large as a word's embedding.
        return self.prefix(vectors)[:, None] / 5

    def _fuse(self, clips: Sequence[Clip]) -> tuple[Tensor, list[Tensor]]:
        """A vector for each clip's words, and a logit for each of its objects."""
        words, is_word = self.reader([clip.cue for clip in clips])
        seen, is_seen = pad_and_stack(list(map(self._seen, clips)), self.device)
        tokens, mask = torch.cat([self.into["words"](words), seen], dim=1), torch.cat([is_word, is_seen], dim=1)
        states = self.fusion(tokens, src_key_padding_mask=~mask)  # (clips, tokens, _WIDTH)
        vectors = (states[:, : words.shape[1]] * is_word[..., None]).sum(1) / is_word.sum(1, keepdim=True)
        logits = (states[:, words.shape[1] :] * self.query(vectors)[:, None]).sum(2).float() / _WIDTH**0.5 - 4
        return vectors, [row[: len(clip.objects)] for row, clip in zip(logits, clips, strict=True)]

    def _seen(self, clip: Clip) -> Tensor:
        """Its objects, then its frames. Each knows how many moments ago it was."""
        scene, objects, places = clip.cue.scene, clip.objects, {at: n for n, at in enumerate(clip.cue.moments)}
        if not scene.has_pictures:
            return self.boxes.weight.new_zeros(len(objects), _WIDTH)
        features, crops = self._watcher.seen[scene], best_crops(self._crops_of(scene), clip.cue)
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
    """For training. It has the turn's own frames, and some that show its true objects."""
    cue, count = example.cue, rng.randint(_MIN_FRAMES, _MAX_FRAMES)
    meant = set(example.state.objects) if example.is_tracked else set()
    showing = [moment for moment in cue.moments if not meant.isdisjoint(cue.scene.boxes[moment])]
    wanted = [*cue.moments[-3:], *rng.sample(showing, min(len(showing), _WITH_TRUE_OBJECTS))]
    return Clip(cue, sorted(list(dict.fromkeys([*wanted, *rng.sample(cue.moments, len(cue.moments))]))[:count]))


def sliding_clips(cue: TurnContext) -> list[Clip]:
    """For testing: windows over all of the video so far, the last ending with the turn."""
    return [Clip(cue, cue.moments[max(end - _WINDOW, 0) : end]) for end in range(len(cue.moments), 0, -_WINDOW)][::-1]


def _keep_threshold_if_absent(model: VideoModel, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Not every saved model has a threshold of its own."""
    weights.setdefault(f"{prefix}threshold", model.threshold)


def _prompt(cue: TurnContext, state: State) -> str:
    return flat.context_text(cue) + flat.STATE_STARTS + flat.state_text(state) + flat.STATE_ENDS + flat.REPLY_STARTS


def best_threshold(scored: Sequence[tuple[float, bool]], true_count: int) -> float | None:
    """From chances, each with whether it is right. `true_count` includes the true ones that were never scored."""
    ranked = sorted(scored, reverse=True)
    chances, hits = [*(chance for chance, _ in ranked), 0.0], accumulate(is_right for _, is_right in ranked)
    cuts = [
        (right / (taken + true_count), (chances[taken - 1] + chances[taken]) / 2)
        for taken, right in enumerate(hits, 1)
        if right and chances[taken] < chances[taken - 1]
    ]
    return max(cuts)[1] if cuts else None
