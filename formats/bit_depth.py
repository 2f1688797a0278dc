"""Bring pictures with more than eight bits a sample down to eight, by the range that they really use."""

import math
import re
import sys
from array import array
from typing import Any

from PIL import Image, ImageChops, ImageFile

# White in floating point, and in 8, 10, 12, 14 and 16 bits. Cameras put all of these in 16-bit files without saying so.
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLED_SIDE = 256
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def grey_in_stated_range(image: Image.Image) -> Image.Image:
    """Scale a deep grey picture as if it used its file's whole range."""
    samples = _as_floats(image)
    brightest = samples.getextrema()[1]
    assert isinstance(brightest, float)
    whites = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    return _levelled(samples, 0, next((white for white in whites if brightest <= white), brightest))


def grey_in_used_range(image: Image.Image) -> Image.Image:
    """Scale a deep grey picture by its samples' range, leaving out stray ones such as a sensor's hot pixels."""
    samples = _as_floats(image)
    few = samples.resize((_SAMPLED_SIDE, _SAMPLED_SIDE), Image.Resampling.NEAREST)
    values = sorted(filter(math.isfinite, array("f", few.tobytes()))) or [0.0]
    strays = len(values) // 1000
    black = min(values[strays], 0)
    return _levelled(samples, black, black + _white_for(values[-1 - strays] - black))


def colour_in_used_range(image: Image.Image, unloaded: ImageFile.ImageFile) -> Image.Image:
    """Scale a 16-bit colour picture by its samples' range. `unloaded` is its file, opened again.

    Pillow keeps only the high byte of such a sample. Told the other byte order, it decodes the low one.
    """
    if image.mode not in ("RGB", "RGBA") or not any(re.search(";16[BLN]", str(one.args)) for one in unloaded.tile):
        return image
    counts = image.histogram()[: 3 * 256]
    brightest = max(place % 256 for place, count in enumerate(counts) if count)
    white = _white_for(brightest * 256 + 255)
    if white == _WHITES[-1]:
        return image
    unloaded.tile = [tile._replace(args=_in_other_byte_order(tile.args)) for tile in unloaded.tile]
    high = image.point(lambda byte: min(round(byte * 256 * 255 / white), 255))
    return ImageChops.add(high, unloaded.point(lambda byte: round(byte * 255 / white)))


def _in_other_byte_order(arguments: Any) -> Any:
    """Rewrite a decoder's arguments, which are its raw mode or start with it."""
    if isinstance(arguments, tuple):
        return (_in_other_byte_order(arguments[0]), *arguments[1:])
    return re.sub(r"^(RGB[AX]?;16)([BLN])$", lambda found: found[1] + _OTHER_BYTE_ORDER[found[2]], arguments)


def _white_for(brightest: float) -> float:
    """Return the usual white that a brightest sample suggests, or the sample itself if it is far from any."""
    return next((white for white in _WHITES if white / 4 < brightest <= white), brightest or 1)


def _as_floats(image: Image.Image) -> Image.Image:
    # Pillow cannot go straight from every 16-bit mode.
    return (image.convert("I") if image.mode.startswith("I;16") else image).convert("F")


def _levelled(samples: Image.Image, black: float, white: float) -> Image.Image:
    gain = 255 / (white - black)
    return samples.point(lambda value: value * gain + (0.5 - black * gain)).convert("L")
