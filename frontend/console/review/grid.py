"""The review grid: searching answers, and deciding on those ticked or on all that were found."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.utils.text import Truncator
from django.views.decorators.http import require_POST

from crowd.filters.editing import preview_rules, rule_against
from crowd.kinds import KINDS
from crowd.models import Verdict, Worker
from crowd.models.review import MAX_FEEDBACK_LENGTH
from crowd.questions import added_questions_in
from crowd.review.bulk import decide_search, preview_search
from crowd.review.decisions import decide_many, preview_many
from crowd.review.effects import ReviewEffect
from crowd.review.listing import NOTHING_FOUND, find_answers
from crowd.review.search import ANSWER_STATUSES, MAX_TEXT_LENGTH, MAX_WORKER_NAME_LENGTH
from crowd.review.undo import with_review_sizes
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id
from frontend.console.forms import confirmation_page, errors_shown_in, is_confirmed, posted_etag
from frontend.console.review.cards import answer_cards
from judgment.settings import JUDGED_KINDS
from projects.errors import invalid
from projects.etags import etag_of, require_etag
from projects.models import Project

PAGE_SIZE = 48
_JUST_DECIDED = "just_decided"
_HOW_TO_LIFT = "To lift rejections, search for the status “Rejected”, or tick the answers."


def hidden_id_field() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput)


def searched_worker(project: Project, worker_id: int | None) -> Worker | None:
    """Return the worker whom a search names, if they have worked in the project."""
    return Worker.objects.filter(pk=worker_id, seat__batch__project=project).first() if worker_id else None


class AnswerScopeForm(forms.Form):
    """The kind and batch to look in. Its fields are arguments of `matching_answers`."""

    kind = forms.ChoiceField(
        required=False, choices=lambda: [("", "Any"), *((name, kind.label) for name, kind in KINDS.items())]
    )
    batch = forms.TypedChoiceField(required=False, coerce=int)

    def __init__(self, *args: Any, project: Project, **options: Any) -> None:
        super().__init__(*args, **{"label_suffix": "", **options})
        batch = self.fields["batch"]
        assert isinstance(batch, forms.ChoiceField)
        self.batches = list(project.batches.only("project", "kind", "name", "condition", "questions").order_by("id"))
        batch.choices = [("", "Any"), *((one.pk, str(one)) for one in reversed(self.batches))]


class AnswerSearchForm(AnswerScopeForm):
    field_order = ["text", "worker_name", "status"]

    text = forms.CharField(required=False, max_length=MAX_TEXT_LENGTH, widget=forms.SearchInput)
    worker_name = forms.CharField(label="Worker", required=False, max_length=MAX_WORKER_NAME_LENGTH)
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *ANSWER_STATUSES.items()])
    rule = forms.CharField(required=False, widget=forms.HiddenInput)
    worker = hidden_id_field()
    item = hidden_id_field()
    review = hidden_id_field()

    def __init__(self, *args: Any, project: Project, **options: Any) -> None:
        super().__init__(*args, project=project, **options)
        added = added_questions_in(self.batches)
        choices = [("", "Any"), *((name, Truncator(str(question.label)).chars(40)) for name, question in added.items())]
        self.fields["question"] = forms.ChoiceField(required=False, choices=choices)
        self.fields["value"] = forms.CharField(label="Answered with", required=False, max_length=MAX_TEXT_LENGTH)
        self.fields["value"].widget.attrs |= {"list": "choices", "placeholder": "Anything"}
        self.suggestions = list(dict.fromkeys(choice for question in added.values() for choice in question.choices))
        if not added:
            self.fields["question"].widget = self.fields["value"].widget = forms.HiddenInput()

    def search(self) -> dict[str, Any]:
        """Return the conditions given. A faulty one is refused, since to drop it would widen a bulk decision."""
        if not self.is_valid():
            field, reasons = next(iter(self.errors.items()))
            raise invalid("search", f"The search’s {field} is not valid. {reasons[0]}")
        return {name: value for name, value in self.cleaned_data.items() if value}


class BulkDecisionForm(forms.Form):
    verdict = forms.CharField(required=False)
    feedback = forms.CharField(required=False, max_length=MAX_FEEDBACK_LENGTH)
    replace = forms.BooleanField(required=False)
    everything = forms.BooleanField(required=False)
    up_to = hidden_id_field()

    def decision(self) -> dict[str, Any]:
        verdict, feedback, replace = (self.cleaned_data[name] for name in ("verdict", "feedback", "replace"))
        if verdict == "replace":
            return {"verdict": "", "replace": True}
        return {"verdict": verdict, "feedback": feedback, "replace": replace and verdict != "accept"}


def _ticked_ids(request: StaffRequest) -> set[int]:
    return {one for one in map(parse_id, request.POST.getlist("answers")) if one is not None}


@admin_page
def answer_grid(request: StaffRequest, project: Project) -> HttpResponse:
    search_form = AnswerSearchForm(request.GET, project=project)
    form = BulkDecisionForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with errors_shown_in(form):
            return _decide(request, project, search_form.search(), form)
    found = NOTHING_FOUND
    if search_form.is_valid():
        with errors_shown_in(search_form):
            found = find_answers(project, search_form.search())
    page = paginate(request, found.ids, PAGE_SIZE)
    review = with_review_sizes(project.reviews.filter(pk=request.session.pop(_JUST_DECIDED, None))).first()
    cards = answer_cards(project, list(page))
    context = {
        "project": project,
        "search": search_form,
        "form": form,
        "ticked": _ticked_ids(request),
        "page": page,
        "cards": cards,
        "judged_kind": next((kind for kind in JUDGED_KINDS if any(one.answer.kind == kind for one in cards)), None),
        "found": found,
        "worker": searched_worker(project, search_form.cleaned_data.get("worker")),
        "review": review,
        "job": review and project.jobs.filter(parameters__review=review.pk).first(),
    }
    return render(request, "console/review/grid.html", context)


def _decide(request: StaffRequest, project: Project, search: dict[str, Any], form: BulkDecisionForm) -> HttpResponse:
    decision, etag = form.decision(), posted_etag(request)
    if form.cleaned_data["everything"]:
        search = {**search, "up_to": form.cleaned_data["up_to"]}
        if not is_confirmed(request):
            require_etag(etag, find_answers(project, search).facts())
            return _ask_to_confirm(request, project, decision, preview_search(project, search, **decision))
        review, _ = decide_search(request.user, project, search, **decision, etag=etag)
    else:
        if not (ticked := _ticked_ids(request)):
            raise invalid("answers", "Tick at least one answer first.")
        if not is_confirmed(request):
            effect = preview_many(project, ticked, **decision)
            # Without any of these, there is nothing to confirm that the page did not already show.
            if effect.moves_money or effect.overruled or effect.taken_along:
                return _ask_to_confirm(request, project, decision, effect)
            etag = etag_of(effect.facts())
        review = decide_many(request.user, project, ticked, **decision, etag=etag)
    request.session[_JUST_DECIDED] = review.pk
    return redirect(request.get_full_path())


def _ask_to_confirm(
    request: StaffRequest, project: Project, decision: dict[str, Any], effect: ReviewEffect
) -> HttpResponse:
    verb = Verdict(decision["verdict"]).label if decision["verdict"] else "Replace"
    action = f"{verb} {effect.answers:,} answer{pluralize(effect.answers)}"
    note = _HOW_TO_LIFT if effect.rejections_kept else ""
    return confirmation_page(request, f"{action}?", effect.facts(), action, project, note)


@admin_page
@require_POST
def rule_from_answer(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    answer = get_object_or_404(project.answer_set, pk=answer_id)
    rule = rule_against(answer, request.POST.get("field", ""), request.POST.get("part", ""))
    return redirect("console:preview", project.pk, preview_rules(request.user, project, [rule]).pk)
