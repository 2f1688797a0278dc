"""The pages that list, show and cancel a project's jobs."""

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from formats.decoding import ENCODINGS
from formats.media_sources import NAME_ENCODINGS
from frontend.console.base import StaffRequest, paginate, redirect_back, staff_page
from jobs.access import jobs_visible_to, may_cancel
from jobs.actions import cancel_job
from projects.models import Project


@staff_page
def job_list(request: StaffRequest, project: Project) -> HttpResponse:
    page = paginate(request, jobs_visible_to(request.user).filter(project=project).defer("result"))
    return render(request, "console/jobs.html", {"project": project, "page": page})


@staff_page
def job_detail(request: StaffRequest, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(jobs_visible_to(request.user), project=project, pk=job_id)
    result = job.result or {}
    id_keys = (job.type, "release", "report")
    counts = [(name, value) for name, value in result.items() if isinstance(value, int) and name not in id_keys]
    context = {"project": project, "job": job, "counts": counts, "import": project.imports.filter(job=job).first()}
    labels = ENCODINGS | NAME_ENCODINGS
    for key in ("encoding", "name_encoding"):
        context[key] = labels.get(result[key], result[key]) if key in result else None
    return render(request, "console/job.html", context)


@staff_page
@require_POST
def cancel(request: StaffRequest, project: Project, job_id: int) -> HttpResponse:
    job = get_object_or_404(jobs_visible_to(request.user), project=project, pk=job_id)
    if not may_cancel(request.user, job):
        raise PermissionDenied
    cancel_job(request.user, job)
    return redirect_back(request)
