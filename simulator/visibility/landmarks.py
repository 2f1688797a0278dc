"""Which objects a guide would point out: those near the line of sight, and those that stand out."""

import math
import random
from collections.abc import Iterator

import numpy as np
from PIL import ImageColor

from simulator.geometry import camera_axes
from simulator.shop import Shop
from simulator.visibility.spatial_relations import ViewEstimate

# The cosine only falls from 1 to about 0.75 across the picture, while contrast runs from 0 to 1.
_ALIGNMENT_WEIGHT, _CONTRAST_WEIGHT = 12.0, 3.0
_COMPARED_NEIGHBOURS = 4
_GREY = "#808080"


class LandmarkSampler:
    def __init__(self, shop: Shop) -> None:
        centres = np.array([np.add(one.position, (0, 0, one.size[2] / 2)) for one in shop.objects])
        names = (shop.products[one.product].color.split(",")[0].strip() for one in shop.objects)
        colours = np.array([ImageColor.getrgb(shop.palette.get(name, _GREY))[:3] for name in names]) / 255
        order = np.linalg.norm(centres[:, None] - centres, axis=2).round(6).argsort(axis=1, kind="stable")
        differences = np.linalg.norm(colours[order[:, 1 : _COMPARED_NEIGHBOURS + 1]] - colours[:, None], axis=2)
        contrasts = differences.sum(axis=1) / _COMPARED_NEIGHBOURS / math.sqrt(3)
        self._centres = {one.id: centre for one, centre in zip(shop.objects, centres.tolist(), strict=True)}
        self._contrasts = {one.id: contrast for one, contrast in zip(shop.objects, contrasts.tolist(), strict=True)}

    def probabilities(self, view: ViewEstimate) -> dict[int, float]:
        eye, gaze = view.pose[:3], camera_axes(view.pose)[2].tolist()
        weights = {}
        for one in view.clear:
            centre = self._centres[one]
            along = sum((end - start) * step for start, end, step in zip(eye, centre, gaze, strict=True))
            alignment = along / math.dist(eye, centre)
            weights[one] = math.exp(_ALIGNMENT_WEIGHT * alignment + _CONTRAST_WEIGHT * self._contrasts[one])
        total = sum(weights.values())
        return {one: weight / total for one, weight in weights.items()}

    def sample(self, view: ViewEstimate, rng: random.Random) -> Iterator[int]:
        """Yield objects without replacement, so that a caller can skip those it cannot describe."""
        probabilities = self.probabilities(view)
        while probabilities:
            one = rng.choices(list(probabilities), list(probabilities.values()))[0]
            del probabilities[one]
            yield one
