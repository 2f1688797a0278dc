from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from crowd.signals.limits import ALARM, ENOUGH_ANSWERS, HIGH, WINDOW
from crowd.signals.pause_rule import (
    pause_rule_facts,
    preview_etag_of,
    proposed_rule,
    rule_of,
    set_pause_rule,
    would_pause,
)
from crowd.signals.ranking import GROUPS, ranking_of
from crowd.signals.refresh import REFRESH_RANKING, start_refresh
from frontend.console.guards import etag_sent, guard
from frontend.console.pages import StaffRequest, admin_page, bind, errors_shown_in, page_of
from projects.models import Project

PAGE_SIZE = 30


class RuleForm(forms.Form):
    percent = forms.DecimalField(
        label="Suspicion of at least (%)",
        min_value=50,
        max_value=100,
        decimal_places=2,
        help_text=f"From {ALARM:.0%} a worker is flagged; {HIGH:.0%} pauses fewer honest people.",
    )
    least_answers = forms.IntegerField(
        label="After at least this many answers", min_value=ENOUGH_ANSWERS, max_value=WINDOW
    )

    def settings(self) -> dict[str, float]:
        given = self.cleaned_data
        return {"threshold": float(given["percent"] / 100), "least_answers": given["least_answers"]}


@admin_page
def ranking(request: StaffRequest, project: Project) -> HttpResponse:
    only = request.GET.get("only", "")
    only = only if only in GROUPS else ""
    context = {
        "project": project,
        "only": only,
        "groups": [(group, ranking_of(project, group).count()) for group in ("", *GROUPS)],
        "page": page_of(request, ranking_of(project, only), PAGE_SIZE),
        "rule": rule_of(project),
        "job": project.jobs.filter(type=REFRESH_RANKING.name).order_by("-id").first(),
    }
    return render(request, "console/signals/ranking.html", context)


@admin_page
@require_POST
def refresh(request: StaffRequest, project: Project) -> HttpResponse:
    start_refresh(request.user, project)
    return redirect("console:ranking", project.pk)


@admin_page
def pause_rule(request: StaffRequest, project: Project) -> HttpResponse:
    if "off" in request.POST:
        set_pause_rule(request.user, project, etag_sent(request), enabled=False)
        messages.success(request, "The pause rule is off. Paused workers stay paused until you resume them.")
        return redirect("console:ranking", project.pk)
    rule = rule_of(project)
    initial = {"percent": f"{rule.threshold * 100:.4g}", "least_answers": rule.least_answers}
    form = bind(RuleForm, request, initial=initial)
    guard(form, pause_rule_facts(rule))
    if form.is_valid() and "on" in request.POST:
        with errors_shown_in(form):
            etag, preview_etag = etag_sent(request), request.POST.get("preview_etag", "")
            _, paused = set_pause_rule(request.user, project, etag, preview_etag, enabled=True, **form.settings())
            messages.success(request, f"The pause rule is on. It paused {len(paused)} worker{pluralize(paused)} now.")
            return redirect("console:ranking", project.pk)
    context = {"project": project, "form": form, "rule": rule}
    # Read afresh, since a refusal may have brought some of the form's fields up to date.
    typed = RuleForm(form.data)
    if not form.is_bound or typed.is_valid():
        due = would_pause(proposed_rule(project, **typed.settings()) if form.is_bound else rule)
        worker_ids = list(due.values_list("worker", flat=True))
        context |= {
            "due": due[:PAGE_SIZE],
            "due_count": len(worker_ids),
            "preview_etag": preview_etag_of(worker_ids),
            "everyone": ranking_of(project).count(),
        }
    return render(request, "console/signals/rule.html", context)
