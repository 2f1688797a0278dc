from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from crowd.kinds import KINDS
from crowd.models import Answer, Batch
from crowd.review import decisions
from crowd.review import search as review
from frontend.console.data import presented_items
from frontend.console.pages import StaffRequest, admin_page, go_back, page_of
from projects.models import Project


class SearchForm(forms.Form):
    kind = forms.ChoiceField(
        required=False, choices=lambda: [("", "Any"), *((name, kind.label) for name, kind in KINDS.items())]
    )
    batch = forms.ModelChoiceField(Batch.objects.none(), required=False, empty_label="Any")
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *review.STATUSES.items()])
    rule = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, project: Project, data: Any) -> None:
        super().__init__(data, label_suffix="")
        self.fields["batch"] = forms.ModelChoiceField(project.batches.all(), required=False, empty_label="Any")


def _fields_of(answer: Answer) -> list[dict[str, Any]]:
    kind, hits = KINDS[answer.kind], answer.hits.all()
    texts = kind.texts(answer.data)
    return [
        {"label": label, "text": texts.get(name), "rules": [hit.rule for hit in hits if hit.field == name]}
        for name, label in kind.fields.items()
    ]


@admin_page
def answer_list(request: StaffRequest, project: Project) -> HttpResponse:
    form = SearchForm(project, request.GET)
    form.full_clean()
    search = {**form.cleaned_data, "batch": getattr(form.cleaned_data.get("batch"), "pk", None)}
    page = page_of(request, review.matching_answers(project, **search).order_by("-id"), 30)
    shown = presented_items((answer.kind, answer.item_id) for answer in page)
    rows = [(answer, shown[answer.item_id], _fields_of(answer), review.verdict_of(answer)) for answer in page]
    return render(request, "console/answers.html", {"project": project, "form": form, "page": page, "rows": rows})


@admin_page
@require_POST
def decide(request: StaffRequest, project: Project, answer_id: int) -> HttpResponse:
    decisions.decide(request.user, get_object_or_404(project.answer_set, pk=answer_id), request.POST.get("verdict", ""))
    return go_back(request, f"#answer-{answer_id}")
