"""H.264 video that browsers play and seek in."""

from collections.abc import Callable, Sequence
from pathlib import Path

import av

from formats.h264 import add_h264, create_mp4, x264_options
from simulator.errors import SimulationError
from simulator.output import atomic_write
from simulator.pose import FPS, Pose
from simulator.render.camera import Camera
from simulator.render.downscaling import downscale

X264 = x264_options(FPS)


def write_video(
    camera: Camera, poses: Sequence[Pose], path: Path, on_frame: Callable[[int], object] | None = None
) -> None:
    """Write a frame for each pose, calling `on_frame` after each. An error leaves `path` as it was."""
    width, height = camera.size
    if width % 2 or height % 2:
        raise SimulationError(f"A video needs an even width and height, not {width}×{height}.")
    if not poses:
        raise SimulationError(f"{path} would have no frames.")
    try:
        with atomic_write(path) as draft, create_mp4(draft) as file:
            stream = add_h264(file, camera.size, FPS, X264)
            for index, pose in enumerate(poses):
                frame = downscale(camera.oversampled(pose), camera.size, "yuv420p")
                frame.pts = index
                file.mux(stream.encode(frame))
                if on_frame:
                    on_frame(index)
            file.mux(stream.encode())
    except (OSError, av.FFmpegError) as error:
        raise SimulationError(f"{path} could not be written: {error.strerror}.") from error
