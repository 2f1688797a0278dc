"""The console's pages that add a condition to a batch, and that compare an experiment's conditions."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_safe

from crowd.batches import editing
from crowd.dashboard.comparison import MIN_WORKERS, ComparedMeasure, Finding, Interval, Unit, compare_conditions
from crowd.kinds import KINDS
from crowd.models import Batch
from formats.charts.points import Estimate, interval_chart
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from projects.etags import etag_of, shown_facts
from projects.models import Project

_FINDINGS = {
    Finding.HIGHER: "Higher than “{}”.",
    Finding.LOWER: "Lower than “{}”.",
    Finding.MAY_BE_CHANCE: "Not established: among this many comparisons, it may be chance.",
    Finding.NOT_ESTABLISHED: "No difference is established.",
    Finding.TOO_FEW_WORKERS: f"Not established: that takes at least {MIN_WORKERS} workers on each side.",
}
_UNITS = {Unit.WORDS: "words", Unit.SECONDS: "seconds", Unit.SHARE: "% of answers", Unit.POINTS: "mean"}


class ConditionForm(forms.Form):
    experiment = forms.CharField(max_length=100, label="Name of the experiment")
    own_condition = forms.CharField(max_length=100, label="This batch’s condition")
    condition = forms.CharField(
        max_length=100,
        label="The new condition",
        help_text="Its label in rows and comparisons. Workers never see it.",
        widget=forms.TextInput({"autofocus": True}),
    )

    def __init__(self, batch: Batch, **options: Any) -> None:
        super().__init__(initial=editing.default_labels(batch), **options)
        if batch.arm is not None:
            del self.fields["experiment"], self.fields["own_condition"]


@admin_page
def add_condition(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    if batch.arm not in (None, batch.pk):
        return redirect("console:add_condition", project.pk, batch.arm)
    form = bind_form(ConditionForm, request, batch=batch)
    if form.is_valid():
        with errors_shown_in(form):
            added = editing.add_condition(request.user, batch, etag=posted_etag(request), **form.cleaned_data)
            messages.success(request, "This is the new condition. Change what should differ, and then open it.")
            return redirect("console:batch", project.pk, added.pk)
    facts = editing.condition_facts(batch)
    context = {
        "project": project,
        "title": f"Add a condition to “{batch.name}”",
        "facts": shown_facts(facts),
        "etag": etag_of(facts),
        "form": form,
        "note": "The new condition is a draft with the same name and settings. Once it is open, it gets the same "
        "items, and each new worker is assigned to one condition at random. It costs nothing until then.",
        "button": "Add the condition",
        "back": reverse("console:batch", args=[project.pk, batch_id]),
    }
    return render(request, "console/housekeeping.html", context)


@admin_page
@require_safe
def comparison_page(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    comparison = compare_conditions(batch)
    names = [condition.name for condition in comparison.conditions]
    cards = [_card(measure, names) for measure in comparison.measures]
    context = {
        "project": project,
        "batch": batch,
        "comparison": comparison,
        "cards": sorted(cards, key=lambda card: card["kind"]),
        "established": sum(result.established for measure in comparison.measures for result in measure.results),
        "min_workers": MIN_WORKERS,
    }
    return render(request, "console/comparison.html", context)


def _card(compared: ComparedMeasure, conditions: Sequence[str]) -> dict[str, Any]:
    """Return a measure's chart and rows. The first of the `conditions` is the baseline."""
    unit = compared.measure.unit
    factor = 100 if unit == Unit.SHARE else 1
    rows, estimates = [], []
    for result in compared.results:
        low, high, text = result.estimate.low, result.estimate.high, _interval_text(result.estimate, unit)
        bounds = None if low is None or high is None else (low * factor, high * factor)
        name, place = result.condition or "This batch", conditions.index(result.condition)
        estimates.append(Estimate(name, result.estimate.value * factor, bounds, place, f"{name}: {text}"))
        row = {"name": name, "result": result, "estimate": text}
        if result.difference and result.finding:
            row["difference"] = _interval_text(result.difference, unit, sign="+")
            row["finding"] = _FINDINGS[result.finding].format(conditions[0])
        rows.append(row)
    measured = {result.condition for result in compared.results}
    return {
        "kind": KINDS[compared.measure.kind].label,
        "label": compared.label,
        "unit": _UNITS[unit],
        "svg": interval_chart(compared.label, estimates, "%" if unit == Unit.SHARE else ""),
        "rows": rows,
        "missing": [name for name in conditions if name not in measured],
    }


def _interval_text(interval: Interval, unit: Unit, sign: str = "") -> str:
    def number(value: float) -> str:
        text = f"{value * 100:{sign}z.1f}" if unit == Unit.SHARE else f"{value:{sign}z,.2f}"
        return text.replace("-", "−")

    if interval.low is None or interval.high is None:
        return number(interval.value)
    return f"{number(interval.value)} ({number(interval.low)} to {number(interval.high)})"


within_project = [
    path("batches/<id:batch_id>/conditions/", add_condition, name="add_condition"),
    path("batches/<id:batch_id>/comparison/", comparison_page, name="comparison"),
]
