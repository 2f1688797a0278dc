"""Importing files, choosing a table's columns, undoing, confirming a corrected file, and the thumbnails of items."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from crowd.imports import IMPORT_FORMATS
from crowd.imports.job import choose_columns, column_choice, imports_of, start_import
from crowd.imports.replacing import MAX_DIFFERENCES_LISTED, apply_replacement, replacement_facts, start_replacement
from crowd.imports.undo import undo_facts, undo_import, why_not_undoable
from crowd.kinds import KINDS, TaskKind
from crowd.models import ItemCount
from crowd.models.imports import Import, ImportState
from formats.decoding import ENCODING_CHOICES
from formats.media_sources import NAME_ENCODINGS
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from projects.etags import etag_of, shown_facts
from projects.models import Project


class ImportForm(forms.Form):
    format = forms.ChoiceField(
        label="Format", choices=lambda: [(name, one.label) for name, one in IMPORT_FORMATS.items()]
    )
    file = forms.FileField(
        label="Table, or photographs",
        required=False,
        help_text="CSV, TSV or .xlsx, and for the format table also JSON or JSON Lines. For photos, a zip or a "
        "single photograph: JPEG, HEIC, PNG and the like. For dialogs, their JSON file.",
    )
    replace = forms.BooleanField(
        label="This is a corrected file",
        required=False,
        help_text="It replaces points or text that an earlier file gave. You see the differences first.",
    )
    archive = forms.FileField(
        label="Images, as a zip",
        required=False,
        help_text="A table’s rows without an image are text-only. "
        "For dialogs, put their videos, scene files and catalogues in it too.",
    )
    folder = forms.CharField(
        label="Or a folder of images on the server",
        required=False,
        max_length=1000,
        help_text="Within imports/ in the data folder, or where DEIXIS_IMPORT_DIRS says.",
    )
    text = forms.ChoiceField(
        label="The dialogs’ text",
        required=False,
        choices=[
            ("", "Is finished, unless a simulator wrote it"),
            ("finished", "Is finished"),
            ("template", "Is only to be paraphrased"),
        ],
    )
    encoding = forms.ChoiceField(label="Encoding of the text", required=False, choices=ENCODING_CHOICES)
    name_encoding = forms.ChoiceField(
        label="Encoding of the zip’s file names", required=False, choices=[("", "Detect it"), *NAME_ENCODINGS.items()]
    )


class ColumnsForm(forms.Form):
    def __init__(self, record: Import, **options: Any) -> None:
        found = record.job.result or {}
        super().__init__(initial=found["columns"], **options)
        choices = [("", "None"), *((name, name) for name in found["header"])]
        for name, label in column_choice(record).labels.items():
            self.fields[name] = forms.ChoiceField(label=label, choices=choices, required=False)
        self.fields["points"] = forms.ChoiceField(
            label="Unit of the points",
            required=False,
            choices=[("", "Detect it"), ("fractions", "Fractions"), ("pixels", "Pixels")],
        )

    def chosen(self) -> dict[str, str]:
        """Return the import's options."""
        columns = {name: value for name, value in self.cleaned_data.items() if value}
        points = {"points": columns.pop("points")} if "points" in columns else {}
        return {"columns": json.dumps(columns), **points}


def _page_of(record: Import) -> str:
    """Return the address at which an import goes on, or shows its result."""
    if record.is_preview:
        return reverse("console:table_columns", args=[record.project_id, record.pk])
    if record.replaces:
        return reverse("console:replacement", args=[record.project_id, record.pk])
    return reverse("console:job", args=[record.project_id, record.job_id])


def kind_or_404(name: str) -> TaskKind:
    if name not in KINDS:
        raise Http404
    return KINDS[name]


def item_thumbnails(items: Iterable[tuple[str, int]]) -> dict[int, dict[str, Any]]:
    """Return what the thumbnail template of each (kind, item id) pair needs, by item id."""
    by_kind: dict[str, list[int]] = defaultdict(list)
    for kind, item_id in items:
        by_kind[kind].append(item_id)
    return {
        item_id: {"id": item_id, "template": KINDS[kind].thumbnail_template, **shown}
        for kind, item_ids in by_kind.items()
        for item_id, shown in KINDS[kind].present_to_staff(item_ids).items()
    }


@admin_page
def import_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(ImportForm, request, initial={name: request.GET.get(name) for name in ("format", "replace")})
    if form.is_valid():
        with errors_shown_in(form):
            given = form.cleaned_data
            import_format = IMPORT_FORMATS[given["format"]]
            options = {name: given[name] for name in getattr(import_format, "options", ()) if given.get(name)}
            options |= {name: given[name] for name in ("encoding", "name_encoding")}
            start = start_replacement if given["replace"] else start_import
            upload = given["format"], given["file"], given["archive"], given["folder"]
            job = start(request.user, project, *upload, bool(getattr(import_format, "columns", None)), **options)
            return redirect(_page_of(project.imports.get(job=job)))
    page = paginate(request, imports_of(project), 10)
    in_use = ItemCount.objects.filter(project=project.pk, withdrawn=False).totals_by("kind")
    context = {
        "project": project,
        "form": form,
        "page": page,
        "rows": [(record, _page_of(record), why_not_undoable(record)) for record in page],
        "kinds": [(kind, in_use[name]) for name, kind in KINDS.items()],
    }
    return render(request, "console/imports.html", context)


@admin_page
def table_columns(request: StaffRequest, project: Project, import_id: int) -> HttpResponse:
    record, form = get_object_or_404(project.imports, pk=import_id), None
    if not record.is_preview:
        if request.method == "POST":
            messages.warning(request, "This table’s columns had already been chosen, so nothing was changed.")
        return redirect(_page_of(record))
    if record.state == ImportState.AWAITING_COLUMNS:
        form = bind_form(ColumnsForm, request, record=record)
        if form.is_valid():
            with errors_shown_in(form):
                choose_columns(request.user, record, **form.chosen())
                return redirect(_page_of(project.imports.get(pk=import_id)))
    context = {"project": project, "record": record, "job": record.job, "form": form}
    return render(request, "console/table_columns.html", context)


@admin_page
@require_POST
def undo(request: StaffRequest, project: Project, import_id: int) -> HttpResponse:
    record = get_object_or_404(project.imports, pk=import_id)
    if not is_confirmed(request):
        note = (
            "What has a paid answer, a lease, a review or a place in a release has to stay, and is left out of later "
            "batches and releases. Pay and frozen releases do not change. The right file can then be imported."
        )
        return confirmation_page(request, f"Undo “{record.job.title}”?", undo_facts(record), "Undo", project, note)
    job = undo_import(request.user, record, posted_etag(request))
    if "then_replace" in request.POST:
        # A project's jobs run in order, so the corrected file can be uploaded at once.
        return redirect(f"{reverse('console:data', args=[project.pk])}?format={record.format}&replace=1")
    return redirect("console:job", project.pk, job.pk)


@admin_page
def replacement(request: StaffRequest, project: Project, import_id: int) -> HttpResponse:
    record = get_object_or_404(project.imports, pk=import_id, replaces=True)
    if request.method == "POST":
        job = apply_replacement(request.user, record, "collect_again" in request.POST, posted_etag(request))
        return redirect("console:job", project.pk, job.pk)
    facts = replacement_facts(record) if record.state == ImportState.AWAITING_CONFIRMATION else {}
    context = {
        "project": project,
        "record": record,
        "job": record.job,
        "facts": shown_facts(facts),
        "etag": etag_of(facts),
        "most_listed": MAX_DIFFERENCES_LISTED,
    }
    return render(request, "console/replacement.html", context)
