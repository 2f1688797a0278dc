"""Converting a picture's colours to 8-bit sRGB, from its ICC profile, HEIF colour codes or higher bit depth."""

import io
import math
import re
import sys
from array import array
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from PIL import Image, ImageChops, ImageCms, ImageFile, ImageFilter

# The codes are those of ITU-T H.273.
_BT2020, _DISPLAY_P3 = 9, 12
_PQ, _HLG = 16, 18
_TO_SRGB_PRIMARIES = {
    _BT2020: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    _DISPLAY_P3: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),
}
_SAME_PRIMARIES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
# HDR's reference white, in cd/m². It becomes sRGB's white, as it does in videos.
_HDR_WHITE = 203

Colour = tuple[float, ...]


def to_srgb(image: Image.Image, info: Mapping[str, Any]) -> Image.Image:
    """Return the image in sRGB. `info` is what Pillow read of its file."""
    if profile := info.get("icc_profile"):
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        except (ImageCms.PyCMSError, OSError, TypeError, ValueError):
            pass  # As browsers do, ignore a profile that is broken or meant for other channels.
    codes = info.get("nclx_profile", {})
    primaries, transfer = codes.get("color_primaries"), codes.get("transfer_characteristics")
    if primaries in _TO_SRGB_PRIMARIES or transfer in _TO_LIGHT:
        # Neither Pillow nor libheif applies these codes.
        return image.convert("RGB").filter(_lookup_table(primaries, transfer))
    return image.convert("RGB")


@cache
def _lookup_table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
    matrix = _TO_SRGB_PRIMARIES.get(primaries, _SAME_PRIMARIES)
    to_light = _TO_LIGHT.get(transfer, _srgb_to_light)

    def convert(*signal: float) -> Colour:
        red, green, blue = to_light(signal)
        return tuple(_light_to_srgb(row[0] * red + row[1] * green + row[2] * blue) for row in matrix)

    return ImageFilter.Color3DLUT.generate(52, convert)


def _light_to_srgb(light: float) -> float:
    return 12.92 * light if light <= 0.0031308 else 1.055 * light ** (1 / 2.4) - 0.055


def _srgb_to_light(signal: Colour) -> Colour:
    return tuple(one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in signal)


def _pq_to_light(signal: Colour) -> Colour:
    powers = (one ** (1 / 78.84375) for one in signal)
    shares = (max(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power) for power in powers)
    return tuple(share ** (16384 / 2610) * 10_000 / _HDR_WHITE for share in shares)


def _hlg_to_light(signal: Colour) -> Colour:
    """Return an HLG signal's linear light on a display of 1,000 cd/m², whose system gamma is 1.2."""
    scene = [
        one**2 / 3 if one <= 0.5 else (math.exp((one - 0.55991073) / 0.17883277) + 0.28466892) / 12 for one in signal
    ]
    luminance = 0.2627 * scene[0] + 0.6780 * scene[1] + 0.0593 * scene[2]
    return tuple(one * luminance**0.2 * 1000 / _HDR_WHITE for one in scene)


_TO_LIGHT: dict[int, Callable[[Colour], Colour]] = {_PQ: _pq_to_light, _HLG: _hlg_to_light}


# White in floating point, and in 8, 10, 12, 14 and 16 bits. Cameras put all of these in 16-bit files without saying so.
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLED_SIDE = 256
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_high_depth_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def grey_in_stated_range(image: Image.Image) -> Image.Image:
    """Scale a grey picture to 8 bits as if it used its file's whole range."""
    samples = _as_floats(image)
    brightest = samples.getextrema()[1]
    assert isinstance(brightest, float)
    whites = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    return _scale_to_8_bits(samples, 0, next((white for white in whites if brightest <= white), brightest))


def grey_in_used_range(image: Image.Image) -> Image.Image:
    """Scale a grey picture to 8 bits by its samples' range, leaving out stray ones such as a sensor's hot pixels."""
    samples = _as_floats(image)
    few = samples.resize((_SAMPLED_SIDE, _SAMPLED_SIDE), Image.Resampling.NEAREST)
    values = sorted(filter(math.isfinite, array("f", few.tobytes()))) or [0.0]
    strays = len(values) // 1000
    black = min(values[strays], 0)
    return _scale_to_8_bits(samples, black, black + _white_for(values[-1 - strays] - black))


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


def _scale_to_8_bits(samples: Image.Image, black: float, white: float) -> Image.Image:
    gain = 255 / (white - black)
    return samples.point(lambda value: value * gain + (0.5 - black * gain)).convert("L")
