"""The things to look at. Each stands on its origin, is about 100 units across, and covers the point CENTRE."""

from collections.abc import Callable

from deixis.demo.pen import INK, WHITE, Pen, arc, darker, lighter

CENTRE = (0, -42)
# No red, which is the colour of the speaker's mark.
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
