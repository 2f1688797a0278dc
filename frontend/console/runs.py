from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.modeling.drawing import charts_of, record_of, scores_of, settings_in_use
from frontend.console.modeling.forms import ReleaseForm, RunForm
from frontend.console.pages import StaffRequest, bind, errors_shown_in, page_of, staff_page
from modeling.actions import evaluate_run, resume_run, start_run
from modeling.models import METRICS, Run
from modeling.naming import model_name
from modeling.training import plain_log
from projects.models import Project
from releases.models import DIALOGS


def runs_in(project: Project) -> QuerySet[Run]:
    return Run.objects.filter(release__project=project).select_related("job", "release").order_by("-id")


@staff_page
def run_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(RunForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:run", project.pk, start_run(request.user, **form.request()).pk)
    page = page_of(request, runs_in(project).defer("log", "losses"))
    rows = [(run, model_name(run), scores_of(run)) for run in page]
    labels = () if all(run.task == DIALOGS for run in page) else METRICS.values()
    context = {"project": project, "page": page, "rows": rows, "labels": labels, "form": form}
    return render(request, "console/runs.html", context)


@staff_page
def run_detail(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(runs_in(project), pk=run_id)
    form = bind(ReleaseForm, request, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            return redirect("console:run", project.pk, evaluate_run(request.user, run, **form.cleaned_data).pk)
    context = {
        "project": project,
        "run": run,
        "name": model_name(run),
        "form": form,
        "log": plain_log(run.log),
        "scores": scores_of(run, every_one=True),
    }
    context |= {"charts": charts_of([run]), "record": record_of(run), "settings": settings_in_use(run)}
    return render(request, "console/run.html", context)


@staff_page
@require_POST
def resume(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    resume_run(request.user, get_object_or_404(runs_in(project), pk=run_id))
    return redirect("console:run", project.pk, run_id)
