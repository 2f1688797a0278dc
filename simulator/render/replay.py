"""Rebuilds boxes and video from a dialog's stored poses and shop."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from formats.frame_boxes import FrameBoxes, FrameSpan
from simulator.errors import SimulationError, report_os_errors
from simulator.pose import HEIGHT, WIDTH, Pose
from simulator.render.bounding_boxes import PixelBox
from simulator.render.camera import Camera
from simulator.shop import read_shop

_VIDEO_SHARE = 0.8


def find_dialog(path: Path, dialog_id: str) -> dict[str, Any]:
    with report_os_errors(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip() and (dialog := json.loads(line))["id"] == dialog_id:
                    return dict(dialog)
            except (ValueError, KeyError, TypeError) as error:
                raise SimulationError(f"{path}, line {number} is not a dialog in JSON, with an id.") from error
    raise SimulationError(f"{path} has no dialog with the id {dialog_id!r}.")


def frame_boxes(
    folder: Path,
    dialog: Mapping[str, Any],
    frames: Iterable[int] | None = None,
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Iterator[dict[int, PixelBox]]:
    """Yield the boxes of these frames, or of all. `folder` is where the dialog's file is."""
    try:
        shop_file, poses_file = folder / dialog["shop"], folder / dialog["media"]["poses"]
    except (KeyError, TypeError) as error:
        raise SimulationError(f"Dialog {dialog.get('id')} names no shop and poses, so it has no frames.") from error
    poses = read_poses(poses_file)
    frames = range(len(poses)) if frames is None else list(frames)
    for frame in frames:
        if not 0 <= frame < len(poses):
            raise SimulationError(f"Dialog {dialog.get('id')} has frames 0 to {len(poses) - 1}, and no frame {frame}.")
    with Camera(read_shop(shop_file), size) as camera:
        for frame in frames:
            yield camera.boxes(poses[frame])


def read_poses(path: Path) -> list[Pose]:
    try:
        rows = np.array(json.loads(path.read_bytes())["poses"], float)
    except OSError as error:
        raise SimulationError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise SimulationError(f"{path} is not a file of poses: {type(error).__name__}: {error}") from error
    if rows.shape[1:] != (len(Pose._fields),) or not np.isfinite(rows).all():
        raise SimulationError(f"{path} is not a file of poses: each must be five numbers.")
    return [Pose(*row) for row in rows.tolist()]


def render_walk(
    shop: Path, poses: Path, boxes: Path, video: Path | None, on_progress: Callable[[float], None] = lambda share: None
) -> int:
    """Read `shop` and `poses`, write `boxes` and `video`, and return the number of frames."""
    walk, share = read_poses(poses), _VIDEO_SHARE if video else 0
    spans = []
    with Camera(read_shop(shop)) as camera:
        if video:
            # Imported late, since boxes need no FFmpeg.
            from simulator.render.video import write_video

            write_video(camera, walk, video, lambda frame: on_progress(share * frame / len(walk)))
        for frame, pose in enumerate(walk):
            on_progress(share + (1 - share) * frame / len(walk))
            seen = camera.boxes(pose).items()
            spans.append(FrameSpan(frame, frame, camera.size, {str(one): box for one, box in seen}))
    boxes.write_bytes(FrameBoxes(spans).as_lines())
    return len(walk)
