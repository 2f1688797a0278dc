"""Importing files, and looking at the items that they gave."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render

from crowd.imports import IMPORT_FORMATS
from crowd.imports.job import IMPORT, start_import
from crowd.kinds import KINDS, TaskKind
from formats.decoding import ENCODING_CHOICES
from formats.media_sources import NAME_ENCODINGS
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import bind_form, errors_shown_in
from projects.models import Project


class ImportForm(forms.Form):
    format = forms.ChoiceField(
        label="Format", choices=lambda: [(name, one.label) for name, one in IMPORT_FORMATS.items()]
    )
    file = forms.FileField(
        label="Table, or photographs",
        required=False,
        help_text="Text or .xlsx, with any usual encoding and separator. For photos, a zip or a single photograph: "
        "JPEG, HEIC, PNG and the like. For dialogs, their JSON file.",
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
    form = bind_form(ImportForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            given = form.cleaned_data
            format_options = getattr(IMPORT_FORMATS[given["format"]], "options", ())
            options = {name: given[name] for name in format_options if given[name]}
            options |= {name: given[name] for name in ("encoding", "name_encoding")}
            job = start_import(
                request.user, project, given["format"], given["file"], given["archive"], given["folder"], **options
            )
            return redirect("console:job", project.pk, job.pk)
    context = {
        "project": project,
        "form": form,
        "page": paginate(request, project.jobs.filter(type=IMPORT.name).defer("result").order_by("-id"), 10),
        "kinds": [(kind, project.item_set.filter(kind=name, withdrawn=False).count()) for name, kind in KINDS.items()],
    }
    return render(request, "console/imports.html", context)


@admin_page
def item_list(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    task_kind = kind_or_404(kind)
    page = paginate(request, project.item_set.filter(kind=kind, withdrawn=False).order_by("id"), 48)
    shown = item_thumbnails((kind, item.pk) for item in page)
    context = {"project": project, "kind": task_kind, "page": page, "items": [shown[item.pk] for item in page]}
    return render(request, "console/items.html", context)
