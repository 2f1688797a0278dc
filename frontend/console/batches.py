"""The console's pages for listing, creating, changing, opening, pausing and closing batches."""

from typing import Any

from django.contrib import messages
from django.db.models import Exists, QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from crowd.batches import editing, opening
from crowd.batches.progress import progress_of, with_progress
from crowd.kinds import KINDS, JudgingKind, TaskKind
from crowd.models import Batch
from frontend.console.base import StaffRequest, admin_page, paginate, posted_number, split_archived
from frontend.console.batch_form import BatchForm
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from frontend.console.imports import kind_or_404
from frontend.console.judgment_form import JudgmentBatchForm
from frontend.console.modeling.relevance import gain_rows
from marketplaces.entrances import entrances_to
from marketplaces.prolific.pausing import following_jobs, open_following_jobs
from modeling.relevance.job import latest_finished_check
from projects.models import Project
from projects.staff_members import projects_not_shared_with


@admin_page
def batch_list(request: StaffRequest, project: Project) -> HttpResponse:
    batches, archive = split_archived(request, project.batches.order_by("-id"))
    page = paginate(request, batches)
    context = {"project": project, "page": page, "batches": with_progress(page), "kinds": KINDS.values()}
    return render(request, "console/batches.html", {**context, "archive": archive})


def bind_batch_form(request: StaffRequest, project: Project, kind: TaskKind, batch: Batch | None = None) -> BatchForm:
    given = {"staff": request.user, "project": project, "kind": kind, "batch": batch}
    if isinstance(kind, JudgingKind):
        return bind_form(JudgmentBatchForm, request, query=request.GET, **given)
    return bind_form(BatchForm, request, **given)


@admin_page
def new_batch(request: StaffRequest, project: Project, kind: str) -> HttpResponse:
    form = bind_batch_form(request, project, kind_or_404(kind))
    if form.is_valid():
        with errors_shown_in(form):
            batch = editing.create_batch(request.user, project, kind, **form.settings())
            return _after_saving(request, batch)
    starts_sharing = projects_not_shared_with(request.user).filter(pk=project.pk).exists()
    context = {"project": project, "kind": KINDS[kind], "form": form, "starts_sharing": starts_sharing}
    context["live_preview_url"] = reverse("console:new_batch_preview", args=[project.pk, kind], query=request.GET)
    return render(request, "console/new_batch.html", context)


@admin_page
def batch_detail(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    # The job is read first: if it has ended, the batch read after it is the final one.
    job = project.jobs.filter(type=opening.OPEN_BATCH.name, parameters__batch=batch_id).order_by("-id").first()
    batches: QuerySet[Any] = project.batches.annotate(has_study_jobs=Exists(open_following_jobs(project.pk)))
    batch = get_object_or_404(batches.select_related("follows", "whitelist", "onboarding"), pk=batch_id)
    form = bind_batch_form(request, project, batch.task_kind, batch)
    if form.is_valid():
        with errors_shown_in(form):
            editing.change_batch(request.user, batch, **form.settings())
            messages.success(request, "The settings are saved.")
            return _after_saving(request, batch)
    context = {
        "project": project,
        "batch": batch,
        "form": form,
        "live_preview_url": reverse("console:live_preview", args=[project.pk, batch.pk]),
        "job": job,
        "study_jobs": following_jobs(entrances_to(batch)) if batch.has_study_jobs else [],
        "why_archived": opening.why_archived(batch),
        "progress": progress_of(batch),
        "facts": opening.opening_facts(batch),
        "opening": opening.preview_opening(batch) if job is None or job.is_finished else None,
        "gains": gain_rows(latest_finished_check(project), batch.pk),
    }
    return render(request, "console/batch.html", context)


def _after_saving(request: StaffRequest, batch: Batch) -> HttpResponse:
    page = "console:worker_preview" if request.POST.get("then") == "preview" else "console:batch"
    return redirect(page, batch.project_id, batch.pk)


@admin_page
@require_POST
def change_state(request: StaffRequest, project: Project, batch_id: int, change: str) -> HttpResponse:
    batch = get_object_or_404(project.batches, pk=batch_id)
    match change:
        case "open":
            opening.open_batch(request.user, batch, posted_number(request, "items"), posted_etag(request))
        # These two only stop spending, so nothing that has changed stands in their way.
        case "pause":
            opening.pause_batch(request.user, batch)
        case "close":
            opening.close_batch(request.user, batch)
        case "unarchive":
            opening.unarchive_batch(request.user, batch)
        case _:
            raise Http404
    return redirect("console:batch", project.pk, batch_id)
