"""Reduces a drawing to its final size, which smooths its edges, and converts its colours in the same pass."""

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from simulator.render.offscreen import LOCK

# Kept, because it works out its filters again whenever a size or format changes.
_SCALER = VideoReformatter()


def downscale(drawing: NDArray[np.uint8], size: tuple[int, int], format: str) -> av.VideoFrame:
    frame = av.VideoFrame.from_numpy_buffer(drawing, format="bgra")
    with LOCK:
        if format == "rgb24":
            sharp = Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
            return _SCALER.reformat(frame, *size, format, interpolation=sharp, threads=1)
        video = Colorspace.ITU709, Interpolation.AREA
        return _SCALER.reformat(frame, *size, format, None, *video, dst_color_range=ColorRange.MPEG, threads=1)
