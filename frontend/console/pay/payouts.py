"""The pages that make, show, download and settle payouts."""

from dataclasses import replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.access import workers_seen_by
from crowd.models import BatchState
from crowd.pay import csv_payouts
from crowd.pay.csv_payouts import payout_download
from crowd.pay.payouts import FILE_CHANNEL
from frontend.console.base import StaffRequest, admin_page, paginate, posted_number
from frontend.console.forms import MoneyField, posted_etag
from projects.errors import Conflict
from projects.etags import StaleEtag
from projects.models import Project, Staff


class PayoutSelectionForm(forms.Form):
    include_erased = forms.BooleanField(
        label="Include workers whose identity is erased",
        required=False,
        help_text="The file has only their number. Use this if you have another way to pay them.",
    )

    def __init__(self, staff: Staff, project: Project, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.fields["workers"] = forms.ModelMultipleChoiceField(
            workers_seen_by(staff), required=False, widget=forms.MultipleHiddenInput
        )
        self.fields["batches"] = forms.ModelMultipleChoiceField(
            project.batches.exclude(state=BatchState.DRAFT).order_by("-id"),
            label="Only these batches",
            required=False,
            widget=forms.CheckboxSelectMultiple,
            help_text="Tick none for everything, including bonuses that belong to no batch.",
        )
        self.fields["minimum"] = MoneyField(
            project.currency,
            "Least to pay",
            required=False,
            min_value=0,
            help_text="Smaller sums wait for a later payout.",
        )
        self.order_fields(["batches", "minimum"])

    def selection(self) -> csv_payouts.PayoutSelection:
        values = self.cleaned_data
        return csv_payouts.PayoutSelection(**{**values, "workers": [worker.pk for worker in values["workers"]]})


def _payments_context(request: StaffRequest, payments: list[csv_payouts.Payment]) -> dict[str, Any]:
    largest_first = sorted(payments, key=lambda payment: -payment.amount)
    return {
        "page": paginate(request, largest_first, 100),
        "total": sum(payment.amount for payment in payments),
        "erased": sum(bool(payment.worker.erased_at) for payment in payments),
    }


@admin_page
def payout_list(request: StaffRequest, project: Project) -> HttpResponse:
    page = paginate(request, project.payouts.select_related("created_by").order_by("-id"), 25)
    context = {"project": project, "page": page, "payouts": csv_payouts.payouts_with_totals(list(page))}
    return render(request, "console/pay/payouts.html", context)


@admin_page
def new_payout(request: StaffRequest, project: Project) -> HttpResponse:
    # The choice is in the address, so that the button makes the payout that the page previews.
    form = PayoutSelectionForm(request.user, project, request.GET)
    context: dict[str, Any] = {"project": project, "form": form}
    if form.is_valid():
        selection = form.selection()
        if request.method == "POST":
            try:
                shown = replace(selection, up_to=posted_number(request, "up_to"))
                payout = csv_payouts.create_file_payout(request.user, project, shown, posted_etag(request))
            except StaleEtag as refusal:
                messages.error(request, refusal.message)
                return redirect(request.get_full_path())
            except Conflict as refusal:
                # Mostly the form was sent twice, and the list shows the payout that it made.
                messages.error(request, refusal.message)
                return redirect("console:payouts", project.pk)
            return redirect("console:payout", project.pk, payout.pk)
        preview = csv_payouts.preview_payout(request.user, project, selection)
        context |= {"preview": preview, **_payments_context(request, preview.payments)}
    return render(request, "console/pay/new_payout.html", context)


@admin_page
def payout_detail(request: StaffRequest, project: Project, payout_id: int) -> HttpResponse:
    payout = get_object_or_404(project.payouts, pk=payout_id)
    payments = csv_payouts.payments_of(payout)
    context = {
        "project": project,
        "payout": payout,
        "is_file": payout.channel == FILE_CHANNEL,
        "facts": csv_payouts.payment_facts(payments, payout.currency),
    }
    return render(request, "console/pay/payout.html", context | _payments_context(request, payments))


@admin_page
def payout_file(request: StaffRequest, project: Project, payout_id: int) -> HttpResponse:
    try:
        return payout_download(get_object_or_404(project.payouts, pk=payout_id))
    except Conflict as refusal:
        messages.error(request, refusal.message)
        return redirect("console:payout", project.pk, payout_id)


@admin_page
@require_POST
def mark_paid(request: StaffRequest, project: Project, payout_id: int) -> HttpResponse:
    csv_payouts.mark_file_payout_paid(
        request.user, get_object_or_404(project.payouts, pk=payout_id), posted_etag(request)
    )
    return redirect("console:payout", project.pk, payout_id)


@admin_page
@require_POST
def void(request: StaffRequest, project: Project, payout_id: int) -> HttpResponse:
    csv_payouts.void_file_payout(request.user, get_object_or_404(project.payouts, pk=payout_id), posted_etag(request))
    return redirect("console:payout", project.pk, payout_id)


@admin_page
@require_POST
def mark_unpaid(request: StaffRequest, project: Project, payout_id: int) -> HttpResponse:
    payout = get_object_or_404(project.payouts, pk=payout_id)
    csv_payouts.mark_payment_unpaid(request.user, payout, posted_number(request, "worker") or 0, posted_etag(request))
    messages.success(request, "The payment has left this payout, and is owed again.")
    return redirect("console:payout", project.pk, payout_id)
