"""Backgrounds and furniture, on a page of 960 by 640 with the person at the left."""

import random

from deixis.demo.pen import WHITE, Pen, arc, darker, lighter, mix

WIDTH, HEIGHT = 960, 640
WALLS = ("#d3e6e4", "#f6efd6", "#d8e0f0", "#dde8cd", "#e5dcee", "#cde2ee")
_WOODS = ("#c99d6b", "#a87d58", "#d8b586")
_ACCENTS = ("#5b9aa0", "#6f8fbf", "#7fa77a", "#d9ab52")
_FLOOR_LINE = 505


def draw_room(pen: Pen, rng: random.Random, wall: str, shop: bool) -> None:
    """Everything behind the furniture. The canvas is already the colour of the wall."""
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
    """A table or counter and a shelf. Returns where things can stand; the last is the far end of the shelf."""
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
