"""The pages that ask before data goes to an endpoint: an admin for the project, and a member for each run."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from frontend.console.base import StaffRequest, admin_page, staff_page
from frontend.console.forms import confirmation_page, is_confirmed, posted_etag
from frontend.console.modeling.results import runs_in
from modeling.actions import (
    ask_for_lost_replies,
    complete_settings,
    require_lost_replies,
    require_resumable,
    resume_run,
    start_run,
)
from modeling.endpoints import permissions
from modeling.endpoints.planning import plan_requests, plan_resumption, uses_endpoint
from modeling.models import Run
from projects.etags import require_etag
from projects.models import Project

_CHARGES = "The endpoint may charge for each request. If the run stops, it keeps its replies and can be resumed."


@staff_page
@require_GET
def endpoint_list(request: StaffRequest, project: Project) -> HttpResponse:
    context = {"project": project, "statuses": permissions.endpoint_statuses(project)}
    return render(request, "console/modeling/endpoints.html", context)


@admin_page
@require_POST
def allow(request: StaffRequest, project: Project) -> HttpResponse:
    label = request.POST.get("endpoint", "")
    if not is_confirmed(request):
        facts = permissions.endpoint_status(project, label).facts
        note = (
            "Check that your workers’ consent and the pictures’ licences allow this. You can withdraw the permission "
            "at any time, but what has been sent cannot be called back or erased from here."
        )
        return confirmation_page(request, f"Let this project’s data go to “{label}”?", facts, "Allow", project, note)
    permissions.allow_endpoint(request.user, project, label, posted_etag(request))
    messages.success(request, f"Runs may now send this project’s data to “{label}”.")
    return redirect("console:endpoints", project.pk)


@admin_page
@require_POST
def withdraw(request: StaffRequest, project: Project) -> HttpResponse:
    label = permissions.endpoint_status(project, request.POST.get("endpoint", "")).endpoint.label
    if not is_confirmed(request):
        facts = {"Endpoint": label, "Runs that stop": permissions.unfinished_jobs(project, label).count()}
        note = "They keep their replies, and can be resumed if it is allowed again."
        return confirmation_page(request, f"Stop sending data to “{label}”?", facts, "Withdraw", project, note)
    # No etag is checked, since a run that has started meanwhile must not delay a withdrawal.
    permissions.withdraw_endpoint(request.user, project, label)
    messages.success(request, f"Nothing more of this project is sent to “{label}”.")
    return redirect("console:endpoints", project.pk)


def endpoint_field(project: Project, local_model: str) -> forms.ChoiceField:
    """Return the choice of where a run's model is. It carries the usual model of each place, for the page's script."""
    choices, models = [("", "None: load the model on this server")], {"": local_model}
    for status in permissions.endpoint_statuses(project):
        label = status.endpoint.label
        choices.append((label, label if status.permission else f"{label} (an admin must allow it first)"))
        models[label] = next(iter(status.endpoint.models), "")
    return forms.ChoiceField(
        required=False,
        choices=choices,
        widget=forms.Select({"data-models": json.dumps(models)}),
        help_text="Another server to send the questions to. You see the number of requests before any is made.",
    )


def start_or_confirm(request: StaffRequest, project: Project, arguments: dict[str, Any]) -> HttpResponse:
    """Start a run, but first show the requests of one that uses an endpoint."""
    if uses_endpoint(settings := complete_settings(**arguments)):
        facts = plan_requests(arguments["release"], settings).facts
        if not is_confirmed(request):
            title = "Send these requests?"
            return confirmation_page(request, title, facts, "Start the run", project, _CHARGES, returns_to_form=True)
        require_etag(posted_etag(request), facts)
    return redirect("console:run", project.pk, start_run(request.user, **arguments).pk)


def resume_or_confirm(request: StaffRequest, project: Project, run: Run) -> HttpResponse:
    """Resume a run, but first show the requests that remain, and their cap, if it uses an endpoint."""
    max_requests = None
    if uses_endpoint(run.settings):
        require_resumable(run)
        plan = plan_resumption(run)
        if not is_confirmed(request):
            return confirmation_page(request, f"Resume run {run.pk}?", plan.facts, "Resume", project, _CHARGES)
        require_etag(posted_etag(request), plan.facts)
        max_requests = plan.settings["max_requests"]
    resume_run(request.user, run, max_requests)
    return redirect("console:run", project.pk, run.pk)


@staff_page
@require_POST
def ask_again(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(runs_in(project), pk=run_id)
    require_lost_replies(run)
    plan = plan_resumption(run)
    if not is_confirmed(request):
        note = (
            "The endpoint may have charged for these already, and may charge again. The result is a new run, which "
            "takes over the other replies."
        )
        title = f"Ask again for the lost replies of run {run.pk}?"
        return confirmation_page(request, title, plan.facts, "Ask again", project, note)
    require_etag(posted_etag(request), plan.facts)
    successor = ask_for_lost_replies(request.user, run, plan.settings["max_requests"])
    return redirect("console:run", project.pk, successor.pk)


within_project = [
    path("runs/<id:run_id>/ask-again/", ask_again, name="ask_again"),
    path("runs/endpoints/", endpoint_list, name="endpoints"),
    path("runs/endpoints/allow/", allow, name="allow_endpoint"),
    path("runs/endpoints/withdraw/", withdraw, name="withdraw_endpoint"),
]
