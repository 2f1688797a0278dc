"""The paper's image encoders, VGG-16 and ResNet-50."""

from collections.abc import Mapping
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import AutoModelForImageClassification, PreTrainedModel

from modeling.learn.errors import RunError
from modeling.learn.pretrained import fetching, load_image_encoder, model_file
from modeling.learn.settings import Settings

_CONVOLUTIONS_IN_STAGE = (2, 2, 3, 3, 3)


class Vgg16(nn.Module):
    """Up to its last linear layer, under timm's names. transformers reads it only through timm and torchvision."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        """Takes its widths from the weights, and leaves loading them to the caller."""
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
        """(pictures, 3, 224, 224) to (pictures, width)."""
        parts = pixels.split(16) if self.frozen else [pixels]
        outputs = [self.body(part) if isinstance(self.body, Vgg16) else self.body(part).logits for part in parts]
        return self.last(torch.cat(outputs))


def pretrained_convnet(settings: Settings) -> ConvNet:
    name = settings.image_encoder
    if settings.image_model == "resnet50":
        return ConvNet(load_image_encoder(name, AutoModelForImageClassification), settings.freeze_image)
    with fetching(f"encoder {name}"):
        weights = load_file(model_file(name, ["model.safetensors"]))
    try:
        body = Vgg16(weights)
        body.load_state_dict({key: weights[key] for key in body.state_dict()})
    except (KeyError, ValueError) as error:
        raise RunError(
            f"{name} is not a VGG-16 in timm's layout. For a ResNet, set image_model to resnet50."
        ) from error
    return ConvNet(body, settings.freeze_image)
