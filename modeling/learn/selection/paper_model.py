"""The recipe `paper`: the dual encoder of Kamezawa et al. (2020), with VGG-16 or ResNet-50 for the picture.

Score(x, r) = [f_u(u); f_i(i); g]ᵀ W f_r(r) + b.
"""

import copy
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Self

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import AutoModelForImageClassification, PreTrainedModel

from modeling.learn.errors import RunError
from modeling.learn.image_features import CachingEncoder, ImageRegion, OnProgress, weights_hash
from modeling.learn.pictures import as_tensor, coordinates, pixels_and_points
from modeling.learn.pretrained import explaining_load_errors, load_image_encoder, model_file
from modeling.learn.selection.questions import Question, VisualContext
from modeling.learn.selection.selector import QuestionBatch, Selector, TextEncoder, Tokenizer, text_width
from modeling.learn.settings import Settings

_CONVOLUTIONS_IN_STAGE = (2, 2, 3, 3, 3)
FEATURE_LENGTH, _PICTURES_FOR_STATISTICS = 5, 512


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


class ConvNet(CachingEncoder):
    """VGG-16 with a new last layer as wide as the one before, or ResNet-50 up to its class scores."""

    feature_dtype = torch.float32
    mean: Tensor
    spread: Tensor

    def __init__(self, body: Vgg16 | PreTrainedModel, frozen: bool) -> None:
        super().__init__()
        self.body, self.frozen = body.requires_grad_(not frozen), frozen
        self.width: int = body.width if isinstance(body, Vgg16) else int(body.config.num_labels or 0)
        self.last = nn.Linear(self.width, self.width) if isinstance(body, Vgg16) else nn.Identity()
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(()))
        self.register_load_state_dict_pre_hook(_keep_scale_if_absent)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Batch normalisation would go on learning in a frozen body.
        self.body.train(mode and not self.frozen)
        return self

    def initialise(self, outputs: Tensor) -> None:
        """Centre and scale the body's outputs by those of training pictures: (pictures, width).

        As they come, they are large and nearly the same for every picture. Each of Adam's steps on W then moves all
        the scores together by tens, and the loss never settles.
        """
        self.mean.copy_(outputs.mean(0))
        length = (outputs - outputs.mean(0)).square().sum(1).mean().sqrt()
        # Pictures that are all alike give no scale.
        self.spread.copy_(length.clamp(min=outputs.norm(dim=1).mean() / 100 + 1e-6) / FEATURE_LENGTH)

    def forward(self, images: Tensor) -> Tensor:
        """Encode the body's outputs, or pixels if it is not frozen, as (pictures, width)."""
        outputs = images if self.frozen else self._body_outputs(images)
        return self.last((outputs - self.mean) / self.spread)

    @torch.no_grad()
    def encode_pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        self.body.eval()
        return self._body_outputs(torch.stack(list(map(as_tensor, pictures))).to(self.mean.device)).cpu()

    @torch.no_grad()
    def encode_blank(self) -> Tensor:
        """Return the body's outputs for a row that has no picture."""
        self.body.eval()
        return self._body_outputs(pixels_and_points(None)[0][None].to(self.mean.device))[0].cpu()

    @cached_property
    def fingerprint(self) -> bytes:
        return weights_hash("outputs of a convolutional net", self.body)

    def _body_outputs(self, pixels: Tensor) -> Tensor:
        return self.body(pixels) if isinstance(self.body, Vgg16) else self.body(pixels).logits


def _keep_scale_if_absent(net: ConvNet, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Let a model that was saved without a scale load, and read its features as they come."""
    weights.setdefault(f"{prefix}mean", net.mean)
    weights.setdefault(f"{prefix}spread", net.spread)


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
        self._outputs: dict[ImageRegion, Tensor] = {}
        self._blank: Tensor | None = None
        if image_encoder and not image_encoder.frozen:
            self.scoring_batch = settings.batch_size
        width = text_width(encoder)
        joined = width + (image_encoder.width if image_encoder else 0) + (4 if settings.sees_gaze else 0)
        start = torch.eye(joined, width) if settings.bilinear == "cosine" else torch.randn(joined, width) / joined
        self.weight = nn.Parameter(start)  # (joined, width)
        self.bias = nn.Parameter(torch.zeros(()))

    def prepare_pictures(self, questions: Sequence[Question], cache: Path | None, on_progress: OnProgress) -> None:
        if self.image_encoder and self.image_encoder.frozen:
            missing = (whole for whole in _whole_pictures(questions) if whole not in self._outputs)
            self._outputs |= self.image_encoder.features(missing, cache, on_progress)
            if self._blank is None and not all(question.view for question in questions):
                self._blank = self.image_encoder.encode_blank()

    def make_batch(self, questions: Sequence[Question], augment: random.Random | None = None) -> QuestionBatch:
        batch = self.batcher(questions)
        if not self.image_encoder:
            return batch
        images, points = zip(*(self._image_and_points(question.view, augment) for question in questions), strict=True)
        return replace(batch, images=torch.stack(images), points=torch.stack(points))

    def _image_and_points(self, view: VisualContext | None, augment: random.Random | None) -> tuple[Tensor, Tensor]:
        assert self.image_encoder
        if not self.image_encoder.frozen:
            return pixels_and_points(view, augment)
        if view:
            return self._outputs[view.picture, None], coordinates(view.eye, view.gaze)
        assert self._blank is not None
        return self._blank, coordinates(None, None)

    def initialise(self, train: Sequence[Question]) -> None:
        if self.image_encoder and (wholes := _whole_pictures(train)):
            sample = wholes[:: len(wholes) // _PICTURES_FOR_STATISTICS + 1]
            outputs = self._outputs or self.image_encoder.features(sample, None, lambda _: None)
            self.image_encoder.initialise(torch.stack([outputs[whole] for whole in sample]))
        # Cosines are mostly positive, and Adam moves the bias too slowly to offset them before the encoders do.
        if self.settings.bilinear == "cosine":
            self.bias.data -= fmean(score for row in self.score(train[:128]) for score in row)

    def forward(self, batch: QuestionBatch) -> Tensor:
        parts = [self.utterance_vectors(batch)]
        if self.image_encoder and batch.images is not None:
            parts.append(self.image_encoder(batch.images.to(self.device)))
        if self.settings.sees_gaze and batch.points is not None:
            parts.append(batch.points.to(self.device))
        responses = self.encode(self.response_encoder, batch.responses)  # (responses, width)
        table = torch.cat(parts, dim=1) @ self.weight @ responses.T  # (questions, responses)
        scale = self.settings.cosine_scale if self.settings.bilinear == "cosine" else 1
        return self.pair_scores(table * scale + self.bias, batch)

    def loss(self, batch: QuestionBatch) -> Tensor:
        logits = self(batch)  # (pairs,)
        return binary_cross_entropy_with_logits(logits, batch.labels.to(logits.device))


def _whole_pictures(questions: Sequence[Question]) -> list[ImageRegion]:
    return list(dict.fromkeys((question.view.picture, None) for question in questions if question.view))
