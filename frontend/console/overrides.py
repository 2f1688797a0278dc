"""The page on which an admin searches the strings that workers see, and overrides them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods

from crowd import overrides
from crowd.overrides import WorkerString
from frontend.console.base import StaffRequest, admin_page, paginate
from frontend.console.forms import posted_etag
from projects.errors import Conflict, refusal_message
from projects.languages import LANGUAGES, Text, forms_of, is_model_translated, plural_categories
from projects.models import Project

_STRINGS_A_PAGE = 25
_COUNTS_SHOWN = 3


class SearchForm(forms.Form):
    search = forms.CharField(required=False, widget=forms.SearchInput({"placeholder": "In English, or as translated"}))
    language = forms.ChoiceField(required=False)
    overridden = forms.BooleanField(required=False, label="Only overridden")

    def __init__(self, project: Project, **options: Any) -> None:
        super().__init__(label_suffix="", **options)
        self.fields["language"].choices = overrides.override_languages(project).items()  # type: ignore[attr-defined]


@admin_page
@require_http_methods(["GET", "HEAD", "POST"])
def strings(request: StaffRequest, project: Project) -> HttpResponse:
    search = SearchForm(project, data=request.GET)
    query = search.cleaned_data if search.is_valid() else {}
    language = overrides.checked_language(project, query.get("language"))
    source, typed, problem = request.POST.get("source", ""), None, ""
    if request.method == "POST":
        typed = _posted_text(request)
        try:
            overrides.change_overrides(request.user, project, {source: typed}, language, posted_etag(request))
        except (Conflict, ValidationError) as refusal:
            problem = refusal_message(refusal)
        else:
            messages.success(request, "The override is saved." if typed else "The standard text is in use.")
            return redirect(request.get_full_path())
    page = paginate(request, overrides.list_strings(project, **query), _STRINGS_A_PAGE)
    rows = [
        _row(one, language, typed, problem) if one.source == source else _row(one, language, one.override)
        for one in page
    ]
    if problem and not any(row["problem"] for row in rows):
        messages.error(request, problem)
    context = {
        "project": project,
        "search": search,
        "page": page,
        "rows": rows,
        "code": language,
        "is_model_translated": is_model_translated(language),
        "has_catalogue": language in LANGUAGES,
    }
    return render(request, "console/overrides.html", context)


def _posted_text(request: StaffRequest) -> Text | None:
    """Return the override in the posted boxes, each of which is named `text-` and its plural category, if any."""
    boxes = {
        name.removeprefix("text-"): request.POST.get(name, "") for name in request.POST if name.startswith("text-")
    }
    if "remove" in request.POST or not any(text.strip() for text in boxes.values()):
        return None
    return boxes.get("", boxes)


def _row(string: WorkerString, language: str, text: Text | None, problem: str = "") -> dict[str, Any]:
    boxes = []
    for category, standard in forms_of(string.standard).items():
        counts = plural_categories(language).get(category, [])
        examples = ", ".join(map(str, counts[:_COUNTS_SHOWN])) + ("…" if len(counts) > _COUNTS_SHOWN else "")
        given = forms_of(text or "").get(category, "")
        boxes.append({"category": category, "counts": examples, "standard": standard, "text": given})
    return {"string": string, "boxes": boxes, "problem": problem}


within_project = [path("pay/settings/strings/", strings, name="strings")]
