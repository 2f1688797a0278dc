"""One run of response selection from start to end: build the model, train, test once, write the output."""

import hashlib
import logging
import math
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from accelerate import Accelerator

from jobs.child_process import EventWriter
from modeling.learn.aligned_features import AlignedEncoder, load_frozen_encoder
from modeling.learn.chance import selection_at_chance
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.distributed import accelerator_for
from modeling.learn.errors import RunError
from modeling.learn.image_features import cache_path
from modeling.learn.output import finishing_run, run_details
from modeling.learn.pretrained import load_text_encoder
from modeling.learn.run_files import CHECKPOINT, SCORES, RunFiles, write_json_lines
from modeling.learn.saving import load_model, save_model
from modeling.learn.selection.fast_model import FastSelector
from modeling.learn.selection.lstm import new_lstm
from modeling.learn.selection.metrics import selection_intervals, selection_metrics
from modeling.learn.selection.paper_model import ConvNet, DualEncoder, pretrained_convnet
from modeling.learn.selection.questions import Question, Splits, with_gaze_shuffled
from modeling.learn.selection.selector import QuestionBatch, Selector, TextEncoder, Tokenizer
from modeling.learn.settings import Settings
from modeling.learn.training_loop import DIVERGED, TRAINING_SHARE, Trainer, TrainSpec

logger = logging.getLogger(__name__)
# The head that reads the pictures starts from nothing, unlike the encoder.
_HEAD_RATE_FACTOR = 20


def train_and_test(settings: Settings, splits: Splits, files: RunFiles, events: EventWriter) -> None:
    if files.model:
        settings, splits = replace(settings, processes=1), replace(splits, train=[], validation=[])
    splits = _splits_for_settings(settings, splits)
    with accelerator_for(settings, files.command(), events) as accelerator:
        model = _prepare_model(settings, splits, files, accelerator, events)
        fingerprint = _fingerprint(settings, splits) + _feature_version(model)
        checkpoint = Checkpoint(files.checkpoint or files.folder / CHECKPOINT, fingerprint)
        training = None
        if not files.model:
            spec = selection_train_spec(model, splits.train, splits.validation)
            logger.info("Training on %d rows, %d steps an epoch", spec.rows, spec.steps_in_epoch)
            training = Trainer(spec, accelerator, events, checkpoint).train()
        if not accelerator.is_main_process:
            return
        details = run_details(files, settings.seed, accelerator, training, splits.warnings)
    events.progress(TRAINING_SHARE, "Testing")
    scores = finite_scores(model, splits.test)
    groups = [question.image or place for place, question in enumerate(splits.test)]
    metrics, intervals = selection_metrics(scores), selection_intervals(scores, groups)
    details |= {
        "inputs": settings.inputs,
        "test_questions": len(scores),
        "intervals": intervals,
        "at_chance": selection_at_chance(intervals),
    }
    logger.info("Tested on %d questions: %s", len(scores), metrics)
    with finishing_run(files, checkpoint, events, metrics, details, training) as folder:
        if training:
            save_model(model, folder)
        write_json_lines(folder / SCORES, map(_prediction, splits.test, scores))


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
    image_encoder = load_frozen_encoder(settings.image_encoder) if settings.sees_picture else None
    return FastSelector(encoder, tokenizer, settings, image_encoder)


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
    if settings.sees_picture and (count := sum(question.view is None for question in splits.questions)):
        warnings.append(f"Rows with no picture, which only their text can decide: {count} of {len(splits.questions)}.")
    if settings.sees_gaze and (count := sum(not one.view.gaze for one in splits.questions if one.view)):
        warnings.append(f"Rows with a picture but no gaze point: {count} of {len(splits.questions)}.")
    if settings.history and not any(question.history for question in splits.questions):
        warnings.append("No row has a history, so the model read each utterance alone.")
    parts = [splits.train, splits.validation, splits.test]
    train, validation, test = (
        with_gaze_shuffled(one, settings.seed) if settings.shuffle_gaze else one for one in parts
    )
    return Splits(train, validation, test, warnings)


def _feature_version(model: Selector) -> str:
    """Return a mark that keeps out a checkpoint whose weights learned from another kind of image features."""
    return " 2" if any(isinstance(part, AlignedEncoder | ConvNet) for part in model.modules()) else ""


def _fingerprint(settings: Settings, splits: Splits) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for question in [*splits.train, *splits.validation]:
        # The picture's folder is left out, since each attempt has another.
        view = question.view and (question.view.picture.name, question.view.eye, question.view.gaze)
        digest.update(ascii((question.utterance, question.candidates, view)).encode())
        if settings.history:
            digest.update(ascii(question.history).encode())
    return digest.hexdigest()


def _prediction(question: Question, scores: list[float]) -> dict[str, object]:
    return {"id": question.id, "utterance": question.utterance, "candidates": question.candidates, "scores": scores}


def selection_train_spec(model: Selector, train: list[Question], validation: list[Question]) -> TrainSpec:
    settings = model.settings
    model.initialise(train)
    return TrainSpec(
        model=model,
        loss=model.loss,
        optimiser=_optimiser(model),
        rows=len(train),
        batch=partial(_training_batch, model, train),
        validate=lambda: selection_metrics(finite_scores(model, validation)) if validation else {},
        best_epoch=best_epoch if settings.keep == "best" else len,
        should_stop=lambda history: should_stop(history, settings.stop_drop),
        settings=settings,
        loader_workers=settings.loader_workers,
        anneal=settings.recipe == "fast",
    )


def _training_batch(
    model: Selector, train: list[Question], rows: list[int], share: slice, rng: random.Random
) -> QuestionBatch:
    return model.make_batch(model.with_training_negatives([train[row] for row in rows])[share], rng)


def _optimiser(model: Selector) -> torch.optim.Optimizer:
    rate = model.settings.learning_rate
    trainable = {name: weights for name, weights in model.named_parameters() if weights.requires_grad}
    if model.settings.recipe == "paper":
        return torch.optim.Adam(trainable.values(), lr=rate, fused=True)
    head = [trainable.pop(name) for name in list(trainable) if name.startswith(("head.", "matchers."))]
    groups: list[dict[str, Any]] = [
        {"params": list(trainable.values())},
        {"params": head, "lr": rate * _HEAD_RATE_FACTOR},
    ]
    return torch.optim.AdamW(groups if head else groups[:1], lr=rate, fused=True)


def best_epoch(history: Sequence[dict[str, float]]) -> int:
    """Return the best epoch, counted from 1. R10@1 often ties, so R2@1 decides next, and then the earlier epoch."""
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
