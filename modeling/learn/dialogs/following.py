"""Whether a user followed an instruction: what it asks for, against the turn and the walk that were seen."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from modeling.learn.dialogs.base import fit_briefly
from modeling.learn.dialogs.motion import MOTION_WIDTH

_DEGREES = {"slightly": 45, "sharply": 135}
_TURNS = {"left": 1, "right": -1}


def asked_for(slots: Mapping[str, Any]) -> list[float]:
    """Degrees to the left, and metres, from an instruction's slots."""
    *_, first, last = ["", "", *str(slots.get("turn", "")).split()]
    turn = 180 if last == "around" else _TURNS.get(last, 0) * _DEGREES.get(first, 90)
    return [turn, distance if isinstance(distance := slots.get("distance"), int | float) else 0]


class Odometer(nn.Module):
    """Learns what each frame's step is worth from the instructions that were followed. It needs no poses."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(32, 2)
        # So that it starts by taking the turn as it was seen.
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.step = nn.Sequential(nn.Linear(3 * MOTION_WIDTH, 32), nn.GELU(), nn.Linear(32, 32), nn.GELU(), last)
        self.judge = nn.Sequential(nn.Linear(4, 16), nn.GELU(), nn.Linear(16, 1))

    def fit_steps(self, motions: Sequence[Tensor], asked: Tensor) -> None:
        """On followed instructions alone."""
        steps = [_with_neighbours(one) for one in motions]

        def loss() -> Tensor:
            some = torch.randint(len(steps), [48])
            gaps = self._gaps([steps[at] for at in some], asked[some])
            return smooth_l1_loss(gaps, torch.zeros_like(gaps), beta=0.3)

        fit_briefly(self.step, loss, min(800, 10 * len(steps)), 1e-2)

    def fit_judge(self, motions: Sequence[Tensor], asked: Tensor, failed: Tensor) -> None:
        evidence = self._evidence(motions, asked)
        fit_briefly(self.judge, lambda: binary_cross_entropy_with_logits(self.judge(evidence)[:, 0], failed), 300, 3e-2)

    def forward(self, motions: Sequence[Tensor], asked: Tensor) -> Tensor:
        """The logit of failure for each (frames, MOTION_WIDTH) and its row of `asked_for`."""
        return self.judge(self._evidence(motions, asked))[:, 0]

    def _evidence(self, motions: Sequence[Tensor], asked: Tensor) -> Tensor:
        gaps = self._gaps([_with_neighbours(one) for one in motions], asked).abs().clamp(max=2)
        return torch.cat([gaps, asked.abs() / asked.new_tensor([180, 5])], dim=1)

    def _gaps(self, steps: Sequence[Tensor], asked: Tensor) -> Tensor:
        """(instructions, 2): in eighths of a circle, and in metres."""
        rows = torch.cat(list(steps)).to(asked)
        owners = torch.arange(len(steps)).repeat_interleave(torch.tensor([len(one) for one in steps])).to(asked.device)
        # The walk looks the same whichever way the head turns.
        plain = rows.view(-1, 3, MOTION_WIDTH).clone()
        plain[..., 0], plain[..., 1], plain[..., 3:] = (
            plain[..., 0].abs().log1p(),
            plain[..., 1].abs(),
            plain[..., 3:] / 2 + 2,
        )
        gain, stride = self.step(plain.flatten(1)).T
        each = torch.stack([rows[:, MOTION_WIDTH] * (1 + gain), (stride - 1).sigmoid() * 0.2], dim=1)
        turn, metres = (asked.new_zeros(len(steps), 2).index_add(0, owners, each.float()) - asked).T
        return torch.stack([((turn + 180) % 360 - 180) / 45, metres], dim=1)


def _with_neighbours(motion: Tensor) -> Tensor:
    padded = torch.cat([motion[:1], motion, motion[-1:]]).float()
    return torch.cat([padded[:-2], padded[1:-1], padded[2:]], dim=1)[: len(motion)]
