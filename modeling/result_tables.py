"""What a run's model and its figures are called in tables."""

from collections.abc import Sequence

from formats.charts.figures import ResultTable
from modeling.models import METRICS, Run
from releases.models import DIALOGS

# The columns of the SIMMC-VR paper's Table 5, then the rest.
DIALOG_METRICS = {
    **{"slot_f1": "Slot F1", "act_f1": "Intent F1", "joint_accuracy": "Joint"},
    **{"object_f1": "Coref F1", "failure_f1": "Failure F1", "bleu": "BLEU"},
}
MORE_DIALOG_METRICS = {
    **{"object_f1_now": "Coref F1, not back in time", "object_f1_back": "Coref F1, back in time"},
    **{"request_slot_f1": "Request slot F1", "joint_without_objects": "Joint, less objects"},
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


def metric_labels(task: str, every_one: bool = False) -> dict[str, str]:
    return METRICS if task != DIALOGS else DIALOG_METRICS | (MORE_DIALOG_METRICS if every_one else {})


def metric_scale(metric: str) -> int:
    """BLEU stays a fraction, as in the paper. The others are in per cent."""
    return 1 if "bleu" in metric else 100


def format_metric(run: Run, metric: str) -> str:
    if (value := (run.metrics or {}).get(metric)) is None:
        return "–"
    return f"{value:.3f}" if metric_scale(metric) == 1 else f"{value * 100:.1f}"


def inputs_label(run: Run) -> str:
    if run.task == DIALOGS:
        used = dict.fromkeys(name for names in run.details.get("used", {}).values() for name in names)
        return ", ".join(sorted(used)) or "–"
    return str(run.settings.get("inputs", "U"))


def encoders_label(run: Run) -> str:
    if run.task == DIALOGS:
        described = _DESCRIPTIONS.get(run.settings["descriptions"], "") if run.recipe in ("fast", "mm-dst") else ""
        return _DIALOG_MODEL_NAMES.get(run.recipe, run.recipe) + described
    if run.recipe != "paper":
        return run.recipe
    text = _TEXT_MODELS[run.settings.get("text_model", "bert")]
    return f"{text} + {_IMAGE_MODELS[run.settings['image_model']]}" if "I" in inputs_label(run) else text


def model_name(run: Run) -> str:
    if run.task == DIALOGS:
        return encoders_label(run)
    return f"{encoders_label(run)}, {inputs_label(run)}" + ", gaze shuffled" * bool(run.settings.get("shuffle_gaze"))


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
    rows = [[inputs_label(run), _starred_name(run), *(cell(run, metric) for metric in metrics)] for run in runs]
    return ResultTable(name, caption + _chance_note(runs), ["Input", "Encoders", *metrics.values()], rows)


def _dialog_table(runs: Sequence[Run]) -> ResultTable:
    metrics = metric_labels(DIALOGS)
    rows = [[_starred_name(run), *(format_metric(run, metric) for metric in metrics)] for run in runs]
    inputs = ". ".join(f"{encoders_label(run)}: {inputs_label(run)}" for run in runs if inputs_label(run) != "–")
    caption = "State tracking, coreference, failure prediction and generation" + f". Inputs. {inputs}" * bool(inputs)
    return ResultTable(DIALOGS, caption + _chance_note(runs), ["Model", *metrics.values()], rows)


def result_csv_rows(runs: Sequence[Run]) -> list[list[object]]:
    """For a spreadsheet: a number in each cell. A grid's tasks all have the same metrics."""
    metrics, ends = (
        metric_labels(runs[0].task, every_one=True),
        [""] if runs[0].task == DIALOGS else ["", "_low", "_high"],
    )

    def figures(run: Run, name: str) -> list[object]:
        if (value := (run.metrics or {}).get(name)) is None:
            return [""] * len(ends)
        known = [round(one * metric_scale(name), 4) for one in (value, *run.details.get("intervals", {}).get(name, ()))]
        return [*known, *[""] * (len(ends) - len(known))]

    return [
        ["run", "task", "inputs", "encoders", "state", *(name + end for name in metrics for end in ends), "at_chance"],
        *(
            [run.pk, run.task, inputs_label(run), encoders_label(run), run.job.state]
            + [cell for name in metrics for cell in figures(run, name)]
            + [" ".join(run.at_chance)]
            for run in runs
        ),
    ]
