"""The dual encoder of Kamezawa et al. (2020) on the utterance alone: Score(u, r) = f_u(u)ᵀ W f_r(r) + b."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.batches import Batch, Batcher, Group
from modeling.learn.settings import Settings
from modeling.learn.splits import Question

# Candidates recur among questions and are encoded once a batch, so scoring takes many questions at a time.
SCORING_BATCH = 512


class DualEncoder(nn.Module):
    def __init__(self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        positions = getattr(encoder.config, "max_position_embeddings", settings.max_tokens)
        self.batcher = Batcher(tokenizer, min(settings.max_tokens, tokenizer.model_max_length, positions))
        self.utterance_encoder = encoder
        self.response_encoder = copy.deepcopy(encoder)
        if settings.freeze_embeddings:
            # Two frozen tables would stay equal, and in a multilingual model they are most of the weights.
            self.response_encoder.set_input_embeddings(encoder.get_input_embeddings().requires_grad_(False))
        width = encoder.config.hidden_size
        start = torch.eye(width) if settings.bilinear == "cosine" else torch.randn(width, width) / width
        self.weight = nn.Parameter(start)  # (width, width)
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, batch: Batch) -> Tensor:
        """A logit for each pair in the batch: (pairs,)."""
        utterances = self._encode(self.utterance_encoder, batch.utterances)  # (utterances, width)
        responses = self._encode(self.response_encoder, batch.responses)  # (responses, width)
        table = utterances @ self.weight @ responses.T  # (utterances, responses)
        if self.settings.bilinear == "cosine":
            table = table * self.settings.cosine_scale
        # Equal candidates read the same cell, so they tie exactly.
        cells = batch.utterance_rows * len(responses) + batch.response_rows  # (pairs,)
        return table.flatten().index_select(0, cells.to(table.device)) + self.bias

    @torch.no_grad()
    def score(self, questions: Sequence[Question]) -> list[list[float]]:
        """Each question's logits, in the order of its candidates. Leaves the model in evaluation mode."""
        self.eval()
        scores: list[list[float]] = []
        for start in range(0, len(questions), SCORING_BATCH):
            some = questions[start : start + SCORING_BATCH]
            logits = self(self.batcher(some)).cpu()  # (pairs,)
            scores += [part.tolist() for part in logits.split([len(question.candidates) for question in some])]
        return scores

    def _encode(self, encoder: PreTrainedModel, groups: list[Group]) -> Tensor:
        vectors = torch.cat([self._pool(encoder, group) for group in groups])  # (texts, width)
        return nn.functional.normalize(vectors, dim=-1) if self.settings.bilinear == "cosine" else vectors

    def _pool(self, encoder: PreTrainedModel, group: Group) -> Tensor:
        ids, mask = group.ids.to(self.weight.device), group.mask.to(self.weight.device)
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state  # (texts, tokens, width)
        if self.settings.pooling == "cls":
            return states[:, 0]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)  # (texts, width)
