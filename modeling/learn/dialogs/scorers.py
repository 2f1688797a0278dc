"""The heads of the recipe `fast` that choose among a turn's objects and among its slots' values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from modeling.learn.dialogs.base import stacked
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.object_features import OBJECT_FEATURES
from modeling.learn.dialogs.slot_features import SLOT_FEATURES, Options
from modeling.learn.dialogs.states import State, value_text

_HIDDEN, _MOST_OBJECTS = 128, 3
# Of the objects that the count allows, one less likely than this costs more F1 than it gains.
_LEAST_CHANCE = 0.15


class ObjectScorer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.turn = (
            nn.Linear(OBJECT_FEATURES, _HIDDEN),
            nn.Sequential(nn.Dropout(0.3), nn.Linear(width, 16), nn.Linear(16, _HIDDEN)),
        )
        self.first = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN), nn.GELU())
        self.second = nn.Sequential(nn.Linear(2 * _HIDDEN, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, 1))
        self.direct, self.count = nn.Linear(OBJECT_FEATURES, 1), nn.Linear(width, _MOST_OBJECTS + 1)

    def forward(self, vectors: Tensor, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each candidate's logit, (turns, candidates), and those of how many are meant."""
        rows, mask = stacked([one.float() for one in features], vectors.device)
        states = self.first(self.own(rows) + self.turn(vectors)[:, None])  # (turns, candidates, _HIDDEN)
        # Each is judged beside the best of its rivals.
        rivals = states.masked_fill(~mask[..., None], -1).amax(1, keepdim=True)
        logits = self.second(torch.cat([states, states - rivals], dim=2)) + self.direct(rows)
        return (logits[..., 0].float() - 3).masked_fill(~mask, -30), self.count(vectors).float()

    def loss(self, logits: Tensor, counts: Tensor, meant: Sequence[Sequence[bool]]) -> Tensor:
        """A turn that means no object only teaches the count."""
        truths, _ = stacked([torch.tensor(row, dtype=torch.float32) for row in meant], logits.device)
        each = binary_cross_entropy_with_logits(logits, truths, reduction="none").sum(1) * truths.any(1)
        return each.sum() + cross_entropy(counts, truths.sum(1).long().clamp(max=_MOST_OBJECTS), reduction="sum")

    def read(self, logits: Tensor, counts: Tensor, candidates: Sequence[int]) -> list[int]:
        """For one turn."""
        chances, places = logits[: len(candidates)].sigmoid().sort(descending=True, stable=True)
        count = int(counts.argmax())
        return [candidates[at] for at in places[:count][chances[:count] > _LEAST_CHANCE].tolist()]


class SlotScorer(nn.Module):
    def __init__(self, labels: Labels, width: int) -> None:
        super().__init__()
        self._slots, known = len(labels.slots), sum(map(len, labels.slots.values()))
        # Beside the tags: the chance that a meant object has the value, and that it was there one and two turns ago.
        self.own, self.slot = nn.Linear(SLOT_FEATURES + 3, _HIDDEN), nn.Embedding(self._slots + 1, _HIDDEN)
        self.turn = nn.Sequential(nn.Linear(width, 32), nn.Linear(32, _HIDDEN))
        self.mix = nn.Sequential(nn.GELU(), nn.Linear(_HIDDEN, 64), nn.GELU(), nn.Linear(64, 1))
        self.direct = nn.Linear(SLOT_FEATURES + 3, 1)
        # For the known values, then one for all others, then one for each slot's absence.
        self.values, self._unknown = nn.Linear(width, known + 1 + self._slots), known
        nn.init.normal_(self.slot.weight, std=0.1)
        # A value that is said in full starts out ahead of the rest.
        self.direct.weight.data[0, [1, 2, 5]] = 1.5

    def forward(self, vector: Tensor, options: Options, chances: Tensor, earlier: Sequence[State]) -> Tensor:
        """For one turn: (slots, options + 1). The last column is that the slot is absent."""
        device = vector.device
        pairs = torch.tensor(options.held_by, dtype=torch.long, device=device).view(-1, 2)
        held = chances.new_zeros(len(options.values)).index_add(0, pairs[:, 0], chances[pairs[:, 1]]).clamp(max=1)
        before = [
            {(name, value_text(value)) for name, value in state.slots.items()}
            for state in (*earlier, State(), State())[:2]
        ]
        kept = chances.new_tensor([[text in one for one in before] for text in options.texts]).view(-1, 2)
        rows = torch.cat([torch.from_numpy(options.features).to(chances), 2 * held[:, None], kept], dim=1)
        slots, known = (torch.tensor(one, dtype=torch.long, device=device) for one in (options.slots, options.known))
        by_words = self.values(vector).float()
        mixed = 3 * self.mix(self.own(rows) + self.slot(slots) + self.turn(vector)) + self.direct(rows)
        logits = mixed[:, 0].float() + by_words[known.where(known >= 0, self._unknown)]
        table = logits.expand(self._slots, -1).masked_fill(
            slots != torch.arange(self._slots, device=device)[:, None], -1e4
        )
        return torch.cat([table, by_words[self._unknown + 1 :, None] + 5], dim=1)

    def loss(self, table: Tensor, options: Options, state: State) -> Tensor:
        truths = [len(options.values)] * self._slots
        wanted = {(name, value_text(value)) for name, value in state.slots.items()}
        for row, text in enumerate(options.texts):
            if text in wanted:
                truths[options.slots[row]] = row
        return cross_entropy(table, torch.tensor(truths, dtype=torch.long, device=table.device), reduction="sum")

    def read(self, table: Tensor, options: Options) -> dict[str, Any]:
        return dict(options.values[row] for row in table.argmax(1).tolist() if row < len(options.values))
