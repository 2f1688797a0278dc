"""The recipe `paper`: the dual encoder of Kamezawa et al. (2020), with VGG-16 or ResNet-50 for the picture.

Score(x, r) = [f_u(u); f_i(i); g]ᵀ W f_r(r) + b.
"""

import copy
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModelForImageClassification, PreTrainedModel

from modeling.learn.errors import RunError
from modeling.learn.pictures import pixels_and_points
from modeling.learn.pretrained import explaining_load_errors, load_image_encoder, model_file
from modeling.learn.selection.questions import Question
from modeling.learn.selection.selector import QuestionBatch, Selector, TextEncoder, Tokenizer, text_width
from modeling.learn.settings import Settings

_CONVOLUTIONS_IN_STAGE = (2, 2, 3, 3, 3)


class Vgg16(nn.Module):
    """VGG-16 up to its last linear layer, under timm's names. transformers reads it only with timm and torchvision."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        """Take the layers' widths from the weights, and leave loading them to the caller."""
        super().__init__()

        def convolution(name: str, padding: int = 0) -> nn.Conv2d:
            outputs, inputs, side, _ = weights[f"{name}.weight"].shape
            return nn.Conv2d(inputs, outputs, side, padding=padding)

        self.features = nn.Sequential()
        for count in _CONVOLUTIONS_IN_STAGE:
            for _ in range(count):
                self.features.append(convolution(f"features.{len(self.features)}", padding=1)).append(nn.ReLU())
            self.features.append(nn.MaxPool2d(2))
        self.pre_logits = nn.ModuleDict({name: convolution(f"pre_logits.{name}") for name in ("fc1", "fc2")})
        self.width: int = weights["pre_logits.fc2.weight"].shape[0]

    def forward(self, pixels: Tensor) -> Tensor:
        states = self.features(pixels)  # (pictures, channels, 7, 7)
        for layer in self.pre_logits.values():
            states = nn.functional.dropout(layer(states).relu(), training=self.training)
        return states.flatten(1)  # (pictures, width)


class ConvNet(nn.Module):
    """VGG-16 with a new last layer as wide as the one before, or ResNet-50 up to its class scores."""

    def __init__(self, body: Vgg16 | PreTrainedModel, frozen: bool) -> None:
        super().__init__()
        self.body, self.frozen = body.requires_grad_(not frozen), frozen
        self.width: int = body.width if isinstance(body, Vgg16) else int(body.config.num_labels or 0)
        self.last = nn.Linear(self.width, self.width) if isinstance(body, Vgg16) else nn.Identity()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Batch normalisation would go on learning in a frozen body.
        self.body.train(mode and not self.frozen)
        return self

    def forward(self, pixels: Tensor) -> Tensor:
        """Encode (pictures, 3, 224, 224) as (pictures, width)."""
        parts = pixels.split(16) if self.frozen else [pixels]
        outputs = [self.body(part) if isinstance(self.body, Vgg16) else self.body(part).logits for part in parts]
        return self.last(torch.cat(outputs))


def pretrained_convnet(settings: Settings) -> ConvNet:
    name = settings.image_encoder
    if settings.image_model == "resnet50":
        return ConvNet(load_image_encoder(name, AutoModelForImageClassification), settings.freeze_image)
    with explaining_load_errors(f"encoder {name}"):
        weights = load_file(model_file(name, ["model.safetensors"]))
    try:
        body = Vgg16(weights)
        body.load_state_dict({key: weights[key] for key in body.state_dict()})
    except (KeyError, ValueError) as error:
        raise RunError(
            f"{name} is not a VGG-16 in timm's layout. For a ResNet, set image_model to resnet50."
        ) from error
    return ConvNet(body, settings.freeze_image)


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

    def make_batch(self, questions: Sequence[Question], augment: random.Random | None = None) -> QuestionBatch:
        batch = self.batcher(questions)
        if not self.image_encoder:
            return batch
        pixels, points = zip(*(pixels_and_points(question.view, augment) for question in questions), strict=True)
        return replace(batch, images=torch.stack(pixels), points=torch.stack(points))

    def initialise(self, train: Sequence[Question]) -> None:
        # Cosines are mostly positive, and Adam moves the bias too slowly to offset them before the encoders do.
        if self.settings.bilinear == "cosine":
            self.bias.data -= fmean(score for row in self.score(train[:128]) for score in row)

    def score_table(self, batch: QuestionBatch) -> Tensor:
        parts = [self.utterance_vectors(batch)]
        if self.image_encoder and batch.images is not None:
            parts.append(self.image_encoder(batch.images.to(self.device)))
        if self.settings.sees_gaze and batch.points is not None:
            parts.append(batch.points.to(self.device))
        responses = self.encode(self.response_encoder, batch.responses)  # (responses, width)
        table = torch.cat(parts, dim=1) @ self.weight @ responses.T  # (questions, responses)
        return table * (self.settings.cosine_scale if self.settings.bilinear == "cosine" else 1) + self.bias

    def loss(self, batch: QuestionBatch) -> Tensor:
        logits = self(batch)  # (pairs,)
        return binary_cross_entropy_with_logits(logits, batch.labels.to(logits.device))
