"""The pages that list, start and show grids of runs."""

from collections import defaultdict
from collections.abc import Sequence

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from frontend.console.base import StaffRequest, paginate, staff_page
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from frontend.console.modeling.results import run_scores
from frontend.console.modeling.runs import ReleaseForm, SettingsField
from modeling import grids
from modeling.learn.settings import DIALOGS
from modeling.models import Grid, Run
from modeling.result_tables import (
    HumanRow,
    encoders_label,
    inputs_label,
    metric_labels,
    model_name,
    runs_by_task,
    with_human_rows,
)
from projects.models import Project


class GridForm(ReleaseForm):
    tasks = forms.ChoiceField(required=False, choices=[("", "Responses, or else dialogs"), (DIALOGS, "Dialogs")])
    recipe = forms.ChoiceField(
        choices=[("paper", "paper: the paper's whole table"), ("fast", "fast: ours, with and without pictures")],
        help_text="On a CPU the paper's models take hours. Limit each with the setting minutes.",
    )
    settings = SettingsField()

    def clean_tasks(self) -> list[str]:
        return list(self.cleaned_data["tasks"].split())


@staff_page
def grid_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(GridForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:grid", project.pk, grids.start_grid(request.user, **form.cleaned_data).pk)
    found = Grid.objects.filter(release__project=project).select_related("release").order_by("-id")
    page = paginate(request, grids.with_runs(found), 20)
    runs = [list(grid.runs.all()) for grid in page]
    rows = [
        (grid, grids.grid_state(own), sum(run.metrics is not None for run in own), len(own), _count_at_chance(own))
        for grid, own in zip(page, runs, strict=True)
    ]
    return render(
        request, "console/modeling/grids.html", {"project": project, "page": page, "rows": rows, "form": form}
    )


@staff_page
def grid_detail(request: StaffRequest, project: Project, grid_id: int) -> HttpResponse:
    grid = get_object_or_404(Grid.objects.select_related("release"), pk=grid_id, release__project=project)
    if request.method == "POST":
        grids.cancel_grid(request.user, grid, posted_etag(request))
        return redirect("console:grid", project.pk, grid.pk)
    runs = grids.runs_of(grid)
    tables = [
        {
            "task": task,
            "labels": metric_labels(own).values(),
            "rows": list(map(_cells, with_human_rows(own))),
            "done": ",".join(str(run.pk) for run in own if run.metrics),
        }
        for task, own in runs_by_task(runs).items()
    ]
    context = {"project": project, "grid": grid, "state": grids.grid_state(runs), "tables": tables}
    context |= {"notes": _notes(runs), "facts": grids.cancelling_facts(runs), "at_chance": _count_at_chance(runs)}
    return render(request, "console/modeling/grid.html", context)


def _cells(row: Run | HumanRow) -> tuple[object, ...]:
    if isinstance(row, HumanRow):
        return row, row.inputs, row.name, None
    return row, inputs_label(row), encoders_label(row), run_scores(row)


def _count_at_chance(runs: Sequence[Run]) -> int:
    return sum(bool(run.at_chance) for run in runs)


def _notes(runs: Sequence[Run]) -> list[str]:
    """Return each error and warning once, after the models that it is about, unless that is all of them."""
    about = defaultdict[str, list[str]](list)
    has_tasks = len(runs_by_task(runs)) > 1
    for run in runs:
        name = f"{model_name(run)} ({run.task.replace('_', '-')})" if has_tasks else model_name(run)
        for note in filter(None, dict.fromkeys([run.job.error, *run.warnings])):
            about[note].append(name)
    return [note if len(names) == len(runs) else f"{'; '.join(names)}: {note}" for note, names in about.items()]


within_project = [
    path("runs/grids/", grid_list, name="grids"),
    path("runs/grids/<id:grid_id>/", grid_detail, name="grid"),
]
