from collections import defaultdict
from collections.abc import Sequence

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from frontend.console.guards import etag_sent
from frontend.console.modeling.drawing import scores_of
from frontend.console.modeling.forms import GridForm
from frontend.console.pages import StaffRequest, bind, errors_shown_in, page_of, staff_page
from modeling import grids
from modeling.models import Grid, Run
from modeling.naming import encoders_of, inputs_of, metrics_for, model_name
from modeling.tables import by_task
from projects.models import Project


@staff_page
def grid_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(GridForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:grid", project.pk, grids.start_grid(request.user, **form.cleaned_data).pk)
    found = Grid.objects.filter(release__project=project).select_related("release").order_by("-id")
    page = page_of(request, grids.with_runs(found), 20)
    runs = [list(grid.runs.all()) for grid in page]
    rows = [
        (grid, grids.state_of(own), sum(run.metrics is not None for run in own), len(own), _count_at_chance(own))
        for grid, own in zip(page, runs, strict=True)
    ]
    return render(
        request, "console/modeling/grids.html", {"project": project, "page": page, "rows": rows, "form": form}
    )


@staff_page
def grid_detail(request: StaffRequest, project: Project, grid_id: int) -> HttpResponse:
    grid = get_object_or_404(Grid.objects.select_related("release"), pk=grid_id, release__project=project)
    if request.method == "POST":
        grids.cancel_grid(request.user, grid, etag_sent(request))
        return redirect("console:grid", project.pk, grid.pk)
    runs = grids.runs_of(grid)
    tables = [
        {
            "task": task,
            "labels": metrics_for(task).values(),
            "rows": [(run, inputs_of(run), encoders_of(run), scores_of(run)) for run in own],
            "done": ",".join(str(run.pk) for run in own if run.metrics),
        }
        for task, own in by_task(runs).items()
    ]
    context = {"project": project, "grid": grid, "state": grids.state_of(runs), "tables": tables}
    context |= {"notes": _notes(runs), "facts": grids.cancelling_facts(runs), "at_chance": _count_at_chance(runs)}
    return render(request, "console/modeling/grid.html", context)


def _count_at_chance(runs: Sequence[Run]) -> int:
    return sum(bool(run.at_chance) for run in runs)


def _notes(runs: Sequence[Run]) -> list[str]:
    """Each error and warning once, after the models that it is about, unless that is all of them."""
    about = defaultdict[str, list[str]](list)
    has_tasks = len(by_task(runs)) > 1
    for run in runs:
        for note in filter(None, dict.fromkeys([run.job.error, *run.warnings])):
            about[note].append(model_name(run) + f" ({run.task.replace('_', '-')})" * has_tasks)
    return [note if len(names) == len(runs) else f"{'; '.join(names)}: {note}" for note, names in about.items()]
