"""One run on dialogs from start to end: build the model, train, test once, write the output."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate import Accelerator
from safetensors.torch import load_model as load_weights
from transformers import PreTrainedModel

from jobs.child_process import EventWriter
from modeling.learn.chance import dialogs_at_chance
from modeling.learn.checkpoint import Checkpoint
from modeling.learn.dialogs.base_model import DialogModel, PretrainedParts, tracked_examples
from modeling.learn.dialogs.evaluation import count_test_cases, dialog_metrics, prediction_rows, write_submissions
from modeling.learn.dialogs.examples import LabelledDialog, LabelSet, examples_in, read_dialogs
from modeling.learn.dialogs.fast_model import FastTracker
from modeling.learn.dialogs.mm_dst import MmDst
from modeling.learn.dialogs.rule_baselines import Guess, LastMentioned
from modeling.learn.dialogs.video_model import VideoModel
from modeling.learn.distributed import accelerator_for
from modeling.learn.errors import RunError
from modeling.learn.output import finishing_run, run_details
from modeling.learn.run_files import CHECKPOINT, LABELS, SETTINGS, TURNS, WEIGHTS, RunFiles, write_json_lines
from modeling.learn.settings import DialogSettings
from modeling.learn.training_loop import TRAINING_SHARE, Trainer, TrainSpec

logger = logging.getLogger(__name__)

_MODELS: dict[str, type[DialogModel]] = {
    "fast": FastTracker,
    "guess": Guess,
    "last-mentioned": LastMentioned,
    "mm-dst": MmDst,
    "video": VideoModel,
}
# The best epoch has the highest mean of these on the validation split.
_VALIDATION_METRICS = ("act_f1", "slot_f1", "object_f1", "failure_f1")
# The heads start from nothing, unlike the pretrained parts.
_HEAD_RATE_FACTOR, _MAX_HEAD_RATE = 20, 2e-3


def train_and_test(settings: DialogSettings, files: RunFiles, events: EventWriter) -> None:
    folder = files.splits or files.folder
    train, validation, test = _read_splits(folder, only_test=bool(files.model))
    if files.model:
        settings = replace(settings, processes=1)
    checkpoint = Checkpoint(files.checkpoint or files.folder / CHECKPOINT, _fingerprint(settings, train + validation))
    with accelerator_for(settings, files.command(), events) as accelerator:
        with accelerator.main_process_first():
            logger.info("Loading the model %s, on %s", settings.recipe, accelerator.device)
            model = (load_model(files.model) if files.model else new_model(settings, train)).to(accelerator.device)
            scenes = [dialog.scene for dialog in (*train, *validation, *test)]
            model.prepare_pictures(scenes, lambda done: events.progress(0, f"Watching the dialogs: {done:.0%}"))
        training, warnings = None, []
        if train and (examples := model.training_examples(train)):
            logger.info("Training on %d turns", len(examples))
            spec = _train_spec(model, examples, validation, accelerator)
            training = Trainer(spec, accelerator, events, checkpoint).train()
            if not tracked_examples(validation):
                warnings.append("The validation split has no turn to score, so the last epoch was used.")
        if not accelerator.is_main_process:
            return
        events.progress(TRAINING_SHARE, "Testing")
        with accelerator.autocast(), torch.no_grad():
            model.eval().calibrate(validation)
            predictions = model.predict(test)
        details = run_details(files, settings.seed, accelerator, training, warnings)
    details |= {"used": model.inputs(), "tested": count_test_cases(test)}
    metrics, rows = dialog_metrics(test, predictions), list(prediction_rows(test, predictions))
    with (folder / "test.jsonl").open("rb") as lines:
        true_turns = (json.loads(line)["turns"] for line in lines if line.strip())
        details["at_chance"] = dialogs_at_chance(zip(true_turns, (row["turns"] for row in rows), strict=True), metrics)
    logger.info("Tested on %d dialogs: %s", len(test), metrics)
    with finishing_run(files, checkpoint, events, metrics, details, training) as output:
        if not files.model:
            model.save(output)
        write_json_lines(output / TURNS, rows)
        write_submissions(output, test, predictions, folder / "../simmc/test.json")


def _read_splits(folder: Path, only_test: bool) -> list[list[LabelledDialog]]:
    names = ("train", "validation", "test")
    splits = {name: read_dialogs(folder / f"{name}.jsonl", folder) for name in (["test"] if only_test else names)}
    for name, dialogs in splits.items():
        if name != "validation" and not tracked_examples(dialogs):
            raise RunError(f"No user turn of the {name} split has an act, so there is nothing to learn or to score.")
    return [splits.get(name, []) for name in names]


def new_model(settings: DialogSettings, train: Sequence[LabelledDialog]) -> DialogModel:
    torch.manual_seed(settings.seed)
    return _MODELS[settings.recipe](settings, LabelSet.of(train, settings.recipe == "guess"), PretrainedParts(settings))


def load_model(folder: Path | str) -> DialogModel:
    folder = Path(folder)
    if missing := [name for name in (WEIGHTS, SETTINGS, LABELS) if not (folder / name).is_file()]:
        raise RunError(f"{folder} is not a trained model of dialogs: it has no {missing[0]}.")
    settings, labels = (json.loads((folder / name).read_bytes()) for name in (SETTINGS, LABELS))
    settings = DialogSettings(**settings)
    model = _MODELS[settings.recipe](settings, LabelSet(**labels), PretrainedParts(settings, folder))
    load_weights(model, folder / WEIGHTS)
    return model.eval()


def _train_spec(
    model: DialogModel, examples: Sequence[Any], validation: Sequence[LabelledDialog], accelerator: Accelerator
) -> TrainSpec:
    def validate() -> dict[str, float]:
        if not tracked_examples(validation):
            return {}
        with accelerator.autocast():
            metrics = dialog_metrics(validation, model.predict(validation, with_replies=False))
        deciding = {name: value for name in _VALIDATION_METRICS if (value := metrics[name]) is not None}
        return {"mean_f1": fmean(deciding.values()), **deciding}

    return TrainSpec(
        model=model,
        loss=model.loss,
        optimiser=_optimiser(model),
        rows=len(examples),
        batch=lambda rows, share, rng: model.make_batch([examples[row] for row in rows[share]], rng),
        validate=validate,
        # The later epoch wins a tie.
        best_epoch=lambda history: max(range(len(history)), key=lambda at: (history[at]["mean_f1"], at)) + 1,
        should_stop=lambda history: False,
        settings=model.settings,
        anneal=True,
    )


def _optimiser(model: DialogModel) -> torch.optim.Optimizer:
    rate = model.settings.learning_rate
    head_rate = max(min(rate * _HEAD_RATE_FACTOR, _MAX_HEAD_RATE), rate)
    pretrained = {one for part in model.modules() if isinstance(part, PreTrainedModel) for one in part.parameters()}
    trainable = [weights for weights in model.parameters() if weights.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weights for weights in trainable if weights in pretrained]},
        {"params": [weights for weights in trainable if weights not in pretrained], "lr": head_rate},
    ]
    return torch.optim.AdamW([group for group in groups if group["params"]], lr=rate, fused=True)


def _fingerprint(settings: DialogSettings, dialogs: Sequence[LabelledDialog]) -> str:
    turns = [
        (example.turn.text, (example.turn.first_frame, example.turn.last_frame), example.state, example.failed)
        for example in examples_in(dialogs)
    ]
    return hashlib.sha256(ascii((settings, turns)).encode()).hexdigest()
