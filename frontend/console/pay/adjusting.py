"""The form for bonuses and corrections."""

import hashlib
import secrets
from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from crowd.models import Batch, EntryKind
from crowd.pay import adjustments
from formats.money import format_money
from frontend.console.guards import confirmation, etag_sent, is_confirmed
from frontend.console.money import MoneyField
from frontend.console.pages import StaffRequest
from projects.etags import etag_of
from projects.models import Project


class AdjustmentForm(forms.Form):
    # Drawn when the page is, so that a second click or a resent form is known for a repeat.
    key = forms.CharField(widget=forms.HiddenInput, initial=lambda: secrets.token_hex(16))
    kind = forms.ChoiceField(
        choices=[(EntryKind.BONUS.value, "Bonus"), (EntryKind.CORRECTION.value, "Correction: may be below zero")]
    )
    note = forms.CharField(
        required=False,
        max_length=adjustments.MAX_NOTE_LENGTH,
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
        """Add it and go back to the page, or first ask, if it is for several workers or looks like a repeat."""
        values = {name: self.cleaned_data[name] for name in ("kind", "amount", "note", "batch")}
        kind, etag = values["kind"], etag_sent(request)
        if not is_confirmed(request):
            adjusting = adjustments.preview_adjustment(request.user, self.project, workers=worker_ids, **values)
            if adjusting.repeats:
                return confirmation(request, f"Add this {kind} again?", adjusting.facts(), "Add it again", self.project)
            if worker_ids is None or len(worker_ids) > 1:
                return confirmation(request, f"Add this {kind}?", adjusting.facts(), "Add to the ledger", self.project)
            etag = etag_of(adjusting.facts())
        # With what was typed: someone who goes back and changes the form means another payment.
        key = hashlib.sha256(repr([etag, *(self[name].data for name in self.fields)]).encode()).hexdigest()
        done = adjustments.adjust(request.user, self.project, workers=worker_ids, key=key, etag=etag, **values)
        count, currency = len(done.entry_ids), self.project.currency
        each, total = format_money(values["amount"], currency), format_money(values["amount"] * count, currency)
        what = f"A {kind} of {each} for {count:,} worker{pluralize(count)}" + (f", {total} in all," * (count > 1))
        messages.success(request, f"{what} was {'already added, and not again' if done.duplicate else 'added'}.")
        return redirect(request.get_full_path())
