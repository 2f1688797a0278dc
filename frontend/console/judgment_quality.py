"""The pages of a batch of judgments on which gold items are added, and votes are turned into verdicts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from crowd.models import Batch, Verdict
from crowd.models.review import MAX_FEEDBACK_LENGTH
from crowd.questions import Question
from crowd.review.promotion import PERCENT_BOUNDS
from crowd.review.search import matching_answers
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id
from frontend.console.forms import confirmation_page, errors_shown_in, is_confirmed, posted_etag
from frontend.console.imports import item_thumbnails
from judgment import gold, votes
from judgment.consensus import Passing, closed_questions, default_passing, describe_passing, values_of
from judgment.gold_requests import SOURCE_VERDICTS, add_gold, preview_gold
from judgment.models import KIND, Mode
from projects.etags import shown_facts
from projects.models import Project

_PASSING = "passing_"


def passing_fields(batch: Batch, label: str) -> dict[str, forms.Field]:
    """Return a row of boxes for each question that is counted, to tick the answers that pass."""
    defaults = default_passing(batch)
    return {
        _PASSING + question.name: forms.TypedMultipleChoiceField(
            label=f"{label}: {question.label}",
            choices=[(value, value) for value in values_of(question)],
            coerce=int if question.type == "scale" else str,
            initial=defaults.get(question.name),
            help_text=_ends_of(question),
            required=False,
            widget=forms.CheckboxSelectMultiple({"class": "in-a-row"}),
        )
        for question in (closed_questions(batch) if batch.judge["mode"] == Mode.RATE else ())
    }


def _ends_of(question: Question) -> str:
    ends = ((question.min, question.min_label), (question.max, question.max_label))
    return " ".join(f"{step} is “{label}”." for step, label in ends if label)


def take_passing(values: dict[str, Any]) -> Passing:
    """Remove the boxes from a form's cleaned data, and return those that were ticked."""
    ticked = {name.removeprefix(_PASSING): values.pop(name) for name in list(values) if name.startswith(_PASSING)}
    return {name: wanted for name, wanted in ticked.items() if wanted}


class GoldForm(forms.Form):
    def __init__(self, batch: Batch, data: Any, **options: Any) -> None:
        super().__init__(data, label_suffix="", **options)
        self.batch = batch

    def request(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        expected = take_passing(values)
        return {name: value for name, value in values.items() if value} | {"expected": expected}


class ReviewedGoldForm(GoldForm):
    verdict = forms.ChoiceField(label="Draw answers with the verdict")
    count = forms.IntegerField(label="How many", initial=10, min_value=1, max_value=gold.MAX_ADDED_AT_ONCE)
    answers = forms.CharField(label="Or take these answers", required=False, help_text="Their numbers, such as 12 40.")

    def __init__(self, batch: Batch, data: Any, **options: Any) -> None:
        super().__init__(batch, data, **options)
        verdicts = SOURCE_VERDICTS if batch.judge["mode"] == Mode.RATE else [Verdict.ACCEPT]
        self.fields["verdict"].choices = [(one.value, one.label) for one in verdicts]  # type: ignore[attr-defined]
        self.fields |= passing_fields(batch, "Passes")

    def clean_answers(self) -> list[int | None]:
        ids = [parse_id(part.lstrip("#")) for part in self.cleaned_data["answers"].replace(",", " ").split()]
        if not all(ids) or len(ids) > gold.MAX_ADDED_AT_ONCE:
            raise forms.ValidationError(f"Give the numbers of up to {gold.MAX_ADDED_AT_ONCE} answers.")
        return ids

    def request(self) -> dict[str, Any]:
        given = super().request()
        return given | {"verdict": ""} if "answers" in given else given


class WrittenGoldForm(GoldForm):
    beside = forms.IntegerField(
        label="Show the picture and dialogue of answer",
        required=False,
        min_value=1,
        max_value=2**63 - 1,
        help_text="Its number. Leave empty for any picture, and write the utterance.",
    )
    turn = forms.IntegerField(label="Turn of its dialog", required=False, min_value=1)
    utterance = forms.CharField(label="Utterance", required=False, help_text="Leave empty for that answer’s own.")
    candidates = forms.CharField(label="Response", widget=forms.Textarea({"rows": 2}))
    actions = forms.CharField(label="What is done beside it", required=False, widget=forms.Textarea({"rows": 2}))

    def __init__(self, batch: Batch, data: Any, **options: Any) -> None:
        super().__init__(batch, data, **options)
        kind = batch.judge.get("answers", {}).get("kind")
        if kind != "response":
            del self.fields["actions"]
        if kind in ("response", "utterance") or batch.judge.get("task") in ("verbal", "non_verbal"):
            del self.fields["turn"]
        if batch.judge["mode"] != Mode.RATE:
            self.fields["candidates"].label = "Responses"
            self.fields["candidates"].help_text = "One a line, the right one first. Deixis adds any that are lacking."
        self.fields |= passing_fields(batch, "Passes")

    def clean_candidates(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["candidates"].splitlines() if line.strip()]

    def clean_actions(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["actions"].splitlines()]


class FrequencyForm(GoldForm):
    every = forms.IntegerField(label="One in this many of a judge’s items is gold", **gold.EVERY_BOUNDS)

    def request(self) -> dict[str, Any]:
        return dict(self.cleaned_data)


def _judging_batch(project: Project, batch_id: int) -> Batch:
    return get_object_or_404(project.batches, pk=batch_id, kind=KIND)


@admin_page
def gold_page(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    batch = _judging_batch(project, batch_id)
    summary, sent = gold.gold_summary(batch), request.POST.get("form")
    classes = {"reviewed": ReviewedGoldForm, "written": WrittenGoldForm, "frequency": FrequencyForm}
    shown = {
        name: form_class(batch, request.POST if name == sent else None, auto_id=f"{name}_%s", initial=summary)
        for name, form_class in classes.items()
    }
    if sent in shown and shown[sent].is_valid():
        with errors_shown_in(shown[sent]):
            return _confirm_and_change(request, batch, shown[sent])
    page = paginate(request, gold.listed_gold(batch), 24)
    records = gold.gold_records(batch, list(page))
    items = item_thumbnails((KIND, record.gold.pk) for record in records)
    cards = [(record, items[record.gold.pk], describe_passing(record.gold.expected)) for record in records]
    context = {"project": project, "batch": batch, "summary": summary, "page": page, "cards": cards, **shown}
    return render(request, "console/judgments/gold.html", context)


def _confirm_and_change(request: StaffRequest, batch: Batch, form: GoldForm) -> HttpResponse:
    preview: Callable[..., gold.GoldPreview] = preview_gold
    change: Callable[..., object] = add_gold
    title, button, done = "Add gold items?", "Add them", "The gold items are added."
    if isinstance(form, FrequencyForm):
        preview, change = gold.preview_frequency, gold.set_frequency
        title, button, done = "Change how often judges get gold?", "Change it", "The frequency is changed."
    if not is_confirmed(request):
        found = preview(batch, **form.request())
        return confirmation_page(request, title, found.guarded, button, batch.project, shown=found.shown)
    change(request.user, batch, etag=posted_etag(request), **form.request())
    messages.success(request, done)
    return redirect("console:gold", batch.project_id, batch.pk)


@admin_page
@require_POST
def retire(request: StaffRequest, project: Project, batch_id: int, item_id: int) -> HttpResponse:
    batch = _judging_batch(project, batch_id)
    if not is_confirmed(request):
        note = "No judge gets it again, and its misses count against nobody. Its judgments stay paid."
        return confirmation_page(request, "Retire this gold item?", {"Item": f"#{item_id}"}, "Retire", project, note)
    gold.retire_gold(request.user, batch, item_id)
    messages.success(request, "The gold item is retired.")
    return redirect("console:gold", project.pk, batch.pk)


_PercentField = partial(forms.DecimalField, **PERCENT_BOUNDS)


class VoteRuleForm(forms.Form):
    min_votes = forms.IntegerField(label="Votes that an answer needs", **votes.MIN_VOTES_BOUNDS)
    accept_percent = _PercentField(label="Accept from this percentage approving", initial=votes.DEFAULT_ACCEPT_PERCENT)
    fail_percent = _PercentField(label="Fail up to this percentage approving", initial=votes.DEFAULT_FAIL_PERCENT)
    verdict = forms.ChoiceField(
        label="Verdict on those that fail", choices=[(one.value, one.label) for one in votes.FAILING_VERDICTS]
    )
    feedback = forms.CharField(label="Feedback to their writers", required=False, max_length=MAX_FEEDBACK_LENGTH)
    replace = forms.BooleanField(label="Collect a replacement for each", required=False)

    def __init__(self, batch: Batch, data: Any) -> None:
        super().__init__(data, label_suffix="", initial={"min_votes": votes.default_min_votes(batch)})
        self.fields = passing_fields(batch, "Approves") | self.fields


@admin_page
def votes_page(request: StaffRequest, project: Project, batch_id: int) -> HttpResponse:
    """Ask for the rule, show what it would decide, and then decide. The rule stays in the address."""
    batch = _judging_batch(project, batch_id)
    form = VoteRuleForm(batch, request.GET or None)
    context: dict[str, Any] = {"project": project, "batch": batch, "form": form}
    if form.is_valid():
        with errors_shown_in(form):
            values = dict(form.cleaned_data)
            good = take_passing(values)
            rule = votes.VoteRule(batch, good, **values)
            if request.method == "POST":
                return _decide(request, rule)
            outcome = votes.preview_votes(rule)
            figures = {**shown_facts(outcome.facts()), **outcome.untouched()}
            del figures["Rule"]
            context |= {"outcome": outcome, "figures": figures}
    context["close_cases"] = matching_answers(project, status="close").count()
    return render(request, "console/judgments/votes.html", context)


def _decide(request: StaffRequest, rule: votes.VoteRule) -> HttpResponse:
    _, job = votes.decide_by_votes(request.user, rule, posted_etag(request))
    if job:
        return redirect("console:job", rule.batch.project_id, job.pk)
    messages.success(request, "The votes have decided. You can undo that as one review, under Review, then Decisions.")
    return redirect("console:votes", rule.batch.project_id, rule.batch.pk)


within_project = [
    path("batches/<id:batch_id>/gold/", gold_page, name="gold"),
    path("batches/<id:batch_id>/gold/<id:item_id>/retire/", retire, name="retire_gold"),
    path("batches/<id:batch_id>/votes/", votes_page, name="votes"),
]
