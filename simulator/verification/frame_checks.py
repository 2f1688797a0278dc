"""Checks the frames, the camera's path through the room, and the video's length."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simulator.pose import FPS
from simulator.shop import Box, Shop
from simulator.verification.dialog_under_test import DialogUnderTest

CLEARANCE = 0.2
RUG_HEIGHT = 0.05
# From one frame to the next. A step is under twice the clearance, so none can cross an obstacle unseen.
LONGEST_STEP = 0.3
WIDEST_SWING = 30
STANDING_ROOM = 0.3


def check_frames(case: DialogUnderTest) -> bool:
    """Return whether the other checks can rely on the frames."""
    sound, expected = True, 0
    for index, turn in enumerate(case.turns):
        (first, last), key = turn["frames"], turn["key_frame"]
        cause = f"its frames are {first} to {last}, but it should start at {expected}"
        sound &= case.expect(index, "frames", expected == first <= last, cause)
        sound &= case.expect(index, "frames", first <= key <= last, f"its key frame, {key}, is not one of its own")
        expected = last + 1
    cause = f"the turns fill {expected} frames, but there are {len(case.poses)} poses"
    return case.expect(None, "frames", 0 < expected == len(case.poses), cause) and sound


def check_motion(case: DialogUnderTest) -> None:
    poses = np.array(case.poses)
    change = np.diff(poses, axis=0, prepend=poses[:1])
    steps = np.linalg.norm(change[:, :3], axis=1)
    swings = np.abs((change[:, 3:] + 180) % 360 - 180).max(axis=1)
    room = _clearances(case.shop, poses[:, 0], poses[:, 1])
    for index, turn in enumerate(case.turns):
        first, last = turn["frames"]
        own = slice(first, last + 1)
        for changes, limit, unit in ((steps, LONGEST_STEP, "m"), (swings, WIDEST_SWING, "degrees")):
            frame = first + int(changes[own].argmax())
            cause = f"the camera jumps {changes[frame]:.2f} {unit} at frame {frame}"
            case.expect(index, "motion", changes[frame] <= limit, cause)
        if turn["phase"] == "static":
            strayed = np.linalg.norm(poses[own, :2] - poses[first, :2], axis=1).max()
            case.expect(index, "motion", strayed <= STANDING_ROOM, f"the camera moves {strayed:.2f} m while static")
        frame = first + int(room[own].argmin())
        cause = f"the camera is {room[frame]:.2f} m from a wall, fixture or object at frame {frame}"
        case.expect(index, "clearance", room[frame] >= CLEARANCE, cause)


def check_video(case: DialogUnderTest, path: Path) -> None:
    # Only a folder with videos needs the decoder.
    import av

    try:
        with av.open(str(path.absolute())) as file:
            stream = file.streams.video[0]
            frames, rate = sum(packet.size > 0 for packet in file.demux(stream)), stream.average_rate
    except (OSError, av.FFmpegError) as error:
        case.expect(None, "video", False, f"{path} cannot be read: {error.strerror}")
    else:
        cause = f"{path.name} has {frames} frames at {rate} a second, for {len(case.poses)} poses at {FPS}"
        case.expect(None, "video", (frames, rate) == (len(case.poses), FPS), cause)


def _clearances(shop: Shop, xs: NDArray[np.float64], ys: NDArray[np.float64]) -> NDArray[np.float64]:
    room = np.min([xs, ys, shop.room.width - xs, shop.room.depth - ys], axis=0)
    boxes: list[Box] = [*shop.objects, *(part for fixture in shop.fixtures for part in fixture.parts)]
    # Things stacked on one another share a footprint.
    footprints = {
        (*box.position[:2], *box.size[:2], box.yaw) for box in boxes if box.position[2] + box.size[2] >= RUG_HEIGHT
    }
    for x, y, width, depth, yaw in footprints:
        cos, sin = np.cos(np.radians(yaw)), np.sin(np.radians(yaw))
        across = np.abs((xs - x) * cos + (ys - y) * sin) - width / 2
        along = np.abs((ys - y) * cos - (xs - x) * sin) - depth / 2
        room = np.minimum(room, np.hypot(np.maximum(across, 0), np.maximum(along, 0)))
    return room
