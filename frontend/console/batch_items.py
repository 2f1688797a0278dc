"""The batch form's fields for choosing items, and the page that raises a batch's answers per item."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.batches import editing
from crowd.batches.choice import MAX_NUMBER, SPLITS, Choice, as_text, metadata_columns, release_names
from crowd.batches.raising import preview_raising
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import errors_shown_in, posted_etag
from jobs.deletion import name_some
from projects.models import Project

SELECTION_FIELDS = ("split", "release", "metadata", "sample", "seed", "reuse", "top_up")


class MetadataField(forms.CharField):
    """Lines of the form `column = value`. Lines for one column are alternatives."""

    widget = forms.Textarea({"rows": 2, "placeholder": "column = value"})

    def clean(self, value: str | None) -> dict[str, list[str]]:
        metadata: dict[str, list[str]] = {}
        for line in filter(str.strip, super().clean(value).splitlines()):
            name, equals, wanted = line.partition("=")
            if not equals or not name.strip():
                raise forms.ValidationError(f"Write “{line[:50]}” as a column, an equals sign and a value.")
            metadata.setdefault(name.strip(), []).append(wanted.strip())
        return metadata

    def has_changed(self, initial: str | None, data: str | None) -> bool:
        return (initial or "").split() != (data or "").split()


def metadata_lines(metadata: Mapping[str, Any]) -> str:
    lists = {name: wanted if isinstance(wanted, list) else [wanted] for name, wanted in metadata.items()}
    return "\n".join(f"{name} = {as_text(value)}" for name, values in lists.items() for value in values)


def selection_fields(project: Project, selection: Mapping[str, Any]) -> dict[str, forms.Field]:
    """Return the form fields of a batch's selection, in the order of SELECTION_FIELDS."""
    releases = release_names(project.pk)
    if "release" in selection:
        releases.setdefault(selection["release"], "A deleted release")
    columns = name_some(metadata_columns(project.pk))
    fields: dict[str, forms.Field] = {
        "split": forms.ChoiceField(label="Split", choices=[("", "Any"), *((split, split) for split in SPLITS)]),
        "release": forms.TypedChoiceField(
            label="Take the split from",
            choices=[("", "The import, or else the latest release"), *releases.items()],
            coerce=int,
            empty_value=None,
        ),
        "metadata": MetadataField(
            label="Imported columns to match",
            help_text="One “column = value” a line. Repeat a column to allow several values."
            + (f" The columns include {columns}." if columns else ""),
        ),
        "sample": forms.IntegerField(
            label="Random sample", min_value=1, max_value=MAX_NUMBER, help_text="How many items to draw."
        ),
        "seed": forms.IntegerField(
            label="Seed of the sample", min_value=0, max_value=MAX_NUMBER, help_text="Leave empty to have one chosen."
        ),
        "reuse": forms.BooleanField(label="Also take items that other batches hold"),
        "top_up": forms.BooleanField(
            label="Top up: count the answers that an item already has",
            help_text="It asks only for what an item lacks of the answers per item, whichever batch holds it.",
        ),
    }
    initial = {**selection, "metadata": metadata_lines(Choice(**selection).metadata)}
    for name, field in fields.items():
        field.required, field.initial = False, initial.get(name)
    return fields


def selection_from(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the selection that a form's cleaned data holds."""
    selection = {name: values[name] for name in SELECTION_FIELDS if name in values}
    # These two only qualify another field, and the form still shows them once that has been cleared.
    if not selection["sample"]:
        del selection["seed"]
    if not selection.get("split"):
        selection.pop("release", None)
    return selection


class RaisingForm(forms.Form):
    answers_per_item = forms.IntegerField(label="Answers per item", min_value=1)


@admin_page
def raise_answers(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    """Ask for the new number, show what it would cost, and then make the change."""
    batch, preview = get_object_or_404(project.batches, pk=batch_id), None
    initial = {"answers_per_item": batch.answers_per_item + 1}
    form = RaisingForm(request.POST or request.GET or None, initial=initial, label_suffix="")
    if form.is_valid():
        with errors_shown_in(form):
            if request.method == "POST":
                editing.change_batch(request.user, batch, posted_etag(request), **form.cleaned_data)
                messages.success(request, f"Each item now gets {form.cleaned_data['answers_per_item']} answers.")
                return redirect("console:batch", project.pk, batch.pk)
            preview = preview_raising(batch, **form.cleaned_data)
    context = {"project": project, "batch": batch, "form": form, "preview": preview}
    return render(request, "console/raise_answers.html", {**context, "facts": editing.batch_facts(batch)})
