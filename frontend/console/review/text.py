"""The pages on which an admin corrects an answer's text, or erases a passage of it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crowd.kinds import KINDS, AnswerData
from crowd.models import Answer
from crowd.privacy.erasure import erasure_facts
from crowd.privacy.text_erasure import erase_text, text_scope
from crowd.review.corrections import correct_answer, correction_facts, count_responses, restore_version, versions_of
from frontend.console.base import StaffRequest, admin_page, posted_number
from frontend.console.forms import add_etag, bind_form, errors_shown_in, is_confirmed, posted_etag
from frontend.console.review.cards import answer_cards
from projects.etags import shown_facts
from projects.models import Project

_OTHERS_SHOWN = 50


class CorrectionForm(forms.Form):
    """A box for each field of the answer, or for each turn of a field that has turns."""

    def __init__(self, answer: Answer, **options: Any) -> None:
        super().__init__(**options)
        self._answer = answer
        for name, label in KINDS[answer.kind].fields.items():
            if isinstance(value := answer.data[name], list):
                for number, text in enumerate(value):
                    self._add_box(f"{name}-{number}", f"Turn {number + 1}", text)
            else:
                self._add_box(name, label, value)
        add_etag(self, correction_facts(answer))

    def _add_box(self, name: str, label: str, text: str | None) -> None:
        box = forms.Textarea({"rows": 2, "lang": self._answer.project.language, "autofocus": not self.fields})
        self.fields[name] = forms.CharField(label=label, initial=text, required=False, strip=False, widget=box)

    def answer_data(self) -> AnswerData:
        data: AnswerData = {}
        for name in KINDS[self._answer.kind].fields:
            if isinstance(value := self._answer.data[name], list):
                data[name] = [self._typed(f"{name}-{number}", text) for number, text in enumerate(value)]
            else:
                data[name] = self._typed(name, value) or None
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
    kinds = [name for name, kind in KINDS.items() if kind.fields]
    return get_object_or_404(project.answer_set, pk=answer_id, kind__in=kinds)


@admin_page
def correct(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    answer = _answer_with_text(project, answer_id)
    if (version := posted_number(request, "version")) is not None:
        return _after_correcting(request, answer, restore_version(request.user, answer, version, posted_etag(request)))
    form = bind_form(CorrectionForm, request, answer=answer)
    if form.is_valid():
        with errors_shown_in(form):
            corrected = correct_answer(request.user, answer, form.answer_data(), posted_etag(request))
            return _after_correcting(request, answer, corrected)
    # Each correction made the version that follows its own `before`.
    made_by = [None, *answer.corrections.select_related("created_by").order_by("id")]
    versions = [
        {"number": number, "correction": correction, "texts": _labelled_texts(answer.kind, data)}
        for number, (correction, data) in enumerate(zip(made_by, versions_of(answer), strict=False))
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


def _labelled_texts(kind: str, data: AnswerData) -> dict[str, str | None]:
    texts = KINDS[kind].texts(data)
    return {label: texts.get(name) for name, label in KINDS[kind].fields.items()}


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
    texts = KINDS[answer.kind].texts(answer.data)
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
                "others": [(other, KINDS[other.kind].texts(other.data).values()) for other in others],
            }
    if "scope" not in context:
        context["earlier"] = [_labelled_texts(answer.kind, data) for data in versions_of(answer)[:-1]]
    return render(request, "console/review/erase_text.html", context)
