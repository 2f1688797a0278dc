"""Everything that a killed run needs to go on, as one safetensors file."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn


@dataclass
class TrainState:
    """How far training has come."""

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)  # of each step
    epochs: list[dict[str, Any]] = field(default_factory=list)  # each as it was sent in its event
    ended: str = ""  # the reason, once training has ended
    scaler: dict[str, Any] = field(default_factory=dict)


def learned_state(model: nn.Module) -> dict[str, Tensor]:
    """Return a copy of the weights that training changes. The rest come from the pretrained model."""
    trainable = [(name, weights) for name, weights in model.named_parameters() if weights.requires_grad]
    return {name: one.detach().to("cpu", copy=True).contiguous() for name, one in [*trainable, *model.named_buffers()]}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    # A hash of the settings and the data, so that another run's checkpoint is ignored.
    fingerprint: str

    def save(
        self, state: TrainState, model: nn.Module, optimiser: torch.optim.Optimizer, best: dict[str, Tensor]
    ) -> None:
        tensors = {f"model/{name}": tensor for name, tensor in learned_state(model).items()}
        tensors |= {f"best/{name}": tensor for name, tensor in best.items()}
        for number, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{number}/{name}": tensor.cpu().contiguous() for name, tensor in moments.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._remove_partials()
        partial = self.path.with_name(f"{self.path.name}.{os.getpid()}.partial")
        # Stored checkpoints keep their state under this key.
        save_file(tensors, partial, {"fingerprint": self.fingerprint, "standing": json.dumps(asdict(state))})
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(self.path)

    def restore(
        self, model: nn.Module, optimiser: torch.optim.Optimizer
    ) -> tuple[TrainState, dict[str, Tensor]] | None:
        """Load the model and the optimiser, and return the training state and the best epoch's weights."""
        parts: dict[str, dict[str, Tensor]] = {"model": {}, "best": {}, "optimiser": {}}
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata.get("fingerprint") != self.fingerprint:
                    return None
                for key in file.keys():  # noqa: SIM118 (it is not a dict)
                    part, _, name = key.partition("/")
                    parts[part][name] = file.get_tensor(key).clone()
        except (FileNotFoundError, SafetensorError):
            return None
        model.load_state_dict(parts["model"], strict=False)
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in parts["optimiser"].items():
            number, _, name = key.partition("/")
            moments.setdefault(int(number), {})[name] = tensor
        optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return TrainState(**json.loads(metadata["standing"])), parts["best"]

    def remove(self) -> None:
        self._remove_partials()
        self.path.unlink(missing_ok=True)

    def _remove_partials(self) -> None:
        for partial in self.path.parent.glob(f"{self.path.name}.*.partial"):
            partial.unlink(missing_ok=True)
