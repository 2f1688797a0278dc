"""Turning questions into tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from modeling.learn.lstm import WordTokenizer
from modeling.learn.splits import Question

# Texts are padded in small groups of like length, since a whole batch padded to its longest text is mostly padding.
GROUP_SIZE = 16


@dataclass(frozen=True)
class Group:
    ids: Tensor  # (texts, tokens)
    mask: Tensor  # (texts, tokens), 0 on padding


@dataclass(frozen=True)
class Batch:
    """Each distinct text once, and the utterance-candidate pairs to score, in the questions' order."""

    utterances: list[Group]
    responses: list[Group]
    utterance_rows: Tensor  # (pairs,), counted through the groups
    response_rows: Tensor  # (pairs,)
    labels: Tensor  # (pairs,), 1 for a true response
    counts: tuple[int, ...] = ()  # each question's candidates
    sights: Tensor | None = None  # (questions, ...): pixels or features
    points: Tensor | None = None  # (questions, 4)


@dataclass(frozen=True)
class Batcher:
    tokenizer: PreTrainedTokenizerBase | WordTokenizer
    max_tokens: int

    def __call__(self, questions: Sequence[Question]) -> Batch:
        utterances, utterance_rows = self._pack([q.utterance for q in questions for _ in q.candidates])
        responses, response_rows = self._pack([text for q in questions for text in q.candidates])
        labels = torch.tensor([float(place == 0) for q in questions for place in range(len(q.candidates))])
        counts = tuple(len(question.candidates) for question in questions)
        return Batch(utterances, responses, utterance_rows, response_rows, labels, counts)

    def _pack(self, texts: list[str]) -> tuple[list[Group], Tensor]:
        distinct = list(dict.fromkeys(texts))
        encoded = self.tokenizer(distinct, truncation=True, max_length=self.max_tokens)["input_ids"]
        tokens = dict(zip(distinct, map(tuple, encoded), strict=True))
        # Texts with the same tokens share a row, so rounding can never break a tie between them.
        sequences = sorted(dict.fromkeys(tokens.values()), key=len)
        rows = {sequence: row for row, sequence in enumerate(sequences)}
        groups = [self._pad(sequences[start : start + GROUP_SIZE]) for start in range(0, len(sequences), GROUP_SIZE)]
        return groups, torch.tensor([rows[tokens[text]] for text in texts])

    def _pad(self, sequences: list[tuple[int, ...]]) -> Group:
        ids = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
        return Group(
            ids=pad_sequence(ids, batch_first=True, padding_value=self.tokenizer.pad_token_id),
            mask=pad_sequence([torch.ones_like(row) for row in ids], batch_first=True),
        )
