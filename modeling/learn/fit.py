"""The training loop: binary cross-entropy on fixed negatives, Adam, and the paper's stopping rule."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import cast

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader, Dataset

from modeling.learn.errors import RunError
from modeling.learn.events import Events
from modeling.learn.metrics import selection_metrics
from modeling.learn.model import DualEncoder
from modeling.learn.splits import Question

DIVERGED = "Training diverged: the loss or the scores are no longer finite numbers. Lower learning_rate."
# The part of the progress bar that training fills; testing and saving take the rest.
TRAINING_SHARE = 0.95


def fit(model: DualEncoder, train: list[Question], validation: list[Question], events: Events) -> int:
    """Train, leave the model at its best epoch (the last, without validation) and return that epoch's number."""
    settings = model.settings
    loader = DataLoader(
        cast(Dataset[Question], train),
        batch_size=settings.batch_size,
        shuffle=True,
        generator=torch.Generator().manual_seed(settings.seed),
        collate_fn=model.batcher,
        num_workers=settings.loader_workers,
    )
    trainable = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    optimiser = torch.optim.Adam(trainable.values(), lr=settings.learning_rate, fused=True)
    if settings.bilinear == "cosine":
        _centre_scores(model, train[:128])
    history: list[dict[str, float]] = []
    best_weights = {}
    for epoch in range(1, settings.epochs + 1):
        losses = []
        for loss in _steps(model, loader, optimiser):
            losses.append(loss)
            done = (epoch - 1 + len(losses) / len(loader)) / settings.epochs
            events.progress(TRAINING_SHARE * done, f"Epoch {epoch} of at most {settings.epochs}")
        metrics = selection_metrics(finite_scores(model, validation)) if validation else {}
        events.send("epoch", epoch=epoch, train_loss=fmean(losses), validation=metrics)
        if not validation:
            continue
        history.append(metrics)
        if best_epoch(history) == epoch:
            best_weights = {name: weights.detach().to("cpu", copy=True) for name, weights in trainable.items()}
        if should_stop(history, settings.stop_drop):
            break
    model.load_state_dict(best_weights, strict=False)
    return best_epoch(history) if history else settings.epochs


def best_epoch(history: Sequence[dict[str, float]]) -> int:
    """Counted from 1. R10@1 often ties on a small split; R2@1 is finer and decides, then the earlier epoch."""
    keys = [(metrics["r10_at_1"], metrics["r2_at_1"]) for metrics in history]
    return keys.index(max(keys)) + 1


def should_stop(history: Sequence[dict[str, float]], drop: float) -> bool:
    accuracies = [metrics["r10_at_1"] for metrics in history]
    # Rounded so that a fall of exactly the allowance is not taken for more.
    return round(max(accuracies) - accuracies[-1], 9) > drop


def finite_scores(model: DualEncoder, questions: Sequence[Question]) -> list[list[float]]:
    scores = model.score(questions)
    if not all(math.isfinite(score) for row in scores for score in row):
        raise RunError(DIVERGED)
    return scores


def _centre_scores(model: DualEncoder, questions: Sequence[Question]) -> None:
    """Cosines are mostly positive, and Adam moves the bias too slowly to offset them before the encoders do."""
    model.bias.data -= fmean(score for row in finite_scores(model, questions) for score in row)


def _steps(model: DualEncoder, loader: DataLoader[Question], optimiser: torch.optim.Optimizer) -> Iterator[float]:
    """Train for one epoch, yielding each step's loss."""
    model.train()
    for batch in loader:
        logits = model(batch)  # (pairs,)
        loss = binary_cross_entropy_with_logits(logits, batch.labels.to(logits.device))
        if not loss.isfinite():
            raise RunError(DIVERGED)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        yield loss.item()
