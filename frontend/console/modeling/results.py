"""Runs' scores, curves and settings as pages show them, and the pages that compare runs."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from formats.charts.points import line_chart
from frontend.console.base import StaffRequest, staff_page
from modeling import comparison
from modeling.learn.selection.metrics import TEXT_METRICS
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from modeling.result_tables import coverage_note, format_metric, human_rows, metric_labels, metric_scale, model_name
from projects.errors import Conflict, refusal_message
from projects.models import Project

QUESTIONS_PER_PAGE = 12


def run_scores(run: Run, with_extras: bool = False, beside: Sequence[Run] = ()) -> list[dict[str, Any]]:
    """Return a run's scores, with a dash for each that only the runs `beside` it have."""
    intervals = run.details.get("intervals", {})
    return [
        {
            "label": label,
            "text": format_metric(run, name),
            "interval": [end * 100 for end in intervals.get(name, ())],
            "unit": "" if metric_scale(run, name) == 1 or run.is_generated else "%",
        }
        for name, label in metric_labels([run, *beside], with_extras).items()
    ]


def run_charts(runs: Sequence[Run]) -> list[dict[str, Any]]:
    losses = [run.losses or [(entry["epoch"], entry["train_loss"]) for entry in run.curves] for run in runs]
    name, label = ("mean_f1", "F1, mean") if runs[0].task == DIALOGS else ("r10_at_1", "R10@1")
    scores = [
        [(one["epoch"], one["validation"][name] * 100) for one in run.curves if one["validation"]] for run in runs
    ]
    charts = {"Training loss": losses, f"Validation {label}": scores}
    return [{"title": title, "svg": line_chart(title, lines)} for title, lines in charts.items() if any(lines)]


def run_provenance(run: Run) -> dict[str, Any]:
    details, hardware = run.details, run.details.get("hardware", {})
    facts = {
        **{f"inputs for {task}": ", ".join(used) or "none" for task, used in details.get("used", {}).items()},
        "release's hash": (details.get("release") or {}).get("sha256"),
        "device": ", ".join(hardware.get("gpus") or [hardware.get("processor") or details.get("device", "")]),
        **{name: hardware.get(name) for name in ("threads", "processes", "precision")},
        **{name: details.get(name) for name in ("best_epoch", "training_seconds", "resumed_from_step")},
        **{name: details.get(name) for name in ("model_revision", "answering_seconds", "resumed_replies")},
        **{name: details.get(name) for name in ("tokeniser", "references_per_question")},
        **{f"signature of {name}": signature for name, signature in details.get("signatures", {}).items()},
        "versions": ", ".join(f"{name} {version}" for name, version in sorted(details.get("versions", {}).items())),
    }
    return {name: value for name, value in facts.items() if value}


def runs_in(project: Project) -> QuerySet[Run]:
    return Run.objects.filter(release__project=project).select_related("job", "release").order_by("-id")


@staff_page
def compare(request: StaffRequest, project: Project) -> HttpResponse:
    try:
        runs = comparison.chosen_runs(runs_in(project), request.GET.getlist("runs"))
    except ValidationError as refusal:
        return _error_page(request, project, refusal_message(refusal))
    rows = [
        {
            "run": run,
            "name": model_name(run),
            "note": coverage_note(run),
            "scores": list(zip(run_scores(run, beside=runs), _leads(runs, ahead), strict=True)),
        }
        for run, ahead in zip(runs, comparison.leads_over_first(runs), strict=True)
    ]
    settings = [comparison.settings_in_use(run) for run in runs]
    releases = {run.release_id: run.release for run in runs}
    shares_questions = comparison.share_questions(runs)
    by_name = {name: [one.get(name, "–") for one in settings] for name in sorted(set[str]().union(*settings))}
    context = {
        **_base_context(project, runs),
        "rows": rows,
        "humans": [(human, releases[human.release]) for human in human_rows(runs)],
        "labels": metric_labels(runs).values(),
        "charts": run_charts(runs),
        "differing": {name: values for name, values in by_name.items() if len(set(values)) > 1},
        "share_questions": shares_questions,
        "can_be_judged": shares_questions and any(run.is_generated for run in runs),
        "has_sample": any("sampled_from" in run.details for run in runs),
    }
    return render(request, "console/modeling/compare.html", context)


@staff_page
def questions(request: StaffRequest, project: Project) -> HttpResponse:
    show = request.GET.get("show") or "all"
    try:
        runs = comparison.chosen_runs(runs_in(project), request.GET.getlist("runs"))
        answered = comparison.answered_questions(runs, show)
    except (ValidationError, Conflict) as refusal:
        return _error_page(request, project, refusal_message(refusal))
    page = Paginator(answered, QUESTIONS_PER_PAGE).get_page(request.GET.get("page"))
    filters = comparison.question_filters(runs)
    shown = comparison.describe_questions(runs, page)
    for question in shown:
        for choice, run in zip(question["choices"], runs, strict=True):
            choice["name"] = model_name(run)
            choice["scores"] = {label: choice[name] * 100 for name, label in TEXT_METRICS.items() if name in choice}
    counts = [(name, one.label, len(comparison.answered_questions(runs, name))) for name, one in filters.items()]
    context = {"page": page, "questions": shown, "filters": counts, "show": show, "note": filters[show].note}
    return render(request, "console/modeling/questions.html", _base_context(project, runs) | context)


def _base_context(project: Project, runs: list[Run]) -> dict[str, Any]:
    return {"project": project, "runs": runs, "ids": ",".join(str(run.pk) for run in runs)}


def _error_page(request: StaffRequest, project: Project, cause: str) -> HttpResponse:
    return render(request, "console/modeling/compare.html", {"project": project, "cause": cause})


def _leads(runs: Sequence[Run], ahead: dict[str, dict[str, Any]] | None) -> list[dict[str, Any] | None]:
    def lead(mean: float, interval: list[float]) -> dict[str, Any]:
        low, high = (end * 100 for end in interval)
        return {"text": f"{mean * 100:+.1f} ({low:+.1f} to {high:+.1f})", "is_clear": low > 0 or high < 0}

    leads = {name: lead(one["mean"], one["interval"]) for name, one in (ahead or {}).items()}
    return [leads.get(name) for name in metric_labels(runs)]


within_project = [
    path("runs/compare/", compare, name="compare_runs"),
    path("runs/questions/", questions, name="test_questions"),
]
