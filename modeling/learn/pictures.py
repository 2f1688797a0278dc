"""Pictures as tensors, with the eye and gaze points moved along with them."""

import math
import random

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from modeling.learn.picture_files import open_picture
from modeling.learn.selection.questions import Point, VisualContext

SIDE, SIDE_BEFORE_CROP = 224, 256
# A gaze region's share of the picture's shorter side: room for a thing and a little of what it stands on.
REGION_SHARE = 1 / 3
_IMAGENET_MEAN, _IMAGENET_SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def as_tensor(
    picture: Image.Image,
    side: int = SIDE,
    mean: Tensor | float = _IMAGENET_MEAN,
    spread: Tensor | float = _IMAGENET_SPREAD,
) -> Tensor:
    """Return the picture as (3, side, side). It is squeezed, since cutting it square could lose the speaker."""
    pixels = torch.from_numpy(np.array(picture.resize((side, side), Image.Resampling.BILINEAR))) / 255
    return ((pixels - mean) / spread).permute(2, 0, 1)


def region_around(picture: Image.Image, point: Point) -> Image.Image:
    """Return the square centred on the point, padded with black at an edge."""
    x, y, reach = point[0] * picture.width, point[1] * picture.height, max(min(picture.size) * REGION_SHARE / 2, 1)
    return picture.crop((x - reach, y - reach, x + reach, y + reach))


def coordinates(eye: Point | None, gaze: Point | None) -> Tensor:
    """Return eye x and y, then gaze x and y: (4,). A missing point is put in the middle."""
    return torch.tensor([*(eye or (0.5, 0.5)), *(gaze or (0.5, 0.5))])


def pixels_and_points(view: VisualContext | None, augment: random.Random | None = None) -> tuple[Tensor, Tensor]:
    """Return pixels (3, SIDE, SIDE) and points (4,). With `augment`, they are cropped and flipped at random."""
    if view is None:
        return torch.zeros(3, SIDE, SIDE), coordinates(None, None)
    picture, points = open_picture(view.picture), coordinates(view.eye, view.gaze)
    if augment is None:
        return as_tensor(picture), points
    xs, ys = (points[axis::2] * SIDE_BEFORE_CROP for axis in (0, 1))
    lefts, tops = _offsets_keeping(xs), _offsets_keeping(ys)
    if lefts and tops:
        left, top = augment.choice(lefts), augment.choice(tops)
        pixels = as_tensor(picture, SIDE_BEFORE_CROP)[:, top : top + SIDE, left : left + SIDE]
        points = torch.stack([xs - left, ys - top], dim=1).flatten() / SIDE
    else:
        pixels = as_tensor(picture)
    if augment.random() < 0.5:
        pixels, points[::2] = pixels.flip(2), 1 - points[::2]
    return pixels, points


def _offsets_keeping(places: Tensor) -> range:
    """Return where a crop may begin along one axis without losing a point."""
    first, last = max(math.ceil(places.max()) - SIDE, 0), min(math.floor(places.min()), SIDE_BEFORE_CROP - SIDE)
    return range(first, last + 1)
