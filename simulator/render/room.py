"""Paints the floor, walls and ceiling. Doors, windows and posters are flat, and none looks like a product."""

import random
from collections.abc import Iterator

import numpy as np
from PIL import Image

from simulator.geometry import UNIT_BOX_FACES, Face, Floats, to_world
from simulator.render.lighting import Shadows
from simulator.render.texture_painter import Area, TexturePainter, inset, scale_brightness
from simulator.shapes.colours import Rgb, mix, parse_rgb
from simulator.shop import Box, Room, Shop

BOARD, TILE, LAMP_SPACING = 0.16, 0.6, 2.4
# Painting is skipped where something this near the wall would stand in front of it.
CLEAR_OF_WALL = 0.9

TRIM: Rgb = (246, 244, 238)
DARK: Rgb = (58, 60, 66)
DOOR_WIDTH, DOOR_HEIGHT = 1.8, 2.2
WINDOW_WIDTH, POSTER_WIDTH = 1.7, 0.8
SIGNS = ("NEW IN", "WELCOME", "OUR PICKS", "THIS SEASON", "BEST SELLERS", "JUST ARRIVED")
_INKS: tuple[Rgb, ...] = ((206, 132, 100), (224, 188, 120), (132, 160, 140), (98, 122, 150), (196, 160, 156))


def room_textures(shop: Shop, shadows: Shadows) -> Iterator[tuple[Face, Image.Image]]:
    room = shop.room
    rng = random.Random(f"room {shop.domain} {shop.layout}")
    box = Box((room.width / 2, room.depth / 2, 0), (room.width, room.depth, room.height), 0)
    corners = to_world(UNIT_BOX_FACES, box)
    walls = [Face(one) for one in corners[:4, [1, 0, 3, 2]]]
    ceiling, floor = (Face(one) for one in corners[4:, ::-1])
    yield floor, shadows.cast_on(floor, _paint_floor(floor, parse_rgb(room.floor), rng), reach=1.3)
    yield ceiling, _paint_ceiling(ceiling)
    entrance = np.array(shop.entrance[:3])
    front = min(walls, key=lambda wall: wall.locate(entrance)[2])
    for wall in walls:
        door = float(wall.locate(entrance)[0]) if wall is front else None
        yield wall, shadows.cast_on(wall, _paint_wall(wall, room, wall.locate(shadows.corners), door, rng))


def _paint_floor(face: Face, colour: Rgb, rng: random.Random) -> Image.Image:
    painter = TexturePainter(face.size, scale_brightness(colour, 0.84), 100)
    wooden = colour[0] - colour[2] > 35
    width, length, variety = (BOARD, 1.5, 0.055) if wooden else (TILE, TILE, 0.02)
    for x in np.arange(0, painter.width, width):
        for y in np.arange(-rng.uniform(0, length) if wooden else 0, painter.height, length):
            piece = (x, y, x + width - 0.01, y + length - 0.01)
            painter.rectangle(piece, scale_brightness(colour, 1.06 + rng.uniform(-variety, variety)))
    x, y = painter.grid(0.1)
    pools = np.cos(_lamp_phase(x, painter.width)) + np.cos(_lamp_phase(y, painter.height))
    painter.dim((0.96 + 0.02 * pools) * _corner_shade(x, painter.width) * _corner_shade(y, painter.height))
    return painter.image


def _paint_ceiling(face: Face) -> Image.Image:
    painter = TexturePainter(face.size, (222, 219, 213), 70)
    across, along = (side / _lamp_count(side) for side in face.size)
    for x in np.arange(0, painter.width - 0.01, across / 3):
        for y in np.arange(0, painter.height - 0.01, along / 3):
            painter.rectangle(inset((x, y, x + across / 3, y + along / 3), 0.008), (240, 238, 233))
    x, y = painter.grid(0.1)
    glow = (1 + np.cos(_lamp_phase(x, painter.width))) * (1 + np.cos(_lamp_phase(y, painter.height))) / 4
    painter.dim((0.92 + 0.08 * glow) * _corner_shade(x, painter.width) * _corner_shade(y, painter.height))
    for x in np.arange(across / 3, painter.width, across):
        for y in np.arange(along / 3, painter.height, along):
            lamp = (x, y, x + across / 3, y + along / 3)
            painter.rectangle(inset(lamp, 0.03), (200, 198, 194))
            painter.rectangle(inset(lamp, 0.06), (255, 255, 250))
    return painter.image


def _paint_wall(face: Face, room: Room, corners: Floats, door: float | None, rng: random.Random) -> Image.Image:
    accent = parse_rgb(room.accent)
    painter = TexturePainter(face.size, room.wall, 150)
    width, height = face.size
    painter.rectangle((0, 0, width, 0.13), scale_brightness(TRIM, 0.8))
    painter.rectangle((0, 0, width, 0.118), TRIM)
    if height >= 3:
        painter.rectangle((0, height - 0.46, width, height - 0.06), accent)
        lettering = mix(accent, TRIM if sum(accent) < 520 else DARK, 0.9)
        signs = rng.sample(SIGNS, min(int(width / 4), len(SIGNS)))
        for place, words in enumerate(signs):
            painter.text(words, width * (place + 0.5) / len(signs), height - 0.26, 0.17, lettering)
    x, y = painter.grid(0.05)
    wash = (1 + np.cos(_lamp_phase(x, width))) / 2 * np.exp(-(((y - height * 0.7) / 1.1) ** 2))
    painter.dim((0.95 + 0.05 * wash) * _corner_shade(x, width) * _corner_shade(y, height) ** 0.5)

    low, high = corners.min(1), corners.max(1)
    in_front = (low[:, 2] < CLEAR_OF_WALL) & (high[:, 1] > 1.2)
    taken = list(zip(low[in_front, 0].tolist(), high[in_front, 0].tolist(), strict=True))
    if door is not None:
        door = min(max(door, DOOR_WIDTH / 2), width - DOOR_WIDTH / 2)
        _paint_door(painter, door, rng)
        taken.append((door - DOOR_WIDTH / 2, door + DOOR_WIDTH / 2))
    for start, end in _gaps(taken, width):
        count = max(1, int((end - start) / 2.3))
        for place in range(count):
            space = (end - start) / count
            middle = start + space * (place + 0.5)
            if space > WINDOW_WIDTH + 0.3 and (door is not None or place % 2):
                _paint_window(painter, middle, rng)
            elif space > POSTER_WIDTH + 0.25:
                _paint_poster(painter, middle, rng)
    return painter.image


def _gaps(taken: list[tuple[float, float]], length: float) -> Iterator[tuple[float, float]]:
    reached = 0.0
    for start, end in [*sorted(taken), (length, length)]:
        if start > reached:
            yield reached, start
        reached = max(reached, end)


def _lamp_count(length: float) -> int:
    return max(1, round(length / LAMP_SPACING))


def _lamp_phase(along: Floats, length: float) -> Floats:
    """Return an angle that is a whole turn in line with each lamp."""
    return 2 * np.pi * (along / length * _lamp_count(length) - 0.5)


def _corner_shade(along: Floats, length: float) -> Floats:
    return 1 - 0.13 * np.exp(-np.minimum(along, length - along) / 0.35)


def _paint_door(painter: TexturePainter, middle: float, rng: random.Random) -> None:
    left, right = middle - DOOR_WIDTH / 2, middle + DOOR_WIDTH / 2
    painter.rectangle((left, 0, right, DOOR_HEIGHT), DARK)
    for side, pane in ((-1, (left, 0.14, middle + 0.03, DOOR_HEIGHT)), (1, (middle - 0.03, 0.14, right, DOOR_HEIGHT))):
        _paint_outdoors(painter, inset(pane, 0.08), rng)
        handle = middle + side * 0.14
        painter.rectangle((handle - 0.016, 0.85, handle + 0.016, 1.4), scale_brightness(DARK, 1.5))
    painter.rectangle((middle - 0.24, DOOR_HEIGHT + 0.07, middle + 0.24, DOOR_HEIGHT + 0.27), (36, 132, 84))
    painter.text("EXIT", middle, DOOR_HEIGHT + 0.17, 0.11, TRIM)


def _paint_window(painter: TexturePainter, middle: float, rng: random.Random) -> None:
    frame = (middle - WINDOW_WIDTH / 2, 0.8, middle + WINDOW_WIDTH / 2, 2.4)
    painter.rectangle(frame, DARK)
    _paint_outdoors(painter, inset(frame, 0.05), rng)
    painter.rectangle((middle - 0.018, frame[1], middle + 0.018, frame[3]), DARK)
    painter.rectangle((frame[0], 1.95, frame[2], 1.985), DARK)
    painter.rectangle((frame[0] - 0.05, 0.74, frame[2] + 0.05, 0.8), TRIM)


def _paint_poster(painter: TexturePainter, middle: float, rng: random.Random) -> None:
    frame = (middle - POSTER_WIDTH / 2, 1.25, middle + POSTER_WIDTH / 2, 2.3)
    painter.rectangle(frame, DARK)
    painter.rectangle(inset(frame, 0.025), TRIM)
    left, bottom, right, top = inset(frame, 0.1)
    sky, sun, *hills = rng.sample(_INKS, 4)
    painter.rectangle((left, bottom, right, top), mix(sky, TRIM, 0.65))
    x, y = rng.uniform(left + 0.16, right - 0.16), top - rng.uniform(0.18, 0.3)
    painter.ellipse((x - 0.11, y - 0.11, x + 0.11, y + 0.11), sun)
    for hill, rise in zip(hills, (0.42, 0.2), strict=True):
        ridge = [(left + (right - left) * step / 4, bottom + rise + rng.uniform(-0.1, 0.1)) for step in range(5)]
        painter.polygon([(left, bottom), *ridge, (right, bottom)], hill)


def _paint_outdoors(painter: TexturePainter, area: Area, rng: random.Random) -> None:
    left, bottom, right, top = area
    for step in range(16):
        sky = mix((186, 216, 242), (240, 246, 250), step / 15)
        painter.rectangle((left, bottom, right, top - (top - bottom) * step / 20), sky)
    x = left
    while x < right:
        end, roof = min(right, x + rng.uniform(0.22, 0.45)), rng.uniform(1.55, 1.95)
        painter.rectangle((x, bottom, end, roof), mix(rng.choice(_INKS), (226, 232, 238), 0.75))
        x = end
    hedge = [(left + (right - left) * step / 14, rng.uniform(1.3, 1.4)) for step in range(15)]
    painter.polygon([(left, bottom), *hedge, (right, bottom)], (170, 198, 160))
    painter.rectangle((left, bottom, right, 1.12), (222, 222, 218))
