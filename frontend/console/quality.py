"""The console's pages for the ranking of workers, the pause rule, and pausing a worker."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_POST

from crowd.quality.ranking import RANKING_FILTERS, ranking_of
from crowd.quality.refresh import REFRESH_RANKING, start_refresh
from crowd.quality.signal_parameters import (
    ENOUGH_ANSWERS,
    FLAGGED_SUSPICION,
    HIGH_SUSPICION,
    MIN_PAUSE_THRESHOLD,
    SCORING_WINDOW,
)
from crowd.workers import pausing
from frontend.console.base import StaffRequest, admin_page, paginate, redirect_back
from frontend.console.forms import add_etag, bind_form, errors_shown_in, posted_etag
from frontend.console.workers import worker_or_404
from projects.models import Project

PAGE_SIZE = 30


class PauseRuleForm(forms.Form):
    percent = forms.DecimalField(
        label="Suspicion of at least (%)",
        min_value=round(MIN_PAUSE_THRESHOLD * 100),
        max_value=100,
        decimal_places=2,
        help_text=f"From {FLAGGED_SUSPICION:.0%} a worker is flagged; {HIGH_SUSPICION:.0%} pauses fewer honest people.",
    )
    least_answers = forms.IntegerField(
        label="After at least this many answers", min_value=ENOUGH_ANSWERS, max_value=SCORING_WINDOW
    )

    def settings(self) -> dict[str, float]:
        given = self.cleaned_data
        return {"threshold": float(given["percent"] / 100), "least_answers": given["least_answers"]}


@admin_page
def ranking(request: StaffRequest, project: Project) -> HttpResponse:
    only = request.GET.get("only", "")
    only = only if only in RANKING_FILTERS else ""
    context = {
        "project": project,
        "only": only,
        "groups": [(group, ranking_of(project, group).count()) for group in ("", *RANKING_FILTERS)],
        "page": paginate(request, ranking_of(project, only), PAGE_SIZE),
        "rule": pausing.pause_rule_of(project),
        "job": project.jobs.filter(type=REFRESH_RANKING.name).order_by("-id").first(),
    }
    return render(request, "console/quality/ranking.html", context)


@admin_page
@require_POST
def refresh(request: StaffRequest, project: Project) -> HttpResponse:
    start_refresh(request.user, project)
    return redirect("console:ranking", project.pk)


@admin_page
def edit_pause_rule(request: StaffRequest, project: Project) -> HttpResponse:
    if "off" in request.POST:
        pausing.set_pause_rule(request.user, project, posted_etag(request), enabled=False)
        messages.success(request, "The pause rule is off. Paused workers stay paused until you resume them.")
        return redirect("console:ranking", project.pk)
    rule = pausing.pause_rule_of(project)
    initial = {"percent": f"{rule.threshold * 100:.4g}", "least_answers": rule.least_answers}
    form = bind_form(PauseRuleForm, request, initial=initial)
    add_etag(form, pausing.pause_rule_facts(rule))
    if form.is_valid() and "on" in request.POST:
        with errors_shown_in(form):
            etag, preview_etag = posted_etag(request), request.POST.get("preview_etag", "")
            _, paused = pausing.set_pause_rule(
                request.user, project, etag, preview_etag, enabled=True, **form.settings()
            )
            messages.success(request, f"The pause rule is on. It paused {len(paused)} worker{pluralize(paused)} now.")
            return redirect("console:ranking", project.pk)
    context = {"project": project, "form": form, "rule": rule}
    # The form is read afresh, since a refusal may have brought some of its fields up to date.
    typed = PauseRuleForm(form.data)
    if not form.is_bound or typed.is_valid():
        due = pausing.participants_to_pause(
            pausing.proposed_rule(project, **typed.settings()) if form.is_bound else rule
        )
        worker_ids = list(due.values_list("worker", flat=True))
        context |= {
            "due": due[:PAGE_SIZE],
            "due_count": len(worker_ids),
            "preview_etag": pausing.preview_etag_of(worker_ids),
            "everyone": ranking_of(project).count(),
        }
    return render(request, "console/quality/pause_rule.html", context)


@admin_page
@require_POST
def pause(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    pausing.pause_worker(request.user, project, worker.pk, request.POST.get("reason", ""), posted_etag(request))
    messages.success(request, f"{worker.name} gets no new items in this project until you resume them.")
    return redirect_back(request)


@admin_page
@require_POST
def resume(request: StaffRequest, project: Project, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    pausing.resume_worker(request.user, project, worker.pk, posted_etag(request))
    messages.success(request, f"{worker.name} is no longer paused.")
    return redirect_back(request)


within_project = [
    path("ranking/", ranking, name="ranking"),
    path("ranking/refresh/", refresh, name="refresh_ranking"),
    path("ranking/rule/", edit_pause_rule, name="pause_rule"),
    path("workers/<id:worker_id>/pause/", pause, name="pause_worker"),
    path("workers/<id:worker_id>/resume/", resume, name="resume_worker"),
]
