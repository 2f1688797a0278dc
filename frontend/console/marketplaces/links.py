from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from frontend.console.guards import confirmation, etag_sent, guard, is_confirmed
from frontend.console.marketplaces.forms import LinksForm, ResultsForm
from frontend.console.marketplaces.shared import entrance_in, entrance_page
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of
from marketplaces.downloads import link_file_download, report_download
from marketplaces.links import link_facts, make_links
from marketplaces.models import EntranceKind, LinkFile, Reconciliation
from marketplaces.reconciling import MEANINGS, reconcile, recording_effect, start_recording
from projects.models import Project


@admin_page
def link_files(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = entrance_in(project, entrance_id, EntranceKind.LINKS)
    form = bind(LinksForm, request)
    guard(form, link_facts(entrance))
    if form.is_valid():
        with errors_shown_in(form):
            make_links(request.user, entrance, **form.cleaned_data)
            messages.success(request, "The links are made. Download the file, and upload it to the marketplace.")
            return redirect("console:link_files", project.pk, entrance.pk)
    page = page_of(request, entrance.link_files.order_by("-id"), 10)
    files = [(file, list(zip(file.header, file.pattern, strict=True))) for file in page]
    return entrance_page(request, "link_files", entrance, form=form, page=page, files=files)


@admin_page
def download_links(request: StaffRequest, project: Project, link_file_id: int) -> HttpResponse:
    return link_file_download(get_object_or_404(LinkFile, entrance__batch__project=project, pk=link_file_id), request)


@admin_page
def results(request: StaffRequest, project: Project, entrance_id: int) -> HttpResponse:
    entrance = entrance_in(project, entrance_id, EntranceKind.LINKS)
    form = bind(ResultsForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            file = form.cleaned_data["file"]
            made = reconcile(request.user, entrance, file, file.name, form.cleaned_data["encoding"])
            return redirect("console:reconciliation", project.pk, made.pk)
    page = page_of(request, entrance.reconciliations.select_related("job").defer("rows").order_by("-id"))
    return entrance_page(request, "results", entrance, form=form, page=page)


@admin_page
def reconciliation_detail(request: StaffRequest, project: Project, reconciliation_id: int) -> HttpResponse:
    made = _reconciliation(project, reconciliation_id)
    effect = recording_effect(made)
    if request.method == "POST":
        if not is_confirmed(request):
            title, note = f"Has the marketplace paid the rows of {made.file_name}?", "This cannot be undone."
            return confirmation(request, title, effect.facts, "Record as paid", project, note)
        start_recording(request.user, made, etag_sent(request))
        return redirect("console:reconciliation", project.pk, made.pk)
    wanted = request.GET.get("finding")
    rows = [row for row in made.rows if not wanted or row["finding"] == wanted]
    return entrance_page(
        request,
        "reconciliation",
        made.entrance,
        reconciliation=made,
        job=made.job,
        counts=[(finding, made.counts[finding]) for finding in MEANINGS if finding in made.counts],
        page=Paginator(rows, 100).get_page(request.GET.get("page")),
        payable=len(effect.visits),
    )


@admin_page
def download_report(request: StaffRequest, project: Project, reconciliation_id: int) -> HttpResponse:
    return report_download(_reconciliation(project, reconciliation_id))


def _reconciliation(project: Project, reconciliation_id: int) -> Reconciliation:
    return get_object_or_404(Reconciliation, entrance__batch__project=project, pk=reconciliation_id)
