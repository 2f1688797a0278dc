"""The recipe `fast`: one sentence encoder for both sides, and what is seen added to the utterance's vector."""

import random
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from formats.text import comparison_key
from modeling.learn.image_features import FrozenImageEncoder, ImageRegion, OnProgress
from modeling.learn.pictures import coordinates
from modeling.learn.selection.questions import Question, VisualContext
from modeling.learn.selection.selector import QuestionBatch, Selector, TextEncoder, Tokenizer, text_width
from modeling.learn.settings import Settings

_HIDDEN, _DROPOUT, _ROWS_FOR_STATISTICS = 512, 0.3, 4096


class VisualHead(nn.Module):
    """A small net on picture features. It starts at zero, so that training begins from the text alone."""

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
        """Map (questions, features) to (questions, width). What is missing is NaN, and counts as average."""
        standard = ((features - self.mean) / self.spread).nan_to_num()
        # It is scaled to about the size of a unit vector.
        return self.layers(standard) / _HIDDEN**0.5


class FastSelector(Selector):
    def __init__(
        self, encoder: TextEncoder, tokenizer: Tokenizer, settings: Settings, eyes: FrozenImageEncoder | None = None
    ) -> None:
        super().__init__(encoder, tokenizer, settings)
        # Saved weights know the image encoder by this name.
        self.eyes = eyes
        self.head = None
        if eyes:
            self.head = VisualHead(2 * eyes.width + 4 if settings.sees_gaze else eyes.width, text_width(encoder))
        self._features: dict[ImageRegion, Tensor] = {}
        self._truths = defaultdict[Hashable, set[str]](set)

    def prepare_pictures(self, questions: Sequence[Question], cache: Path | None, on_progress: OnProgress) -> None:
        if self.eyes:
            regions = (region for question in questions for region in self._regions(question.view))
            missing = (region for region in regions if region and region not in self._features)
            self._features |= self.eyes.features(missing, cache, on_progress)

    def initialise(self, train: Sequence[Question]) -> None:
        for question in train:
            self._truths[self._prompt(question)].add(comparison_key(question.response))
        if self.head and (seen := [question for question in train if question.view]):
            sample = seen[:: max(len(seen) // _ROWS_FOR_STATISTICS, 1)]
            features = torch.stack([self._feature_row(question.view) for question in sample])  # (questions, features)
            mean = features.nanmean(0).nan_to_num()
            self.head.mean.copy_(mean)
            self.head.spread.copy_((features - mean).square().nanmean(0).nan_to_num().sqrt().clamp(min=0.05))

    def with_training_negatives(self, questions: Sequence[Question]) -> list[Question]:
        """Use the batch's other responses as negatives, less any given to the same prompt."""
        responses = [(question.response, comparison_key(question.response)) for question in questions]
        changed = []
        for question in questions:
            truths = self._truths[self._prompt(question)]
            negatives = [text for text, key in responses if key not in truths]
            changed.append(replace(question, candidates=(question.response, *negatives)))
        return changed

    def make_batch(self, questions: Sequence[Question], augment: random.Random | None = None) -> QuestionBatch:
        images = torch.stack([self._feature_row(question.view) for question in questions]) if self.eyes else None
        return replace(self.batcher(questions), images=images)

    def score_table(self, batch: QuestionBatch) -> Tensor:
        contexts = self.utterance_vectors(batch)  # (questions, width)
        if self.head and batch.images is not None:
            contexts = nn.functional.normalize(contexts + self.head(batch.images.to(self.device)), dim=-1)
        return self.settings.cosine_scale * contexts @ self.encode(self.utterance_encoder, batch.responses).T

    def loss(self, batch: QuestionBatch) -> Tensor:
        rows = list(self(batch).float().split(batch.counts))
        logits = pad_sequence(rows, batch_first=True, padding_value=-torch.inf)  # (questions, candidates)
        return -logits.log_softmax(1)[:, 0].mean()

    def _prompt(self, question: Question) -> Hashable:
        # "Look at that" asks for something else in each picture.
        turns = tuple(map(comparison_key, question.turns(self.settings.history)))
        return turns, question.view if self.eyes else None

    def _regions(self, view: VisualContext | None) -> list[ImageRegion | None]:
        """Return the whole picture, and the region looked at if the model reads the gaze. A missing one is None."""
        whole = (view.picture, None) if view else None
        looked_at = (view.picture, view.gaze) if view and view.gaze else None
        return [whole, looked_at] if self.settings.sees_gaze else [whole]

    def _feature_row(self, view: VisualContext | None) -> Tensor:
        assert self.eyes
        absent = torch.full([self.eyes.width], torch.nan)
        parts = [self._features[region].float() if region else absent for region in self._regions(view)]
        if self.settings.sees_gaze:
            parts.append(coordinates(view.eye, view.gaze) if view else absent[:4])
        return torch.cat(parts)
