"""What every response selector shares: batching questions, encoding text, scoring and ranking responses."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.image_features import OnProgress
from modeling.learn.selection.lstm import LstmEncoder, WordTokenizer
from modeling.learn.selection.questions import Point, Question, VisualContext, as_point
from modeling.learn.settings import Settings

# Texts are padded in small groups of like length, since a whole batch padded to its longest text is mostly padding.
GROUP_SIZE = 16
TextEncoder = PreTrainedModel | LstmEncoder
Tokenizer = PreTrainedTokenizerBase | WordTokenizer
# Candidates recur among questions and are encoded once a batch, so scoring takes many questions at a time.
SCORING_BATCH = 512


@dataclass(frozen=True)
class TokenGroup:
    ids: Tensor  # (texts, tokens)
    mask: Tensor  # (texts, tokens), 0 on padding


@dataclass(frozen=True)
class AlignedFeatures:
    """The parts of the pictures and the candidates, as vectors of one space."""

    regions: list[Tensor]  # (questions, regions, width) for the picture's cells, and for the region looked at
    texts: Tensor  # (distinct candidates, width)
    text_rows: Tensor  # (pairs,)


@dataclass(frozen=True)
class QuestionBatch:
    """Each distinct text once, and the utterance-candidate pairs to score, in the questions' order."""

    utterances: list[TokenGroup]
    responses: list[TokenGroup]
    utterance_rows: Tensor  # (pairs,), counted through the groups
    response_rows: Tensor  # (pairs,)
    labels: Tensor  # (pairs,), 1 for a true response
    counts: tuple[int, ...] = ()  # each question's candidates
    images: Tensor | None = None  # (questions, ...): pixels or features
    points: Tensor | None = None  # (questions, 4)
    aligned: AlignedFeatures | None = None


@dataclass(frozen=True)
class Batcher:
    tokenizer: PreTrainedTokenizerBase | WordTokenizer
    max_tokens: int
    with_history: bool = False

    def __call__(self, questions: Sequence[Question]) -> QuestionBatch:
        counts = tuple(len(question.candidates) for question in questions)
        separator = f" {self.tokenizer.sep_token or '/'} "
        prompts = [separator.join(question.turns(self.with_history)) for question in questions]
        pairs = [(prompt, text) for prompt, one in zip(prompts, questions, strict=True) for text in one.candidates]
        utterances, utterance_rows = self._pack([utterance for utterance, _ in pairs])
        responses, response_rows = self._pack([text for _, text in pairs])
        labels = torch.tensor([float(place == 0) for count in counts for place in range(count)])
        return QuestionBatch(utterances, responses, utterance_rows, response_rows, labels, counts)

    def _pack(self, texts: list[str]) -> tuple[list[TokenGroup], Tensor]:
        distinct = list(dict.fromkeys(texts))
        encoded = self.tokenizer(distinct, truncation=True, max_length=self.max_tokens)["input_ids"]
        tokens = dict(zip(distinct, map(tuple, encoded), strict=True))
        # Texts with the same tokens share a row, so rounding can never break a tie between them.
        sequences = sorted(dict.fromkeys(tokens.values()), key=len)
        rows = {sequence: row for row, sequence in enumerate(sequences)}
        groups = [self._pad(sequences[start : start + GROUP_SIZE]) for start in range(0, len(sequences), GROUP_SIZE)]
        return groups, torch.tensor([rows[tokens[text]] for text in texts])

    def _pad(self, sequences: list[tuple[int, ...]]) -> TokenGroup:
        ids = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
        return TokenGroup(
            ids=pad_sequence(ids, batch_first=True, padding_value=self.tokenizer.pad_token_id),
            mask=pad_sequence([torch.ones_like(row) for row in ids], batch_first=True),
        )


class Selector(nn.Module):
    scoring_batch = SCORING_BATCH

    def __init__(self, encoder: TextEncoder, tokenizer: Tokenizer, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        positions = getattr(getattr(encoder, "config", None), "max_position_embeddings", settings.max_tokens)
        max_tokens = min(settings.max_tokens, tokenizer.model_max_length, positions)
        self.batcher = Batcher(tokenizer, max_tokens, settings.history)
        self.utterance_encoder = encoder
        if settings.freeze_embeddings:
            encoder.get_input_embeddings().requires_grad_(False)
        if settings.freeze_layers:
            _freeze_lowest(encoder, settings.freeze_layers)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, batch: QuestionBatch) -> Tensor:
        """Return a logit for each pair in the batch: (pairs,)."""
        raise NotImplementedError

    def loss(self, batch: QuestionBatch) -> Tensor:
        raise NotImplementedError

    def make_batch(self, questions: Sequence[Question], augment: random.Random | None = None) -> QuestionBatch:
        raise NotImplementedError

    def prepare_pictures(self, questions: Sequence[Question], cache: Path | None, on_progress: OnProgress) -> None:
        """Do the work on pictures that is needed only once."""

    def initialise(self, train: Sequence[Question]) -> None:
        """Set whatever starts from the training split."""

    def with_training_negatives(self, questions: Sequence[Question]) -> Sequence[Question]:
        """Return a step's questions with the negatives that this model learns from."""
        return questions

    def pair_scores(self, table: Tensor, batch: QuestionBatch) -> Tensor:
        """Pick the batch's pairs from every question's logit for every distinct response: (questions, responses)."""
        rows = torch.arange(len(table)).repeat_interleave(torch.tensor(batch.counts))  # (pairs,)
        # Equal candidates read the same cell, so they tie exactly.
        cells = rows * table.shape[1] + batch.response_rows
        return table.flatten().index_select(0, cells.to(table.device))

    @torch.no_grad()
    def score(self, questions: Sequence[Question]) -> list[list[float]]:
        """Return each question's logits, in the order of its candidates. The model is left in evaluation mode."""
        self.eval()
        self.prepare_pictures(questions, cache=None, on_progress=lambda _: None)
        scores: list[list[float]] = []
        for start in range(0, len(questions), self.scoring_batch):
            batch = self.make_batch(questions[start : start + self.scoring_batch])
            scores += [part.tolist() for part in self(batch).cpu().split(batch.counts)]
        return scores

    def rank(
        self,
        utterance: str,
        responses: Sequence[str],
        picture: Path | str | None = None,
        eye: Point | None = None,
        gaze: Point | None = None,
        history: Sequence[str] = (),
    ) -> list[tuple[str, float]]:
        """Return the responses with their scores, best first.

        Points are fractions of the picture's sides. `history` has the turns before the utterance, oldest first.
        """
        if isinstance(history, str):
            raise ValueError("Give the history as a list of turns.")
        if isinstance(responses, str) or not responses:
            raise ValueError("Give a list of one or more responses to rank.")
        view = VisualContext(Path(picture), as_point(eye), as_point(gaze)) if picture else None
        [scores] = self.score([Question(utterance, tuple(responses), view, history=tuple(history))])
        return sorted(zip(responses, scores, strict=True), key=lambda pair: -pair[1])

    def utterance_vectors(self, batch: QuestionBatch) -> Tensor:
        counts = torch.tensor(batch.counts)
        rows = batch.utterance_rows[counts.cumsum(0) - counts]
        return self.encode(self.utterance_encoder, batch.utterances).index_select(0, rows.to(self.device))

    def encode(self, encoder: TextEncoder, groups: list[TokenGroup]) -> Tensor:
        vectors = torch.cat([self._pool(encoder, group) for group in groups])  # (texts, width)
        return nn.functional.normalize(vectors, dim=-1) if self.settings.bilinear == "cosine" else vectors

    def _pool(self, encoder: TextEncoder, group: TokenGroup) -> Tensor:
        ids, mask = group.ids.to(self.device), group.mask.to(self.device)
        if isinstance(encoder, LstmEncoder):
            return encoder(ids, mask)
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state  # (texts, tokens, width)
        if self.settings.pooling == "cls":
            return states[:, 0]
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)  # (texts, width)


def text_width(encoder: TextEncoder) -> int:
    return encoder.lstm.hidden_size if isinstance(encoder, LstmEncoder) else encoder.config.hidden_size


def _freeze_lowest(encoder: nn.Module, count: int) -> None:
    """Freeze layers and the embeddings below them, so that no gradient passes through. The top layer learns."""
    if stacks := [part for part in encoder.modules() if isinstance(part, nn.ModuleList)]:
        layers = max(stacks, key=len)
        layers[: min(count, len(layers) - 1)].requires_grad_(False)
        for name, weights in encoder.named_parameters():
            if name.startswith("embeddings.") or "relative_attention_bias" in name:
                weights.requires_grad_(False)
