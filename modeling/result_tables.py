"""Runs' results as tables, like Table 3 of the VFD paper and Table 5 of the SIMMC-VR paper, and as CSV."""

from collections.abc import Sequence

from formats.charts.figures import ResultTable
from modeling.learn.dialogs.state_metrics import DIALOG_METRICS
from modeling.learn.selection.metrics import SELECTION_METRICS
from modeling.learn.settings import DIALOGS
from modeling.models import Run

EXTRA_DIALOG_METRICS = {
    "object_f1_now": "Coref F1, not back in time",
    "object_f1_back": "Coref F1, back in time",
    "request_slot_f1": "Request slot F1",
    "joint_without_objects": "Joint, less objects",
    "corpus_bleu": "Corpus BLEU",
}
_TEXT_MODELS, _IMAGE_MODELS = {"lstm": "LSTM", "bert": "BERT"}, {"vgg16": "VGGNet", "resnet50": "ResNet"}
_DIALOG_MODEL_NAMES = {
    "guess": "Label distribution",
    "last-mentioned": "Last mentioned",
    "mm-dst": "MM-DST",
    "video": "Video",
}
_DESCRIPTIONS = {"pixels": " (predicted descriptions)", "none": " (no descriptions)"}


def metric_labels(task: str, with_extras: bool = False) -> dict[str, str]:
    if task != DIALOGS:
        return SELECTION_METRICS
    return DIALOG_METRICS | EXTRA_DIALOG_METRICS if with_extras else DIALOG_METRICS


def metric_scale(metric: str) -> int:
    """Return 1 for BLEU, which stays a fraction as in the paper, and 100 for the metrics shown in per cent."""
    return 1 if "bleu" in metric else 100


def format_metric(run: Run, metric: str) -> str:
    if (value := (run.metrics or {}).get(metric)) is None:
        return "–"
    return f"{value:.3f}" if metric_scale(metric) == 1 else f"{value * 100:.1f}"


def inputs_label(run: Run) -> str:
    if run.task == DIALOGS:
        used = dict.fromkeys(name for names in run.details.get("used", {}).values() for name in names)
        return ", ".join(sorted(used)) or "–"
    return ("H+" if run.settings.get("history") else "") + str(run.settings["inputs"])


def encoders_label(run: Run) -> str:
    if run.task == DIALOGS:
        described = _DESCRIPTIONS.get(run.settings["descriptions"], "") if run.recipe in ("fast", "mm-dst") else ""
        return _DIALOG_MODEL_NAMES.get(run.recipe, run.recipe) + described
    if run.recipe != "paper":
        return run.recipe
    text = _TEXT_MODELS[run.settings["text_model"]]
    return f"{text} + {_IMAGE_MODELS[run.settings['image_model']]}" if "I" in inputs_label(run) else text


def model_name(run: Run) -> str:
    if run.task == DIALOGS:
        return encoders_label(run)
    return f"{encoders_label(run)}, {inputs_label(run)}" + (", gaze shuffled" if run.settings["shuffle_gaze"] else "")


def runs_by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {task: [run for run in runs if run.task == task] for task in dict.fromkeys(run.task for run in runs)}


def result_tables(runs: Sequence[Run]) -> list[ResultTable]:
    return [
        _dialog_table(own) if task == DIALOGS else _selection_table(task, own)
        for task, own in runs_by_task(runs).items()
    ]


def _starred_name(run: Run) -> str:
    return encoders_label(run) + ("*" if run.at_chance else "")


def _chance_note(runs: Sequence[Run]) -> str:
    return ". A starred model has a score that cannot be told from chance" if any(run.at_chance for run in runs) else ""


def _selection_table(task: str, runs: Sequence[Run]) -> ResultTable:
    def cell(run: Run, metric: str) -> str:
        interval = run.details.get("intervals", {}).get(metric)
        return format_metric(run, metric) + (f" ({interval[0] * 100:.1f}–{interval[1] * 100:.1f})" if interval else "")

    name, metrics = task.replace("_", "-"), metric_labels(task)
    caption = (
        f"{name.capitalize()} response selection, in per cent, with 95% intervals. U: utterance, I: image, G: gaze"
    )
    if any(run.settings.get("history") for run in runs):
        caption += ", H: history"
    rows = [[inputs_label(run), _starred_name(run), *(cell(run, metric) for metric in metrics)] for run in runs]
    return ResultTable(name, caption + _chance_note(runs), ["Input", "Encoders", *metrics.values()], rows)


def _dialog_table(runs: Sequence[Run]) -> ResultTable:
    metrics = metric_labels(DIALOGS)
    rows = [[_starred_name(run), *(format_metric(run, metric) for metric in metrics)] for run in runs]
    inputs = ". ".join(f"{encoders_label(run)}: {inputs_label(run)}" for run in runs if inputs_label(run) != "–")
    caption = "State tracking, coreference, failure prediction and generation"
    if inputs:
        caption += f". Inputs. {inputs}"
    return ResultTable(DIALOGS, caption + _chance_note(runs), ["Model", *metrics.values()], rows)


def result_csv_rows(runs: Sequence[Run]) -> list[list[object]]:
    """Return a header and a row for each run, with one number in a cell. A grid's tasks all have the same metrics."""
    metrics = metric_labels(runs[0].task, with_extras=True)
    suffixes = [""] if runs[0].task == DIALOGS else ["", "_low", "_high"]

    def cells(run: Run, metric: str) -> list[object]:
        value = (run.metrics or {}).get(metric)
        figures = [] if value is None else [value, *run.details.get("intervals", {}).get(metric, ())]
        return [round(figure * metric_scale(metric), 4) for figure in figures] + [""] * (len(suffixes) - len(figures))

    columns = [metric + suffix for metric in metrics for suffix in suffixes]
    rows: list[list[object]] = [["run", "task", "inputs", "encoders", "state", *columns, "at_chance"]]
    for run in runs:
        figures = [cell for metric in metrics for cell in cells(run, metric)]
        described = [run.pk, run.task, inputs_label(run), encoders_label(run), run.job.state]
        rows.append([*described, *figures, " ".join(run.at_chance)])
    return rows
