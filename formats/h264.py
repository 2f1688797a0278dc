"""The one form of H.264 that Deixis writes. This needs av and numpy, so import it late."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from av.filter import Graph
from av.video.frame import PictureType
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

# The height allows a phone's upright picture at the full width.
MAX_WIDTH, MAX_HEIGHT = 1280, 2304

_UNTAGGED = 2  # AVCOL_SPC_UNSPECIFIED
_USUAL_PRIMARIES = (ColorPrimaries.BT709, ColorPrimaries.UNSPECIFIED)
# Browsers show all the other curves as sRGB's.
_OWN_CURVES = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67, ColorTrc.LINEAR, ColorTrc.GAMMA28, ColorTrc.SMPTE428)


class Orientation(NamedTuple):
    """The steps, in order, that set a stored picture upright."""

    swap_axes: bool = False
    flip_across: bool = False
    flip_down: bool = False


UPRIGHT = Orientation()


def x264_options(rate: Fraction | int) -> dict[str, str]:
    """Return options for a key frame each second and no frames out of order, so that seeking is quick and exact."""
    return {"preset": "veryfast", "crf": "23", "g": str(max(1, round(rate))), "bf": "0", "sc_threshold": "0"}


def create_mp4(path: Path) -> OutputContainer:
    return av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"})


def add_h264(
    file: OutputContainer, size: tuple[int, int], rate: Fraction | int, options: dict[str, str]
) -> av.VideoStream:
    stream = file.add_stream("libx264", rate=rate, options=options)
    stream.width, stream.height = size
    stream.pix_fmt = "yuv420p"
    codec = stream.codec_context
    codec.thread_count = 1
    codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
    codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1
    return stream


def fitted_size(width: Fraction | int, height: Fraction | int) -> tuple[int, int]:
    scale = min(1, MAX_WIDTH / width, MAX_HEIGHT / height)
    return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


def orientation_of(frame: av.VideoFrame) -> Orientation:
    """Read a frame's orientation from its display matrix, since `frame.rotation` cannot tell of a mirrored picture."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)


def is_srgb(frame: av.VideoFrame) -> bool:
    """Whether a frame's RGB values can be taken for sRGB."""
    return frame.color_primaries in _USUAL_PRIMARIES and frame.color_trc not in _OWN_CURVES


class VideoTrackWriter:
    """Encodes frames of any size, colour space and time as one track with a constant rate."""

    def __init__(self, file: OutputContainer, size: tuple[int, int], rate: Fraction) -> None:
        self._file, self._size, self._rate = file, size, rate
        self._stream = add_h264(file, size, rate, x264_options(rate))
        self._filters: list[tuple[str, str]] = []
        self._graph = Graph()
        self.frames = 0

    def fit(self, frame: av.VideoFrame, orientation: Orientation = UPRIGHT) -> av.VideoFrame:
        filters = _fitting_filters(frame, self._size, orientation)
        # Preparing to convert HDR takes about a second, so the graph is kept while frames are alike.
        if filters != self._filters:
            self._filters, self._graph = filters, _graph_of(filters)
        self._graph.vpush(frame)
        return self._graph.vpull()

    def add(self, fitted: av.VideoFrame) -> None:
        # A decoded frame remembers its type, which the encoder would obey.
        fitted.pict_type = PictureType.NONE
        fitted.pts, fitted.duration, fitted.time_base = self.frames, 1, 1 / self._rate
        self._file.mux(self._stream.encode(fitted))
        self.frames += 1

    def finish(self) -> None:
        self._file.mux(self._stream.encode())


def _fitting_filters(frame: av.VideoFrame, size: tuple[int, int], orientation: Orientation) -> list[tuple[str, str]]:
    """Return the FFmpeg filters, with their arguments, that make a frame upright sRGB of the given size."""
    width, height = size[::-1] if orientation.swap_axes else size
    # Players take an untagged HD picture for BT.709, where FFmpeg would take it for BT.601.
    untagged_hd = frame.colorspace == _UNTAGGED and min(frame.width, frame.height) >= 720
    source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/1"
    scale = {
        "w": width,
        "h": height,
        "flags": "bicubic+accurate_rnd+full_chroma_int",
        "in_color_matrix": "bt709" if untagged_hd else "auto",
        "in_transfer": frame.color_trc if frame.color_trc in _OWN_CURVES else "iec61966-2-1",
        "out_color_matrix": "bt709",
        "out_range": "limited",
        "out_primaries": "bt709",
        "out_transfer": "iec61966-2-1",
        # HDR's reference white becomes white. The perceptual intent would darken everything to keep the highlights.
        "intent": "relative_colorimetric",
    }
    filters = [
        ("buffer", f"{source}:colorspace={frame.colorspace}:range={frame.color_range}"),
        ("scale", ":".join(f"{name}={value}" for name, value in scale.items())),
        ("format", "yuv420p"),
    ]
    if orientation.swap_axes:
        filters.append(("transpose", "cclock_flip"))
    if orientation.flip_across:
        filters.append(("hflip", ""))
    if orientation.flip_down:
        filters.append(("vflip", ""))
    return [*filters, ("setsar", "1"), ("buffersink", "")]


def _graph_of(filters: list[tuple[str, str]]) -> Graph:
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(*(graph.add(name, arguments or None) for name, arguments in filters)).configure()
    return graph
