"""How console pages carry the etag of what they show, and ask before an action that moves answers or money."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from projects.etags import Facts, etag_of
from projects.models import Project

_NOT_PASSED_ON = ("csrfmiddlewaretoken", "etag", "confirmed", "back")


def etag_sent(request: HttpRequest) -> str:
    """Return the posted etag. A form without one gives an empty text, which every guard refuses."""
    return request.POST.get("etag", "")


def guard(form: forms.BaseForm, facts: Facts) -> None:
    """Make a form carry the etag of these facts, and the value that each field was shown with."""
    for field in form.fields.values():
        field.show_hidden_initial = not isinstance(field, forms.FileField)
    form.fields["etag"] = forms.CharField(widget=forms.HiddenInput, initial=etag_of(facts), required=False)


def bring_up_to_date(form: forms.BaseForm, etag: str) -> None:
    """Give a refused form the present value of each field that the admin left alone, and keep what they typed."""
    assert isinstance(form.data, QueryDict)
    typed, data = form.changed_data, form.data.copy()
    for bound in form:
        if bound.field.show_hidden_initial:
            present = _as_posted(bound.field, bound.initial)
            data.setlist(bound.html_initial_name, present or [""])
            if bound.name not in typed:
                data.setlist(bound.html_name, present)
    data["etag"] = etag
    form.data = data


def _as_posted(field: forms.Field, value: Any) -> list[str]:
    if isinstance(field.widget, forms.CheckboxInput):
        return ["True"] if value else []
    shown: Any = field.widget.format_value(field.prepare_value(value))
    return shown if isinstance(shown, list) else [shown or ""]


def is_confirmed(request: HttpRequest) -> bool:
    return "confirmed" in request.POST


def confirmation(
    request: HttpRequest, title: str, facts: Facts, button: str, project: Project | None = None, note: str = ""
) -> HttpResponse:
    """Show what a posted action will do. The button posts the same fields again, with `confirmed` and `etag`.

    Facts that are lists, such as the ids acted on, count in the etag and are not displayed.
    """
    context = {
        "project": project,
        "title": title,
        "note": note,
        "button": button,
        "etag": etag_of(facts),
        "facts": {label: value for label, value in facts.items() if not isinstance(value, list | tuple)},
        "fields": [
            (name, value) for name, values in request.POST.lists() if name not in _NOT_PASSED_ON for value in values
        ],
        "back": page_posted_from(request),
    }
    return render(request, "console/confirm.html", context)


def page_posted_from(request: HttpRequest) -> str:
    """Return the address of the page that an action began on, or an empty text if it is unknown or not ours."""
    previous = request.POST.get("back") or request.headers.get("Referer", "")
    is_ours = request.method == "POST" and url_has_allowed_host_and_scheme(previous, request.get_host())
    return previous if is_ours else ""
