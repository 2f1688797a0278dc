"""The recipe `fast`: one sentence encoder for both sides, and what is seen added to the utterance's vector."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from formats.text import comparison_key
from modeling.learn.image_features import FrozenImageEncoder, ImageRegion
from modeling.learn.pictures import coordinates
from modeling.learn.selection.questions import Question, VisualContext
from modeling.learn.selection.selector import QuestionBatch, Selector, TextEncoder, Tokenizer, text_width
from modeling.learn.settings import Settings

_HIDDEN, _DROPOUT, _ROWS_FOR_STATISTICS = 512, 0.3, 4096


class VisualHead(nn.Module):
    """Starts at zero, so that training begins from the text alone and the picture must earn its place."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        last = nn.Linear(_HIDDEN, width, bias=False)
        nn.init.zeros_(last.weight)
        self.layers = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(features, _HIDDEN), nn.GELU(), last)

    def forward(self, features: Tensor) -> Tensor:
        """(questions, features) to (questions, width). What is missing is NaN, and counts as average."""
        standard = ((features - self.mean) / self.spread).nan_to_num()
        # Scaled to be of a size with a unit vector.
        return self.layers(standard) / _HIDDEN**0.5


class FastSelector(Selector):
    def __init__(
        self, encoder: TextEncoder, tokenizer: Tokenizer, settings: Settings, eyes: FrozenImageEncoder | None = None
    ) -> None:
        super().__init__(encoder, tokenizer, settings)
        self.eyes = eyes
        self.head = None
        if eyes:
            self.head = VisualHead(2 * eyes.width + 4 if settings.sees_gaze else eyes.width, text_width(encoder))
        self._features: dict[ImageRegion, Tensor] = {}
        self._truths = defaultdict[Hashable, set[str]](set)

    def prepare_pictures(
        self, questions: Sequence[Question], cache: Path | None, on_progress: Callable[[float], None] = lambda _: None
    ) -> None:
        if self.eyes:
            sights = (sight for question in questions for sight in self._sights(question.view) if sight)
            self._features |= self.eyes.features(
                (one for one in sights if one not in self._features), cache, on_progress
            )

    def begin(self, train: Sequence[Question]) -> None:
        for question in train:
            self._truths[self._prompt(question)].add(comparison_key(question.candidates[0]))
        if self.head and (seen := [question for question in train if question.view]):
            sample = seen[:: max(len(seen) // _ROWS_FOR_STATISTICS, 1)]
            features = torch.stack([self._row(question.view) for question in sample])  # (questions, features)
            mean = features.nanmean(0).nan_to_num()
            self.head.mean.copy_(mean)
            self.head.spread.copy_((features - mean).square().nanmean(0).nan_to_num().sqrt().clamp(min=0.05))

    def with_training_negatives(self, questions: Sequence[Question]) -> list[Question]:
        """The negatives are the batch's other responses, less any that somebody gave to the same prompt."""
        responses = [(question.candidates[0], comparison_key(question.candidates[0])) for question in questions]
        changed = []
        for question in questions:
            truths = self._truths[self._prompt(question)]
            negatives = [text for text, key in responses if key not in truths]
            changed.append(replace(question, candidates=(question.candidates[0], *negatives)))
        return changed

    def make_batch(self, questions: Sequence[Question], augment: random.Random | None = None) -> QuestionBatch:
        batch = self.batcher(questions)
        return replace(batch, sights=torch.stack([self._row(one.view) for one in questions])) if self.eyes else batch

    def table(self, batch: QuestionBatch) -> Tensor:
        contexts = self.utterance_vectors(batch)  # (questions, width)
        if self.head and batch.sights is not None:
            contexts = nn.functional.normalize(contexts + self.head(batch.sights.to(self.device)), dim=-1)
        return self.settings.cosine_scale * contexts @ self.encode(self.utterance_encoder, batch.responses).T

    def loss(self, batch: QuestionBatch) -> Tensor:
        rows = list(self(batch).float().split(batch.counts))
        logits = pad_sequence(rows, batch_first=True, padding_value=-torch.inf)  # (questions, candidates)
        return -logits.log_softmax(1)[:, 0].mean()

    def _prompt(self, question: Question) -> Hashable:
        # "Look at that" asks for something else in each picture.
        return comparison_key(question.utterance), question.view if self.eyes else None

    def _sights(self, view: VisualContext | None) -> list[ImageRegion | None]:
        whole = (view.picture, None) if view else None
        return (
            [whole, (view.picture, view.gaze) if view and view.gaze else None] if self.settings.sees_gaze else [whole]
        )

    def _row(self, view: VisualContext | None) -> Tensor:
        assert self.eyes
        absent = torch.full([self.eyes.width], torch.nan)
        parts = [self._features[sight].float() if sight else absent for sight in self._sights(view)]
        if self.settings.sees_gaze:
            parts.append(coordinates(view.eye, view.gaze) if view else absent[:4])
        return torch.cat(parts)
