"""One run from start to end: build the model, train, test once, write the output."""

import hashlib
import json
import logging
from dataclasses import replace
from pathlib import Path

import torch
from accelerate import Accelerator

from modeling.learn.chance import chance_warnings, selection_at_chance
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.convnets import pretrained_convnet
from modeling.learn.events import Events
from modeling.learn.fast import FastSelector
from modeling.learn.features import FrozenEyes, cache_path
from modeling.learn.fit import finite_scores, selection_lesson
from modeling.learn.loop import TRAINING_SHARE, Trainer
from modeling.learn.lstm import new_lstm
from modeling.learn.metrics import selection_intervals, selection_metrics
from modeling.learn.model import DualEncoder
from modeling.learn.output import LIBRARIES, record, whole_or_absent, write_lines
from modeling.learn.pretrained import load_image_encoder, load_pretrained
from modeling.learn.run_files import CHECKPOINT, RELEASE, RESULT, SCORES, RunFiles
from modeling.learn.saving import load_model, save_model
from modeling.learn.selector import Selector, TextEncoder, Tokenizer
from modeling.learn.settings import Settings
from modeling.learn.splits import Question, Splits, with_gaze_shuffled
from modeling.learn.team import team

__all__ = ["LIBRARIES", "run"]

logger = logging.getLogger(__name__)


def run(settings: Settings, splits: Splits, output: Path, events: Events, files: RunFiles | None = None) -> None:
    files = files or RunFiles(output.parent)
    if files.model:
        settings, splits = replace(settings, processes=1), replace(splits, train=[], validation=[])
    splits = _as_seen(settings, splits)
    checkpoint = Checkpoint(files.checkpoint or files.folder / CHECKPOINT, _fingerprint(settings, splits))
    with team(settings, files.command(), events) as accelerator:
        model = _ready_model(settings, splits, files, accelerator, events)
        outcome = None
        if not files.model:
            lesson = selection_lesson(model, splits.train, splits.validation)
            logger.info("Training on %d rows, %d steps an epoch", lesson.rows, lesson.steps_in_epoch)
            outcome = Trainer(lesson, accelerator, events, checkpoint).train()
        if not accelerator.is_main_process:
            return
        details = record(accelerator, outcome, splits.warnings)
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
    with whole_or_absent(output) as folder:
        if outcome:
            save_model(model, folder)
        write_lines(folder / SCORES, map(_prediction, splits.test, scores))
        (folder / RESULT).write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
    checkpoint.remove()
    logger.info("Tested on %d questions: %s", len(scores), result["metrics"])
    events.send("done", **result, losses=outcome.losses if outcome else [])


def new_model(settings: Settings, splits: Splits) -> Selector:
    torch.manual_seed(settings.seed)
    encoder: TextEncoder
    tokenizer: Tokenizer
    is_lstm = settings.text_model == "lstm"
    encoder, tokenizer = new_lstm(settings, splits) if is_lstm else load_pretrained(settings.encoder)
    if settings.recipe == "paper":
        return DualEncoder(
            encoder, tokenizer, settings, pretrained_convnet(settings) if settings.sees_picture else None
        )
    eyes = FrozenEyes(load_image_encoder(settings.image_encoder)) if settings.sees_picture else None
    return FastSelector(encoder, tokenizer, settings, eyes)


def _ready_model(
    settings: Settings, splits: Splits, files: RunFiles, accelerator: Accelerator, events: Events
) -> Selector:
    # The first process downloads the weights and fills the cache of features for the others.
    with accelerator.main_process_first():
        logger.info("Loading the %s model for %s, on %s", settings.recipe, settings.inputs, accelerator.device)
        model = (load_model(files.model) if files.model else new_model(settings, splits)).to(accelerator.device)
        model.look_at(splits.questions, cache_path(), lambda done: events.progress(0, f"Reading pictures: {done:.0%}"))
    return model


def _as_seen(settings: Settings, splits: Splits) -> Splits:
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
