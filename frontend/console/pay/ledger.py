"""The page that searches the ledger, its download, and the page that reprices a batch's entries."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from crowd.models import Batch, EntryKind
from crowd.pay import ledger, repricing
from crowd.pay.bonuses import MAX_AMOUNT
from crowd.pay.ledger import ledger_download
from formats.money import to_major
from frontend.console.base import StaffRequest, admin_page, paginate, posted_number
from frontend.console.forms import MoneyField, bind_form, errors_shown_in, posted_etag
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
        self.fields["batch"] = forms.ModelChoiceField(
            project.batches.order_by("-id"), required=False, empty_label="Any"
        )
        self.order_fields(["kind", "batch"])

    def search(self) -> dict[str, Any]:
        """Return the arguments of `matching_entries`. The form must be valid."""
        batch = self.cleaned_data["batch"]
        return {**self.cleaned_data, "batch": batch and batch.pk}


def ledger_context(request: StaffRequest, ids: Sequence[int], size: int) -> dict[str, Any]:
    """Return the context that pay/entries.html needs."""
    page = paginate(request, ids, size)
    return {"page": page, "entries": ledger.entries_with_details(list(page))}


@admin_page
def ledger_page(request: StaffRequest, project: Project) -> HttpResponse:
    form = LedgerSearchForm(project, request.GET)
    ids, total = ledger.find_entries(project, **form.search()) if form.is_valid() else ([], 0)
    context = {"project": project, "form": form, "total": total}
    return render(request, "console/pay/ledger.html", {**context, **ledger_context(request, ids, 50)})


@admin_page
def ledger_file(request: StaffRequest, project: Project) -> HttpResponseBase:
    form = LedgerSearchForm(project, request.GET)
    if not form.is_valid():
        return redirect(reverse("console:ledger", args=[project.pk], query=request.GET))
    return ledger_download(project, ledger.matching_entries(project, **form.search()))


class RateChangeForm(forms.Form):
    def __init__(self, batch: Batch, query: QueryDict) -> None:
        currency = batch.project.currency
        super().__init__(query if "rate" in query else {"rate": to_major(batch.rate, currency)}, label_suffix="")
        bounds = {"min_value": 0, "max_value": Decimal(to_major(MAX_AMOUNT, currency))}
        self.fields["rate"] = MoneyField(currency, "Correct pay for an answer", **bounds)
        self.fields["old_rate"] = MoneyField(currency, "Only answers that now earn", required=False, **bounds)
        self.fields["old_rate"].widget.attrs["placeholder"] = "Any amount"


class RepricingForm(forms.Form):
    note = forms.CharField(
        label="Note to the workers",
        required=False,
        max_length=repricing.MAX_NOTE_LENGTH,
        help_text="Their record shows it, with the new rate and their own sum. Lowering pay needs one.",
    )
    confirm = forms.BooleanField(label="Take back pay that workers were shown", required=False)


@admin_page
def reprice(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    rates, form = RateChangeForm(batch, request.GET), bind_form(RepricingForm, request)
    context: dict[str, Any] = {"project": project, "batch": batch, "rates": rates, "form": form}
    if rates.is_valid():
        if form.is_valid():
            with errors_shown_in(form):
                shown: dict[str, Any] = {"up_to": posted_number(request, "up_to"), "etag": posted_etag(request)}
                job = repricing.start_repricing(request.user, batch, **rates.cleaned_data, **form.cleaned_data, **shown)
                return redirect("console:job", project.pk, job.pk)
        preview = repricing.preview_repricing(batch, **rates.cleaned_data)
        if not preview.needs_confirmation:
            del form.fields["confirm"]
        waiting = any(one.in_payout and one.change < 0 for one in preview.workers)
        context |= {"preview": preview, "page": paginate(request, preview.workers), "in_prepared_payout": waiting}
    return render(request, "console/pay/reprice.html", context)
