"""The recipe `fast` for dialogs. It scores each object and each slot value, and generates nothing."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn

from modeling.learn.dialogs.base import BOXES, PIXELS, POSES, TEXT, DialogModel, Parts, in_batches, require_pictures
from modeling.learn.dialogs.describing import Describer
from modeling.learn.dialogs.examples import Cue, Dialog, Example, balanced_instructions, examples_in
from modeling.learn.dialogs.following import Odometer, asked_for
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.motion import MOTION_WIDTH, posed_motion
from modeling.learn.dialogs.object_features import OBJECT_FEATURES, Candidates
from modeling.learn.dialogs.reading import IntentHeads, Reader
from modeling.learn.dialogs.scenes import Scene
from modeling.learn.dialogs.scorers import ObjectScorer, SlotScorer
from modeling.learn.dialogs.settings import DialogSettings
from modeling.learn.dialogs.slot_features import Options, options_for
from modeling.learn.dialogs.states import State
from modeling.learn.dialogs.watching import Watcher
from modeling.learn.errors import RunError

_AT_ONCE, _CUES_REMEMBERED = 64, 20_000
# At test the earlier states are the model's own, so training must not lean on them being right.
_FORGETS = 0.15

# With the true states of the user's earlier turns, the latest first.
Lesson = tuple[Example, Sequence[State]]


class FastTracker(DialogModel):
    def __init__(self, settings: DialogSettings, labels: Labels, parts: Parts) -> None:
        super().__init__(settings, labels, parts)
        self.reader = Reader(*parts.encoder(), settings.max_tokens)
        self.eyes = parts.eyes() if settings.descriptions == "pixels" else None
        self._watcher = Watcher(self.eyes, settings.crop_side)
        self.describer = Describer(settings.descriptions, labels, self._watcher)
        width = 2 * self.reader.width
        self.pooled = nn.Sequential(nn.LayerNorm(width, elementwise_affine=False), nn.Dropout(0.1))
        self.intent, self.objects, self.slots = (
            IntentHeads(labels, width),
            ObjectScorer(width),
            SlotScorer(labels, width),
        )
        self.odometer = Odometer() if labels.has_failures and settings.motion != "none" else None
        self._evidence = lru_cache(_CUES_REMEMBERED)(self._gather)
        self._poses = lru_cache(4)(posed_motion)

    def inputs(self) -> dict[str, list[str]]:
        read = [TEXT, BOXES, *self.describer.inputs]
        failure = {"failure": [TEXT, POSES if self.settings.motion == "poses" else PIXELS]} if self.odometer else {}
        return {"state": read, "coreference": read, **failure}

    def look_at(self, scenes: Sequence[Scene], on_progress: Callable[[float], None]) -> None:
        if self.eyes:
            require_pictures(scenes, "Predicting descriptions")
        if self.odometer and not any(one.poses if self.settings.motion == "poses" else one.video for one in scenes):
            raise RunError(
                f"These dialogs lack the {self.settings.motion} that motion reads. To do without, set it to none."
            )
        kinds = ["crops"] * bool(self.eyes) + ["motion"] * bool(self.odometer and self.settings.motion == "pixels")
        self._watcher.watch(scenes, kinds, on_progress)

    def lessons(self, train: Sequence[Dialog]) -> list[Lesson]:
        self.describer.fit([dialog.scene for dialog in train])
        lessons: list[Lesson] = []
        for dialog in train:
            tracked = [one for one in dialog.examples if one.is_tracked]
            lessons += [(one, [past.state for past in tracked[:at][:-3:-1]]) for at, one in enumerate(tracked)]
        if self.odometer:
            examples = examples_in(train)
            self.odometer.fit_steps(*self._asked_and_done([one for one in examples if one.failed is False]))
            balanced = balanced_instructions(examples, self.settings.seed)
            failed = torch.tensor([float(bool(one.failed)) for one in balanced], device=self.device)
            self.odometer.fit_judge(*self._asked_and_done(balanced), failed)
            lessons += [(one, ()) for one in balanced]
        return lessons

    def batch_of(self, lessons: Sequence[Lesson], rng: random.Random) -> list[Lesson]:
        return [(one, () if rng.random() < _FORGETS else earlier) for one, earlier in lessons]

    def loss(self, batch: list[Lesson]) -> Tensor:
        examples = [one for one, _ in batch]
        vectors, logits, counts = self._read([one.cue for one in examples])
        losses = []
        for at, (one, earlier) in enumerate(batch):
            options = self._evidence(one.cue)[1]
            table = self.slots(vectors[at], options, _chances(logits[at], counts[at]).detach(), earlier)
            losses.append(self.slots.loss(table, options, one.state))
        if users := [at for at, one in enumerate(examples) if one.is_tracked]:
            meant = [[name in one.state.objects for name in _candidates(one.cue)] for one in examples]
            losses.append(self.intent.loss(vectors[users], [examples[at].state for at in users]))
            losses.append(self.objects.loss(logits, counts, meant))
        return torch.stack(losses).sum() / len(batch)

    def track(self, cues: Sequence[Cue]) -> list[State]:
        states, earlier = [], defaultdict[Scene, list[State]](list)
        for some in in_batches(cues, _AT_ONCE):
            vectors, logits, counts = self._read(some)
            for at, (cue, (act, requests)) in enumerate(zip(some, self.intent.read(vectors), strict=True)):
                options, before = self._evidence(cue)[1], earlier[cue.scene] if cue.speaker == "user" else []
                slots = self.slots.read(
                    self.slots(vectors[at], options, _chances(logits[at], counts[at]), before), options
                )
                states.append(State(act, slots, requests, self.objects.read(logits[at], counts[at], _candidates(cue))))
                before.insert(0, states[-1])
        return states

    def foresee(self, cues: Sequence[Cue]) -> list[bool]:
        assert self.odometer
        asked = torch.tensor(
            [asked_for(state.slots) for state in self.track(cues)], dtype=torch.float32, device=self.device
        )
        with torch.autocast(self.device.type, enabled=False):
            return (self.odometer(list(map(self._motion, cues)), asked) > 0).tolist()

    def _read(self, cues: Sequence[Cue]) -> tuple[Tensor, Tensor, Tensor]:
        states, mask = self.reader(cues)  # (cues, tokens, width)
        mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        vectors = self.pooled(torch.cat([mean, states.masked_fill(~mask[..., None], -9).amax(1)], dim=1)) / 2
        return vectors, *self.objects(vectors, [self._evidence(cue)[0] for cue in cues])

    def _gather(self, cue: Cue) -> tuple[Tensor, Options]:
        if cue.speaker != "user":
            return torch.zeros(0, OBJECT_FEATURES).half(), options_for(cue, self.labels.slots, {})
        products = self.describer.products(cue)
        return torch.from_numpy(Candidates(cue, products).features()).half(), options_for(
            cue, self.labels.slots, products
        )

    def _motion(self, cue: Cue) -> Tensor:
        """During the instruction's own turn, which ends before the assistant speaks again."""
        seen = (
            self._poses(cue.scene) if self.settings.motion == "poses" else self._watcher.seen[cue.scene].get("motion")
        )
        return torch.zeros(0, MOTION_WIDTH) if seen is None else seen[cue.frames[0] : cue.frames[1] + 1]

    def _asked_and_done(self, examples: Sequence[Example]) -> tuple[list[Tensor], Tensor]:
        asked = torch.tensor([asked_for(one.state.slots) for one in examples], dtype=torch.float32, device=self.device)
        return [self._motion(one.cue) for one in examples], asked


def _candidates(cue: Cue) -> list[int]:
    return cue.candidates if cue.speaker == "user" else []


def _chances(logits: Tensor, counts: Tensor) -> Tensor:
    return logits.sigmoid() * (1 - counts.softmax(0)[0])
