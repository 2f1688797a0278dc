"""What the pages of runs show of them."""

from collections.abc import Sequence
from typing import Any

from frontend.console.charts import curves_chart, line_chart
from modeling.learn.dialogs.settings import READS
from modeling.learn.settings import PAPER_ONLY
from modeling.models import Run
from modeling.naming import figure_of, metrics_for, scale_of
from releases.models import DIALOGS


def scores_of(run: Run, every_one: bool = False) -> list[dict[str, Any]]:
    intervals = run.details.get("intervals", {})
    return [
        {"label": label, "text": figure_of(run, name), "interval": [end * 100 for end in intervals.get(name, ())]}
        | {"unit": "%" * (scale_of(name) == 100)}
        for name, label in metrics_for(run.task, every_one).items()
    ]


def charts_of(runs: Sequence[Run]) -> list[dict[str, Any]]:
    losses = [run.losses or [(entry["epoch"], entry["train_loss"]) for entry in run.curves] for run in runs]
    name, label = ("mean_f1", "F1, mean") if runs[0].task == DIALOGS else ("r10_at_1", "R10@1")
    scores = [
        [(one["epoch"], one["validation"][name] * 100) for one in run.curves if one["validation"]] for run in runs
    ]
    charts = [curves_chart("Training loss", losses)] if any(losses) else []
    if any(scores):
        title = f"Validation {label}"
        charts.append(curves_chart(title, scores) if len(runs) > 1 else line_chart(title, scores[0]))
    return charts


def record_of(run: Run) -> dict[str, Any]:
    """How it was made. Runs of earlier versions know less."""
    details, hardware = run.details, run.details.get("hardware", {})
    facts = {
        **{f"inputs for {task}": ", ".join(used) or "none" for task, used in details.get("used", {}).items()},
        "release's hash": (details.get("release") or {}).get("sha256"),
        "device": ", ".join(hardware.get("gpus") or [hardware.get("processor") or details.get("device", "")]),
        **{name: hardware.get(name) for name in ("threads", "processes", "precision")},
        **{name: details.get(name) for name in ("best_epoch", "training_seconds", "resumed_from_step")},
        "versions": ", ".join(f"{name} {version}" for name, version in sorted(details.get("versions", {}).items())),
    }
    return {name: value for name, value in facts.items() if value}


def settings_in_use(run: Run) -> dict[str, Any]:
    """Less those that its recipe and inputs do not read."""
    if run.task == DIALOGS:
        return {name: run.settings[name] for name in sorted(("recipe", *READS[run.recipe]))}
    settings, unused = run.settings, set[str]()
    if run.recipe == "fast":
        unused |= set(PAPER_ONLY)
    if "I" not in settings.get("inputs", ""):
        unused |= {"image_model", "image_encoder", "freeze_image", "shuffle_gaze"}
    unused |= {"encoder", "pooling", "freeze_layers"} if settings.get("text_model") == "lstm" else {"word_vectors"}
    return {name: value for name, value in sorted(settings.items()) if name not in unused}
