"""The papers' statistics, for whichever tasks a release has."""

from formats.charts.figures import Figure
from releases.outputs import REPORT, REPORTS, OutputContext, OutputKind, Result
from releases.reports.dialogs import analyse_dialogs, dialog_figures
from releases.reports.responses import analyse_responses, response_figures


def _analyse(making: OutputContext) -> Result:
    return {
        "responses": analyse_responses(making) if making.frozen.selection_tasks else None,
        "dialogs": analyse_dialogs(making) if making.frozen.has_dialogs else None,
    }


def _figures(result: Result, picked: list[int]) -> list[Figure]:
    parts = ((response_figures, result["responses"]), (dialog_figures, result["dialogs"]))
    return [figure for draw, part in parts if part for figure in draw(part)]


REPORTS["analysis"] = OutputKind("analysis", "Statistics", REPORT, _analyse, figures=_figures)
