from dataclasses import asdict
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.kinds import KINDS
from frontend.console.charts import line_chart
from frontend.console.pages import StaffRequest, bind, errors_shown_in, page_of, staff_page
from modeling.actions import start_run
from modeling.learn.settings import parse_settings
from modeling.models import METRICS, Run
from projects.models import Project
from releases.models import Release


class RunForm(forms.Form):
    release = forms.ModelChoiceField(Release.objects.none())
    task = forms.ChoiceField(choices=lambda: [(task, task) for kind in KINDS.values() for task in kind.release_tasks])
    encoder = forms.CharField(help_text="A text encoder's name on the Hugging Face hub.")
    epochs = forms.IntegerField()
    batch_size = forms.IntegerField()
    learning_rate = forms.FloatField()
    seed = forms.IntegerField()

    def __init__(self, project: Project, chosen: str | None, **options: Any) -> None:
        super().__init__(initial={**asdict(parse_settings({}, project.language)), "release": chosen}, **options)
        self.releases = project.releases.filter(manifest__isnull=False).order_by("-id")
        self.fields["release"] = forms.ModelChoiceField(self.releases, empty_label=None)


def _scores(metrics: dict[str, float] | None) -> list[tuple[str, float | None]]:
    return [(label, metrics[name] * 100 if metrics else None) for name, label in METRICS.items()]


@staff_page
def run_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(RunForm, request, project=project, chosen=request.GET.get("release"))
    if form.is_valid():
        with errors_shown_in(form):
            settings = dict(form.cleaned_data)
            run = start_run(request.user, settings.pop("release"), settings.pop("task"), settings=settings)
            return redirect("console:run", project.pk, run.pk)
    page = page_of(
        request, Run.objects.filter(release__project=project).select_related("job", "release").order_by("-id")
    )
    rows = [(run, _scores(run.metrics)) for run in page]
    context = {"project": project, "page": page, "rows": rows, "labels": METRICS.values(), "form": form}
    return render(request, "console/runs.html", context)


@staff_page
def run_detail(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("job", "release"), pk=run_id, release__project=project)
    losses = [(entry["epoch"], entry["train_loss"]) for entry in run.curves]
    recalls = [(entry["epoch"], entry["validation"]["r10_at_1"] * 100) for entry in run.curves if entry["validation"]]
    charts = [
        line_chart(title, points)
        for title, points in (("Training loss", losses), ("Validation R10@1", recalls))
        if points
    ]
    context = {"project": project, "run": run, "scores": _scores(run.metrics), "charts": charts}
    return render(request, "console/run.html", context)
