from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render

from crowd.access import workers_seen_by
from crowd.dashboard.figures import project_figures
from crowd.dashboard.wages import Work, wage_of
from crowd.models import Worker
from crowd.pay import balances
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in
from frontend.console.pay.adjusting import AdjustmentForm
from projects.errors import invalid
from projects.models import Project, Staff


class SearchForm(forms.Form):
    name = forms.CharField(required=False)
    show = forms.ChoiceField(label="Workers", required=False, choices=[("", "Everyone"), *balances.SHOWN.items()])


class ManyAdjustmentsForm(AdjustmentForm):
    recipients = forms.ChoiceField(
        label="For each of",
        choices=[("ticked", "The ticked workers"), ("batch", "All who answered in the batch")],
        help_text="A whole batch leaves out workers who are blocked or have withdrawn.",
    )
    workers = forms.ModelMultipleChoiceField(Worker.objects.none(), required=False)

    def __init__(self, staff: Staff, **options: Any) -> None:
        super().__init__(**options)
        workers = self.fields["workers"]
        assert isinstance(workers, forms.ModelMultipleChoiceField)
        workers.queryset = workers_seen_by(staff)

    def shown_fields(self) -> dict[str, Any]:
        """For parts/fields.html: the workers are ticked in the table instead."""
        return {
            "non_field_errors": [*self.non_field_errors(), *self["workers"].errors],
            "hidden_fields": self.hidden_fields(),
            "visible_fields": [field for field in self.visible_fields() if field.name != "workers"],
        }

    def worker_ids(self) -> list[int] | None:
        """None stands for the whole batch."""
        if self.cleaned_data["recipients"] == "batch":
            return None
        if not self.cleaned_data["workers"]:
            raise invalid("recipients", "Tick at least one worker in the table.")
        return [worker.pk for worker in self.cleaned_data["workers"]]


@admin_page
def pay_page(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(ManyAdjustmentsForm, request, staff=request.user, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            return form.save(request, form.worker_ids())
    search = SearchForm(request.GET, label_suffix="")
    search.full_clean()
    everyone, figures = balances.balances(project), project_figures(project)
    page = Paginator(balances.narrowed(everyone, **search.cleaned_data), 25).get_page(request.GET.get("page"))
    ticked = request.POST.getlist("workers")
    rows = [
        (one, wage_of([figures.work.get(one.worker.pk, Work())], project.wage_floor), str(one.worker.pk) in ticked)
        for one in page
    ]
    context = {"figures": figures, "totals": balances.totals_of(everyone), "page": page, "rows": rows}
    return render(request, "console/pay/balances.html", {**context, "project": project, "form": form, "search": search})
