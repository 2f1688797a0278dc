from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from crowd import participants
from crowd.access import workers_seen_by
from frontend.console.guards import etag_sent
from frontend.console.pages import StaffRequest, admin_page, go_back
from projects.models import Project


@admin_page
@require_POST
def pause(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(workers_seen_by(request.user), pk=worker_id)
    participants.pause_worker(request.user, project, worker.pk, request.POST.get("reason", ""), etag_sent(request))
    messages.success(request, f"{worker.name} gets no new items in this project until you resume them.")
    return go_back(request)


@admin_page
@require_POST
def resume(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(workers_seen_by(request.user), pk=worker_id)
    participants.resume_worker(request.user, project, worker.pk, etag_sent(request))
    messages.success(request, f"{worker.name} is no longer paused.")
    return go_back(request)
