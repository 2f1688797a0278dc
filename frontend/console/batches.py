from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd import batches
from crowd.filling import OPEN_BATCH, count_unsuitable_items, preview_opening
from crowd.kinds import KINDS
from crowd.progress import progress_of, with_progress
from frontend.console.batch_form import BatchForm
from frontend.console.data import kind_named
from frontend.console.guards import etag_sent
from frontend.console.modeling.relevance import gains_of
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of, posted_number
from modeling.relevance.job import latest_finished
from projects.members import projects_not_shared_with
from projects.models import Project


@admin_page
def batch_list(request: StaffRequest, project: Project) -> HttpResponse:
    page = page_of(request, project.batches.order_by("-id"))
    context = {"project": project, "page": page, "batches": with_progress(page), "kinds": KINDS.values()}
    return render(request, "console/batches.html", context)


@admin_page
def new_batch(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    form = bind(BatchForm, request, staff=request.user, project=project, kind=kind_named(kind))
    if form.is_valid():
        with errors_shown_in(form):
            batch = batches.create_batch(request.user, project, kind, **form.settings())
            return redirect("console:batch", project.pk, batch.pk)
    starts_sharing = projects_not_shared_with(request.user).filter(pk=project.pk).exists()
    context = {"project": project, "kind": KINDS[kind], "form": form, "starts_sharing": starts_sharing}
    return render(request, "console/new_batch.html", context)


@admin_page
def batch_detail(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the batch read after it is the final one.
    job = project.jobs.filter(type=OPEN_BATCH.name, parameters__batch=batch_id).order_by("-id").first()
    batch = get_object_or_404(project.batches.select_related("follows", "whitelist", "onboarding"), pk=batch_id)
    form = bind(BatchForm, request, staff=request.user, project=project, kind=batch.task_kind, batch=batch)
    if form.is_valid():
        with errors_shown_in(form):
            batches.change_batch(request.user, batch, **form.settings())
            messages.success(request, "The settings are saved.")
            return redirect("console:batch", project.pk, batch.pk)
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "job": job,
        "progress": progress_of(batch),
        "facts": batches.opening_facts(batch),
        "opening": preview_opening(batch) if job is None or job.is_finished else None,
        "unsuitable": count_unsuitable_items(batch),
        "gains": gains_of(latest_finished(project), batch.pk),
    }
    return render(request, "console/batch.html", context)


@admin_page
@require_POST
def change_state(request: StaffRequest, project: Project, batch_id: int, change: str) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    match change:
        case "open":
            batches.open_batch(request.user, batch, posted_number(request, "items"), etag_sent(request))
        # These two only stop spending, so nothing that has changed stands in their way.
        case "pause":
            batches.pause_batch(request.user, batch)
        case "close":
            batches.close_batch(request.user, batch)
        case _:
            raise Http404
    return redirect("console:batch", project.pk, batch_id)
