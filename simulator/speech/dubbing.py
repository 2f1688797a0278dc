"""The final video of a dialog: its turns spoken, its frames stretched to fit, and captions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from formats.h264 import VideoTrackWriter, create_mp4, fitted_size
from simulator.errors import SimulationError
from simulator.pose import FPS, HEIGHT, WIDTH
from simulator.speech.timing import SpokenLine, Timeline, seconds_by_word_count, stretch_turns, webvtt_captions
from simulator.speech.voices import SAMPLE_RATE, Voice

VIDEO, CAPTIONS = "spoken.mp4", "captions.vtt"

_DARK = "#161d2b"


@dataclass(frozen=True)
class Dubbing:
    timeline: Timeline
    fps: float
    # Of each line's speech.
    seconds: list[float]


def dub(
    lines: Sequence[SpokenLine],
    pictures: Path | Sequence[Path],
    voices: Mapping[str, str],
    folder: Path,
    on_progress: Callable[[float], None],
) -> Dubbing:
    """Dub a video or stills. Without `voices`, the result is silent and timed by word count."""
    speakers = {speaker: Voice(name) for speaker, name in voices.items()}
    sounds = []
    for number, line in enumerate(lines if speakers else ()):
        on_progress(number / len(lines) / 2)
        sounds.append(speakers[line.speaker].say(line.text))
    seconds = [len(sound) / SAMPLE_RATE for sound in sounds] or [seconds_by_word_count(line.text) for line in lines]

    rate = _video_rate(pictures) if isinstance(pictures, Path) else Fraction(FPS)
    timeline = stretch_turns(lines, seconds, float(rate), keeps_gaps=isinstance(pictures, Path))
    if isinstance(pictures, Path):
        frames = _video_frames(pictures, timeline.sources)
    else:
        frames = _still_frames(pictures, timeline.sources)
    track = _sound_track(sounds, timeline, rate) if sounds else None
    _write_video(folder / VIDEO, frames, rate, track, lambda done: on_progress(0.5 + done / len(timeline.sources) / 2))
    (folder / CAPTIONS).write_text(
        webvtt_captions(lines, timeline, seconds, float(rate)), encoding="utf-8", newline="\n"
    )
    return Dubbing(timeline, float(rate), seconds)


def _sound_track(sounds: Sequence[NDArray[np.float32]], timeline: Timeline, rate: Fraction) -> NDArray[np.float32]:
    track = np.zeros(round(len(timeline.sources) / rate * SAMPLE_RATE), np.float32)
    for sound, (first, _) in zip(sounds, timeline.frames, strict=True):
        start = round(first / rate * SAMPLE_RATE)
        # Piper's peaks are at full scale, where AAC would clip.
        track[start : start + len(sound)] = 0.8 * sound
    return track


def _write_video(
    path: Path,
    frames: Iterator[av.VideoFrame],
    rate: Fraction,
    sound: NDArray[np.float32] | None,
    on_frame: Callable[[int], None],
) -> None:
    first = next(frames)
    with create_mp4(path) as file:
        pictures = VideoTrackWriter(file, fitted_size(first.width, first.height), rate)
        audio = None if sound is None else file.add_stream("aac", rate=SAMPLE_RATE, layout="mono")
        source, fitted = first, pictures.fit(first)
        for number, frame in enumerate(chain([first], frames)):
            if frame is not source:
                source, fitted = frame, pictures.fit(frame)
            pictures.add(fitted)
            if audio and sound is not None:
                start, end = (round(at / rate * SAMPLE_RATE) for at in (number, number + 1))
                piece = av.AudioFrame.from_ndarray(sound[None, start:end], format="fltp", layout="mono")
                piece.sample_rate, piece.pts, piece.time_base = SAMPLE_RATE, start, Fraction(1, SAMPLE_RATE)
                file.mux(audio.encode(piece))
            on_frame(number)
        pictures.finish()
        if audio:
            file.mux(audio.encode())


def _video_rate(path: Path) -> Fraction:
    with av.open(str(path)) as file:
        return Fraction(file.streams.video[0].average_rate or FPS)


def _video_frames(path: Path, wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
    """Yield the wanted frames. A repeated frame is the same object."""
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


def _still_frames(paths: Sequence[Path], wanted: Sequence[int]) -> Iterator[av.VideoFrame]:
    """Yield the wanted stills, padded to the first one's shape, or dark frames if there are none."""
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
