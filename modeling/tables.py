"""A grid's results as tables: Table 3 of the VFD paper, and Table 5 of the SIMMC-VR paper."""

from collections.abc import Sequence

from modeling.models import Run
from modeling.naming import encoders_of, figure_of, inputs_of, metrics_for, scale_of
from releases.figures.model import Table
from releases.models import DIALOGS


def by_task(runs: Sequence[Run]) -> dict[str, list[Run]]:
    return {task: [run for run in runs if run.task == task] for task in dict.fromkeys(run.task for run in runs)}


def tables_of(runs: Sequence[Run]) -> list[Table]:
    return [_table_5(own) if task == DIALOGS else _table_3(task, own) for task, own in by_task(runs).items()]


def _marked_name(run: Run) -> str:
    return encoders_of(run) + ("*" if run.at_chance else "")


def _chance_note(runs: Sequence[Run]) -> str:
    return ". A starred model has a score that cannot be told from chance" if any(run.at_chance for run in runs) else ""


def _table_3(task: str, runs: Sequence[Run]) -> Table:
    def cell(run: Run, metric: str) -> str:
        interval = run.details.get("intervals", {}).get(metric)
        return figure_of(run, metric) + (f" ({interval[0] * 100:.1f}–{interval[1] * 100:.1f})" if interval else "")

    name, metrics = task.replace("_", "-"), metrics_for(task)
    caption = (
        f"{name.capitalize()} response selection, in per cent, with 95% intervals. U: utterance, I: image, G: gaze"
    )
    rows = [[inputs_of(run), _marked_name(run), *(cell(run, metric) for metric in metrics)] for run in runs]
    return Table(name, caption + _chance_note(runs), ["Input", "Encoders", *metrics.values()], rows)


def _table_5(runs: Sequence[Run]) -> Table:
    metrics = metrics_for(DIALOGS)
    rows = [[_marked_name(run), *(figure_of(run, metric) for metric in metrics)] for run in runs]
    inputs = ". ".join(f"{encoders_of(run)}: {inputs_of(run)}" for run in runs if inputs_of(run) != "–")
    caption = "State tracking, coreference, failure prediction and generation" + f". Inputs. {inputs}" * bool(inputs)
    return Table(DIALOGS, caption + _chance_note(runs), ["Model", *metrics.values()], rows)


def sheet_of(runs: Sequence[Run]) -> list[list[object]]:
    """For a spreadsheet: a number in each cell. A grid's tasks all have the same metrics."""
    metrics, ends = (
        metrics_for(runs[0].task, every_one=True),
        [""] if runs[0].task == DIALOGS else ["", "_low", "_high"],
    )

    def figures(run: Run, name: str) -> list[object]:
        if (value := (run.metrics or {}).get(name)) is None:
            return [""] * len(ends)
        known = [round(one * scale_of(name), 4) for one in (value, *run.details.get("intervals", {}).get(name, ()))]
        return [*known, *[""] * (len(ends) - len(known))]

    return [
        ["run", "task", "inputs", "encoders", "state", *(name + end for name in metrics for end in ends), "at_chance"],
        *(
            [run.pk, run.task, inputs_of(run), encoders_of(run), run.job.state]
            + [cell for name in metrics for cell in figures(run, name)]
            + [" ".join(run.at_chance)]
            for run in runs
        ),
    ]
