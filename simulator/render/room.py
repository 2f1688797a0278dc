"""The floor, the walls and the ceiling, each as one painted and lit picture."""

import random
from collections.abc import Iterator

import numpy as np
from PIL import Image

from simulator.geometry import UNIT_BOX_FACES, Face, FloatArray, to_world
from simulator.render.lighting import Shadows
from simulator.render.texture_painter import Area, TexturePainter, inset, scale_brightness
from simulator.shapes.colours import Rgb, mix, parse_rgb
from simulator.shop import Box, Room, Shop

BOARD, TILE, LAMP_SPACING = 0.16, 0.6, 2.4
# Painting is skipped where something this near the wall would stand in front of it.
CLEAR_OF_WALL = 0.9


def room_textures(shop: Shop, shadows: Shadows) -> Iterator[tuple[Face, Image.Image]]:
    room = shop.room
    rng = random.Random(f"room {shop.domain} {shop.layout}")
    box = Box((room.width / 2, room.depth / 2, 0), (room.width, room.depth, room.height), 0)
    corners = to_world(UNIT_BOX_FACES, box)
    walls = [Face(one) for one in corners[:4, [1, 0, 3, 2]]]
    ceiling, floor = (Face(one) for one in corners[4:, ::-1])
    yield floor, shadows.fall_on(floor, _paint_floor(floor, parse_rgb(room.floor), rng), reach=1.3)
    yield ceiling, _paint_ceiling(ceiling)
    entrance = np.array(shop.entrance[:3])
    front = min(walls, key=lambda wall: wall.locate(entrance)[2])
    for wall in walls:
        door = float(wall.locate(entrance)[0]) if wall is front else None
        yield wall, shadows.fall_on(wall, _paint_wall(wall, room, wall.locate(shadows.corners), door, rng))


def _paint_floor(face: Face, colour: Rgb, rng: random.Random) -> Image.Image:
    sheet = TexturePainter(face.size, scale_brightness(colour, 0.84), 100)
    wooden = colour[0] - colour[2] > 35
    width, length, variety = (BOARD, 1.5, 0.055) if wooden else (TILE, TILE, 0.02)
    for x in np.arange(0, sheet.width, width):
        for y in np.arange(-rng.uniform(0, length) if wooden else 0, sheet.height, length):
            piece = (x, y, x + width - 0.01, y + length - 0.01)
            sheet.rectangle(piece, scale_brightness(colour, 1.06 + rng.uniform(-variety, variety)))
    x, y = sheet.grid(0.1)
    pools = np.cos(_lamp_phase(x, sheet.width)) + np.cos(_lamp_phase(y, sheet.height))
    sheet.dim((0.96 + 0.02 * pools) * _corner_shade(x, sheet.width) * _corner_shade(y, sheet.height))
    return sheet.image


def _paint_ceiling(face: Face) -> Image.Image:
    sheet = TexturePainter(face.size, (222, 219, 213), 70)
    across, along = (side / _lamp_count(side) for side in face.size)
    for x in np.arange(0, sheet.width - 0.01, across / 3):
        for y in np.arange(0, sheet.height - 0.01, along / 3):
            sheet.rectangle(inset((x, y, x + across / 3, y + along / 3), 0.008), (240, 238, 233))
    x, y = sheet.grid(0.1)
    glow = (1 + np.cos(_lamp_phase(x, sheet.width))) * (1 + np.cos(_lamp_phase(y, sheet.height))) / 4
    sheet.dim((0.92 + 0.08 * glow) * _corner_shade(x, sheet.width) * _corner_shade(y, sheet.height))
    for x in np.arange(across / 3, sheet.width, across):
        for y in np.arange(along / 3, sheet.height, along):
            lamp = (x, y, x + across / 3, y + along / 3)
            sheet.rectangle(inset(lamp, 0.03), (200, 198, 194))
            sheet.rectangle(inset(lamp, 0.06), (255, 255, 250))
    return sheet.image


def _paint_wall(face: Face, room: Room, things: FloatArray, door: float | None, rng: random.Random) -> Image.Image:
    accent = parse_rgb(room.accent)
    sheet = TexturePainter(face.size, room.wall, 150)
    width, height = face.size
    sheet.rectangle((0, 0, width, 0.13), scale_brightness(TRIM, 0.8))
    sheet.rectangle((0, 0, width, 0.118), TRIM)
    if height >= 3:
        sheet.rectangle((0, height - 0.46, width, height - 0.06), accent)
        lettering = mix(accent, TRIM if sum(accent) < 520 else DARK, 0.9)
        signs = rng.sample(SIGNS, min(int(width / 4), len(SIGNS)))
        for place, words in enumerate(signs):
            sheet.text(words, width * (place + 0.5) / len(signs), height - 0.26, 0.17, lettering)
    x, y = sheet.grid(0.05)
    wash = (1 + np.cos(_lamp_phase(x, width))) / 2 * np.exp(-(((y - height * 0.7) / 1.1) ** 2))
    sheet.dim((0.95 + 0.05 * wash) * _corner_shade(x, width) * _corner_shade(y, height) ** 0.5)

    low, high = things.min(1), things.max(1)
    in_front = (low[:, 2] < CLEAR_OF_WALL) & (high[:, 1] > 1.2)
    taken = list(zip(low[in_front, 0].tolist(), high[in_front, 0].tolist(), strict=True))
    if door is not None:
        door = min(max(door, DOOR_WIDTH / 2), width - DOOR_WIDTH / 2)
        paint_door(sheet, door, rng)
        taken.append((door - DOOR_WIDTH / 2, door + DOOR_WIDTH / 2))
    for start, end in _gaps(taken, width):
        count = max(1, int((end - start) / 2.3))
        for place in range(count):
            space = (end - start) / count
            middle = start + space * (place + 0.5)
            if space > WINDOW_WIDTH + 0.3 and (door is not None or place % 2):
                paint_window(sheet, middle, rng)
            elif space > POSTER_WIDTH + 0.25:
                paint_poster(sheet, middle, rng)
    return sheet.image


def _gaps(taken: list[tuple[float, float]], length: float) -> Iterator[tuple[float, float]]:
    reached = 0.0
    for start, end in [*sorted(taken), (length, length)]:
        if start > reached:
            yield reached, start
        reached = max(reached, end)


def _lamp_count(length: float) -> int:
    return max(1, round(length / LAMP_SPACING))


def _lamp_phase(along: FloatArray, length: float) -> FloatArray:
    """An angle that is a whole turn in line with each lamp."""
    return 2 * np.pi * (along / length * _lamp_count(length) - 0.5)


def _corner_shade(along: FloatArray, length: float) -> FloatArray:
    return 1 - 0.13 * np.exp(-np.minimum(along, length - along) / 0.35)


TRIM: Rgb = (246, 244, 238)
DARK: Rgb = (58, 60, 66)
DOOR_WIDTH, DOOR_HEIGHT = 1.8, 2.2
WINDOW_WIDTH, POSTER_WIDTH = 1.7, 0.8
SIGNS = ("NEW IN", "WELCOME", "OUR PICKS", "THIS SEASON", "BEST SELLERS", "JUST ARRIVED")
_INKS: tuple[Rgb, ...] = ((206, 132, 100), (224, 188, 120), (132, 160, 140), (98, 122, 150), (196, 160, 156))


def paint_door(sheet: TexturePainter, middle: float, rng: random.Random) -> None:
    left, right = middle - DOOR_WIDTH / 2, middle + DOOR_WIDTH / 2
    sheet.rectangle((left, 0, right, DOOR_HEIGHT), DARK)
    for side, pane in ((-1, (left, 0.14, middle + 0.03, DOOR_HEIGHT)), (1, (middle - 0.03, 0.14, right, DOOR_HEIGHT))):
        _paint_outdoors(sheet, inset(pane, 0.08), rng)
        handle = middle + side * 0.14
        sheet.rectangle((handle - 0.016, 0.85, handle + 0.016, 1.4), scale_brightness(DARK, 1.5))
    sheet.rectangle((middle - 0.24, DOOR_HEIGHT + 0.07, middle + 0.24, DOOR_HEIGHT + 0.27), (36, 132, 84))
    sheet.text("EXIT", middle, DOOR_HEIGHT + 0.17, 0.11, TRIM)


def paint_window(sheet: TexturePainter, middle: float, rng: random.Random) -> None:
    frame = (middle - WINDOW_WIDTH / 2, 0.8, middle + WINDOW_WIDTH / 2, 2.4)
    sheet.rectangle(frame, DARK)
    _paint_outdoors(sheet, inset(frame, 0.05), rng)
    sheet.rectangle((middle - 0.018, frame[1], middle + 0.018, frame[3]), DARK)
    sheet.rectangle((frame[0], 1.95, frame[2], 1.985), DARK)
    sheet.rectangle((frame[0] - 0.05, 0.74, frame[2] + 0.05, 0.8), TRIM)


def paint_poster(sheet: TexturePainter, middle: float, rng: random.Random) -> None:
    frame = (middle - POSTER_WIDTH / 2, 1.25, middle + POSTER_WIDTH / 2, 2.3)
    sheet.rectangle(frame, DARK)
    sheet.rectangle(inset(frame, 0.025), TRIM)
    left, bottom, right, top = inset(frame, 0.1)
    sky, sun, *hills = rng.sample(_INKS, 4)
    sheet.rectangle((left, bottom, right, top), mix(sky, TRIM, 0.65))
    x, y = rng.uniform(left + 0.16, right - 0.16), top - rng.uniform(0.18, 0.3)
    sheet.ellipse((x - 0.11, y - 0.11, x + 0.11, y + 0.11), sun)
    for hill, rise in zip(hills, (0.42, 0.2), strict=True):
        ridge = [(left + (right - left) * step / 4, bottom + rise + rng.uniform(-0.1, 0.1)) for step in range(5)]
        sheet.polygon([(left, bottom), *ridge, (right, bottom)], hill)


def _paint_outdoors(sheet: TexturePainter, area: Area, rng: random.Random) -> None:
    """A bright, hazy street."""
    left, bottom, right, top = area
    for step in range(16):
        sky = mix((186, 216, 242), (240, 246, 250), step / 15)
        sheet.rectangle((left, bottom, right, top - (top - bottom) * step / 20), sky)
    x = left
    while x < right:
        end, roof = min(right, x + rng.uniform(0.22, 0.45)), rng.uniform(1.55, 1.95)
        sheet.rectangle((x, bottom, end, roof), mix(rng.choice(_INKS), (226, 232, 238), 0.75))
        x = end
    hedge = [(left + (right - left) * step / 14, rng.uniform(1.3, 1.4)) for step in range(15)]
    sheet.polygon([(left, bottom), *hedge, (right, bottom)], (170, 198, 160))
    sheet.rectangle((left, bottom, right, 1.12), (222, 222, 218))
