from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from crowd.models import Worker
from frontend.console.pages import StaffRequest, admin_page
from projects.models import Project


@admin_page
def worker_page(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, pk=worker_id)
    return render(request, "console/pay/worker.html", {"project": project, "worker": worker})
