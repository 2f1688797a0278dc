"""The camera's pose in each frame, with the small unevenness of a person's head."""

import math
import random

from simulator.navigation.moves import Move, round_pose, wrap_degrees
from simulator.pose import FPS, Pose

_METRES_PER_SECOND, _DEGREES_PER_SECOND, _STRIDE = 0.9, 70.0, 0.65
_SWAY = 0.07


def standing_poses(pose: Pose, frames: int, rng: random.Random) -> list[Pose]:
    """Return poses, starting with `pose`, in which the gaze drifts off and comes back."""
    yaw, pitch, east, north = (rng.uniform(-most, most) for most in (2.5, 1.2, 0.02, 0.02))
    poses = []
    for frame in range(frames):
        out = math.sin(math.pi * frame / frames) ** 2
        loop = out * math.cos(math.pi * frame / frames)
        x, y = pose.x + east * out, pose.y + north * out
        poses.append(round_pose(x, y, pose.z, pose.yaw + yaw * out, pose.pitch + pitch * (out + loop)))
    return poses


def turning_poses(start: Pose, end: Pose, turn: float | None = None) -> list[Pose]:
    """Return the poses after `start`, up to `end`, of a turn on the spot, by default the shorter way."""
    turn = wrap_degrees(end.yaw - start.yaw) if turn is None else turn
    rise, lift = end.pitch - start.pitch, end.z - start.z
    if not (turn or rise or lift):
        return []
    frames = round(FPS * (0.4 + max(abs(turn), abs(rise) * 2, abs(lift) * 100) / _DEGREES_PER_SECOND))
    shares = (_smoothstep(frame / frames) for frame in range(1, frames))
    x, y, z, yaw, pitch = start
    return [*(round_pose(x, y, z + lift * share, yaw + turn * share, pitch + rise * share) for share in shares), end]


def move_poses(move: Move, rng: random.Random) -> list[Pose]:
    """Return the poses after the move's start, up to its exact end."""
    facing = move.end._replace(x=move.start.x, y=move.start.y)
    poses = turning_poses(move.start, facing, move.turn)
    if not move.metres:
        return poses
    frames = round(FPS * (0.5 + move.metres / _METRES_PER_SECOND))
    sway, glance = rng.uniform(-_SWAY, _SWAY) * min(move.metres, 1), rng.uniform(-3, 3)
    waves, phase = rng.uniform(0.15, 0.35) * move.metres, rng.uniform(0, math.tau)
    east, north = (move.end.x - facing.x) / move.metres, (move.end.y - facing.y) / move.metres
    for frame in range(1, frames):
        share = (frame / frames + _smoothstep(frame / frames)) / 2
        along, fade = share * move.metres, math.sin(math.pi * share)
        aside = sway * fade * math.sin(phase + math.tau * waves * share)
        x, y = facing.x + east * along + north * aside, facing.y + north * along - east * aside
        bob = 0.012 * fade * math.sin(math.tau * along / _STRIDE)
        yaw = facing.yaw + glance * fade * math.cos(phase + math.tau * waves * share)
        poses.append(round_pose(x, y, facing.z + bob, yaw, facing.pitch))
    return [*poses, move.end]


def _smoothstep(share: float) -> float:
    return share * share * (3 - 2 * share)
