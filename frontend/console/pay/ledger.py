"""The page that searches the ledger, and its download."""

from typing import Any

from django import forms
from django.db.models import QuerySet, Sum
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from crowd.models import EntryKind, LedgerEntry
from crowd.pay import ledger
from crowd.pay.ledger import ledger_download
from frontend.console.base import StaffRequest, admin_page, paginate
from projects.models import Project


def _id_field(label: str) -> forms.IntegerField:
    return forms.IntegerField(label=label, required=False, min_value=1, max_value=10**15)


def _day_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class LedgerSearchForm(forms.Form):
    kind = forms.ChoiceField(required=False, choices=[("", "Any"), *EntryKind.choices])
    worker = _id_field("Worker's id")
    payout = _id_field("Payout's number")
    since = _day_field("From")
    until = _day_field("To")

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.project = project
        self.fields["batch"] = forms.ModelChoiceField(
            project.batches.order_by("-id"), required=False, empty_label="Any"
        )
        self.order_fields(["kind", "batch"])

    def found(self) -> QuerySet[LedgerEntry]:
        if not self.is_valid():
            return LedgerEntry.objects.none()
        batch = self.cleaned_data["batch"]
        return ledger.matching_entries(self.project, **{**self.cleaned_data, "batch": batch and batch.pk})


def ledger_context(request: StaffRequest, found: QuerySet[LedgerEntry], size: int) -> dict[str, Any]:
    """Return the context that pay/entries.html needs."""
    page = paginate(request, ledger.ids_newest_first(found), size)
    return {"page": page, "entries": ledger.entries_with_details(list(page))}


@admin_page
def ledger_page(request: StaffRequest, project: Project) -> HttpResponse:
    form = LedgerSearchForm(project, request.GET)
    found = form.found()
    context = {"project": project, "form": form, **found.aggregate(total=Sum("amount", default=0))}
    return render(request, "console/pay/ledger.html", {**context, **ledger_context(request, found, 50)})


@admin_page
def ledger_file(request: StaffRequest, project: Project) -> HttpResponseBase:
    form = LedgerSearchForm(project, request.GET)
    if not form.is_valid():
        return redirect(reverse("console:ledger", args=[project.pk], query=request.GET))
    return ledger_download(project, form.found())
