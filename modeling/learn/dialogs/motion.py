"""How the camera moves between frames, from pixels or poses, and whether that motion follows an instruction."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, binary_cross_entropy_with_logits, grid_sample, smooth_l1_loss

from modeling.learn.dialogs.base_model import fit_small_module
from modeling.learn.dialogs.examples import Example, TurnContext, balanced_instructions
from modeling.learn.dialogs.scenes import DialogScene, media_bytes
from modeling.learn.dialogs.state_metrics import State

GREY_SIZE = (160, 90)
# The first is the turn, in degrees to the left. The rest tell walking from standing.
MOTION_WIDTH = 6
# A wrong guess at the field of view only scales the turn, and training calibrates that.
_FIELD_OF_VIEW, _COLUMNS, _ROWS, _MAX_SHIFT = 80, 80, 36, 14
_DEGREES = {"slightly": 45, "sharply": 135}
_TURNS = {"left": 1, "right": -1}


def motion_from_frames(frames: Tensor) -> Tensor:
    """Map (frames, height, width) in grey to (frames - 1, MOTION_WIDTH)."""
    views = _on_cylinder(frames)
    before, after = views[:-1], views[1:]
    # Small shifts come first, so that they win a tie on a blank wall.
    shifts = sorted(range(-_MAX_SHIFT, _MAX_SHIFT + 1), key=abs)
    middle = before[..., _MAX_SHIFT:-_MAX_SHIFT]  # (pairs, rows, columns)
    windows = after.unfold(2, middle.shape[2], 1)  # (pairs, rows, shifts, columns)
    costs = torch.stack([(windows[:, :, _MAX_SHIFT + one] - middle).abs().mean((1, 2)) for one in shifts], dim=1)
    shift = torch.tensor(shifts)[costs.argmin(1)]
    aligned = windows[torch.arange(len(shift)), :, _MAX_SHIFT + shift]
    (across, down, zoom), left_over = _fit_flow(middle, aligned)
    turn = (shift + across.clamp(-1, 1)) * _FIELD_OF_VIEW / _COLUMNS
    sizes = [(one + 1e-4).log() for one in (costs[:, 0], left_over, middle.diff(dim=2).abs().mean((1, 2)))]
    return torch.stack([turn, down.clamp(-3, 3), (zoom * 50).clamp(-3, 3), *sizes], dim=1)


def _on_cylinder(frames: Tensor) -> Tensor:
    """Project the frames onto a cylinder, where a turn moves every column alike: (frames, _ROWS, _COLUMNS)."""
    half = math.radians(_FIELD_OF_VIEW / 2)
    angles, heights = torch.linspace(-half, half, _COLUMNS), torch.linspace(-1, 1, _ROWS)[:, None] * math.cos(half)
    grid = torch.stack([(angles.tan() / math.tan(half)).expand(_ROWS, -1), heights / angles.cos()], dim=-1)
    smooth = avg_pool2d(frames[:, None] / 255, 4, stride=1)
    return grid_sample(smooth, grid.expand(len(frames), -1, -1, -1), align_corners=True)[:, 0]


def _fit_flow(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """Take one Lucas–Kanade step. Return the two shifts and the zoom, (3, pairs), and the difference left over."""
    down, across = torch.gradient((before + after) / 2, dim=(1, 2))
    ys, xs = (torch.arange(size) - (size - 1) / 2 for size in before.shape[1:])
    slopes = torch.stack([across, down, across * xs + down * ys[:, None]], dim=-1).flatten(1, 2)  # (pairs, pixels, 3)
    change = (before - after).flatten(1)[..., None]
    flow = torch.linalg.solve(slopes.mT @ slopes + 1e-3 * torch.eye(3), slopes.mT @ change)
    return flow[..., 0].T, (change - slopes @ flow).abs().mean((1, 2))


def motion_from_poses(scene: DialogScene) -> Tensor:
    """Return the step into each frame: (frames, MOTION_WIDTH)."""
    poses = torch.tensor(json.loads(media_bytes(scene.poses))["poses"] if scene.poses else [[0.0] * 5]).float()
    steps, motion = poses.diff(dim=0, prepend=poses[:1]), torch.zeros(len(poses), MOTION_WIDTH)
    motion[:, 0], motion[:, 2] = (steps[:, 3] + 180) % 360 - 180, steps[:, :2].norm(dim=1) * 10
    return motion


def motion_during(turn: TurnContext, motion: Tensor | None) -> Tensor:
    """Return the rows of a scene's motion for one turn. An instruction's turn lasts until the user has moved."""
    return torch.zeros(0, MOTION_WIDTH) if motion is None else motion[turn.first_frame : turn.last_frame + 1]


def instructed_motion(slots: Mapping[str, Any]) -> list[float]:
    """Return the degrees to the left and the metres that an instruction's slots ask for."""
    *_, first, last = ["", "", *str(slots.get("turn", "")).split()]
    turn = 180 if last == "around" else _TURNS.get(last, 0) * _DEGREES.get(first, 90)
    distance = slots.get("distance")
    return [turn, distance if isinstance(distance, int | float) else 0]


class Odometer(nn.Module):
    """Learns what each frame's step is worth from the instructions that were followed. It needs no poses."""

    def __init__(self) -> None:
        super().__init__()
        last, verdict = nn.Linear(32, 2), nn.Linear(16, 1)
        # With last layers of zeros, it takes the turn as it was seen and gives a logit of zero, until it is fitted.
        for weights in (*last.parameters(), *verdict.parameters()):
            nn.init.zeros_(weights)
        self.step = nn.Sequential(nn.Linear(3 * MOTION_WIDTH, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), last)
        self.judge = nn.Sequential(nn.Linear(4, 16), nn.GELU(), verdict)

    def fit(self, examples: Sequence[Example], motion_of: Callable[[TurnContext], Tensor], seed: int) -> None:
        followed = [example for example in examples if example.failed is False]
        self._fit_steps([motion_of(one.turn) for one in followed], self._asked([one.state for one in followed]))
        balanced = balanced_instructions(examples, seed)
        evidence = self._evidence([motion_of(one.turn) for one in balanced], [one.state for one in balanced])
        failed = evidence.new_tensor([example.failed for example in balanced])
        fit_small_module(
            self.judge, lambda: binary_cross_entropy_with_logits(self.judge(evidence)[:, 0], failed), 300, 3e-2
        )

    def forward(self, motions: Sequence[Tensor], instructions: Sequence[State]) -> Tensor:
        """Return the logit of failure for each (frames, MOTION_WIDTH) and the instruction that it should follow."""
        # Degrees summed over many frames are too coarse in half precision.
        with torch.autocast(next(self.parameters()).device.type, enabled=False):
            return self.judge(self._evidence(motions, instructions))[:, 0]

    def _fit_steps(self, motions: Sequence[Tensor], asked: Tensor) -> None:
        """Learn how far each frame turns and walks, from followed instructions alone."""
        steps = [_with_neighbours(one) for one in motions]

        def loss() -> Tensor:
            some = torch.randint(len(steps), [48])
            gaps = self._gaps([steps[at] for at in some], asked[some])
            return smooth_l1_loss(gaps, torch.zeros_like(gaps), beta=0.3)

        fit_small_module(self.step, loss, min(800, 10 * len(steps)), 1e-2)

    def _asked(self, instructions: Sequence[State]) -> Tensor:
        return next(self.parameters()).new_tensor([instructed_motion(state.slots) for state in instructions])

    def _evidence(self, motions: Sequence[Tensor], instructions: Sequence[State]) -> Tensor:
        asked = self._asked(instructions)
        gaps = self._gaps([_with_neighbours(one) for one in motions], asked).abs().clamp(max=2)
        return torch.cat([gaps, asked.abs() / asked.new_tensor([180, 5])], dim=1)

    def _gaps(self, steps: Sequence[Tensor], asked: Tensor) -> Tensor:
        """Return how far each turn and walk was off, in eighths of a circle and in metres: (instructions, 2)."""
        rows = torch.cat(list(steps)).to(asked)
        owners = torch.arange(len(steps)).repeat_interleave(torch.tensor([len(one) for one in steps])).to(asked.device)
        # The walk looks the same whichever way the head turns.
        plain = rows.view(-1, 3, MOTION_WIDTH).clone()
        plain[..., 0] = plain[..., 0].abs().log1p()
        plain[..., 1] = plain[..., 1].abs()
        plain[..., 3:] = plain[..., 3:] / 2 + 2
        gain, stride = self.step(plain.flatten(1)).T
        each = torch.stack([rows[:, MOTION_WIDTH] * (1 + gain), (stride - 1).sigmoid() * 0.2], dim=1)
        turn, metres = (asked.new_zeros(len(steps), 2).index_add(0, owners, each.float()) - asked).T
        return torch.stack([((turn + 180) % 360 - 180) / 45, metres], dim=1)


def _with_neighbours(motion: Tensor) -> Tensor:
    padded = torch.cat([motion[:1], motion, motion[-1:]]).float()
    return torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=1)[: len(motion)]
