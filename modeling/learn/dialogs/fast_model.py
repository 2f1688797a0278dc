"""The recipe `fast` for dialogs. It scores each object and each slot value, and generates nothing."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from modeling.learn.dialogs.base_model import (
    BOXES,
    PIXELS,
    POSES,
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
from modeling.learn.dialogs.motion import Odometer, motion_during, motion_from_poses
from modeling.learn.dialogs.object_features import OBJECT_FEATURES, CandidateObjects
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.slot_features import SLOT_FEATURES, SlotOptions, slot_options
from modeling.learn.dialogs.state_metrics import State, value_text
from modeling.learn.dialogs.video_features import ObjectDescriber, VideoFeatures
from modeling.learn.errors import RunError
from modeling.learn.image_features import OnProgress
from modeling.learn.settings import DialogSettings

_HIDDEN, _MAX_OBJECTS = 128, 3
# Of the objects that the count allows, one less likely than this costs more F1 than it gains.
_MIN_PROBABILITY = 0.15
_AT_ONCE, _TURNS_CACHED = 64, 20_000
# At test the earlier states are the model's own, so training must not lean on them being right.
_HISTORY_DROPOUT = 0.15
# An example with the true states of the user's earlier turns, the latest first.
ExampleWithHistory = tuple[Example, Sequence[State]]


class ObjectScorer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(OBJECT_FEATURES, _HIDDEN)
        self.turn = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, 16), nn.Linear(16, _HIDDEN))
        self.first = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN), nn.GELU())
        self.second = nn.Sequential(nn.Linear(2 * _HIDDEN, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 1))
        self.direct, self.count = nn.Linear(OBJECT_FEATURES, 1), nn.Linear(width, _MAX_OBJECTS + 1)

    def forward(self, vectors: Tensor, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return each candidate's logit, (turns, candidates), and the logits of how many are meant."""
        rows, mask = pad_and_stack([one.float() for one in features], vectors.device)
        states = self.first(self.own(rows) + self.turn(vectors)[:, None])  # (turns, candidates, _HIDDEN)
        # Each is judged beside the best of its rivals.
        rivals = states.masked_fill(~mask[..., None], -1).amax(1, keepdim=True)
        logits = self.second(torch.cat([states, states - rivals], dim=2)) + self.direct(rows)
        return (logits[..., 0].float() - 3).masked_fill(~mask, -30), self.count(vectors).float()

    def loss(self, logits: Tensor, counts: Tensor, meant: Sequence[Sequence[bool]]) -> Tensor:
        """Return the loss, summed over the turns. A turn that means no object only teaches the count."""
        truths, _ = pad_and_stack([torch.tensor(row, dtype=torch.float32) for row in meant], logits.device)
        each = binary_cross_entropy_with_logits(logits, truths, reduction="none").sum(1) * truths.any(1)
        return each.sum() + cross_entropy(counts, truths.sum(1).long().clamp(max=_MAX_OBJECTS), reduction="sum")

    def read(self, logits: Tensor, counts: Tensor, candidates: Sequence[int]) -> list[int]:
        probabilities, places = logits[: len(candidates)].sigmoid().sort(descending=True, stable=True)
        count = int(counts.argmax())
        return [candidates[at] for at in places[:count][probabilities[:count] > _MIN_PROBABILITY].tolist()]


class SlotScorer(nn.Module):
    def __init__(self, labels: LabelSet, width: int) -> None:
        super().__init__()
        self._slots, known = len(labels.slots), sum(map(len, labels.slots.values()))
        # Three more features: whether a meant object has the value, and whether the last two states had it.
        self.own, self.slot = nn.Linear(SLOT_FEATURES + 3, _HIDDEN), nn.Embedding(self._slots + 1, _HIDDEN)
        self.turn = nn.Sequential(nn.Linear(width, 32), nn.Linear(32, _HIDDEN))
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, 64), nn.GELU(), nn.Linear(64, 1))
        self.direct = nn.Linear(SLOT_FEATURES + 3, 1)
        # For the known values, then one for all others, then one for each slot's absence.
        self.values, self._unknown = nn.Linear(width, known + 1 + self._slots), known
        nn.init.normal_(self.slot.weight, std=0.1)
        # A value that is said in full starts out ahead of the rest.
        self.direct.weight.data[0, [1, 2, 5]] = 1.5

    def forward(self, vector: Tensor, options: SlotOptions, probabilities: Tensor, earlier: Sequence[State]) -> Tensor:
        """Return one turn's logits: (slots, options + 1). The last column is that the slot is absent."""
        device = vector.device
        pairs = torch.tensor(options.held_by, dtype=torch.long, device=device).view(-1, 2)
        option, holder = pairs.T
        held = probabilities.new_zeros(len(options.values)).index_add(0, option, probabilities[holder]).clamp(max=1)
        before = [
            {(name, value_text(value)) for name, value in state.slots.items()}
            for state in (*earlier, State(), State())[:2]
        ]
        kept = probabilities.new_tensor([[text in one for one in before] for text in options.texts]).view(-1, 2)
        rows = torch.cat([torch.from_numpy(options.features).to(probabilities), 2 * held[:, None], kept], dim=1)
        slots, known = (torch.tensor(one, dtype=torch.long, device=device) for one in (options.slots, options.known))
        by_words = self.values(vector).float()
        mixed = 3 * self.mix(self.own(rows) + self.slot(slots) + self.turn(vector)) + self.direct(rows)
        logits = mixed[:, 0].float() + by_words[known.where(known >= 0, self._unknown)]
        table = logits.expand(self._slots, -1).masked_fill(
            slots != torch.arange(self._slots, device=device)[:, None], -1e4
        )
        return torch.cat([table, by_words[self._unknown + 1 :, None] + 5], dim=1)

    def loss(self, table: Tensor, options: SlotOptions, state: State) -> Tensor:
        truths = [len(options.values)] * self._slots
        wanted = {(name, value_text(value)) for name, value in state.slots.items()}
        for row, text in enumerate(options.texts):
            if text in wanted:
                truths[options.slots[row]] = row
        return cross_entropy(table, torch.tensor(truths, dtype=torch.long, device=table.device), reduction="sum")

    def read(self, table: Tensor, options: SlotOptions) -> dict[str, Any]:
        return dict(options.values[row] for row in table.argmax(1).tolist() if row < len(options.values))


class _TurnFeatures(NamedTuple):
    objects: Tensor
    slots: SlotOptions


class FastTracker(DialogModel):
    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__(settings, labels, parts)
        self.reader = TurnEncoder(*parts.encoder(), settings.max_tokens)
        self.eyes = parts.image_encoder() if settings.descriptions == "pixels" else None
        self._video = VideoFeatures(self.eyes, settings.crop_side)
        self.describer = ObjectDescriber(settings.descriptions, labels, self._video)
        width = 2 * self.reader.width
        self.pooled = nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.Dropout(0.1))
        self.intent = IntentHeads(labels, width)
        self.objects = ObjectScorer(width)
        self.slots = SlotScorer(labels, width)
        self.odometer = Odometer() if labels.has_failures and settings.motion != "none" else None
        self._features = lru_cache(_TURNS_CACHED)(self._compute_features)
        self._poses = lru_cache(4)(motion_from_poses)

    def inputs(self) -> dict[str, list[str]]:
        read = [TEXT, BOXES, *self.describer.inputs]
        failure = {"failure": [TEXT, POSES if self.settings.motion == "poses" else PIXELS]} if self.odometer else {}
        return {"state": read, "coreference": read, **failure}

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: OnProgress) -> None:
        if self.eyes:
            require_pictures(scenes, "Predicting descriptions")
        source = self.settings.motion
        if self.odometer and not any(scene.poses if source == "poses" else scene.video for scene in scenes):
            raise RunError(f"These dialogs lack the {source} that motion reads. To do without, set it to none.")
        kinds = ["crops"] if self.eyes else []
        if self.odometer and source == "pixels":
            kinds.append("motion")
        self._video.compute(scenes, kinds, on_progress)

    def training_examples(self, train: Sequence[LabelledDialog]) -> list[ExampleWithHistory]:
        self.describer.fit([dialog.scene for dialog in train])
        rows: list[ExampleWithHistory] = []
        for dialog in train:
            last_two: list[State] = []
            for example in tracked_examples([dialog]):
                rows.append((example, last_two))
                last_two = [example.state, *last_two[:1]]
        if self.odometer:
            examples = examples_in(train)
            self.odometer.fit(examples, self._motion, self.settings.seed)
            rows += [(example, ()) for example in balanced_instructions(examples, self.settings.seed)]
        return rows

    def make_batch(self, examples: Sequence[ExampleWithHistory], rng: random.Random) -> list[ExampleWithHistory]:
        return [(example, () if rng.random() < _HISTORY_DROPOUT else earlier) for example, earlier in examples]

    def loss(self, batch: list[ExampleWithHistory]) -> Tensor:
        examples = [example for example, _ in batch]
        vectors, logits, counts = self._encode([example.turn for example in examples])
        losses = []
        for at, (example, earlier) in enumerate(batch):
            options = self._features(example.turn).slots
            table = self.slots(vectors[at], options, _object_probabilities(logits[at], counts[at]).detach(), earlier)
            losses.append(self.slots.loss(table, options, example.state))
        if users := [at for at, example in enumerate(examples) if example.is_tracked]:
            meant = [[name in example.state.objects for name in _candidates(example.turn)] for example in examples]
            losses.append(self.intent.loss(vectors[users], [examples[at].state for at in users]))
            losses.append(self.objects.loss(logits, counts, meant))
        return torch.stack(losses).sum() / len(batch)

    def predict_states(self, turns: Sequence[TurnContext]) -> list[State]:
        states, earlier = [], defaultdict[DialogScene, list[State]](list)
        for some in in_batches(turns, _AT_ONCE):
            vectors, logits, counts = self._encode(some)
            for at, (turn, (act, requests)) in enumerate(zip(some, self.intent.read(vectors), strict=True)):
                options, before = self._features(turn).slots, earlier[turn.scene] if turn.speaker == "user" else []
                table = self.slots(vectors[at], options, _object_probabilities(logits[at], counts[at]), before)
                objects = self.objects.read(logits[at], counts[at], _candidates(turn))
                states.append(State(act, self.slots.read(table, options), requests, objects))
                before.insert(0, states[-1])
        return states

    def predict_failures(self, turns: Sequence[TurnContext]) -> list[bool]:
        assert self.odometer
        return (self.odometer(list(map(self._motion, turns)), self.predict_states(turns)) > 0).tolist()

    def _encode(self, turns: Sequence[TurnContext]) -> tuple[Tensor, Tensor, Tensor]:
        states, mask = self.reader(turns)  # (cues, tokens, width)
        mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        vectors = self.pooled(torch.cat([mean, states.masked_fill(~mask[..., None], -9).amax(1)], dim=1)) / 2
        return vectors, *self.objects(vectors, [self._features(turn).objects for turn in turns])

    def _compute_features(self, turn: TurnContext) -> _TurnFeatures:
        if turn.speaker != "user":
            return _TurnFeatures(torch.zeros(0, OBJECT_FEATURES).half(), slot_options(turn, self.labels.slots, {}))
        products = self.describer.products(turn)
        objects = torch.from_numpy(CandidateObjects(turn, products).features()).half()
        return _TurnFeatures(objects, slot_options(turn, self.labels.slots, products))

    def _motion(self, turn: TurnContext) -> Tensor:
        if self.settings.motion == "poses":
            return motion_during(turn, self._poses(turn.scene))
        return motion_during(turn, self._video.seen[turn.scene].get("motion"))


def _candidates(turn: TurnContext) -> list[int]:
    return turn.candidates if turn.speaker == "user" else []


def _object_probabilities(logits: Tensor, counts: Tensor) -> Tensor:
    return logits.sigmoid() * (1 - counts.softmax(0)[0])
