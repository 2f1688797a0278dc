from typing import Any

from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from frontend.console.modeling.drawing import charts_of, scores_of, settings_in_use
from frontend.console.pages import StaffRequest, staff_page
from frontend.console.runs import runs_in
from modeling import comparing
from modeling.models import Run
from modeling.naming import metrics_for, model_name
from projects.errors import Conflict
from projects.models import Project

QUESTIONS_A_PAGE = 12


@staff_page
def compare(request: StaffRequest, project: Project) -> HttpResponse:
    try:
        runs = comparing.chosen_runs(runs_in(project), request.GET.getlist("runs"))
    except ValidationError as refusal:
        return _refused(request, project, refusal.messages[0])
    rows = [
        {"run": run, "name": model_name(run), "scores": list(zip(scores_of(run), _leads(run, ahead), strict=True))}
        for run, ahead in zip(runs, comparing.differences(runs), strict=True)
    ]
    settings = [settings_in_use(run) for run in runs]
    by_name = {name: [one.get(name, "–") for one in settings] for name in sorted(set[str]().union(*settings))}
    context = {
        **_shared(project, runs),
        "rows": rows,
        "labels": metrics_for(runs[0].task).values(),
        "charts": charts_of(runs),
        "differing": {name: values for name, values in by_name.items() if len(set(values)) > 1},
        "share_questions": comparing.share_questions(runs),
    }
    return render(request, "console/modeling/compare.html", context)


@staff_page
def questions(request: StaffRequest, project: Project) -> HttpResponse:
    show = request.GET.get("show") or "all"
    try:
        runs = comparing.chosen_runs(runs_in(project), request.GET.getlist("runs"))
        answered = comparing.answered_questions(runs, show)
    except (ValidationError, Conflict) as refusal:
        return _refused(request, project, refusal.message if isinstance(refusal, Conflict) else refusal.messages[0])
    page, filters = Paginator(answered, QUESTIONS_A_PAGE).get_page(request.GET.get("page")), comparing.filters_for(runs)
    shown = [comparing.described(row, runs, choices) for row, choices in page]
    for question in shown:
        for choice, run in zip(question["choices"], runs, strict=True):
            choice["name"] = model_name(run)
    counts = [(name, one.label, len(comparing.answered_questions(runs, name))) for name, one in filters.items()]
    context = {"page": page, "questions": shown, "filters": counts, "show": show, "note": filters[show].note}
    return render(request, "console/modeling/questions.html", _shared(project, runs) | context)


def _shared(project: Project, runs: list[Run]) -> dict[str, Any]:
    return {"project": project, "runs": runs, "ids": ",".join(str(run.pk) for run in runs)}


def _refused(request: StaffRequest, project: Project, cause: str) -> HttpResponse:
    return render(request, "console/modeling/compare.html", {"project": project, "cause": cause})


def _leads(run: Run, ahead: dict[str, dict[str, Any]] | None) -> list[dict[str, Any] | None]:
    def lead(mean: float, interval: list[float]) -> dict[str, Any]:
        low, high = (end * 100 for end in interval)
        return {"text": f"{mean * 100:+.1f} ({low:+.1f} to {high:+.1f})", "is_clear": low > 0 or high < 0}

    return [lead(**ahead[name]) if ahead else None for name in metrics_for(run.task)]
