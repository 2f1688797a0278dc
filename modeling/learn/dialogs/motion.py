"""How the camera moves from each frame to the next, from pixels or from poses."""

import json
import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from modeling.learn.dialogs.scenes import Scene, media_bytes

GREY_SIZE = (160, 90)
# The first is the turn, in degrees to the left. The rest tell walking from standing.
MOTION_WIDTH = 6
# A wrong guess at the field of view only scales the turn, and training calibrates that.
_FIELD_OF_VIEW, _COLUMNS, _ROWS, _MOST_SHIFT = 80, 80, 36, 14


def seen_motion(frames: Tensor) -> Tensor:
    """(frames, height, width) in grey, to (frames - 1, MOTION_WIDTH)."""
    views = _on_cylinder(frames)
    before, after = views[:-1], views[1:]
    # Small shifts come first, so that they win a tie on a blank wall.
    shifts = sorted(range(-_MOST_SHIFT, _MOST_SHIFT + 1), key=abs)
    middle = before[..., _MOST_SHIFT:-_MOST_SHIFT]  # (pairs, rows, columns)
    windows = after.unfold(2, middle.shape[2], 1)  # (pairs, rows, shifts, columns)
    costs = torch.stack([(windows[:, :, _MOST_SHIFT + one] - middle).abs().mean((1, 2)) for one in shifts], dim=1)
    shift = torch.tensor(shifts)[costs.argmin(1)]
    aligned = windows[torch.arange(len(shift)), :, _MOST_SHIFT + shift]
    (across, down, zoom), left_over = _fit_flow(middle, aligned)
    turn = (shift + across.clamp(-1, 1)) * _FIELD_OF_VIEW / _COLUMNS
    sizes = [(one + 1e-4).log() for one in (costs[:, 0], left_over, middle.diff(dim=2).abs().mean((1, 2)))]
    return torch.stack([turn, down.clamp(-3, 3), (zoom * 50).clamp(-3, 3), *sizes], dim=1)


def _on_cylinder(frames: Tensor) -> Tensor:
    """There a turn moves every column alike: (frames, _ROWS, _COLUMNS)."""
    half = math.radians(_FIELD_OF_VIEW / 2)
    angles, heights = torch.linspace(-half, half, _COLUMNS), torch.linspace(-1, 1, _ROWS)[:, None] * math.cos(half)
    grid = torch.stack([(angles.tan() / math.tan(half)).expand(_ROWS, -1), heights / angles.cos()], dim=-1)
    smooth = avg_pool2d(frames[:, None] / 255, 4, stride=1)
    return grid_sample(smooth, grid.expand(len(frames), -1, -1, -1), align_corners=True)[:, 0]


def _fit_flow(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """One Lucas–Kanade step for a shift and a zoom: (3, pairs), and the difference that they leave."""
    down, across = torch.gradient((before + after) / 2, dim=(1, 2))
    ys, xs = (torch.arange(size) - (size - 1) / 2 for size in before.shape[1:])
    slopes = torch.stack([across, down, across * xs + down * ys[:, None]], dim=-1).flatten(1, 2)  # (pairs, pixels, 3)
    change = (before - after).flatten(1)[..., None]
    flow = torch.linalg.solve(slopes.mT @ slopes + 1e-3 * torch.eye(3), slopes.mT @ change)
    return flow[..., 0].T, (change - slopes @ flow).abs().mean((1, 2))


def posed_motion(scene: Scene) -> Tensor:
    """(frames, MOTION_WIDTH). A row is the step into its frame."""
    poses = torch.tensor(json.loads(media_bytes(scene.poses))["poses"] if scene.poses else [[0.0] * 5]).float()
    steps, motion = poses.diff(dim=0, prepend=poses[:1]), torch.zeros(len(poses), MOTION_WIDTH)
    motion[:, 0], motion[:, 2] = (steps[:, 3] + 180) % 360 - 180, steps[:, :2].norm(dim=1) * 10
    return motion
