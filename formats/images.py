"""Make a user's picture fit for the page: upright, sRGB, small enough, and free of metadata."""

import hashlib
import io
import warnings
from dataclasses import dataclass
from typing import Any

from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from formats.errors import FormatError
from formats.file_kinds import file_kind
from formats.image_colours import (
    colour_in_used_range,
    grey_in_stated_range,
    grey_in_used_range,
    is_high_depth_grey,
    to_srgb,
)

MAX_SIDE = 1600
MAX_PIXELS = 120_000_000

# Pillow's other formats are rarely photographs, and EPS would start Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif")
_TOO_LARGE = f"The image has more than {MAX_PIXELS // 10**6} megapixels. Scale it down."
_DAMAGED = "The image is damaged or cut short. Copy or export it again."
_EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NEARLY_WHITE, _BACKGROUND_FOR_WHITE = 240, "#606060"

# It sets a picture upright as it decodes, and resets the EXIF orientation so that it is not turned twice.
register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@dataclass(frozen=True, slots=True)
class PreparedImage:
    data: bytes
    """A JPEG."""
    width: int
    height: int
    content_hash: str
    """Of the upright pixels before scaling and colour profile, so metadata and container make no difference."""
    source_size: tuple[int, int]
    """Upright, before scaling."""


@dataclass(frozen=True, slots=True)
class _DecodedImage:
    """A decoded picture: upright, opaque and with eight bits a sample."""

    shown: Image.Image
    hashed: Image.Image
    info: dict[Any, Any]


def prepare_image(data: bytes) -> PreparedImage:
    picture = _read(data)
    image = to_srgb(_scaled(picture.shown), picture.info)
    image.info = {}  # Pillow would carry a comment over.
    out = io.BytesIO()
    image.save(out, "JPEG", quality=88, optimize=True)
    return PreparedImage(out.getvalue(), image.width, image.height, _hash(picture.hashed), picture.shown.size)


def as_displayed(data: bytes) -> Image.Image:
    """Return the RGB picture that a worker would be shown, which is what eye and gaze points refer to."""
    picture = _read(data)
    return to_srgb(_scaled(picture.shown), picture.info)


def _read(data: bytes) -> _DecodedImage:
    try:
        # Pillow warns of odd metadata, which is dropped, and of large sizes, which are checked here.
        with warnings.catch_warnings(action="ignore"):
            return _decode(data)
    except FormatError:
        raise
    except Image.DecompressionBombError as error:
        raise FormatError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise FormatError(_why_unknown(data)) from error
    except Exception as error:  # Each decoder has its own ways to fail.
        raise FormatError(_DAMAGED) from error


def _open(data: bytes) -> ImageFile.ImageFile:
    Image.init()
    image = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    if image.width * image.height > MAX_PIXELS:
        raise FormatError(_TOO_LARGE)
    return image


def _decode(data: bytes) -> _DecodedImage:
    source = _open(data)
    source.load()
    if is_high_depth_grey(source):
        stated, shown = grey_in_stated_range(source), grey_in_used_range(source)
    else:
        stated = _flatten(source, "white")
        levelled = colour_in_used_range(source, _open(data))
        shown = stated if levelled is source else _flatten(levelled, "white")
        if _is_white_drawing(levelled, shown):
            shown = _flatten(levelled, _BACKGROUND_FOR_WHITE)
    # Stored hashes must not depend on how a picture is made visible. But blank ones would all count as copies.
    hashed = shown if shown is stated or stated.getcolors(1) else stated
    if (turn := _exif_transpose(source)) is None:
        return _DecodedImage(shown, hashed, source.info)
    upright = shown.transpose(turn)
    return _DecodedImage(upright, upright if hashed is shown else hashed.transpose(turn), source.info)


def _why_unknown(data: bytes) -> str:
    if not data:
        return "The image file is empty."
    kind = file_kind(data)
    if kind == "an image":
        return (
            "The image is damaged or cut short, or of a rare kind such as floating-point colour. "
            "Export it again as a JPEG or PNG."
        )
    wanted = "Give a JPEG, HEIC, PNG, WebP, GIF, BMP, TIFF or AVIF."
    return f"The file is {kind or 'not an image that can be read'}. {wanted}"


def _exif_transpose(image: Image.Image) -> Image.Transpose | None:
    """Return the transpose that EXIF asks for. ImageOps.exif_transpose fails on some cameras' malformed tags."""
    try:
        return _EXIF_TRANSPOSES.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture with unreadable EXIF as it is stored.
        return None


def _flatten(image: Image.Image, ground: str) -> Image.Image:
    """Remove transparency. Grey and CMYK stay, since a colour profile may describe them."""
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, ground), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _is_white_drawing(image: Image.Image, on_white: Image.Image) -> bool:
    if not image.has_transparency_data or any(on_white.convert("L").histogram()[:_NEARLY_WHITE]):
        return False
    return image.convert("RGBA").getchannel("A").getbbox() is not None


def _hash(image: Image.Image) -> str:
    digest = hashlib.sha256(f"{image.width}x{image.height}\n".encode())
    for top in range(0, image.height, 256):  # In strips, to spare two more copies of a large picture.
        digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).convert("RGB").tobytes())
    return digest.hexdigest()


def _scaled(image: Image.Image) -> Image.Image:
    scale = MAX_SIDE / max(image.size)
    if scale >= 1:
        return image
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
