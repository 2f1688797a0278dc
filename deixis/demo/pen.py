"""Flat shapes in local coordinates, so that one drawing serves at any place, size, tilt and handedness."""

import math
from dataclasses import dataclass

from PIL import ImageColor, ImageDraw

Point = tuple[float, float]

INK = "#33303f"
WHITE = "#fffdf8"


def mix(colour: str, other: str, share: float) -> str:
    pairs = zip(ImageColor.getrgb(colour), ImageColor.getrgb(other), strict=True)
    return "#" + "".join(f"{round(a + (b - a) * share):02x}" for a, b in pairs)


def darker(colour: str, share: float = 0.18) -> str:
    return mix(colour, INK, share)


def lighter(colour: str, share: float = 0.4) -> str:
    return mix(colour, WHITE, share)


def arc(x: float, y: float, rx: float, ry: float, start: float = 0, end: float = 360) -> list[Point]:
    """Points along an ellipse. Degrees run clockwise from three o'clock."""
    steps = max(6, round(abs(end - start) / 360 * min(64, 14 + max(rx, ry))))
    angles = (math.radians(start + (end - start) * step / steps) for step in range(steps + 1))
    return [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]


@dataclass(frozen=True)
class Pen:
    canvas: ImageDraw.ImageDraw
    origin: Point = (0, 0)
    across: complex = 1
    down: complex = 1j

    def locate(self, x: float, y: float) -> Point:
        offset = x * self.across + y * self.down
        return self.origin[0] + offset.real, self.origin[1] + offset.imag

    def at(self, x: float, y: float, scale: float = 1, turn: float = 0, mirror: bool = False) -> "Pen":
        cos, sin = scale * math.cos(turn), scale * math.sin(turn)
        across, down = cos * self.across + sin * self.down, cos * self.down - sin * self.across
        return Pen(self.canvas, self.locate(x, y), -across if mirror else across, down)

    def shape(self, colour: str, *points: Point) -> None:
        self.canvas.polygon([self.locate(*point) for point in points], fill=colour)

    def oval(self, colour: str, x: float, y: float, rx: float, ry: float | None = None) -> None:
        self.shape(colour, *arc(x, y, rx, ry or rx))

    def box(self, colour: str, left: float, top: float, right: float, bottom: float, radius: float = 0) -> None:
        if not radius:
            self.shape(colour, (left, top), (right, top), (right, bottom), (left, bottom))
            return
        left, top, right, bottom = left + radius, top + radius, right - radius, bottom - radius
        corners = ((right, bottom, 0), (left, bottom, 90), (left, top, 180), (right, top, 270))
        self.shape(
            colour, *(point for x, y, start in corners for point in arc(x, y, radius, radius, start, start + 90))
        )

    def line(self, colour: str, width: float, *points: Point) -> None:
        placed = [self.locate(*point) for point in points]
        width *= abs(self.down)
        self.canvas.line(placed, fill=colour, width=round(width))
        # Round joints and ends; Pillow's own leave slivers on tight curves.
        for point in placed:
            self.canvas.circle(point, max(0.5, width / 2 - 0.5), fill=colour)
