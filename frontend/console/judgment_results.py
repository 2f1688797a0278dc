"""The console's pages of a batch of judgments: its results, and the estimate of how many judgments it needs."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.views.decorators.http import require_safe

from crowd.models import Batch, Worker
from formats.charts.points import Estimate, interval_chart
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import errors_shown_in
from jobs.models import Job
from judgment.models import KIND, Mode
from judgment.result_tables import Standings, describe_basis, standings_in
from judgment.results import Results, current_results
from judgment.results_api import MAX_WORKERS, estimate_size, planned_questions
from judgment.settings import describe_judge
from projects.models import Project

_DIFFERENCES = {
    Mode.RATE: "Between two systems: in steps of a scale, or as a share of a choice, such as 0.1.",
    Mode.COMPARE: "Between a win rate and a half. With 0.1, one system wins 60% of the time.",
    Mode.SELECT: "Between people’s R10@1 and a model’s. 0.1 is ten points.",
}


@admin_page
@require_safe
def results_page(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id, kind=KIND)
    results = current_results(request.user, batch)
    context: dict[str, Any] = {"project": project, "batch": batch, "subject": describe_judge(batch)}
    if isinstance(results, Job):
        return render(request, "console/judgments/results.html", context | {"job": results})
    standings, page = standings_in(results), paginate(request, results["judges"])
    workers = Worker.objects.in_bulk([judge["worker_id"] for judge in page])
    names = [question["name"] for question in results["questions"]]
    context |= {
        "results": results,
        "basis": describe_basis(results),
        "sections": [
            (question, [_card(one) for one in standings if one.name == question["name"]])
            for question in results["questions"]
        ],
        "page": page,
        "judges": [
            (judge, workers.get(judge["worker_id"]), [judge["reliability"].get(name) for name in names])
            for judge in page
        ],
    }
    return render(request, "console/judgments/results.html", context)


def _card(standings: Standings) -> dict[str, Any]:
    factor = 100 if standings.is_share else 1

    def point(place: int, row: Results) -> Estimate:
        bounds = row["interval"] and (row["interval"][0] * factor, row["interval"][1] * factor)
        # A chart has room for only the start of a name.
        name = row["system"].removeprefix("Condition ")
        return Estimate(name, row["value"] * factor, bounds, place, f"{row['system']}: {standings.text(row)}")

    points = [point(place, row) for place, row in enumerate(standings.rows)]
    return {
        "unit": standings.unit,
        "svg": interval_chart(standings.title, points, "%" if standings.is_share else ""),
        "rows": [row | {"text": standings.text(row)} for row in standings.rows],
        "differences": [pair | {"text": standings.text(pair)} for pair in standings.differences],
    }


class EstimateForm(forms.Form):
    question = forms.ChoiceField(required=False)
    difference = forms.FloatField(required=False, label="Difference to detect")
    workers = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_WORKERS, help_text="How many you expect to share the work."
    )

    def __init__(self, batch: Batch, **options: Any) -> None:
        super().__init__(label_suffix="", **options)
        self.fields["difference"].help_text = _DIFFERENCES[batch.judge["mode"]]
        if questions := planned_questions(batch):
            choices = [(question.name, question.label) for question in questions]
            self.fields["question"] = forms.ChoiceField(required=False, choices=choices)
        else:
            del self.fields["question"]


@admin_page
@require_safe
def estimate_page(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id, kind=KIND)
    form, estimate = EstimateForm(batch, data=request.GET), None
    if form.is_valid():
        with errors_shown_in(form):
            estimate = estimate_size(batch, **form.cleaned_data)
            form = EstimateForm(batch, initial=estimate)
    context = {"project": project, "batch": batch, "subject": describe_judge(batch), "form": form, "estimate": estimate}
    return render(request, "console/judgments/estimate.html", context)


within_project = [
    path("batches/<id:batch_id>/results/", results_page, name="judgment_results"),
    path("batches/<id:batch_id>/estimate/", estimate_page, name="judgment_estimate"),
]
