"""A project's dialogs and their writers, and the jobs that render and speak them."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.guards import etag_sent
from frontend.console.pages import StaffRequest, admin_page, page_of
from paraphrase.background.scenes import RENDER, prepare_scenes
from paraphrase.background.speech import SPEAK, latest_paraphrases, speak_project, speech_facts
from paraphrase.importing.simulated import add_simulation
from paraphrase.writers import PAIRS_MEASURED, writers_of
from projects.models import Project


@admin_page
def dialog_list(request: StaffRequest, project: Project) -> HttpResponse:
    dialogs = project.dialogs.defer("record_json", "files", "products").annotate(answers=Count("item__answers"))
    paraphrases = latest_paraphrases(project)
    context = {
        "project": project,
        "page": page_of(request, dialogs.order_by("pk")),
        "awaiting": project.dialogs.filter(awaits_scene=True).count(),
        "counts": paraphrases.aggregate(all=Count("pk"), spoken=Count("pk", filter=Q(speech__isnull=False))),
        "facts": speech_facts(project),
        "jobs": [
            project.jobs.filter(type=one.name).defer("parameters").order_by("id").last() for one in (RENDER, SPEAK)
        ],
    }
    return render(request, "console/dialogs/list.html", context)


@admin_page
@require_POST
def render_scenes(request: StaffRequest, project: Project) -> HttpResponse:
    if not prepare_scenes(request.user, project):
        messages.info(request, "No dialog is waiting for its scene.")
    return redirect("console:dialogs", project.pk)


@admin_page
@require_POST
def speak(request: StaffRequest, project: Project) -> HttpResponse:
    speak_project(request.user, project, "imported" in request.POST, "again" in request.POST, etag_sent(request))
    return redirect("console:dialogs", project.pk)


@admin_page
@require_POST
def take_simulation(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    job = add_simulation(request.user, project, get_object_or_404(project.simulations, pk=simulation_id))
    return redirect("console:job", project.pk, job.pk)


@admin_page
def writer_list(request: StaffRequest, project: Project) -> HttpResponse:
    context = {"project": project, "writers": writers_of(project), "pairs_measured": PAIRS_MEASURED}
    return render(request, "console/dialogs/writers.html", context)
