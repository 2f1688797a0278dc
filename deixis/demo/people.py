"""A standing person, who faces right and turns their head to a point."""

import math
import random

from deixis.demo.pen import INK, WHITE, Pen, Point, arc, darker, mix

_SKINS = ("#f5cdab", "#ecbf96", "#dfae82", "#bd8a5f", "#96694a")
_HAIRS = ("#2f2b38", "#2f2b38", "#4d382d", "#6f5039", "#d5ad5c", "#b9b9c2")
_TOPS = ("#2f8f9d", "#4a6fb5", "#e6b23c", "#6c9a5b", "#7c6bb0", "#3d5a73")
_TROUSERS = ("#39445e", "#4d4a57", "#4f6f92", "#6d5f50")
_EYE_HEIGHT = 378


def draw_person(pen: Pen, rng: random.Random, target: Point) -> Point:
    """Draw with the feet on the pen's origin. The target and the returned eye point are in canvas pixels."""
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
