"""The pages on which an admin corrects an answer's text, or erases a passage of it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.filters.hits import texts_of
from crowd.kinds import KINDS, AnswerData
from crowd.models import Answer
from crowd.privacy.erasure import erasure_facts
from crowd.privacy.text_columns import texts_in
from crowd.privacy.text_erasure import erase_text, text_scope
from crowd.questions import DRAWN_TYPES, Question
from crowd.review.corrections import (
    correct_answer,
    correctable_fields,
    correction_facts,
    count_responses,
    restore_version,
    versions_of,
)
from frontend.console.base import StaffRequest, admin_page, posted_number
from frontend.console.forms import add_etag, bind_form, errors_shown_in, is_confirmed, posted_etag
from frontend.console.review.cards import ShownField, answer_cards, card_label, questions_seen, shown_fields
from projects.etags import shown_facts
from projects.models import Project, Staff

_OTHERS_SHOWN = 50


class CorrectionForm(forms.Form):
    """A field for each text, turn, choice and scale of the answer. Points and boxes stay as they were drawn."""

    def __init__(self, answer: Answer, **options: Any) -> None:
        super().__init__(**options)
        self._answer, kind = answer, KINDS[answer.kind]
        self._questions = [one for one in questions_seen([answer])[answer.pk] if one.type not in DRAWN_TYPES]
        self._in_turns = [name for name in kind.fields if isinstance(answer.data.get(name), list)]
        for name in self._in_turns:
            for number, text in enumerate(answer.data[name]):
                self._add_box(f"{name}-{number}", f"Turn {number + 1}", text)
        for question in self._questions:
            self._add_question(question, answer.data.get(question.name))
        add_etag(self, correction_facts(answer))

    def _add_question(self, question: Question, value: Any) -> None:
        name, label = self._field_name(question), card_label(KINDS[self._answer.kind], question)
        if question.type == "text":
            return self._add_box(name, label, value)
        options = {"label": label, "initial": value, "required": False}
        values = range(question.min, question.max + 1) if question.type == "scale" else question.choices
        choices = [(str(one), str(one)) for one in values]
        if question.multiple:
            self.fields[name] = forms.MultipleChoiceField(
                choices=choices, widget=forms.CheckboxSelectMultiple, **options
            )
        else:
            coerce = int if question.type == "scale" else str
            choices.insert(0, ("", "No answer"))
            self.fields[name] = forms.TypedChoiceField(choices=choices, coerce=coerce, empty_value=None, **options)

    def _field_name(self, question: Question) -> str:
        # An added question may have the name of one of the page's own inputs, such as `version`.
        return question.name if question.built_in else f"added-{question.name}"

    def _add_box(self, name: str, label: str, text: str | None) -> None:
        box = forms.Textarea({"rows": 2, "lang": self._answer.project.language, "autofocus": not self.fields})
        self.fields[name] = forms.CharField(label=label, initial=text, required=False, strip=False, widget=box)

    def correct(self, actor: Staff, etag: str) -> Answer:
        try:
            return correct_answer(actor, self._answer, self._answer_data(), etag)
        except ValidationError as refusal:
            names = {question.name: self._field_name(question) for question in self._questions}
            reasons = {names.get(name, name): texts for name, texts in refusal.message_dict.items()}
            raise ValidationError(reasons) from None

    def _answer_data(self) -> AnswerData:
        stored, data = self._answer.data, AnswerData()
        for name in self._in_turns:
            data[name] = [self._typed(f"{name}-{number}", text) for number, text in enumerate(stored[name])]
        for question in self._questions:
            name = self._field_name(question)
            value = self._typed(name, stored.get(question.name)) if question.type == "text" else self.cleaned_data[name]
            data[question.name] = None if value in ("", []) else value
        return data

    def _typed(self, name: str, stored: str | None) -> str | None:
        # Browsers rewrite line breaks, which must not count as a correction.
        typed: str = self.cleaned_data[name].replace("\r\n", "\n")
        return stored if typed.splitlines() == (stored or "").splitlines() else typed


class ErasureForm(forms.Form):
    passage = forms.CharField(
        label="Passage to erase",
        help_text="Copy it from the text or from an earlier version, or keep only the private part of what is here.",
        widget=forms.Textarea({"rows": 3}),
    )
    everywhere = forms.NullBooleanField(required=False, widget=forms.HiddenInput)


def _answer_with_text(project: Project, answer_id: int) -> Answer:
    answer = get_object_or_404(project.answer_set, pk=answer_id)
    if not correctable_fields(answer):
        raise Http404("This answer has no text.")
    return answer


@admin_page
def correct(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    answer = _answer_with_text(project, answer_id)
    if (version := posted_number(request, "version")) is not None:
        return _after_correcting(request, answer, restore_version(request.user, answer, version, posted_etag(request)))
    form = bind_form(CorrectionForm, request, answer=answer)
    if form.is_valid():
        with errors_shown_in(form):
            return _after_correcting(request, answer, form.correct(request.user, posted_etag(request)))
    # Each correction made the version that follows its own `before`.
    made_by = [None, *answer.corrections.select_related("created_by").order_by("id")]
    versions = [
        {"number": number, "correction": correction, "fields": fields}
        for number, (correction, fields) in enumerate(zip(made_by, _fields_by_version(answer), strict=False))
    ]
    context = {
        "project": project,
        "card": answer_cards(project, [answer.pk])[0],
        "form": form,
        "facts": correction_facts(answer),
        "responses": count_responses(answer),
        "versions": versions[::-1] if versions[1:] else [],
    }
    return render(request, "console/review/correct.html", context)


def _fields_by_version(answer: Answer) -> list[list[ShownField]]:
    questions = questions_seen([answer])[answer.pk]
    return [shown_fields(KINDS[answer.kind], questions, data) for data in versions_of(answer)]


def _after_correcting(request: StaffRequest, before: Answer, answer: Answer) -> HttpResponse:
    if answer.data == before.data:
        messages.info(request, f"Answer {answer.pk} has this text already.")
    else:
        messages.success(request, f"Answer {answer.pk} is corrected.")
    if answer.hits.exists():
        messages.warning(request, "A filter rule hits its text, so releases leave that text out.")
    return redirect("console:answer_text", answer.project_id, answer.pk)


@admin_page
def erase(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    """Ask for a passage, show what holds it, and erase it. It is posted, so that it is in no address or log."""
    answer = _answer_with_text(project, answer_id)
    texts = texts_of(answer)
    form = bind_form(ErasureForm, request, initial={"passage": next(iter(texts.values()), "")})
    context: dict[str, Any] = {"project": project, "card": answer_cards(project, [answer.pk])[0], "form": form}
    if form.is_valid() and is_confirmed(request):
        with errors_shown_in(form):
            erasure = erase_text(request.user, answer, **form.cleaned_data, etag=posted_etag(request))
            return redirect("console:job", project.pk, erasure.job_id)
    if form.is_bound and "passage" in form.cleaned_data:
        with errors_shown_in(form):
            scope = text_scope(answer, **form.cleaned_data)
            facts = erasure_facts(scope)
            others = Answer.objects.filter(pk__in=scope.other_ids[:_OTHERS_SHOWN]).order_by("id")
            context |= {
                "scope": scope,
                "facts": facts,
                "shown": shown_facts(facts),
                "others": [(other, list(texts_in(other.data))) for other in others],
            }
    if "scope" not in context:
        context["earlier"] = _fields_by_version(answer)[:-1]
    return render(request, "console/review/erase_text.html", context)
