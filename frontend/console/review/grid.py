"""Searching answers, and deciding on those ticked or on all that were found."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from crowd.filters.from_answer import rule_against
from crowd.filters.versions import preview_rules
from crowd.models import Verdict
from crowd.review.bulk import decide_search, preview_search
from crowd.review.decisions import decide_many, preview_many
from crowd.review.effects import Effect
from crowd.review.history import with_sizes
from crowd.review.search import found_among, ids_to_page, matching_answers
from frontend.console.guards import confirmation, etag_sent, is_confirmed
from frontend.console.pages import StaffRequest, admin_page, as_id, errors_shown_in
from frontend.console.review.cards import cards_of
from frontend.console.review.search import SearchForm, hidden_id, worker_of
from projects.errors import invalid
from projects.etags import etag_of, require_etag
from projects.models import Project

PAGE_SIZE = 48
_JUST_DECIDED = "just_decided"
_HOW_TO_LIFT = "To lift rejections, search for the status “Rejected”, or tick the answers."


class BulkForm(forms.Form):
    verdict = forms.CharField(required=False)
    feedback = forms.CharField(required=False, max_length=2000)
    replace = forms.BooleanField(required=False)
    everything = forms.BooleanField(required=False)
    up_to = hidden_id()

    def decision(self) -> dict[str, Any]:
        verdict, feedback, replace = (self.cleaned_data[name] for name in ("verdict", "feedback", "replace"))
        if verdict == "replace":
            return {"verdict": "", "replace": True}
        return {"verdict": verdict, "feedback": feedback, "replace": replace and verdict != "accept"}


def _decide(request: StaffRequest, project: Project, search: dict[str, Any], form: BulkForm) -> HttpResponse:
    decision = form.decision()
    if form.cleaned_data["everything"]:
        search = {**search, "up_to": form.cleaned_data["up_to"]}
        if not is_confirmed(request):
            require_etag(etag_sent(request), found_among(ids_to_page(matching_answers(project, **search))).facts())
            return _ask(request, project, decision, preview_search(project, search, **decision))
        review, _ = decide_search(request.user, project, search, **decision, etag=etag_sent(request))
    else:
        if not (ticked := _ticked(request)):
            raise invalid("answers", "Tick at least one answer first.")
        etag = etag_sent(request)
        if not is_confirmed(request):
            effect = preview_many(project, ticked, **decision)
            # Otherwise the bar has said all that there is to say: how many are ticked.
            if effect.moves_money or effect.overruled or effect.taken_along:
                return _ask(request, project, decision, effect)
            etag = etag_of(effect.facts())
        review = decide_many(request.user, project, ticked, **decision, etag=etag)
    request.session[_JUST_DECIDED] = review.pk
    return redirect(request.get_full_path())


def _ask(request: StaffRequest, project: Project, decision: dict[str, Any], effect: Effect) -> HttpResponse:
    verb = Verdict(decision["verdict"]).label if decision["verdict"] else "Replace"
    action = f"{verb} {effect.answers:,} answer{pluralize(effect.answers)}"
    note = _HOW_TO_LIFT if effect.rejections_kept else ""
    return confirmation(request, f"{action}?", effect.facts(), action, project, note)


def _ticked(request: StaffRequest) -> set[int]:
    return {one for one in map(as_id, request.POST.getlist("answers")) if one is not None}


@admin_page
def answer_grid(request: StaffRequest, project: Project) -> HttpResponse:
    search_form = SearchForm(request.GET, project=project)
    form = BulkForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_shown_in(form):
            return _decide(request, project, search_form.search(), form)
    ids = ids_to_page(matching_answers(project, **search_form.search())) if search_form.is_valid() else []
    found, pages = found_among(ids), Paginator[int](ids, PAGE_SIZE)
    pages.count = found.count
    page = pages.get_page(request.GET.get("page"))
    review = with_sizes(project.reviews.filter(pk=request.session.pop(_JUST_DECIDED, None))).first()
    context = {
        "project": project,
        "search": search_form,
        "form": form,
        "ticked": _ticked(request),
        "page": page,
        "cards": cards_of(project, list(page)),
        "found": found,
        "worker": worker_of(project, search_form.cleaned_data.get("worker")),
        "review": review,
        "job": review and project.jobs.filter(parameters__review=review.pk).first(),
    }
    return render(request, "console/review/grid.html", context)


@admin_page
@require_POST
def rule_from_answer(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    answer = get_object_or_404(project.answer_set, pk=answer_id)
    rule = rule_against(answer, request.POST.get("field", ""), request.POST.get("part", ""))
    return redirect("console:preview", project.pk, preview_rules(request.user, project, [rule]).pk)
