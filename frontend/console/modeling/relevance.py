"""The page that starts a relevance check and shows the latest one's result."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from crowd.review.queue import waiting_answers
from frontend.console.base import StaffRequest, admin_page
from frontend.console.forms import bind_form, errors_shown_in
from frontend.console.modeling.runs import SettingsField
from modeling.models import RelevanceCheck
from modeling.relevance.job import latest_finished_check, start_check
from projects.models import Project


class CheckForm(forms.Form):
    settings = SettingsField()


@admin_page
def relevance(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind_form(CheckForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            start_check(request.user, project, **form.cleaned_data)
            return redirect("console:relevance", project.pk)
    latest = project.relevance_checks.select_related("job").order_by("-id").first()
    finished = latest_finished_check(project)
    context = {"project": project, "form": form, "job": latest and latest.job, "check": finished}
    context |= {"gains": gain_rows(finished), "waiting": waiting_answers(project, {"status": "off_topic"}).count()}
    return render(request, "console/modeling/relevance.html", context)


def gain_rows(check: RelevanceCheck | None, batch_id: int | None = None) -> list[dict[str, Any]]:
    if not check or not check.result:
        return []
    names = dict(check.project.batches.values_list("pk", "name"))
    return [
        gain
        | {
            "name": names.get(gain["batch"]),
            "points": f"{gain['gain'] * 100:+.1f}",
            "reach": "{:+.1f} to {:+.1f}".format(*(end * 100 for end in gain["interval"])),
        }
        for gain in check.result["batches"]
        if batch_id in (None, gain["batch"])
    ]


within_project = [path("relevance/", relevance, name="relevance")]
