"""Reading a run's picture files. It imports no torch, since a run through an endpoint has none."""

from pathlib import Path

from PIL import Image

from formats.errors import FormatError
from formats.images import as_displayed
from modeling.learn.errors import RunError


def picture_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RunError(
            f"The picture {path.name} cannot be read: {error.strerror}. Download the release with its pictures, or "
            "choose the inputs U."
        ) from error


def open_picture(path: Path) -> Image.Image:
    try:
        return as_displayed(picture_bytes(path))
    except FormatError as error:
        raise RunError(f"The picture {path.name} cannot be read. {error}") from error
