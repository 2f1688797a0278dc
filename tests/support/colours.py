"""Known sRGB colours, and their values in the colour spaces that phones record in, from the standards' formulas."""

import struct

import numpy as np
from PIL import ImageCms

COLOURS = [(220, 30, 30), (60, 160, 70), (40, 60, 200), (240, 200, 60), (255, 255, 255), (128, 128, 128)]
# By their codes in ITU-T H.273, from linear sRGB.
PRIMARIES = {
    1: np.eye(3),
    9: np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]),
    12: np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]),
}
PQ, HLG = 16, 18


def stripes(primaries=1, transfer=13, size=(96, 32)):
    """Return COLOURS side by side, as an array of signals from 0 to 1. White is HDR's reference white."""
    srgb = np.array(COLOURS) / 255
    light = ((srgb + 0.055) / 1.055) ** 2.4 @ PRIMARIES[primaries].T
    if transfer == PQ:
        power = (light * 203 / 10_000) ** (2610 / 16384)
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    elif transfer == HLG:
        shown = light * 203 / 1000
        scene = shown / (shown @ [0.2627, 0.6780, 0.0593])[:, None] ** (1 / 6)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    else:
        signal = 1.055 * light ** (1 / 2.4) - 0.055
    return np.tile(signal.clip(0, 1).repeat(size[0] // len(COLOURS), axis=0), (size[1], 1, 1))


def error_of(image):
    """Return the largest difference between a picture of the stripes and COLOURS."""
    middles = [(int((at + 0.5) * image.width / len(COLOURS)), image.height // 2) for at in range(len(COLOURS))]
    return np.abs(np.array([image.getpixel(middle) for middle in middles]) - COLOURS).max()


def display_p3_profile():
    """Return sRGB's ICC profile with Display P3's primaries in it."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, xyz in [
        (b"rXYZ", (0.5151, 0.2412, -0.0011)),
        (b"gXYZ", (0.2920, 0.6922, 0.0419)),
        (b"bXYZ", (0.1571, 0.0666, 0.7841)),
    ]:
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(profile)
