"""The dual encoder of Kamezawa et al. (2020): Score(x, r) = [f_u(u); f_i(i); g]ᵀ W f_r(r) + b."""

import copy
import random
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from modeling.learn.batches import Batch
from modeling.learn.convnets import ConvNet
from modeling.learn.pictures import pixels_and_points
from modeling.learn.selector import SCORING_BATCH, Selector, TextEncoder, Tokenizer, text_width
from modeling.learn.settings import Settings
from modeling.learn.splits import Question

__all__ = ["SCORING_BATCH", "DualEncoder"]


class DualEncoder(Selector):
    def __init__(
        self, encoder: TextEncoder, tokenizer: Tokenizer, settings: Settings, image_encoder: ConvNet | None = None
    ) -> None:
        super().__init__(encoder, tokenizer, settings)
        self.response_encoder = copy.deepcopy(encoder)
        if settings.freeze_embeddings:
            # Two frozen tables would stay equal, and in a multilingual model they are most of the weights.
            self.response_encoder.set_input_embeddings(encoder.get_input_embeddings())
        self.image_encoder = image_encoder
        if image_encoder:
            self.scoring_batch = settings.batch_size
        width = text_width(encoder)
        joined = width + (image_encoder.width if image_encoder else 0) + (4 if settings.sees_gaze else 0)
        start = torch.eye(joined, width) if settings.bilinear == "cosine" else torch.randn(joined, width) / joined
        self.weight = nn.Parameter(start)  # (joined, width)
        self.bias = nn.Parameter(torch.zeros(()))

    def batch_of(self, questions: Sequence[Question], augment: random.Random | None = None) -> Batch:
        batch = self.batcher(questions)
        if not self.image_encoder:
            return batch
        pixels, points = zip(*(pixels_and_points(question.view, augment) for question in questions), strict=True)
        return replace(batch, sights=torch.stack(pixels), points=torch.stack(points))

    def begin(self, train: Sequence[Question]) -> None:
        # Cosines are mostly positive, and Adam moves the bias too slowly to offset them before the encoders do.
        if self.settings.bilinear == "cosine":
            self.bias.data -= fmean(score for row in self.score(train[:128]) for score in row)

    def table(self, batch: Batch) -> Tensor:
        parts = [self.utterance_vectors(batch)]
        if self.image_encoder and batch.sights is not None:
            parts.append(self.image_encoder(batch.sights.to(self.device)))
        if self.settings.sees_gaze and batch.points is not None:
            parts.append(batch.points.to(self.device))
        responses = self.encode(self.response_encoder, batch.responses)  # (responses, width)
        table = torch.cat(parts, dim=1) @ self.weight @ responses.T  # (questions, responses)
        return table * (self.settings.cosine_scale if self.settings.bilinear == "cosine" else 1) + self.bias

    def loss(self, batch: Batch) -> Tensor:
        logits = self(batch)  # (pairs,)
        return binary_cross_entropy_with_logits(logits, batch.labels.to(logits.device))
