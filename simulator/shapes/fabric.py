"""A product's colours and pattern as a seamless texture."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from simulator.errors import SimulationError
from simulator.geometry import Floats
from simulator.shapes.colours import BLACK, WHITE, Rgb, colour_code, colour_names, mix, parse_rgb
from simulator.shop import Product

Share = Floats | NDArray[np.bool_] | float
# Maps u and v, from 0 to 1, to the shares of the first and second accent colours.
Pattern = Callable[[Floats, Floats], tuple[Share, Share]]

PIXELS = 128
# Every picture has the main colour where u and v are both this, so a mesh can have plain trimmings.
PLAIN_UV = 0.5

# The first of these that starts a word of a pattern's name chooses its drawing. The misspellings are SIMMC's.
_PATTERN_WORDS = {
    "plain": "plain$|plain with|solid|leather|velvet|canvas|cargo",
    "vertical stripes": "vertical|pinstripe|streak|radiant",
    "striped": "strip|text$",
    "checked": "check|chequer|plaid|tartan|gingham",
    "leopard": "leopard|leapard",
    "spotted": "spot|dot|polka",
    "floral": "flor|flower",
    "zigzag": "zig|chevron",
    "camouflage": "camo",
    "stars": "star|holiday",
    "leaves": "leaf|leaves",
    "diamonds": "diamond|argyle|design$",
    "denim": "denim",
    "knit": "knit",
    "colour blocks": "twin colo|two tone|multi ?colo|colou?r block",
}
_WEAVES = ("denim", "knit")


def repeat_width(length: float) -> float:
    """Return the width of one repeat, in metres. Small products need smaller motifs to show any."""
    return 0.32 if length > 0.45 else 0.22


def find_pattern(pattern: str | None) -> str | None:
    """Return the key of PATTERNS that shows the first named pattern, or None."""
    name = " ".join(re.findall(r"[^\s_-]+", (pattern or "").split(",")[0].lower())) or "plain"
    return next((design for design, words in _PATTERN_WORDS.items() if re.search(rf"\b(?:{words})", name)), None)


def fabric_texture(product: Product, palette: Mapping[str, str]) -> Image.Image:
    """Return a texture that look-alikes share, so leave it unchanged. An unknown pattern comes out plain."""
    colours = []
    for name in colour_names(product.color) or [product.color]:
        code = palette.get(name) or colour_code(name) or palette.get(product.color)
        if not code:
            raise SimulationError(f"Product {product.id} has the colour {name!r}, which is not in the shop's palette.")
        colours.append(parse_rgb(code))
    design = find_pattern(product.pattern) or "plain"
    if len(colours) > 1 and design in ("plain", *_WEAVES):
        design = "colour blocks"
    return _draw_texture(design, tuple(colours[:3]))


@lru_cache(maxsize=1024)
def _draw_texture(design: str, colours: tuple[Rgb, ...]) -> Image.Image:
    main, *accents = colours
    accents += _default_accents(design, main)[len(accents) :]
    cloth = np.array(main, dtype=np.float32) * np.ones((PIXELS, PIXELS, 1), np.float32)
    for accent, share in zip(accents, _accent_shares(design), strict=False):
        cloth += (np.array(accent, np.float32) - cloth) * share
    return Image.fromarray(cloth.round().astype(np.uint8))


@lru_cache
def _accent_shares(design: str) -> list[np.ndarray]:
    """Draw a pattern at twice the size, for smooth edges, and shift it to put a clear spot at PLAIN_UV."""
    steps = (np.arange(2 * PIXELS) + 0.5) / (2 * PIXELS)
    u, v = np.meshgrid(steps, steps[::-1])
    shares = [
        np.broadcast_to(share, u.shape).reshape(PIXELS, 2, PIXELS, 2, 1).mean(axis=(1, 3), dtype=np.float32)
        for share in PATTERNS[design](u, v)
    ]
    clutter = shares[0] + shares[1]
    for axis in (0, 1):
        clutter = np.sum([np.roll(clutter, step, axis) for step in range(-4, 5)], axis=0)
    row, column = divmod(int(clutter.argmin()), PIXELS)
    middle = int(PLAIN_UV * PIXELS)
    return [np.roll(share, (middle - row, middle - column), axis=(0, 1)) for share in shares]


def _default_accents(design: str, main: Rgb) -> list[Rgb]:
    light = 0.3 * main[0] + 0.59 * main[1] + 0.11 * main[2] > 170
    shade = mix(main, (0, 0, 0), 0.55)
    contrast = shade if light else WHITE
    if design == "camouflage":
        return [mix(main, contrast, 0.4), mix(main, (0, 0, 0), 0.5)]
    if design == "leopard":
        return [BLACK if max(main) > 90 else WHITE, mix(main, shade, 0.4)]
    if design == "floral":
        return [contrast, WHITE if light and min(main) < 200 else (250, 200, 40)]
    return [contrast]


def _from_middle(position: Floats, repeats: int) -> Floats:
    """Return an offset that runs from -0.5 to 0.5 across each repeat."""
    return position * repeats % 1 - 0.5


def _staggered(u: Floats, v: Floats, repeats: int) -> tuple[Floats, Floats]:
    """Return the offset from the nearest point of a diagonal lattice, in repeats."""
    x, y = _from_middle(u, repeats), _from_middle(v, repeats)
    corner = abs(x) + abs(y) > 0.5
    return np.where(corner, x - np.sign(x) / 2, x), np.where(corner, y - np.sign(y) / 2, y)


def _blotches(u: Floats, v: Floats, seed: int, waves: int) -> Floats:
    """Return smooth noise with a spread of 1. Whole numbers of waves keep it seamless."""
    steps = [(a, b) for a in range(-waves, waves + 1) for b in range(waves + 1) if 1 < a * a + b * b <= waves**2]
    total = np.sum([np.sin(2 * np.pi * (a * u + b * v) + seed * n * n) for n, (a, b) in enumerate(steps)], axis=0)
    return total / total.std()


def _stripes(position: Floats, repeats: int, width: float) -> tuple[Share, Share]:
    return abs(_from_middle(position, repeats)) < width / 2, abs(_from_middle(position, repeats)) > 0.5 - width / 5


def _checked(u: Floats, v: Floats) -> tuple[Share, Share]:
    across, down = (abs(_from_middle(position, 3)) for position in (u, v))
    return 0.5 * (across < 0.11) + 0.5 * (down < 0.11), np.maximum(across, down) > 0.47


def _spotted(u: Floats, v: Floats) -> tuple[Share, Share]:
    distance = np.hypot(*_staggered(u, v, 2))
    return distance < 0.165, distance < 0.08


def _floral(u: Floats, v: Floats) -> tuple[Share, Share]:
    x, y = _from_middle(u + np.floor(v * 2) / 4, 2), _from_middle(v, 2)
    distance = np.hypot(x, y)
    return distance < 0.13 + 0.25 * abs(np.cos(2.5 * np.arctan2(x, y))) ** 0.7, distance < 0.105


def _zigzag(u: Floats, v: Floats) -> tuple[Share, Share]:
    return _stripes(v + abs(_from_middle(u, 2)) * 0.5, 2, 0.26)


def _camouflage(u: Floats, v: Floats) -> tuple[Share, Share]:
    return _blotches(u, v, 1, 3) > 0.75, _blotches(u, v, 4, 3) > 0.7


def _diamonds(u: Floats, v: Floats) -> tuple[Share, Share]:
    distance = abs(_from_middle(u, 3)) + abs(_from_middle(v, 2))
    return distance < 0.38, distance < 0.16


def _stars(u: Floats, v: Floats) -> tuple[Share, Share]:
    x, y = _staggered(u, v, 1)
    from_point = abs(_from_middle(np.arctan2(x, y) / (2 * np.pi) + 0.1, 5)) * 2 * np.pi / 5
    distance = np.hypot(x, y)
    return distance * np.sin(from_point + np.pi / 10) < 0.075, distance < 0.05


def _leaves(u: Floats, v: Floats) -> tuple[Share, Share]:
    x, y = _staggered(u, v, 1)
    along, across = (x + y) / np.sqrt(2), abs(x - y) / np.sqrt(2)
    leaf = across < 0.12 * (1 - (along / 0.27) ** 2)
    return leaf & (across > 0.012), leaf & (across <= 0.012)


def _leopard(u: Floats, v: Floats) -> tuple[Share, Share]:
    distance = np.hypot(*_staggered(u + 0.014 * _blotches(u, v, 2, 4), v + 0.014 * _blotches(u, v, 3, 4), 2))
    return (distance > 0.12) & (distance < 0.23) & (_blotches(u, v, 5, 7) > -0.6), distance <= 0.12


PATTERNS: dict[str, Pattern] = {
    "plain": lambda u, v: (0.0, 0.0),
    "colour blocks": lambda u, v: (v > 0.7, (v > 0.58) & (v <= 0.7)),
    "striped": lambda u, v: _stripes(v, 3, 0.28),
    "vertical stripes": lambda u, v: _stripes(u, 4, 0.26),
    "checked": _checked,
    "spotted": _spotted,
    "floral": _floral,
    "zigzag": _zigzag,
    "camouflage": _camouflage,
    "diamonds": _diamonds,
    "stars": _stars,
    "leaves": _leaves,
    "leopard": _leopard,
    "denim": lambda u, v: (0.16 * (_from_middle(u + v, 11) > 0), 0.0),
    "knit": lambda u, v: (0.2 * (_from_middle(v + abs(_from_middle(u, 6)) / 5, 9) > 0.1), 0.0),
}
