"""Stretching turns to fit their speech. Frames are repeated, never blended or dropped, so every box still holds."""

import html
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

WORDS_PER_SECOND = 2.7
# In scripts without spaces.
CHARACTERS_PER_WORD = 2.5
PAUSE_SECONDS = 0.3

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class SpokenLine:
    speaker: str
    text: str
    frames: tuple[int, int]


@dataclass(frozen=True)
class Timeline:
    # For each new frame, the old one that it shows.
    sources: list[int]
    # Each line's first and last new frame.
    frames: list[tuple[int, int]]


def seconds_by_word_count(text: str) -> float:
    words = len(_UNSPACED.sub(" ", text).split()) + len(_UNSPACED.findall(text)) / CHARACTERS_PER_WORD
    return words / WORDS_PER_SECOND


def stretch_turns(
    lines: Sequence[SpokenLine], seconds: Sequence[float], fps: float, keeps_gaps: bool = True
) -> Timeline:
    """Lengthen the turns that are shorter than their speech. None is shortened, so no walk is hurried."""
    sources: list[int] = []
    frames = []
    for line, length in zip(lines, seconds, strict=True):
        first, last = line.frames
        if keeps_gaps:
            sources += range(sources[-1] + 1 if sources else 0, first)
        had = last - first + 1
        count = max(had, math.ceil((length + PAUSE_SECONDS) * fps))
        frames.append((len(sources), len(sources) + count - 1))
        sources += (first + step * had // count for step in range(count))
    return Timeline(sources, frames)


def webvtt_captions(lines: Sequence[SpokenLine], timeline: Timeline, seconds: Sequence[float], fps: float) -> str:
    cues = []
    for number, (line, (first, _), length) in enumerate(zip(lines, timeline.frames, seconds, strict=True), 1):
        start = first / fps
        text = html.escape(" ".join(line.text.split()), quote=False)
        times = f"{_timestamp(start)} --> {_timestamp(start + length + PAUSE_SECONDS)}"
        cues.append(f"{number}\n{times}\n<v {line.speaker}>{text}\n")
    return "\n".join(["WEBVTT\n", *cues])


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
