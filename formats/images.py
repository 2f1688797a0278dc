"""Make a user's picture fit for the page: upright, sRGB, small enough, and free of metadata."""

import hashlib
import io
import warnings
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from formats.problems import FormatError
from formats.signatures import kind_of

MAX_SIDE = 1600
MAX_PIXELS = 120_000_000

# Pillow's other formats are rarely photographs, and EPS would start Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_TOO_LARGE = f"The image has more than {MAX_PIXELS // 10**6} megapixels. Scale it down."
_DAMAGED = "The image is damaged or cut short. Copy or export it again."
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, slots=True)
class PreparedImage:
    data: bytes
    """A JPEG."""
    width: int
    height: int
    content_hash: str
    """Of the upright pixels before scaling and colour profile, so metadata and container make no difference."""


def prepare_image(data: bytes) -> PreparedImage:
    image, profile = _read(data)
    content_hash = _hash(image)
    image = _to_srgb(_scaled(image), profile)
    image.info = {}  # Pillow would carry a comment over.
    out = io.BytesIO()
    image.save(out, "JPEG", quality=88, optimize=True)
    return PreparedImage(out.getvalue(), image.width, image.height, content_hash)


def as_displayed(data: bytes) -> Image.Image:
    """The RGB picture that a worker would be shown, which is what eye and gaze points refer to."""
    image, profile = _read(data)
    return _to_srgb(_scaled(image), profile)


def _read(data: bytes) -> tuple[Image.Image, bytes | None]:
    """Upright and opaque, with its colour profile."""
    try:
        # Pillow warns of odd metadata, which is dropped, and of large sizes, which are checked here.
        with warnings.catch_warnings(action="ignore"):
            source = _decode(data)
            profile = source.info.get("icc_profile")
            return _flatten(_upright(source)), profile
    except FormatError:
        raise
    except Image.DecompressionBombError as error:
        raise FormatError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise FormatError(_why_unknown(data)) from error
    except Exception as error:  # Each decoder has its own ways to fail.
        raise FormatError(_DAMAGED) from error


def _decode(data: bytes) -> Image.Image:
    Image.init()
    image = Image.open(io.BytesIO(data), formats=[name for name in _FORMATS if name in Image.OPEN])
    if image.width * image.height > MAX_PIXELS:
        raise FormatError(_TOO_LARGE)
    image.load()
    return image


def _why_unknown(data: bytes) -> str:
    if not data:
        return "The image file is empty."
    kind = kind_of(data)
    if kind == "an image":
        return _DAMAGED
    return f"The file is {kind or 'not an image that can be read'}. Give a JPEG, PNG, WebP, GIF, BMP, TIFF or AVIF."


def _upright(image: Image.Image) -> Image.Image:
    """Not ImageOps.exif_transpose, which rewrites the other tags and fails on some cameras' malformed ones."""
    try:
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture with unreadable EXIF as it is stored.
        turn = None
    return image if turn is None else image.transpose(turn)


def _flatten(image: Image.Image) -> Image.Image:
    """Eight bits a channel and no transparency. Grey and CMYK stay, since a colour profile may describe them."""
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
        deep = image.mode.startswith("I;16")
        image = (image.convert("I") if deep else image).convert("F")
        brightest = image.getextrema()[1]
        assert isinstance(brightest, float)
        white = 65535 if deep else next((top for top in (1, 255, 65535) if brightest <= top), brightest)
        return image.point(lambda value: value * (255 / white) + 0.5).convert("L")
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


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


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            return ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        except (ImageCms.PyCMSError, OSError, TypeError, ValueError):
            pass  # As browsers do, ignore a profile that is broken or meant for other channels.
    return image.convert("RGB")
