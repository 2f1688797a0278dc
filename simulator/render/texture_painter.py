"""Painting on a wall, floor or ceiling, in metres from its lower left corner."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

from simulator.geometry import Floats
from simulator.render.nodes import MAX_TEXTURE_SIDE
from simulator.shapes.colours import Rgb

# Left, bottom, right and top.
Area = tuple[float, float, float, float]
Colour = Rgb | str


class TexturePainter:
    def __init__(self, size: tuple[float, float], colour: Colour, pixels_a_metre: float) -> None:
        self.width, self.height = size
        across, up = (min(MAX_TEXTURE_SIDE, 2 ** max(2, round(math.log2(side * pixels_a_metre)))) for side in size)
        self.image = Image.new("RGB", (across, up), colour)
        self._scale = across / self.width, up / self.height

    def rectangle(self, area: Area, colour: Colour) -> None:
        left, top, right, bottom = self._pixels(area)
        self.image.paste(colour, (left, top, right, bottom))

    def ellipse(self, area: Area, colour: Colour) -> None:
        ImageDraw.Draw(self.image).ellipse(self._pixels(area), colour)

    def polygon(self, points: Sequence[tuple[float, float]], colour: Colour) -> None:
        ImageDraw.Draw(self.image).polygon([self._pixel(*point) for point in points], colour)

    def text(self, words: str, x: float, y: float, height: float, colour: Colour) -> None:
        """Paint the words, centred on the point."""
        font = ImageFont.load_default(64)
        left, top, right, bottom = font.getbbox(words, stroke_width=1)
        mask = Image.new("L", (int(right - left), int(bottom - top)))
        ImageDraw.Draw(mask).text((-left, -top), words, 255, font, stroke_width=1)
        width = height * mask.width / mask.height
        box = self._pixels((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        self.image.paste(colour, box, mask.resize((box[2] - box[0], box[3] - box[1]), Image.Resampling.LANCZOS))

    def grid(self, step: float) -> tuple[Floats, Floats]:
        """Return a row of x and a column of y at about this spacing, for use with `dim`."""
        columns, rows = math.ceil(self.width / step), math.ceil(self.height / step)
        xs, ys = (np.arange(columns) + 0.5) * self.width / columns, (np.arange(rows) + 0.5) * self.height / rows
        return xs[None], ys[::-1, None]

    def dim(self, brightness: Floats) -> None:
        mask = Image.fromarray((np.clip(brightness, 0, 1) * 255).astype(np.uint8))
        self.image = ImageChops.multiply(
            self.image, mask.resize(self.image.size, Image.Resampling.BILINEAR).convert("RGB")
        )

    def _pixel(self, x: float, y: float) -> tuple[int, int]:
        return round(x * self._scale[0]), round((self.height - y) * self._scale[1])

    def _pixels(self, area: Area) -> tuple[int, int, int, int]:
        (left, top), (right, bottom) = self._pixel(area[0], area[3]), self._pixel(area[2], area[1])
        return left, top, max(right, left + 1), max(bottom, top + 1)


def scale_brightness(colour: Rgb, brightness: float) -> Rgb:
    red, green, blue = (min(255, round(channel * brightness)) for channel in colour)
    return red, green, blue


def inset(area: Area, margin: float) -> Area:
    return area[0] + margin, area[1] + margin, area[2] - margin, area[3] - margin
