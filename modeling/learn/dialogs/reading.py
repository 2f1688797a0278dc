"""A text encoder's view of a turn and of the turns before it, and the heads for acts and requested slots."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.dialogs.base import in_batches, stacked
from modeling.learn.dialogs.examples import Cue
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.states import State

_TURNS_OF_CONTEXT, _GROUP = 2, 8


class Reader(nn.Module):
    def __init__(self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, max_tokens: int) -> None:
        super().__init__()
        self.encoder, self._tokenizer = encoder, tokenizer
        self._max_tokens, self.width = min(max_tokens, tokenizer.model_max_length), int(encoder.config.hidden_size)

    def forward(self, cues: Sequence[Cue]) -> tuple[Tensor, Tensor]:
        """The states of each turn's own tokens, (cues, tokens, width), and their mask."""
        own = [len(ids) for ids in self._tokenizer([cue.text for cue in cues])["input_ids"]]
        pairs = [self._tokenised(cue) for cue in cues]
        states: dict[int, Tensor] = {}
        # In small groups of like length, since a whole batch would be mostly padding.
        for some in in_batches(sorted(range(len(cues)), key=lambda at: len(pairs[at]["input_ids"])), _GROUP):
            padded = self._tokenizer.pad([pairs[at] for at in some], return_tensors="pt").to(self.encoder.device)
            states |= dict(zip(some, self.encoder(**padded).last_hidden_state, strict=True))
        rows = [states[at][: min(own[at], len(pairs[at]["input_ids"]))] for at in range(len(cues))]
        return stacked(rows, self.encoder.device)

    def _tokenised(self, cue: Cue) -> dict[str, list[int]]:
        # The latest first, so that what is cut off is the oldest. An instruction stands by itself.
        before = reversed(cue.history[-_TURNS_OF_CONTEXT:]) if cue.speaker == "user" else ()
        context = " ".join(f"{said.speaker}: {said.text}" for said in before) or "."
        return dict(self._tokenizer(cue.text, context, truncation=True, max_length=self._max_tokens))


class IntentHeads(nn.Module):
    def __init__(self, labels: Labels, width: int) -> None:
        super().__init__()
        self._acts, self._requests = labels.acts, labels.requests
        self.layer = nn.Linear(width, len(labels.acts) + len(labels.requests))

    def loss(self, vectors: Tensor, states: Sequence[State]) -> Tensor:
        """Summed over the turns."""
        acts, requests = self._logits(vectors)
        true_acts = torch.tensor([self._acts.index(state.act) for state in states], device=acts.device)
        asked = requests.new_tensor([[name in state.request_slots for name in self._requests] for state in states])
        return cross_entropy(acts, true_acts, reduction="sum") + binary_cross_entropy_with_logits(
            requests, asked, reduction="sum"
        )

    def read(self, vectors: Tensor) -> list[tuple[str, list[str]]]:
        acts, requests = self._logits(vectors)
        return [
            (self._acts[act], [name for name, logit in zip(self._requests, row, strict=True) if logit > 0])
            for act, row in zip(acts.argmax(1).tolist(), requests.tolist(), strict=True)
        ]

    def _logits(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.layer(vectors).float()
        return logits[:, : len(self._acts)], logits[:, len(self._acts) :] - 2
