"""Objects' bounding boxes in a dialog's frames, as JSON lines with `frame` or `frames`, `size` and `boxes`."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from formats.errors import FormatError, Problem
from formats.json_files import JsonLines
from formats.json_values import is_integer, is_number, quote_value


@dataclass(frozen=True, slots=True)
class FrameSpan:
    """Consecutive frames that have the same boxes."""

    first: int
    last: int
    size: Sequence[float]
    # By object id: x, y, width and height, in pixels from the top left.
    boxes: dict[str, Sequence[float]]


class FrameBoxes:
    def __init__(self, stretches: Iterable[FrameSpan] = ()) -> None:
        self.spans = sorted(stretches, key=lambda span: span.first)

    def at(self, frame: int) -> FrameSpan | None:
        place = bisect_right(self.spans, frame, key=lambda span: span.first) - 1
        return self.spans[place] if place >= 0 and frame <= self.spans[place].last else None

    def retimed(self, sources: Sequence[int]) -> "FrameBoxes":
        """Return the boxes for a video whose frame n shows the old frame `sources[n]`."""
        runs = groupby(enumerate(map(self.at, sources)), key=lambda pair: pair[1])
        spans = ((span, [frame for frame, _ in run]) for span, run in runs if span)
        return FrameBoxes(replace(span, first=frames[0], last=frames[-1]) for span, frames in spans)

    def as_lines(self) -> bytes:
        rows = ({"frames": [one.first, one.last], "size": one.size, "boxes": one.boxes} for one in self.spans)
        return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


def read_boxes(data: bytes, size: Sequence[float] | None = None) -> FrameBoxes:
    """Read a file of boxes. `size` is the picture's, for the lines that give none."""
    stretches = []
    for found in JsonLines(data) if data else ():
        if isinstance(found, Problem):
            raise FormatError(f"Line {found.line}: {found.cause}")
        line, row = found
        try:
            stretches.append(_read_span(row, size))
        except FormatError as error:
            raise FormatError(f"Line {line}: {error}") from None
    boxes = FrameBoxes(stretches)
    for one, following in pairwise(boxes.spans):
        if following.first <= one.last:
            raise FormatError(f"Frame {following.first} has two lines. Put all of a frame's boxes on one.")
    return boxes


def _read_span(row: object, usual_size: Sequence[float] | None) -> FrameSpan:
    if not isinstance(row, dict) or not isinstance(boxes := row.get("boxes"), dict):
        raise FormatError('It should be an object with "frame" and "boxes", which gives boxes by object id.')
    frames, size = row.get("frames") or [row.get("frame")] * 2, row.get("size") or usual_size
    if not (_are_numbers(frames, 2) and all(map(is_integer, frames)) and 0 <= frames[0] <= frames[1]):
        raise FormatError('It needs a "frame" of 0 or more, or "frames" as [first, last].')
    if size is None or not (_are_numbers(size, 2) and min(size) > 0):
        raise FormatError(f'"size" should be the picture\'s [width, height], not {quote_value(size)}.')
    for name, box in boxes.items():
        if not (name.isascii() and name.isdecimal() and len(name) < 10):
            raise FormatError(f"An object's id is a whole number, not {quote_value(name)}.")
        if not (_are_numbers(box, 4) and min(box[2:]) >= 0):
            raise FormatError(f"The box of object {name} should be [x, y, width, height], not {quote_value(box)}.")
    return FrameSpan(frames[0], frames[1], size, {str(int(name)): box for name, box in boxes.items()})


def _are_numbers(value: object, count: int) -> bool:
    return isinstance(value, list | tuple) and len(value) == count and all(map(is_number, value))
