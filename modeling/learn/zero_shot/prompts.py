"""What passes between a run and whatever answers it: a prompt with its picture, and the interface of a responder."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from PIL import Image, ImageDraw

from modeling.learn.picture_files import open_picture, picture_bytes
from modeling.learn.selection.questions import VisualContext

_LONGEST_SIDE = 1024
# The radii of the marks and the width of their lines, as shares of the picture's longer side.
_GAZE_RADIUS, _EYE_RADIUS, _LINE_WIDTH = 0.06, 0.012, 0.008


@dataclass(frozen=True)
class Prompt:
    """One message to a model. Whatever points its view has are drawn into the picture."""

    text: str
    view: VisualContext | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of all that the model is shown, which does not depend on where the picture lies."""
        view = self.view and (
            hashlib.sha256(picture_bytes(self.view.picture)).hexdigest(),
            self.view.eye,
            self.view.gaze,
        )
        return hashlib.sha256(ascii((self.text, view)).encode()).hexdigest()

    def picture(self) -> Image.Image | None:
        """Return the picture as the model is to see it: upright, in RGB, of a bounded size and without metadata."""
        if not self.view:
            return None
        picture = open_picture(self.view.picture)
        picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        picture.info.clear()
        _draw_gaze(picture, self.view)
        return picture


class Responder(Protocol):
    """Something that answers prompts, such as a model in this process."""

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, str | None]]:
        """Yield each prompt with its reply as soon as that is known, in any order, or raise RunError.

        None stands for a reply that was lost. The run stores a reply before it asks for the next, and passes only the
        prompts that have none yet.
        """

    def details(self) -> dict[str, Any]:
        """Return what the run records of how it was answered, such as `hardware`, `versions` and `warnings`."""


def _draw_gaze(picture: Image.Image, view: VisualContext) -> None:
    """Draw a red ring around the gaze point, and a line to its edge from a dot on the eyes."""
    if not view.gaze:
        return
    draw, side = ImageDraw.Draw(picture), max(picture.size)
    width, radius = max(round(side * _LINE_WIDTH), 1), side * _GAZE_RADIUS
    gaze = complex(view.gaze[0] * picture.width, view.gaze[1] * picture.height)
    draw.circle((gaze.real, gaze.imag), radius, outline="red", width=width)
    if view.eye:
        eye = complex(view.eye[0] * picture.width, view.eye[1] * picture.height)
        draw.circle((eye.real, eye.imag), side * _EYE_RADIUS, fill="red")
        if (distance := abs(eye - gaze)) > radius:
            # The line stops at the ring, so as not to hide the thing that is looked at.
            end = gaze + (eye - gaze) * radius / distance
            draw.line((eye.real, eye.imag, end.real, end.imag), fill="red", width=width)
