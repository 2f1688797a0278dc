"""The training loop, for any model. A step depends only on the seed and its number, so a run resumes exactly."""

import copy
import io
import logging
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from jobs.child_process import EventWriter
from modeling.learn.checkpoint import Checkpoint, TrainState, learned_state
from modeling.learn.errors import RunError
from modeling.learn.settings import DialogSettings, Settings

logger = logging.getLogger(__name__)

DIVERGED = "Training diverged: the loss or the scores are no longer finite numbers. Lower learning_rate."
# The part of the progress bar that training fills; testing and saving take the rest.
TRAINING_SHARE = 0.95
OUT_OF_TIME = "time"
_CURVE_POINTS, _WARM_UP = 200, 0.1

Metrics = dict[str, float]


@dataclass(frozen=True)
class TrainSpec:
    model: nn.Module
    loss: Callable[[Any], Tensor]
    optimiser: torch.optim.Optimizer
    rows: int
    # Makes a batch from the numbers of a step's rows, this process's share of them, and randomness for augmenting.
    # For loader workers it must be picklable, so not a lambda, and must not compute with the model's weights.
    batch: Callable[[list[int], slice, random.Random], Any]
    validate: Callable[[], Metrics]
    best_epoch: Callable[[Sequence[Metrics]], int]
    should_stop: Callable[[Sequence[Metrics]], bool]
    settings: Settings | DialogSettings
    loader_workers: int = 0
    # Warm up, decay to zero and clip gradients, rather than keep one rate.
    anneal: bool = False

    @property
    def steps_in_epoch(self) -> int:
        return math.ceil(self.rows / self.settings.batch_size)


@dataclass(frozen=True)
class TrainResult:
    best_epoch: int
    state: TrainState
    losses: list[list[float]]
    resumed_from: int  # a step, or 0


class _Steps(Dataset[tuple[Any, float]]):
    def __init__(self, spec: TrainSpec, rank: int, processes: int) -> None:
        self._batch, self._model, self._settings = spec.batch, spec.model, spec.settings
        self._rows, self._steps_in_epoch = spec.rows, spec.steps_in_epoch
        self._rank, self._processes = rank, processes

    def __getitem__(self, step: int) -> tuple[Any, float]:
        """Return this process's batch, and the weight that makes the mean over processes a mean over rows."""
        epoch, place = divmod(step, self._steps_in_epoch)
        seed, size = self._settings.seed, self._settings.batch_size
        rows = _shuffled_rows(self._rows, seed, epoch)[place * size : (place + 1) * size]
        share = slice(self._rank, None, self._processes)
        weight = len(rows[share]) * self._processes / len(rows)
        # A process left without rows must still take part in the step.
        augment = random.Random(f"{seed} {step} {self._rank}")
        return self._batch(rows, share if weight else slice(1), augment), weight

    def __getstate__(self) -> bytes:
        """Pack the steps for a loader worker that is spawned, as on macOS, with the weights' shapes but no values.

        Left to itself, torch would move every weight and every picture's features to shared memory, a file for each.
        """
        shapes = {id(one): nn.Parameter(one.to("meta"), requires_grad=False) for one in self._model.parameters()}
        torch.save(copy.deepcopy(vars(self), shapes), packed := io.BytesIO())
        return packed.getvalue()

    def __setstate__(self, packed: bytes) -> None:
        # These bytes come from the parent process, and never from a file.
        vars(self).update(torch.load(io.BytesIO(packed), map_location="cpu", weights_only=False))


@lru_cache(maxsize=1)
def _shuffled_rows(rows: int, seed: int, epoch: int) -> list[int]:
    return random.Random(f"{seed} {epoch}").sample(range(rows), rows)


class _Loss(nn.Module):
    """The loss as a module, since Accelerate adds mixed precision and shared gradients to `forward` alone."""

    def __init__(self, spec: TrainSpec) -> None:
        super().__init__()
        self.model, self._loss = spec.model, spec.loss

    def forward(self, batch: list[Any]) -> Tensor:
        return self._loss(batch[0])


class Trainer:
    def __init__(self, spec: TrainSpec, accelerator: Accelerator, events: EventWriter, checkpoint: Checkpoint) -> None:
        self._spec, self._accelerator, self._events, self._checkpoint = spec, accelerator, events, checkpoint
        self._rates = [group["lr"] for group in spec.optimiser.param_groups]
        self._state, self._best = checkpoint.restore(spec.model, spec.optimiser) or (TrainState(), {})
        self._loss, self._optimiser = accelerator.prepare(_Loss(spec), spec.optimiser)
        if accelerator.scaler and self._state.scaler:
            accelerator.scaler.load_state_dict(self._state.scaler)
        self._saved_at = time.monotonic()
        self._began = self._saved_at - self._state.seconds

    def train(self) -> TrainResult:
        """Train, and leave the model at its best epoch, or at the last if there is no validation."""
        state, resumed_from = self._state, self._state.step
        if resumed_from:
            logger.info("Resuming from the checkpoint after step %d", resumed_from)
        for entry in state.epochs:
            self._events.send("epoch", **entry)
        if not state.ended:
            batches = self._batches()
            while not state.ended:
                self._train_epoch(batches)
        self._spec.model.load_state_dict(self._best, strict=False)
        return TrainResult(self._best_epoch(), state, self._curve(), resumed_from)

    def _batches(self) -> Iterator[tuple[Any, float]]:
        """Return the batches of all remaining epochs from one loader, since a spawned worker takes seconds to start."""
        spec, accelerator = self._spec, self._accelerator
        loader = DataLoader(
            _Steps(spec, accelerator.process_index, accelerator.num_processes),
            batch_size=None,
            sampler=range(self._state.step, spec.settings.epochs * spec.steps_in_epoch),
            collate_fn=_unchanged,
            num_workers=spec.loader_workers,
        )
        return iter(loader)

    def _train_epoch(self, batches: Iterator[tuple[Any, float]]) -> None:
        state = self._state
        epoch = len(state.epochs) + 1
        last = epoch * self._spec.steps_in_epoch
        self._loss.train()
        for batch, weight in batches:
            self._step(batch, weight)
            self._report(epoch)
            if state.step == last or self._share_of_time() >= 1:
                break
            self._save_if_due()
        self._end_epoch(epoch)
        self._save_if_due()

    def _step(self, batch: Any, weight: float) -> None:
        spec, state, accelerator = self._spec, self._state, self._accelerator
        torch.manual_seed(
            random.Random(f"{spec.settings.seed} {state.step} {accelerator.process_index}").getrandbits(63)
        )
        if spec.anneal:
            done = self._share_done(ahead=0.5)
            for group, rate in zip(spec.optimiser.param_groups, self._rates, strict=True):
                group["lr"] = rate * max(min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)), 0)
        loss = self._loss([batch]) * weight
        accelerator.backward(loss)
        if spec.anneal:
            accelerator.clip_grad_norm_(spec.model.parameters(), 1)
        self._optimiser.step()
        self._optimiser.zero_grad()
        # The processes agree on the time too, so that they all stop at the same step.
        own = torch.tensor([loss.item(), time.monotonic() - self._began], dtype=torch.float64, device=loss.device)
        mean_loss, state.seconds = accelerator.reduce(own, "mean").tolist()
        if not math.isfinite(mean_loss):
            raise RunError(DIVERGED)
        state.step += 1
        state.losses.append(mean_loss)

    def _end_epoch(self, epoch: int) -> None:
        spec, state, is_first = self._spec, self._state, self._accelerator.is_main_process
        [metrics] = broadcast_object_list([spec.validate() if is_first else None])
        train_loss = fmean(state.losses[(epoch - 1) * spec.steps_in_epoch :])
        state.epochs.append({"epoch": epoch, "train_loss": train_loss, "validation": metrics})
        figures = "".join(f", {name} {value:.4f}" for name, value in metrics.items())
        logger.info("Epoch %d ended after %.0f s: loss %.4f%s", epoch, state.seconds, train_loss, figures)
        self._events.send("epoch", **state.epochs[-1])
        if epoch == spec.settings.epochs and state.step == epoch * spec.steps_in_epoch:
            state.ended = "epochs"
        elif self._share_of_time() >= 1:
            state.ended = OUT_OF_TIME
        elif metrics and spec.should_stop(self._history()):
            state.ended = "validation"
        if self._best_epoch() == epoch:
            self._best = learned_state(spec.model) if metrics and is_first and not state.ended else {}

    def _history(self) -> list[Metrics]:
        return [entry["validation"] for entry in self._state.epochs]

    def _best_epoch(self) -> int:
        history = self._history()
        return self._spec.best_epoch(history) if history[0] else len(history)

    def _share_of_time(self) -> float:
        minutes = self._spec.settings.minutes
        return self._state.seconds / 60 / minutes if minutes else 0

    def _share_done(self, ahead: float = 0) -> float:
        steps = self._spec.settings.epochs * self._spec.steps_in_epoch
        return min(max((self._state.step + ahead) / steps, self._share_of_time()), 1)

    def _report(self, epoch: int) -> None:
        if self._events.is_due():
            done = self._share_done()
            left = round(self._state.seconds * (1 - done) / done)
            message = f"Epoch {epoch} of at most {self._spec.settings.epochs}"
            self._events.progress(TRAINING_SHARE * done, message, seconds_left=left, losses=self._curve())

    def _curve(self) -> list[list[float]]:
        """Return the loss curve, as pairs of the epochs done and the mean loss of a stretch of steps."""
        losses, in_epoch = self._state.losses, self._spec.steps_in_epoch
        stride = math.ceil(len(losses) / _CURVE_POINTS)
        stretches = [(start, losses[start : start + stride]) for start in range(0, len(losses), stride)]
        return [[round((start + len(some)) / in_epoch, 4), round(fmean(some), 5)] for start, some in stretches]

    def _save_if_due(self) -> None:
        is_due = time.monotonic() - self._saved_at >= self._spec.settings.checkpoint_seconds
        if is_due and self._accelerator.is_main_process:
            self._state.scaler = self._accelerator.scaler.state_dict() if self._accelerator.scaler else {}
            self._checkpoint.save(self._state, self._spec.model, self._spec.optimiser, self._best)
            self._saved_at = time.monotonic()


def _unchanged(item: Any) -> Any:
    return item
