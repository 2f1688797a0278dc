"""One run from start to end: build the model, train, test once, write the output."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from jobs.child_process import EventWriter
from modeling.learn.chance import chance_warnings, selection_at_chance
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.distributed import accelerator_for
from modeling.learn.errors import RunError
from modeling.learn.image_features import FrozenImageEncoder, cache_path
from modeling.learn.output import atomic_folder, run_details, write_json_lines
from modeling.learn.pretrained import load_image_encoder, load_text_encoder
from modeling.learn.run_files import CHECKPOINT, RELEASE, RESULT, SCORES, RunFiles
from modeling.learn.saving import load_model, save_model
from modeling.learn.selection.fast_model import FastSelector
from modeling.learn.selection.lstm import new_lstm
from modeling.learn.selection.metrics import selection_intervals, selection_metrics
from modeling.learn.selection.paper_model import DualEncoder, pretrained_convnet
from modeling.learn.selection.questions import Question, Splits, with_gaze_shuffled
from modeling.learn.selection.selector import Selector, TextEncoder, Tokenizer
from modeling.learn.settings import Settings
from modeling.learn.training_loop import DIVERGED, TRAINING_SHARE, Trainer, TrainSpec

logger = logging.getLogger(__name__)


def run(settings: Settings, splits: Splits, output: Path, events: EventWriter, files: RunFiles | None = None) -> None:
    files = files or RunFiles(output.parent)
    if files.model:
        settings, splits = replace(settings, processes=1), replace(splits, train=[], validation=[])
    splits = _splits_for_settings(settings, splits)
    checkpoint = Checkpoint(files.checkpoint or files.folder / CHECKPOINT, _fingerprint(settings, splits))
    with accelerator_for(settings, files.command(), events) as accelerator:
        model = _prepare_model(settings, splits, files, accelerator, events)
        outcome = None
        if not files.model:
            lesson = selection_train_spec(model, splits.train, splits.validation)
            logger.info("Training on %d rows, %d steps an epoch", lesson.rows, lesson.steps_in_epoch)
            outcome = Trainer(lesson, accelerator, events, checkpoint).train()
        if not accelerator.is_main_process:
            return
        details = run_details(accelerator, outcome, splits.warnings)
    events.progress(TRAINING_SHARE, "Testing")
    scores = finite_scores(model, splits.test)
    groups = [question.image or place for place, question in enumerate(splits.test)]
    details |= {
        "release": files.read(RELEASE),
        "seed": settings.seed,
        "inputs": settings.inputs,
        "test_questions": len(scores),
        "intervals": selection_intervals(scores, groups),
    }
    details["at_chance"] = selection_at_chance(details["intervals"])
    details["warnings"] = [*details["warnings"], *chance_warnings(details["at_chance"])]
    result = {"metrics": selection_metrics(scores), "details": details}
    with atomic_folder(output) as folder:
        if outcome:
            save_model(model, folder)
        write_json_lines(folder / SCORES, map(_prediction, splits.test, scores))
        (folder / RESULT).write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
    checkpoint.remove()
    logger.info("Tested on %d questions: %s", len(scores), result["metrics"])
    events.send("done", **result, losses=outcome.losses if outcome else [])


def new_model(settings: Settings, splits: Splits) -> Selector:
    torch.manual_seed(settings.seed)
    encoder: TextEncoder
    tokenizer: Tokenizer
    is_lstm = settings.text_model == "lstm"
    encoder, tokenizer = new_lstm(settings, splits) if is_lstm else load_text_encoder(settings.encoder)
    if settings.recipe == "paper":
        return DualEncoder(
            encoder, tokenizer, settings, pretrained_convnet(settings) if settings.sees_picture else None
        )
    eyes = FrozenImageEncoder(load_image_encoder(settings.image_encoder)) if settings.sees_picture else None
    return FastSelector(encoder, tokenizer, settings, eyes)


def _prepare_model(
    settings: Settings, splits: Splits, files: RunFiles, accelerator: Accelerator, events: EventWriter
) -> Selector:
    # The first process downloads the weights and fills the cache of features for the others.
    with accelerator.main_process_first():
        logger.info("Loading the %s model for %s, on %s", settings.recipe, settings.inputs, accelerator.device)
        model = (load_model(files.model) if files.model else new_model(settings, splits)).to(accelerator.device)
        model.prepare_pictures(
            splits.questions, cache_path(), lambda done: events.progress(0, f"Reading pictures: {done:.0%}")
        )
    return model


def _splits_for_settings(settings: Settings, splits: Splits) -> Splits:
    # `fast` draws its own negatives.
    warnings = [one for one in splits.warnings if settings.recipe == "paper" or "positives only" not in one]
    if settings.sees_picture and (blind := sum(question.view is None for question in splits.questions)):
        warnings.append(f"Rows with no picture, judged by their text alone: {blind} of {len(splits.questions)}.")
    parts = [splits.train, splits.validation, splits.test]
    train, validation, test = (
        with_gaze_shuffled(one, settings.seed) if settings.shuffle_gaze else one for one in parts
    )
    return Splits(train, validation, test, warnings)


def _fingerprint(settings: Settings, splits: Splits) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for one in [*splits.train, *splits.validation]:
        # Not the picture's folder, which is another in each attempt.
        view = one.view and (one.view.picture.name, one.view.eye, one.view.gaze)
        digest.update(ascii((one.utterance, one.candidates, view)).encode())
    return digest.hexdigest()


def _prediction(question: Question, scores: list[float]) -> dict[str, object]:
    return {"id": question.id, "utterance": question.utterance, "candidates": question.candidates, "scores": scores}


# The head that reads the pictures starts from nothing, unlike the encoder.
_HEAD_RATE_FACTOR = 20


def selection_train_spec(model: Selector, train: list[Question], validation: list[Question]) -> TrainSpec:
    settings = model.settings
    model.begin(train)
    return TrainSpec(
        model=model,
        loss=model.loss,
        optimiser=_optimiser(model),
        rows=len(train),
        batch=lambda rows, share, rng: model.make_batch(
            model.with_training_negatives([train[row] for row in rows])[share], rng
        ),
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
