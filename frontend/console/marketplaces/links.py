"""The pages of a link-and-code entrance: its link files, and reconciling the marketplace's results."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from formats.decoding import ENCODING_CHOICES
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import add_etag, bind_form, confirmation_page, errors_shown_in, is_confirmed, posted_etag
from frontend.console.marketplaces.entrances import get_entrance, render_entrance_page
from marketplaces.link_files import link_facts, link_file_download, make_links
from marketplaces.models import EntranceKind, LinkFile, Reconciliation
from marketplaces.reconciliation import FINDING_NOTES, preview_recording, reconcile, report_download, start_recording
from projects.models import Project


class LinksForm(forms.Form):
    template = forms.FileField(
        label="The marketplace's template",
        required=False,
        help_text="Its header, and if you like one row for every row to copy. Write {link} where the link belongs.",
    )
    template_encoding = forms.ChoiceField(label="The template's encoding", required=False, choices=ENCODING_CHOICES)
    count = forms.IntegerField(label="How many links", min_value=1)
    format = forms.ChoiceField(choices=[("tsv", "TSV, for Yahoo!"), ("csv", "CSV")])
    encoding = forms.ChoiceField(
        label="The new file's encoding", choices=[("utf-8", "UTF-8"), ("shift_jis", "Shift_JIS")]
    )


class ResultsForm(forms.Form):
    file = forms.FileField(
        label="Results file",
        help_text="CSV, TSV or xlsx, with any columns. First delete any rows that you rejected on the marketplace.",
    )
    encoding = forms.ChoiceField(required=False, choices=ENCODING_CHOICES)


@admin_page
def link_files(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id, EntranceKind.LINKS)
    form = bind_form(LinksForm, request)
    add_etag(form, link_facts(entrance))
    if form.is_valid():
        with errors_shown_in(form):
            make_links(request.user, entrance, **form.cleaned_data)
            messages.success(request, "The links are made. Download the file, and upload it to the marketplace.")
            return redirect("console:link_files", project.pk, entrance.pk)
    page = paginate(request, entrance.link_files.order_by("-id"), 10)
    files = [(file, list(zip(file.header, file.pattern, strict=True))) for file in page]
    return render_entrance_page(request, "link_files", entrance, form=form, page=page, files=files)


@admin_page
def download_links(request: StaffRequest, project: Project, link_file_id: int) -> HttpResponse:
    return link_file_download(get_object_or_404(LinkFile, entrance__batch__project=project, pk=link_file_id), request)


@admin_page
def results(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = get_entrance(project, entrance_id, EntranceKind.LINKS)
    form = bind_form(ResultsForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            file = form.cleaned_data["file"]
            reconciliation = reconcile(request.user, entrance, file, file.name, form.cleaned_data["encoding"])
            return redirect("console:reconciliation", project.pk, reconciliation.pk)
    page = paginate(request, entrance.reconciliations.select_related("job").defer("rows").order_by("-id"))
    return render_entrance_page(request, "results", entrance, form=form, page=page)


@admin_page
def reconciliation_detail(request: StaffRequest, project: Project, reconciliation_id: int) -> HttpResponse:
    reconciliation = _reconciliation(project, reconciliation_id)
    effect = preview_recording(reconciliation)
    if request.method == "POST":
        if not is_confirmed(request):
            title, note = f"Has the marketplace paid the rows of {reconciliation.file_name}?", "This cannot be undone."
            return confirmation_page(request, title, effect.facts, "Record as paid", project, note)
        start_recording(request.user, reconciliation, posted_etag(request))
        return redirect("console:reconciliation", project.pk, reconciliation.pk)
    wanted = request.GET.get("finding")
    rows = [row for row in reconciliation.rows if not wanted or row["finding"] == wanted]
    return render_entrance_page(
        request,
        "reconciliation",
        reconciliation.entrance,
        reconciliation=reconciliation,
        job=reconciliation.job,
        counts=[
            (finding, reconciliation.counts[finding]) for finding in FINDING_NOTES if finding in reconciliation.counts
        ],
        page=paginate(request, rows, 100),
        payable=len(effect.visits),
    )


@admin_page
def download_report(request: StaffRequest, project: Project, reconciliation_id: int) -> HttpResponse:
    return report_download(_reconciliation(project, reconciliation_id))


def _reconciliation(project: Project, reconciliation_id: int) -> Reconciliation:
    return get_object_or_404(Reconciliation, entrance__batch__project=project, pk=reconciliation_id)
