"""Light and shadow, worked out once for a shop so that drawing a frame needs neither."""

import math

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from simulator.geometry import Face, Floats, face_corners, quad_triangles, to_world
from simulator.shapes.library import load_mesh
from simulator.shapes.mesh import welded_triangles
from simulator.shop import Box, Shop, ShopObject

# How bright a surface is that faces along x, y and z of its own box, and against them. Each thing brings its own
# light, so a colour looks the same on every wall.
_ALONG, _AGAINST = np.array([0.88, 1.0, 1.05]), np.array([0.82, 0.92, 0.66])
# Shade takes more blue than red, since white in a neutral shade reads as grey.
_WARMTH = np.array([0.92, 1.0, 1.1])

SHADOW_PIXELS_PER_METRE = 40


def shade_normals(normals: Floats) -> Floats:
    """Return the factors for red, green and blue, for normals of any length in a box's own axes."""
    weights = normals**2 + 1e-12
    brightness = (weights * np.where(normals > 0, _ALONG, _AGAINST)).sum(-1) / weights.sum(-1)
    return 1 - (1 - brightness[..., None]) * _WARMTH


class Shadows:
    """The soft shadows that a shop's fixtures and objects cast on a face near them."""

    def __init__(self, shop: Shop) -> None:
        self._folder = shop.folder
        self._boxes: list[Box] = [*shop.parts, *shop.objects]
        self.corners = face_corners(self._boxes)

    def cast_on(self, face: Face, image: Image.Image, reach: float = 0.7) -> Image.Image:
        """Return the face's picture, darkened by whatever is within reach of it."""
        spots = face.locate(self.corners)
        low, high = spots.min(1), spots.max(1)
        beside = (high[:, :2] < 0).any(1) | (low[:, :2] > face.size).any(1)
        near = np.flatnonzero(~beside & (high[:, 2] > 0.012) & (low[:, 2] < reach))
        if not len(near):
            return image
        mask = Image.new("L", [math.ceil(side * SHADOW_PIXELS_PER_METRE) for side in face.size], 255)
        pen = ImageDraw.Draw(mask)
        for index in sorted(near, key=lambda index: -low[index, 2]):
            darkness = 0.42 * (1 - 0.75 * max(low[index, 2], 0) / reach)
            for triangle in self._silhouette(self._boxes[index], face, mask.size):
                pen.polygon(triangle, round(255 * (1 - darkness)))
        mask = Image.blend(mask.filter(ImageFilter.GaussianBlur(1.2)), mask.filter(ImageFilter.GaussianBlur(5)), 0.5)
        return ImageChops.multiply(image, mask.resize(image.size, Image.Resampling.BILINEAR).convert("RGB"))

    def _silhouette(self, box: Box, face: Face, pixels: tuple[int, int]) -> list[list[float]]:
        if isinstance(box, ShopObject):
            vertices, triangles = welded_triangles(load_mesh(box.shape, self._folder))
            spots = face.locate(to_world(vertices, box))
        else:
            spots, triangles = face.locate(face_corners([box])[0]), quad_triangles(6)
        # The light comes from above, so on an upright face a shadow drops.
        spots[:, 1] -= 0.4 * face.axes[1, 2] * spots[:, 2]
        flat = ((spots[:, :2] / face.size * (1, -1) + (0, 1)) * pixels)[triangles]
        first, second = flat[:, 1] - flat[:, 0], flat[:, 2] - flat[:, 0]
        # Those that face away cover the same ground, and the blur would lose the smallest.
        return list(flat[first[:, 1] * second[:, 0] - first[:, 0] * second[:, 1] > 0.5].reshape(-1, 6).tolist())
