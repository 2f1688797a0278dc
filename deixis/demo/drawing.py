"""Drawing the demo's cartoons: a pen, and the person, the room and the things that are drawn with it."""

import math
import random
from collections.abc import Callable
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
    """Return points along an ellipse. Degrees run clockwise from three o'clock."""
    steps = max(6, round(abs(end - start) / 360 * min(64, 14 + max(rx, ry))))
    angles = (math.radians(start + (end - start) * step / steps) for step in range(steps + 1))
    return [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]


@dataclass(frozen=True)
class Pen:
    """Draws flat shapes in local coordinates, so that one drawing serves at any place, size, tilt and handedness."""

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


_SKINS = ("#f5cdab", "#ecbf96", "#dfae82", "#bd8a5f", "#96694a")
_HAIRS = ("#2f2b38", "#2f2b38", "#4d382d", "#6f5039", "#d5ad5c", "#b9b9c2")
_TOPS = ("#2f8f9d", "#4a6fb5", "#e6b23c", "#6c9a5b", "#7c6bb0", "#3d5a73")
_TROUSERS = ("#39445e", "#4d4a57", "#4f6f92", "#6d5f50")
_EYE_HEIGHT = 378


def draw_person(pen: Pen, rng: random.Random, target: Point) -> Point:
    """Draw a person who stands on the pen's origin, faces right and looks at the target, and return their eye point.

    Both points are in canvas pixels.
    """
    skin, hair, top = rng.choice(_SKINS), rng.choice(_HAIRS), rng.choice(_TOPS)
    style = rng.choice(("short", "curly", "bob", "long", "bun"))
    x, y = pen.locate(0, -_EYE_HEIGHT)
    pitch = math.atan2(target[1] - y, abs(target[0] - x))
    head = pen.at(0, -322, turn=pitch * 0.4).at(0, -56)
    _back_hair(head, hair, style)
    _body(pen, rng, skin, top)
    _face(head, skin, hair, pitch, glasses=rng.random() < 0.25)
    _fringe(head, hair, style)
    return head.locate(16, 2)


def _body(pen: Pen, rng: random.Random, skin: str, top: str) -> None:
    trousers = rng.choice(_TROUSERS)
    for x in (-21, 21):
        pen.line(trousers if x < 0 else darker(trousers, 0.25), 38, (x, -165), (x, -28))
        pen.box(WHITE, x - 20, -22, x + 32, 0, 10)
        pen.box("#c5c9d3", x - 19, -5, x + 31, 1, 2)
    if rng.random() < 0.3:
        pen.shape(trousers, (-43, -175), (43, -175), (60, -80), (-60, -80))
    elbow, hand = rng.choice((((62, -228), (112, -256)), ((70, -232), (88, -288)), ((54, -228), (60, -172))))
    pen.line(skin, 20, elbow, hand)
    pen.oval(skin, *hand, 14)
    pen.line(darker(top), 28, (28, -290), elbow)
    pen.box(top, -46, -314, 46, -160, 32)
    pen.box(top, -46, -220, 46, -156, 8)
    if rng.random() < 0.4:
        for y in range(-272, -170, 24):
            pen.box(mix(top, WHITE, 0.7), -46, y, 46, y + 7)
    pen.oval(WHITE, 1, -312, 21, 15)
    pen.box(darker(skin, 0.1), -13, -340, 15, -302, 12)
    elbow, hand = rng.choice((((-54, -226), (-50, -168)), ((-78, -232), (-42, -186))))
    pen.line(skin, 20, elbow, hand)
    pen.oval(skin, *hand, 13)
    pen.line(darker(top, 0.1), 28, (-32, -290), elbow)


def _back_hair(head: Pen, hair: str, style: str) -> None:
    if style in ("bob", "long"):
        head.box(hair, -62, -58, 54, 56 if style == "bob" else 104, 44)
    elif style == "curly":
        for x, y in arc(-3, -10, 50, 46, 150, 345)[::4]:
            head.oval(hair, x, y, 21)
    elif style == "bun":
        head.oval(hair, -36, -58, 23)
    head.oval(hair, -4, -12, 55, 51)


def _face(head: Pen, skin: str, hair: str, pitch: float, glasses: bool) -> None:
    head.oval(skin, 3, 3, 48, 50)
    head.oval(skin, -43, 9, 10)
    for x in (-2, 34):
        head.oval(WHITE, x, 2, 8.2, 9.2)
        head.oval(INK, x + 2.8 * math.cos(pitch), 2 + 4 * math.sin(pitch), 5.8)
        head.line(darker(hair, 0.3), 2.8, *arc(x, -10, 9, 6, 215, 325))
        if glasses:
            head.line(INK, 2.2, *arc(x, 2, 14.5, 14))
    if glasses:
        head.line(INK, 2.2, (13, 0), (19, 0))
        head.line(INK, 2.2, (-17, 0), (-42, -2))
    head.line(darker(skin, 0.25), 2.6, *arc(19, 18, 5, 4.5, -70, 100))
    head.line(darker(skin, 0.7), 3, *arc(14, 27, 14, 11, 35, 145))


def _fringe(head: Pen, hair: str, style: str) -> None:
    if style == "curly":
        for x, y in ((-38, -22), (-22, -38), (0, -42), (22, -42), (40, -36)):
            head.oval(hair, x, y, 17)
        return
    crown = arc(1, -8, 53, 52, 175, 350)
    head.shape(hair, *crown, *arc(52, -44, 30, 27, 90, 170), *arc(-32, -46, 56, 28, 10, 90), (-37, 2))


# The room is drawn on a page of this size, with the person at the left.
WIDTH, HEIGHT = 960, 640
WALLS = ("#d3e6e4", "#f6efd6", "#d8e0f0", "#dde8cd", "#e5dcee", "#cde2ee")
_WOODS = ("#c99d6b", "#a87d58", "#d8b586")
_ACCENTS = ("#5b9aa0", "#6f8fbf", "#7fa77a", "#d9ab52")
_FLOOR_LINE = 505


def draw_room(pen: Pen, rng: random.Random, wall: str, shop: bool) -> None:
    """Draw everything behind the furniture. The canvas is already the colour of the wall."""
    accent, floor = rng.choice(_ACCENTS), lighter(rng.choice(_WOODS), 0.3)
    paper = rng.choice(("plain", "stripes", "panels"))
    if paper == "stripes":
        for x in range(rng.randrange(-40, 0), WIDTH, 80):
            pen.box(lighter(wall, 0.25), x, 0, x + 40, _FLOOR_LINE)
    elif paper == "panels":
        pen.box(mix(wall, accent, 0.25), 0, 385, WIDTH, _FLOOR_LINE)
        pen.box(lighter(wall, 0.7), 0, 379, WIDTH, 387)
    pen.box(floor, 0, _FLOOR_LINE, WIDTH, HEIGHT)
    for x in range(-240, WIDTH + 240, 80):
        pen.line(darker(floor, 0.07), 2, (x, _FLOOR_LINE), (x + (x - WIDTH / 2) * 0.45, HEIGHT))
    pen.box(WHITE, 0, _FLOOR_LINE - 14, WIDTH, _FLOOR_LINE)
    _window(pen.at(rng.uniform(125, 160), rng.uniform(95, 115)), rng, None if shop else accent)
    if shop:
        for index, x in enumerate(range(0, WIDTH, 60)):
            stripe = WHITE if index % 2 else accent
            pen.shape(stripe, (x, 0), (x + 60, 0), *arc(x + 30, 30, 30, 22, 0, 180))
    else:
        pen.oval(mix(accent, WHITE, 0.35), 330, 590, 270, 40)
        pen.oval(mix(accent, WHITE, 0.55), 330, 590, 240, 30)


def _window(pen: Pen, rng: random.Random, curtains: str | None) -> None:
    pen.box(WHITE, -90, -8, 90, 218, 6)
    pen.box(rng.choice(("#a9d8f0", "#bfe3f5", "#fbe2b0")), -80, 2, 80, 208)
    x, y = rng.uniform(-40, 40), rng.uniform(40, 70)
    pen.box(WHITE, x - 32, y, x + 32, y + 18, 9)
    pen.oval(WHITE, x - 4, y + 1, 15)
    pen.shape("#a9d19b", *arc(-80, 208, 130, 62, 270, 360), (-80, 208))
    pen.shape("#8bc088", *arc(80, 208, 120, 44, 180, 270), (80, 208))
    pen.box(WHITE, -3, 0, 3, 210)
    pen.box(WHITE, -82, 102, 82, 108)
    pen.box(WHITE, -100, 208, 100, 222, 4)
    if curtains:
        for mirror in (False, True):
            half = pen.at(0, 0, mirror=mirror)
            half.shape(lighter(curtains, 0.2), (108, -16), *arc(92, -16, 50, 160, 180, 90), (82, 236), (108, 236))
        pen.line("#8a6a50", 6, (-114, -17), (114, -17))


def draw_furniture(pen: Pen, rng: random.Random, shop: bool, count: int) -> list[tuple[float, float]]:
    """Draw a table or counter and a shelf, and return where things can stand, with the far end of the shelf last."""
    wood = rng.choice(_WOODS)
    left, right, top = rng.uniform(440, 480), rng.uniform(880, 920), rng.uniform(420, 445)
    if shop:
        paint = rng.choice(_ACCENTS)
        pen.box(paint, left + 10, top, right - 10, 578, 4)
        panel = (right - left - 40) / 3
        for index in range(3):
            x = left + 20 + index * panel
            pen.box(lighter(paint, 0.18), x + 8, top + 34, x + panel - 8, 554, 6)
    else:
        for x in (left + 34, right - 34):
            pen.shape(darker(wood), (x - 11, top), (x + 11, top), (x + 6, 575), (x - 6, 575))
        pen.box(darker(wood, 0.1), left + 20, top, right - 20, top + 42)
        pen.oval(lighter(wood, 0.6), (left + right) / 2, top + 29, 5)
    pen.box(wood, left, top, right, top + 17, 6)

    on_table = 2 if count == 4 else rng.randint(1, 2)
    middle, height = (left + right) / 2, rng.uniform(222, 240)
    reach = 90 * (count - on_table) + 10
    centre = middle + rng.uniform(-35, 25)
    for x in (centre - reach + 35, centre + reach - 35):
        pen.shape(darker(wood), (x - 6, height), (x + 6, height), (x + 4, height + 32), (x - 4, height + 32))
    pen.box(wood, centre - reach, height, centre + reach, height + 13, 5)
    rows = ((middle, top, on_table, 215), (centre, height, count - on_table, 185))
    return [
        (x + (index - (number - 1) / 2) * gap + rng.uniform(-10, 10), y)
        for x, y, number, gap in rows
        for index in range(number)
    ]


# Each thing stands on its origin, is about 100 units across, and covers this point.
CENTRE = (0, -42)
# There is no red, which is the colour of the speaker's mark.
COLOURS = {
    "blue": "#3f7fd4",
    "green": "#47a76a",
    "yellow": "#f5c431",
    "purple": "#8d65c5",
    "orange": "#f5922f",
    "pink": "#f293bb",
}
_LEAF = "#3d8b62"
_METAL = "#c5c9d3"


def _mug(pen: Pen, colour: str) -> None:
    pen.line(darker(colour), 9, *arc(30, -37, 21, 19, -90, 90))
    pen.box(colour, -33, -68, 33, 0, 14)
    pen.box(colour, -33, -68, 33, -30)
    pen.oval(lighter(colour), 0, -68, 33, 8)
    pen.oval("#6b4a36", 0, -67, 27, 5)
    pen.line(lighter(colour), 5, (-22, -50), (-22, -20))
    for x in (-11, 11):
        pen.line(WHITE, 4, *arc(x, -89, 4, 6, 90, 270), *arc(x, -101, 4, 6, 90, -90))


def _teapot(pen: Pen, colour: str) -> None:
    pen.line(darker(colour), 8, *arc(36, -42, 22, 20, -110, 110))
    pen.shape(darker(colour, 0.1), (-30, -14), (-50, -30), (-64, -68), (-52, -68), (-44, -50), (-30, -44))
    pen.box(darker(colour), -24, -8, 24, 0, 3)
    pen.oval(darker(colour), 0, -85, 7)
    pen.oval(darker(colour), 0, -71, 22, 10)
    pen.oval(colour, 0, -38, 42, 35)
    for x, y in ((-24, -40), (0, -52), (24, -40), (-11, -22), (13, -22)):
        pen.oval(lighter(colour, 0.75), x, y, 4.5)


def _vase(pen: Pen, colour: str) -> None:
    for x, y in ((-28, -100), (0, -113), (27, -98)):
        pen.line(_LEAF, 3, (0, -60), (x, y))
        for petal in arc(x, y, 9, 9, -90, 270)[::4]:
            pen.oval(WHITE, *petal, 6.5)
        pen.oval("#f2b632", x, y, 5.5)
    pen.shape(colour, (-15, -74), (15, -74), (10, -60), (16, -48), (-16, -48), (-10, -60))
    pen.oval(colour, 0, -30, 28, 28)
    pen.box(colour, -16, -10, 16, 0, 3)
    pen.line(lighter(colour, 0.6), 4, *((x, -30 + 4 * (-1) ** (x // 8)) for x in range(-24, 25, 8)))


def _lamp(pen: Pen, colour: str) -> None:
    pen.line(darker(_METAL, 0.4), 7, (0, -50), (0, -8))
    pen.shape(darker(colour), *arc(0, 0, 27, 13, 180, 360))
    pen.oval("#fff3b8", 0, -40, 13)
    pen.line(INK, 1.5, (24, -42), (24, -24))
    pen.oval(INK, 24, -22, 3)
    pen.shape(colour, (-25, -108), (25, -108), (47, -40), (-47, -40))
    pen.shape(lighter(colour, 0.3), (-17, -108), (-8, -108), (-17, -40), (-33, -40))
    pen.line(darker(colour), 4, (-46, -40), (46, -40))


def _clock(pen: Pen, colour: str) -> None:
    for side in (-1, 1):
        pen.line(INK, 6, (side * 20, -16), (side * 30, -3))
        pen.at(side * 24, -79, turn=side * 0.6).shape(darker(colour), *arc(0, 0, 18, 16, 180, 360))
    pen.line(INK, 4, (0, -80), (0, -93))
    pen.oval(colour, 0, -46, 41)
    pen.oval(WHITE, 0, -46, 30)
    for hour in range(12):
        pen.at(0, -46, turn=hour * 0.5236).oval(INK, 0, -25, 1.5)
    pen.line(INK, 3.5, (-11, -54), (0, -46), (16, -58))


def _books(pen: Pen, colour: str) -> None:
    for level, (shift, cover) in enumerate(((0, colour), (7, darker(colour)), (-5, colour), (3, lighter(colour, 0.2)))):
        book = pen.at(shift, -20 * level, mirror=level % 2 == 1)
        half = 48 - 3 * level
        book.box(cover, -half, -20, half, 0, 4)
        if level % 2:
            book.box(WHITE, -half + 8, -16, half, -4)
            book.line(_METAL, 1.2, (-half + 16, -10), (half - 2, -10))
        else:
            book.box(lighter(cover, 0.75), -16, -14, 16, -7, 2)
            for x in (-half + 9, half - 13):
                book.box(lighter(cover, 0.6), x, -20, x + 4, 0)


def _cake(pen: Pen, colour: str) -> None:
    pen.shape(_METAL, (-8, -14), (8, -14), (22, 0), (-22, 0))
    pen.box("#f0d29c", -43, -66, 43, -18, 4)
    pen.box(colour, -43, -34, 43, -27)
    pen.box(colour, -45, -72, 45, -51, 8)
    for x in range(-36, 37, 18):
        pen.oval(colour, x, -51, 9, 11)
    pen.box(WHITE, -54, -19, 54, -12, 3)
    for x in (-22, 0, 22):
        pen.box(WHITE, x - 3, -93, x + 3, -71, 1)
        pen.oval("#ffb830", x, -101, 4, 7)


def _camera(pen: Pen, colour: str) -> None:
    pen.box(INK, -41, -73, -27, -62, 2)
    pen.shape(darker(colour), (-22, -64), (-14, -80), (14, -80), (22, -64))
    pen.box(colour, -51, -67, 51, 0, 10)
    pen.box(darker(colour, 0.25), -51, -44, 51, -16)
    pen.box(WHITE, 29, -60, 43, -51, 2)
    for tint, radius in ((WHITE, 27), (INK, 22), ("#5b7a9c", 13)):
        pen.oval(tint, 0, -33, radius)
    pen.oval(WHITE, -5, -38, 4)


def _bag(pen: Pen, colour: str) -> None:
    pen.line(darker(colour, 0.4), 6, *arc(0, -68, 24, 32, 180, 360))
    pen.shape(colour, (-39, -70), (39, -70), *arc(39, -10, 10, 10, 0, 90), *arc(-39, -10, 10, 10, 90, 180))
    pen.shape(darker(colour), *arc(0, -70, 39, 36, 0, 180))
    pen.box("#f7e3a1", -7, -42, 7, -28, 3)


def _hat(pen: Pen, colour: str) -> None:
    pen.line("#8a6a50", 7, (0, -30), (0, -5))
    pen.box("#8a6a50", -22, -7, 22, 0, 3)
    pen.oval(darker(colour, 0.12), 0, -42, 60, 15)
    pen.shape(colour, *arc(0, -54, 33, 38, 180, 360), *arc(0, -46, 33, 8, 0, 180))
    pen.shape(WHITE, *arc(0, -59, 33, 7, 180, 0), *arc(0, -47, 33, 8, 0, 180))
    for x in (15, 31):
        pen.oval(darker(colour, 0.4), x, -48, 9, 6)


THINGS: dict[str, Callable[[Pen, str], None]] = {
    "mug": _mug,
    "teapot": _teapot,
    "vase": _vase,
    "lamp": _lamp,
    "clock": _clock,
    "books": _books,
    "cake": _cake,
    "camera": _camera,
    "bag": _bag,
    "hat": _hat,
}
