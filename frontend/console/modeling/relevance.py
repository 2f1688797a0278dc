from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render

from crowd.review.queue import waiting_answers
from frontend.console.modeling.forms import CheckForm
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in
from modeling.models import RelevanceCheck
from modeling.relevance.job import latest_finished, start_check
from projects.models import Project


@admin_page
def relevance(request: StaffRequest, project: Project) -> HttpResponse:
    form = bind(CheckForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            start_check(request.user, project, **form.cleaned_data)
            return redirect("console:relevance", project.pk)
    latest = project.relevance_checks.select_related("job").order_by("-id").first()
    finished = latest_finished(project)
    context = {"project": project, "form": form, "job": latest and latest.job, "check": finished}
    context |= {"gains": gains_of(finished), "waiting": waiting_answers(project, {"status": "off_topic"}).count()}
    return render(request, "console/modeling/relevance.html", context)


def gains_of(check: RelevanceCheck | None, batch_id: int | None = None) -> list[dict[str, Any]]:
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
