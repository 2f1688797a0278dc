"""Searching answers, and deciding on those ticked or on all that were found."""

from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from crowd.filters.from_answer import rule_against
from crowd.filters.versions import preview_rules
from crowd.models import Answer, Review, Worker
from crowd.review.bulk import decide_search
from crowd.review.decisions import decide_many
from crowd.review.history import with_sizes
from crowd.review.search import ids_to_page, matching_answers
from frontend.console.pages import StaffRequest, admin_page, errors_shown_in
from frontend.console.review.cards import cards_of
from frontend.console.review.search import SearchForm, hidden_id
from projects.errors import invalid
from projects.models import Project

PAGE_SIZE = 48
_JUST_DECIDED = "just_decided"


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


def _decide(request: StaffRequest, project: Project, search: dict[str, Any], form: BulkForm) -> Review:
    if form.cleaned_data["everything"]:
        search = {**search, "up_to": form.cleaned_data["up_to"]}
        return decide_search(request.user, project, search, **form.decision())[0]
    if not (ticked := _ticked(request)):
        raise invalid("answers", "Tick at least one answer first.")
    return decide_many(request.user, project, ticked, **form.decision())


def _ticked(request: StaffRequest) -> set[int]:
    return {int(one) for one in request.POST.getlist("answers") if one.isdecimal() and len(one) <= 18}


def _page_of_ids(request: StaffRequest, answers: QuerySet[Answer]) -> Page[int]:
    return Paginator[int](ids_to_page(answers), PAGE_SIZE).get_page(request.GET.get("page"))


@admin_page
def answer_grid(request: StaffRequest, project: Project) -> HttpResponse:
    search_form = SearchForm(request.GET, project=project)
    form = BulkForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_shown_in(form):
            request.session[_JUST_DECIDED] = _decide(request, project, search_form.search(), form).pk
            return redirect(request.get_full_path())
    # Read before the answers are, so that "all" takes none that came too late to be counted.
    newest = project.answer_set.order_by("-id").values_list("pk", flat=True).first()
    search = search_form.search() if search_form.is_valid() else None
    found = project.answer_set.none() if search is None else matching_answers(project, **search)
    page = _page_of_ids(request, found)
    review = with_sizes(project.reviews.filter(pk=request.session.pop(_JUST_DECIDED, None))).first()
    context = {
        "project": project,
        "search": search_form,
        "form": form,
        "ticked": _ticked(request),
        "page": page,
        "cards": cards_of(project, list(page)),
        "newest": newest,
        "worker": Worker.objects.filter(pk=search_form.cleaned_data.get("worker") or 0).first(),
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
