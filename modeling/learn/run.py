"""One run from start to end: read its folder, train, test once, write its output."""

import json
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

import torch

from modeling.learn.events import Events
from modeling.learn.fit import TRAINING_SHARE, finite_scores, fit
from modeling.learn.metrics import selection_metrics
from modeling.learn.model import DualEncoder
from modeling.learn.pretrained import load_pretrained
from modeling.learn.saving import save_model
from modeling.learn.settings import Settings
from modeling.learn.splits import Question, Splits

LIBRARIES = ("torch", "transformers", "tokenizers", "safetensors")


def run(settings: Settings, splits: Splits, output: Path, events: Events) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(settings.seed)
    model = DualEncoder(*load_pretrained(settings.encoder), settings).to(device)
    best_epoch = fit(model, splits.train, splits.validation, events)
    events.progress(TRAINING_SHARE, f"Testing epoch {best_epoch}")
    scores = finite_scores(model, splits.test)
    _write_output(output, model, splits.test, scores)
    details = {
        "device": device,
        "best_epoch": best_epoch,
        "test_questions": len(scores),
        "warnings": splits.warnings,
        "versions": {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}},
    }
    events.send("done", metrics=selection_metrics(scores), details=details)


def _write_output(output: Path, model: DualEncoder, questions: list[Question], scores: list[list[float]]) -> None:
    # Written aside and renamed, so that a killed run leaves no output that looks whole.
    partial = output.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    save_model(model, partial)
    with (partial / "test_scores.jsonl").open("w", encoding="utf-8", newline="\n") as file:
        for question, row in zip(questions, scores, strict=True):
            line = {"utterance": question.utterance, "candidates": question.candidates, "scores": row}
            file.write(json.dumps(line, ensure_ascii=False) + "\n")
    shutil.rmtree(output, ignore_errors=True)
    partial.rename(output)
