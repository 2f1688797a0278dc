"""Training a response selector: each recipe's optimiser, and the paper's stopping rule."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from modeling.learn.errors import RunError
from modeling.learn.events import Events
from modeling.learn.loop import DIVERGED, TRAINING_SHARE, Lesson, Trainer
from modeling.learn.metrics import selection_metrics
from modeling.learn.selector import Selector
from modeling.learn.splits import Question
from modeling.learn.team import team

__all__ = ["DIVERGED", "TRAINING_SHARE", "best_epoch", "finite_scores", "fit", "selection_lesson", "should_stop"]

# The head that reads the pictures starts from nothing, unlike the encoder.
_HEAD_RATE_FACTOR = 20


def fit(model: Selector, train: list[Question], validation: list[Question], events: Events) -> int:
    """Train in this process, leave the model at its best epoch and return that epoch's number."""
    with team(replace(model.settings, processes=1)) as accelerator:
        model.to(accelerator.device).look_at(train, cache=None)
        return Trainer(selection_lesson(model, train, validation), accelerator, events, None).train().best_epoch


def selection_lesson(model: Selector, train: list[Question], validation: list[Question]) -> Lesson:
    settings = model.settings
    model.begin(train)
    return Lesson(
        model=model,
        loss=model.loss,
        optimiser=_optimiser(model),
        rows=len(train),
        batch=lambda rows, share, rng: model.batch_of(model.as_trained_on([train[row] for row in rows])[share], rng),
        validate=lambda: selection_metrics(finite_scores(model, validation)) if validation else {},
        best_epoch=best_epoch if settings.keep == "best" else len,
        should_stop=lambda history: should_stop(history, settings.stop_drop),
        epochs=settings.epochs,
        batch_size=settings.batch_size,
        seed=settings.seed,
        running=settings,
        loader_workers=settings.loader_workers,
        anneal=settings.recipe == "fast",
    )


def _optimiser(model: Selector) -> torch.optim.Optimizer:
    rate = model.settings.learning_rate
    trainable = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    if model.settings.recipe == "paper":
        return torch.optim.Adam(trainable.values(), lr=rate, fused=True)
    head = [trainable.pop(name) for name in list(trainable) if name.startswith("head.")]
    groups: list[dict[str, Any]] = [
        {"params": list(trainable.values())},
        {"params": head, "lr": rate * _HEAD_RATE_FACTOR},
    ]
    return torch.optim.AdamW(groups if head else groups[:1], lr=rate, fused=True)


def best_epoch(history: Sequence[dict[str, float]]) -> int:
    """Counted from 1. R10@1 often ties on a small split; R2@1 is finer and decides, then the earlier epoch."""
    keys = [(metrics["r10_at_1"], metrics["r2_at_1"]) for metrics in history]
    return keys.index(max(keys)) + 1


def should_stop(history: Sequence[dict[str, float]], drop: float) -> bool:
    accuracies = [metrics["r10_at_1"] for metrics in history]
    # Rounded so that a fall of exactly the allowance is not taken for more.
    return round(max(accuracies) - accuracies[-1], 9) > drop


def finite_scores(model: Selector, questions: Sequence[Question]) -> list[list[float]]:
    scores = model.score(questions)
    if not all(math.isfinite(score) for row in scores for score in row):
        raise RunError(DIVERGED)
    return scores
