"""Make a user's video fit for the page: an MP4 in which every browser finds frame n at n / fps."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from formats.errors import FormatError
from formats.file_kinds import file_kind

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

MAX_PIXELS = 4096 * 2304
MAX_FRAMES = 54_000
MIN_FPS, MAX_FPS = 1, 240

# Other demuxers, such as those of playlists, open whatever files and addresses their input names.
_ONLY_THESE_BYTES = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}
# Twice the limit, since decoders count their padding. It stops a picture that outgrows its header.
_DECODING = {"max_pixels": str(2 * MAX_PIXELS)}
_PLAIN_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "language", "handler_name", "vendor_id"}
_PLAIN_PROFILES = ("Constrained Baseline", "Baseline", "Main", "High")
_DAMAGED = "The video is damaged or cut short. Copy or export it again."
_WANTED = "Give an MP4, MOV, WebM, MKV or AVI video."


@dataclass(frozen=True)
class PreparedVideo:
    data: bytes
    """An MP4."""
    width: int
    """Of the upright source, in whose pixels users give boxes. The MP4's picture may have another size."""
    height: int
    frames: int
    fps: float


@dataclass(frozen=True)
class _Timing:
    frames: int
    rate: Fraction
    seeks_exactly: bool


def prepare_video(data: bytes, on_progress: Callable[[float], None] = lambda share: None) -> PreparedVideo:
    try:
        import av

        from formats.h264 import UPRIGHT, fitted_size, is_srgb, orientation_of
    except ImportError as error:
        raise FormatError(
            f"Videos need the simulate or the speech extra ({error.name} is missing): "
            'pip install "/path/to/deixis[speech]"'
        ) from error
    _check_kind_and_length(data)
    try:
        with _open(data) as (file, stream):
            timing = _timing(file, stream)
        with _open(data) as (file, stream):
            frames = _decode(file, stream)
            first = next(frames, None)
            if first is None:
                raise FormatError(_DAMAGED)
            orientation = orientation_of(first)
            size = first.width, first.height
            shape = Fraction(first.width * (stream.sample_aspect_ratio or 1)), Fraction(first.height)
            if orientation.swap_axes:
                size, shape = size[::-1], shape[::-1]
            fitted = fitted_size(*shape)
            plain = orientation == UPRIGHT and size == shape == fitted and is_srgb(first)
            if plain and timing.seeks_exactly and _is_plain_mp4(data, file, first):
                count = timing.frames
            else:
                data, count = _encode(chain([first], frames), fitted, timing, on_progress)
    except av.error.NotImplementedError as error:
        raise FormatError("The video's colour space cannot be converted. Export it as H.264 in BT.709.") from error
    except av.FFmpegError as error:
        raise FormatError(_DAMAGED) from error
    on_progress(1)
    return PreparedVideo(data, *size, count, float(timing.rate))


def _check_kind_and_length(data: bytes) -> None:
    if not data:
        raise FormatError("The video file is empty.")
    kind = file_kind(data)
    if kind not in (None, "a video"):
        raise FormatError(f"The file is {kind}. {_WANTED}")
    # FFmpeg would read what is there without complaint.
    if _declared_length(data) > len(data):
        raise FormatError(_DAMAGED)


def _declared_length(data: bytes) -> int:
    if data.startswith(b"RIFF"):
        return 8 + int.from_bytes(data[4:8], "little") if data[8:12] == b"AVI " else 0
    if data.startswith(b"\x1a\x45\xdf\xa3"):
        _, _, segment = data[:256].partition(b"\x18\x53\x80\x67")
        width = 9 - int.from_bytes(segment[:1]).bit_length()
        unknown = (1 << 7 * width) - 1  # What a live recording declares.
        length = int.from_bytes(segment[:width]) & unknown
        return 0 if length == unknown else len(data[:256]) - len(segment) + width + length
    return max((end for name, end in _mp4_boxes(data) if name in (b"moov", b"moof", b"mdat")), default=0)


def _mp4_boxes(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield the name and the end of each outermost box of an MP4."""
    start = 0
    while start + 8 <= len(data):
        length = int.from_bytes(data[start : start + 4]) or len(data) - start
        if length == 1:
            length = int.from_bytes(data[start + 8 : start + 16])
        if length < 8:
            return
        yield data[start + 4 : start + 8], start + length
        start += length


@contextmanager
def _open(data: bytes) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    import av

    try:
        file = av.open(
            io.BytesIO(data), "r", options=_DECODING, container_options=_ONLY_THESE_BYTES, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        raise FormatError(
            _DAMAGED if file_kind(data) else f"The file is not a video that can be read. {_WANTED}"
        ) from error
    with file:
        cover = av.stream.Disposition.attached_pic
        stream = next((one for one in file.streams.video if not one.disposition & cover), None)
        if stream is None:
            raise FormatError(f"The file has sound but no picture. {_WANTED}" if file.streams.audio else _DAMAGED)
        if stream.codec_context is None:
            raise FormatError("The video's codec cannot be read. Export it as H.264.")
        _check_size(stream.width, stream.height)
        stream.codec_context.options = dict(_DECODING)
        stream.codec_context.thread_count = 1
        yield file, stream


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise FormatError(f"The video is {width}×{height}, which is more pixels than 4096×2304. Scale it down.")


def _timing(file: InputContainer, stream: av.VideoStream) -> _Timing:
    """Read a stream's frame count and rate from its packets, without decoding them."""
    times: list[int] = []
    keys: list[int] = []
    in_order = True
    for packet in file.demux(stream):
        if not packet.size:
            continue
        in_order = in_order and packet.pts == packet.dts and not packet.is_discard
        if packet.is_discard:  # Trimmed away in an editor, and kept only to decode what follows.
            continue
        if packet.is_keyframe:
            keys.append(len(times))
        times.append((packet.dts or 0) if packet.pts is None else packet.pts)
        if len(times) > MAX_FRAMES:
            raise FormatError(f"The video has more than {MAX_FRAMES:,} frames. Cut it, or lower its frame rate.")
    if not times or not stream.time_base:
        raise FormatError(_DAMAGED)
    rate = _rate(stream, len(times) - 1, max(times) - min(times), stream.time_base)
    step = 1 / (rate * stream.time_base)
    steady = in_order and all(time == index * step for index, time in enumerate(times))
    keyed = keys[:1] == [0] and all(later - key <= rate + 1 for key, later in pairwise([*keys, len(times)]))
    return _Timing(len(times), rate, steady and keyed)


def _rate(stream: av.VideoStream, steps: int, ticks: int, tick: Fraction) -> Fraction:
    """Return the stated frame rate if the timestamps, which may be rounded, bear it out. Otherwise return
    their mean.
    """
    stated = [rate for rate in (stream.guessed_rate, stream.average_rate) if rate]
    mean = steps / (ticks * tick) if ticks else next(iter(stated), Fraction(MIN_FPS))
    rate = next((rate for rate in stated if abs(steps / (rate * tick) - ticks) <= 1), mean)
    return min(max(rate, Fraction(MIN_FPS)), Fraction(MAX_FPS)).limit_denominator(1001)


def _is_plain_mp4(data: bytes, file: InputContainer, first: av.VideoFrame) -> bool:
    codec = file.streams.video[0].codec_context
    return (
        [name for name, _ in _mp4_boxes(data) if name != b"free"] == [b"ftyp", b"moov", b"mdat"]
        and file.metadata.get("major_brand") in ("isom", "mp41", "mp42", "avc1")
        and len(file.streams) == 1
        and {*file.metadata, *file.streams[0].metadata} <= _PLAIN_TAGS
        and (codec.name, first.format.name) == ("h264", "yuv420p")
        and codec.profile in _PLAIN_PROFILES
        and not (codec.has_b_frames or first.interlaced_frame)
    )


def _decode(file: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for frame in file.decode(stream):
        if frame.is_corrupt:
            raise FormatError(_DAMAGED)
        _check_size(frame.width, frame.height)
        yield frame


def _encode(
    frames: Iterator[av.VideoFrame], size: tuple[int, int], timing: _Timing, on_progress: Callable[[float], None]
) -> tuple[bytes, int]:
    from formats.h264 import VideoTrackWriter, create_mp4, orientation_of

    # On disk, because FFmpeg opens the file again by name to move its index to the front.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        with create_mp4(path) as file:
            track = VideoTrackWriter(file, size, timing.rate)
            for frame in frames:
                track.add(track.fit(frame, orientation_of(frame)))
                on_progress(min(1, track.frames / timing.frames))
            track.finish()
        return path.read_bytes(), track.frames


def decode_frames(data: bytes) -> Iterator[av.VideoFrame]:
    """Yield the frames of a video that `prepare_video` or the simulator made."""
    import av

    try:
        with _open(data) as (file, stream):
            yield from _decode(file, stream)
    except av.FFmpegError as error:
        raise FormatError(_DAMAGED) from error


def frame_rate(data: bytes) -> float:
    with _open(data) as (file, stream):
        return float(_timing(file, stream).rate)
