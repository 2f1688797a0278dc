"""The page of a project's balances, and the form for bonuses and corrections."""

import hashlib
import secrets
from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from crowd.access import workers_seen_by
from crowd.dashboard.figures import project_figures
from crowd.dashboard.wages import WorkTotals, wage_of
from crowd.models import Batch, EntryKind
from crowd.models.pay import MAX_NOTE_LENGTH
from crowd.pay import balances, bonuses
from formats.money import format_money
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import MoneyField, bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from projects.errors import invalid
from projects.etags import etag_of
from projects.models import Project, Staff


class AdjustmentForm(forms.Form):
    # Each page gets a key of its own, so that a second click or a resent form is recognised as a repeat.
    key = forms.CharField(widget=forms.HiddenInput, initial=lambda: secrets.token_hex(16))
    kind = forms.ChoiceField(
        choices=[(EntryKind.BONUS.value, "Bonus"), (EntryKind.CORRECTION.value, "Correction: may be below zero")]
    )
    note = forms.CharField(
        required=False,
        max_length=MAX_NOTE_LENGTH,
        help_text="The worker sees it. A correction needs one.",
    )
    field_order = ["kind", "recipients", "amount", "batch", "note"]

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(auto_id="pay_%s", **options)
        self.project = project
        self.fields["amount"] = MoneyField(project.currency, "Amount")
        self.fields["batch"] = forms.ModelChoiceField[Batch](
            project.batches.order_by("-id"),
            required=False,
            empty_label="None",
            help_text="It then counts towards that batch's cost and wage.",
        )
        self.order_fields(self.field_order)

    def save(self, request: StaffRequest, worker_ids: Collection[int] | None) -> HttpResponse:
        """Add the bonus or correction, but ask first if it is for several workers or looks like a repeat."""
        values = {name: self.cleaned_data[name] for name in ("kind", "amount", "note", "batch")}
        kind, etag = values["kind"], posted_etag(request)
        if not is_confirmed(request):
            preview = bonuses.preview_adjustment(request.user, self.project, workers=worker_ids, **values)
            if preview.repeats:
                return confirmation_page(
                    request, f"Add this {kind} again?", preview.facts(), "Add it again", self.project
                )
            if worker_ids is None or len(worker_ids) > 1:
                return confirmation_page(
                    request, f"Add this {kind}?", preview.facts(), "Add to the ledger", self.project
                )
            etag = etag_of(preview.facts())
        # The key includes what was typed, since someone who goes back and changes the form means another payment.
        key = hashlib.sha256(repr([etag, *(self[name].data for name in self.fields)]).encode()).hexdigest()
        done = bonuses.add_adjustment(request.user, self.project, workers=worker_ids, key=key, etag=etag, **values)
        count, currency = len(done.entry_ids), self.project.currency
        each, total = format_money(values["amount"], currency), format_money(values["amount"] * count, currency)
        what = f"A {kind} of {each} for {count:,} worker{pluralize(count)}"
        if count > 1:
            what += f", {total} in all,"
        messages.success(request, f"{what} was {'already added, and not again' if done.duplicate else 'added'}.")
        return redirect(request.get_full_path())


class BalanceSearchForm(forms.Form):
    name = forms.CharField(required=False)
    show = forms.ChoiceField(
        label="Workers", required=False, choices=[("", "Everyone"), *balances.BALANCE_FILTERS.items()]
    )


class ManyAdjustmentsForm(AdjustmentForm):
    recipients = forms.ChoiceField(
        label="For each of",
        choices=[("ticked", "The ticked workers"), ("batch", "All who answered in the batch")],
        help_text="A whole batch leaves out workers who are blocked or have withdrawn.",
    )

    def __init__(self, staff: Staff, **options: Any) -> None:
        super().__init__(**options)
        self.fields["workers"] = forms.ModelMultipleChoiceField(workers_seen_by(staff), required=False)

    def shown_fields(self) -> dict[str, Any]:
        """Return the form for parts/fields.html without the workers, who are ticked in the table."""
        return {
            "non_field_errors": [*self.non_field_errors(), *self["workers"].errors],
            "hidden_fields": self.hidden_fields(),
            "visible_fields": [field for field in self.visible_fields() if field.name != "workers"],
        }

    def worker_ids(self) -> list[int] | None:
        """Return the ids of the ticked workers, or None for the whole batch."""
        if self.cleaned_data["recipients"] == "batch":
            return None
        if not self.cleaned_data["workers"]:
            raise invalid("recipients", "Tick at least one worker in the table.")
        return [worker.pk for worker in self.cleaned_data["workers"]]


@admin_page
def balances_page(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(ManyAdjustmentsForm, request, staff=request.user, project=project)
    if form.is_valid():
        with errors_shown_in(form):
            return form.save(request, form.worker_ids())
    search = BalanceSearchForm(request.GET, label_suffix="")
    search.full_clean()
    everyone, figures = balances.balances_from_counter(project), project_figures(project)
    page = paginate(request, balances.filter_balances(everyone, **search.cleaned_data), 25)
    ticked = request.POST.getlist("workers")
    rows = [
        (
            one,
            wage_of([figures.work.get(one.worker.pk, WorkTotals())], project.wage_floor),
            str(one.worker.pk) in ticked,
        )
        for one in page
    ]
    context = {"figures": figures, "totals": balances.sum_balances(everyone), "page": page, "rows": rows}
    return render(request, "console/pay/balances.html", {**context, "project": project, "form": form, "search": search})
