"""Runs' results as tables, like Table 3 of the VFD paper and Table 5 of the SIMMC-VR paper, and as CSV."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from formats.charts.figures import ResultTable
from formats.plurals import pluralise
from modeling.learn.dialogs.state_metrics import DIALOG_METRICS
from modeling.learn.selection.metrics import CORPUS_METRICS, SELECTION_METRICS, TEXT_METRICS
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from releases.models import Release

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


@dataclass(frozen=True)
class HumanRow:
    """How often people picked the true response to a task's test questions. One pick gives no metric but R10@1."""

    name: str
    release: int
    task: str
    inputs: str
    r10_at_1: float
    interval: list[float] | None
    # How many of the `test_questions` were judged.
    questions: int
    test_questions: int
    judgments: int
    workers: int
    batches: list[int]

    @property
    def percentages(self) -> list[float]:
        """Its R10@1, and then the ends of its interval if it has one."""
        return [figure * 100 for figure in (self.r10_at_1, *(self.interval or ()))]

    @property
    def basis(self) -> str:
        return (
            f"{self.questions:,} of the {pluralise(self.test_questions, 'test question')}, with "
            f"{pluralise(self.judgments, 'judgment')} by {pluralise(self.workers, 'worker')}"
        )


HumanSource = Callable[[Release, str], list[HumanRow]]
_HUMAN_SOURCES: list[HumanSource] = []


def register_human_rows(source: HumanSource) -> None:
    _HUMAN_SOURCES.append(source)


def human_rows(runs: Sequence[Run]) -> list[HumanRow]:
    """Return people's scores on each test of response selection that any of the runs takes."""
    tests = {(run.release_id, run.task): run for run in runs if run.task != DIALOGS and not run.is_generated}
    return [row for run in tests.values() for source in _HUMAN_SOURCES for row in source(run.release, run.task)]


def with_human_rows(runs: Sequence[Run]) -> list[Run | HumanRow]:
    """Return one test's runs, with each human row after the last run that has its inputs, or else at the end."""
    rows: list[Run | HumanRow] = list(runs)
    for human in human_rows(runs):
        alike = [at for at, row in enumerate(rows) if isinstance(row, Run) and inputs_label(row) == human.inputs]
        rows.insert(alike[-1] + 1 if alike else len(rows), human)
    return rows


def metric_labels(runs: Sequence[Run], with_extras: bool = False) -> dict[str, str]:
    """Return the columns of a table of these runs, which are either all on dialogs or all on responses."""
    if runs[0].task == DIALOGS:
        return DIALOG_METRICS | EXTRA_DIALOG_METRICS if with_extras else DIALOG_METRICS
    labels = {} if all(run.is_generated for run in runs) else SELECTION_METRICS
    if any(run.is_generated for run in runs):
        return labels | TEXT_METRICS | (CORPUS_METRICS if with_extras else {})
    return labels


def metric_scale(run: Run, metric: str) -> int:
    """Return 1 for BLEU on dialogs, which stays a fraction as in their paper, and 100 for all else."""
    return 1 if run.task == DIALOGS and "bleu" in metric else 100


def format_metric(run: Run, metric: str) -> str:
    if (value := (run.metrics or {}).get(metric)) is None:
        return "–"
    return f"{value:.3f}" if metric_scale(run, metric) == 1 else f"{value * 100:.1f}"


def coverage_note(run: Run, missing_are: str = "counted as wrong") -> str:
    """Return what a run has no prediction for, or an empty text if it has one for all of its test split."""
    asked, notes = _count_asked(run), []
    if total := run.details.get("sampled_from"):
        notes.append(f"a sample of {asked:,} of the {total:,} {'dialogs' if run.task == DIALOGS else 'questions'}")
    if missing := run.details.get("missing"):
        # A dialog has several predictions.
        wanted = run.details["asked" if run.is_uploaded else "prompts"] if run.task == DIALOGS else asked
        notes.append(f"{missing:,} of {wanted:,} predictions missing, {missing_are}")
    return "; ".join(notes)


def _count_asked(run: Run) -> int | None:
    asked: int | None = run.details.get("test_questions") or run.details.get("tested", {}).get("dialogs")
    return asked


def _coverage_notes(runs: Sequence[Run]) -> str:
    return "".join(f". {model_name(run)}: {note}" for run in runs if (note := coverage_note(run)))


def inputs_label(run: Run) -> str:
    if run.task == DIALOGS:
        used = dict.fromkeys(name for names in run.details.get("used", {}).values() for name in names)
        return ", ".join(sorted(used)) or "–"
    return ("H+" if run.settings.get("history") else "") + str(run.settings.get("inputs") or "–")


def encoders_label(run: Run) -> str:
    if run.is_uploaded:
        return run.name
    if not run.has_model:
        return f"{run.recipe} {run.settings.get('model', '').rpartition('/')[2]}".strip()
    if run.task == DIALOGS:
        described = _DESCRIPTIONS.get(run.settings["descriptions"], "") if run.recipe in ("fast", "mm-dst") else ""
        return _DIALOG_MODEL_NAMES.get(run.recipe, run.recipe) + described
    if run.recipe != "paper":
        return run.recipe
    text = _TEXT_MODELS[run.settings["text_model"]]
    return f"{text} + {_IMAGE_MODELS[run.settings['image_model']]}" if "I" in inputs_label(run) else text


def model_name(run: Run) -> str:
    if run.task == DIALOGS or inputs_label(run) == "–":
        return encoders_label(run)
    shuffled = ", gaze shuffled" if run.settings.get("shuffle_gaze") else ""
    return f"{encoders_label(run)}, {inputs_label(run)}{shuffled}"


def runs_by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {task: [run for run in runs if run.task == task] for task in dict.fromkeys(run.task for run in runs)}


def result_tables(runs: Sequence[Run]) -> list[ResultTable]:
    """Return a table for each task of each release, since only those runs took the same test."""
    releases, tables = dict.fromkeys(run.release_id for run in runs), []
    for release in releases:
        for task, own in runs_by_task([run for run in runs if run.release_id == release]).items():
            table = _dialog_table(own) if task == DIALOGS else _selection_table(task, own)
            if len(releases) > 1:
                caption = f"{own[0].release.name}. {table.caption}"
                table = replace(table, name=f"{table.name}-{release}", caption=caption)
            tables.append(table)
    return tables


def _starred_name(run: Run) -> str:
    return encoders_label(run) + ("*" if run.at_chance else "")


def _chance_note(runs: Sequence[Run]) -> str:
    return ". A starred model has a score that cannot be told from chance" if any(run.at_chance for run in runs) else ""


def _selection_table(task: str, runs: Sequence[Run]) -> ResultTable:
    def bracket(interval: Sequence[float] | None) -> str:
        return f" ({interval[0] * 100:.1f}–{interval[1] * 100:.1f})" if interval else ""

    def cells(row: Run | HumanRow) -> list[str]:
        if isinstance(row, HumanRow):
            score = f"{row.r10_at_1 * 100:.1f}{bracket(row.interval)}"
            return [row.inputs, row.name, *(score if metric == "r10_at_1" else "–" for metric in metrics)]
        intervals = row.details.get("intervals", {})
        scores = [format_metric(row, metric) + bracket(intervals.get(metric)) for metric in metrics]
        return [inputs_label(row), _starred_name(row), *scores]

    name, metrics = task.replace("_", "-"), metric_labels(runs)
    done = " and ".join(sorted({"generation" if run.is_generated else "selection" for run in runs}, reverse=True))
    caption = f"{name.capitalize()} response {done}, in per cent, with 95% intervals. U: utterance, I: image, G: gaze"
    listed = with_human_rows(runs)
    rows = list(map(cells, listed))
    if any(inputs.startswith("H") for inputs, *_ in rows):
        caption += ", H: history"
    if any(run.is_generated for run in runs):
        caption += ". BLEU and chrF are means over the questions"
    caption += _coverage_notes(runs)
    for human in (row for row in listed if isinstance(row, HumanRow)):
        caption += f". {human.name} with {human.inputs} rests on {human.basis}"
    return ResultTable(name, caption + _chance_note(runs), ["Input", "Encoders", *metrics.values()], rows)


def _dialog_table(runs: Sequence[Run]) -> ResultTable:
    metrics = metric_labels(runs)
    rows = [[_starred_name(run), *(format_metric(run, metric) for metric in metrics)] for run in runs]
    inputs = ". ".join(f"{encoders_label(run)}: {inputs_label(run)}" for run in runs if inputs_label(run) != "–")
    caption = "State tracking, coreference, failure prediction and generation"
    if inputs:
        caption += f". Inputs. {inputs}"
    caption += _coverage_notes(runs)
    return ResultTable(DIALOGS, caption + _chance_note(runs), ["Model", *metrics.values()], rows)


def result_csv_rows(runs: Sequence[Run]) -> list[list[object]]:
    """Return a header and a row for each run, with one number in a cell."""
    metrics = metric_labels(runs, with_extras=True)
    suffixes = [""] if runs[0].task == DIALOGS else ["", "_low", "_high"]

    def cells(run: Run, metric: str) -> list[object]:
        value = (run.metrics or {}).get(metric)
        figures = [] if value is None else [value, *run.details.get("intervals", {}).get(metric, ())]
        blanks = [""] * (len(suffixes) - len(figures))
        return [*(round(figure * metric_scale(run, metric), 4) for figure in figures), *blanks]

    columns = [metric + suffix for metric in metrics for suffix in suffixes]
    rows: list[list[object]] = [["run", "task", "inputs", "encoders", "state", *columns, "at_chance"]]
    for run in runs:
        figures = [cell for metric in metrics for cell in cells(run, metric)]
        described = [run.pk, run.task, inputs_label(run), encoders_label(run), run.job.state]
        rows.append([*described, *figures, " ".join(run.at_chance)])
    humans = human_rows(runs)
    if humans or any(map(coverage_note, runs)):
        rows[0] += ["questions", "test_questions"]
        for row, run in zip(rows[1:], runs, strict=True):
            asked = _count_asked(run) or ""
            row += [asked, run.details.get("sampled_from", asked)]
    for human in humans:
        # R10@1 is the first metric.
        figures = [round(figure, 4) for figure in human.percentages]
        figures += [""] * (len(columns) - len(figures))
        rows.append(["", human.task, human.inputs, human.name, "", *figures, "", human.questions, human.test_questions])
    if any(run.details.get("missing") for run in runs):
        _add_column(rows, "missing", [run.details.get("missing", 0) for run in runs] + [""] * len(humans))
    if len({run.release_id for run in runs}) > 1:
        _add_column(rows, "release", [*(run.release_id for run in runs), *(human.release for human in humans)])
    return rows


def _add_column(rows: list[list[object]], name: str, cells: Sequence[object]) -> None:
    for row, cell in zip(rows, [name, *cells], strict=True):
        row.append(cell)
