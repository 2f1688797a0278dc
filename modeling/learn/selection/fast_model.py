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
from modeling.learn.aligned_features import AlignedEncoder
from modeling.learn.distributed import uses_bf16_on_cpu
from modeling.learn.image_features import FrozenImageEncoder, ImageRegion, OnProgress
from modeling.learn.pictures import coordinates
from modeling.learn.selection.questions import Question, VisualContext
from modeling.learn.selection.selector import (
    AlignedFeatures,
    QuestionBatch,
    Selector,
    TextEncoder,
    Tokenizer,
    text_width,
)
from modeling.learn.settings import Settings

_HIDDEN, _DROPOUT, _ROWS_FOR_STATISTICS = 512, 0.3, 4096
_FIRST_WEIGHT, _UTTERANCE_SCALE = 0.5, 6
_PICTURES_FOR_COVARIANCE, _PRIOR_REGIONS, _PRIOR_VARIANCE = 1024, 100, 0.3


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


class RegionMatcher(nn.Module):
    """Scores a response by the region of a picture that it fits best, as far as the utterance makes that matter."""

    mean: Tensor
    covariance: Tensor

    def __init__(self, width: int, utterance_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("covariance", torch.eye(width))
        self.weight = nn.Linear(utterance_width, 1)
        nn.init.zeros_(self.weight.weight)
        nn.init.constant_(self.weight.bias, _FIRST_WEIGHT)

    def initialise(self, regions: Tensor) -> None:
        """Measure how the training pictures' regions, (regions, width), vary."""
        units = nn.functional.normalize(regions.float(), dim=-1)
        self.mean.copy_(units.mean(0))
        # The prior keeps a handful of pictures from making any direction seem constant.
        centred = units - units.mean(0)
        prior = _PRIOR_REGIONS * _PRIOR_VARIANCE / len(self.mean) * torch.eye(len(self.mean))
        self.covariance.copy_((centred.T @ centred + prior) / (len(units) + _PRIOR_REGIONS))

    def forward(self, utterances: Tensor, regions: Tensor, texts: Tensor, candidates: Sequence[Tensor]) -> Tensor:
        """Return a logit for each pair: (pairs,).

        `regions` is (questions, regions, width), and NaN where there is no picture. `candidates` has each question's
        rows of `texts`.
        """
        with torch.no_grad(), torch.autocast(regions.device.type, enabled=False):
            centred = (nn.functional.normalize(regions.float(), dim=-1) - self.mean).nan_to_num()
            # Some words fit every picture, so a fit is counted in that text's own standard deviations.
            texts = texts.float()
            scaled = texts / ((texts @ self.covariance) * texts).sum(1, keepdim=True).sqrt()
            fits = []
            for own, rows in zip(centred, candidates, strict=True):
                # Equal candidates read the same cell, so they tie exactly.
                distinct, places = rows.unique(return_inverse=True)
                fits.append((own @ scaled[distinct].T).amax(0)[places])
        weights = self.weight(_UTTERANCE_SCALE * utterances).float()  # (questions, 1)
        return torch.cat([weight * fit for weight, fit in zip(weights, fits, strict=True)])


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
        self.matchers = nn.ModuleList()
        if isinstance(eyes, AlignedEncoder):
            self.matchers.extend(RegionMatcher(eyes.width, text_width(encoder)) for _ in self._regions(None))
        self._features: dict[ImageRegion, Tensor] = {}
        self._truths = defaultdict[Hashable, set[str]](set)

    def prepare_pictures(self, questions: Sequence[Question], cache: Path | None, on_progress: OnProgress) -> None:
        if not self.eyes:
            return
        regions = (region for question in questions for region in self._regions(question.view))
        missing = (region for region in regions if region and region not in self._features)
        # In fp32, a SigLIP takes longer over the pictures than all of training does.
        in_bf16 = bool(self.matchers) and self.device.type == "cpu" and uses_bf16_on_cpu(self.settings)
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
            self._features |= self.eyes.features(missing, cache, on_progress)
            if isinstance(self.eyes, AlignedEncoder):
                self.eyes.prepare_texts((text for question in questions for text in question.candidates), on_progress)

    def initialise(self, train: Sequence[Question]) -> None:
        for question in train:
            self._truths[self._prompt(question)].add(comparison_key(question.response))
        if self.head and (seen := [question for question in train if question.view]):
            sample = seen[:: max(len(seen) // _ROWS_FOR_STATISTICS, 1)]
            features = torch.stack([self._feature_row(question.view) for question in sample])  # (questions, features)
            mean = features.nanmean(0).nan_to_num()
            self.head.mean.copy_(mean)
            self.head.spread.copy_((features - mean).square().nanmean(0).nan_to_num().sqrt().clamp(min=0.05))
        for place, matcher in enumerate(self.matchers):
            regions = list(dict.fromkeys(filter(None, (self._regions(question.view)[place] for question in train))))
            if some := regions[:: len(regions) // _PICTURES_FOR_COVARIANCE + 1]:
                assert isinstance(matcher, RegionMatcher)
                matcher.initialise(torch.cat([self._parts(region, place) for region in some]))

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
        return replace(self.batcher(questions), images=images, aligned=self._aligned_features(questions))

    def forward(self, batch: QuestionBatch) -> Tensor:
        contexts = utterances = self.utterance_vectors(batch)  # (questions, width)
        if self.head and batch.images is not None:
            contexts = nn.functional.normalize(contexts + self.head(batch.images.to(self.device)), dim=-1)
        table = self.settings.cosine_scale * contexts @ self.encode(self.utterance_encoder, batch.responses).T
        scores = self.pair_scores(table, batch)
        if batch.aligned:
            texts, rows = batch.aligned.texts.to(self.device), batch.aligned.text_rows.to(self.device)
            for matcher, regions in zip(self.matchers, batch.aligned.regions, strict=True):
                scores = scores + matcher(utterances, regions.to(self.device), texts, rows.split(batch.counts))
        return scores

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
        width = self.eyes.width
        absent = torch.full([width], torch.nan)
        parts = [self._features[region][:width].float() if region else absent for region in self._regions(view)]
        if self.settings.sees_gaze:
            parts.append(coordinates(view.eye, view.gaze) if view else absent[:4])
        return torch.cat(parts)

    def _aligned_features(self, questions: Sequence[Question]) -> AlignedFeatures | None:
        if not isinstance(self.eyes, AlignedEncoder):
            return None
        by_place = zip(*(self._regions(question.view) for question in questions), strict=True)
        regions = [torch.stack([self._parts(region, place) for region in some]) for place, some in enumerate(by_place)]
        return AlignedFeatures(regions, *self.eyes.text_vectors(text for one in questions for text in one.candidates))

    def _parts(self, region: ImageRegion | None, place: int) -> Tensor:
        """Return the cells of a whole picture, which has the place 0, or the one vector of a region looked at."""
        assert isinstance(self.eyes, AlignedEncoder)
        count = 1 if place else self.eyes.cells
        if not region:
            return torch.full([count, self.eyes.width], torch.nan, dtype=torch.float16)
        return self._features[region].view(-1, self.eyes.width)[-count:]
