from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd import batches
from crowd.filling import OPEN_BATCH, count_available_items, count_unsuitable_items
from crowd.kinds import KINDS
from crowd.progress import progress_of, with_progress
from frontend.console.batch_form import BatchForm
from frontend.console.data import kind_named
from frontend.console.modeling.relevance import gains_of
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of
from modeling.relevance.job import latest_finished
from projects.models import Project


@admin_page
def batch_list(request: StaffRequest, project: Project) -> HttpResponse:
    page = page_of(request, project.batches.order_by("-id"))
    context = {"project": project, "page": page, "batches": with_progress(page), "kinds": KINDS.values()}
    return render(request, "console/batches.html", context)


@admin_page
def new_batch(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    form = bind(BatchForm, request, project=project, kind=kind_named(kind))
    if form.is_valid():
        with errors_shown_in(form):
            batch = batches.create_batch(request.user, project, kind, **form.settings())
            return redirect("console:batch", project.pk, batch.pk)
    return render(request, "console/new_batch.html", {"project": project, "kind": KINDS[kind], "form": form})


@admin_page
def batch_detail(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the batch read after it is the final one.
    job = project.jobs.filter(type=OPEN_BATCH.name, parameters__batch=batch_id).order_by("-id").first()
    batch = get_object_or_404(project.batches, pk=batch_id)
    form = bind(BatchForm, request, project=project, kind=batch.task_kind, batch=batch)
    if form.is_valid():
        with errors_shown_in(form):
            batches.change_batch(request.user, batch, **form.settings())
            messages.success(request, "The settings are saved.")
            return redirect("console:batch", project.pk, batch.pk)
    available = count_available_items(batch) if job is None or job.is_finished else 0
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "job": job,
        "progress": progress_of(batch),
        "items": batch.items.count(),
        "available": available,
        "unsuitable": count_unsuitable_items(batch),
        "available_answers": available * batch.answers_per_item,
        "gains": gains_of(latest_finished(project), batch.pk),
    }
    return render(request, "console/batch.html", context)


@admin_page
@require_POST
def change_state(request: StaffRequest, project: Project, batch_id: int, change: str) -> HttpResponse:
    changes = {"open": batches.open_batch, "pause": batches.pause_batch, "close": batches.close_batch}
    if change not in changes:
        raise Http404
    changes[change](request.user, get_object_or_404(project.batches, pk=batch_id))
    return redirect("console:batch", project.pk, batch_id)
