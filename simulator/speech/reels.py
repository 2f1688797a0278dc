"""A dialog's pictures, by frame number."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps

from simulator.errors import SimulationError
from simulator.pose import FPS, HEIGHT, WIDTH

_DARK = "#161d2b"


def video_rate(path: Path) -> Fraction:
    with av.open(str(path)) as file:
        return Fraction(file.streams.video[0].average_rate or FPS)


def video_frames(path: Path, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
    """The same object again where a frame is repeated."""
    place = 0
    while place < len(wanted):
        # From the start again whenever a turn goes back to earlier frames.
        with av.open(str(path)) as file:
            for number, frame in enumerate(file.decode(video=0)):
                while place < len(wanted) and wanted[place] == number:
                    yield frame
                    place += 1
                if place == len(wanted) or wanted[place] < number:
                    break
            else:
                raise SimulationError(f"The video has no frame {wanted[place]}.")


def still_frames(paths: Sequence[Path], wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
    """A still of another shape than the first gets dark bars. Without any stills, the picture is dark."""
    size = WIDTH, HEIGHT
    if paths:
        with Image.open(paths[0]) as first:
            size = first.size
    shown, frame = None, av.VideoFrame.from_image(Image.new("RGB", size, _DARK))
    for number in wanted:
        if paths and number != shown:
            with Image.open(paths[number]) as image:
                shown, frame = number, av.VideoFrame.from_image(ImageOps.pad(image.convert("RGB"), size, color=_DARK))
        yield frame
