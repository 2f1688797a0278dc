"""Convert a picture to sRGB, from the colour space that its ICC profile or its HEIF colour codes name."""

import io
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from PIL import Image, ImageCms, ImageFilter

# The codes are those of ITU-T H.273.
_BT2020, _DISPLAY_P3 = 9, 12
_PQ, _HLG = 16, 18
_TO_SRGB_PRIMARIES = {
    _BT2020: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    _DISPLAY_P3: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),
}
_SAME_PRIMARIES = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
# HDR's reference white, in cd/m². It becomes sRGB's white, as it does in videos.
_WHITE = 203

Colour = tuple[float, ...]


def to_srgb(image: Image.Image, info: Mapping[str, Any]) -> Image.Image:
    """`info` is what Pillow read of the picture's file."""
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
        return image.convert("RGB").filter(_table(primaries, transfer))
    return image.convert("RGB")


@cache
def _table(primaries: int, transfer: int) -> ImageFilter.Color3DLUT:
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
    return tuple(share ** (16384 / 2610) * 10_000 / _WHITE for share in shares)


def _hlg_to_light(signal: Colour) -> Colour:
    """As shown on a display of 1,000 cd/m², whose system gamma is 1.2."""
    scene = [
        one**2 / 3 if one <= 0.5 else (math.exp((one - 0.55991073) / 0.17883277) + 0.28466892) / 12 for one in signal
    ]
    luminance = 0.2627 * scene[0] + 0.6780 * scene[1] + 0.0593 * scene[2]
    return tuple(one * luminance**0.2 * 1000 / _WHITE for one in scene)


_TO_LIGHT: dict[int, Callable[[Colour], Colour]] = {_PQ: _pq_to_light, _HLG: _hlg_to_light}
