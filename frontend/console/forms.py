"""What console forms share: binding, refusals, the etag of what they show, confirmation, and amounts of money."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from formats.money import to_major, to_minor
from projects.errors import Conflict
from projects.etags import Facts, StaleEtag, etag_of, shown_facts
from projects.models import Project

LANGUAGE_HELP = (
    "The language that workers write in, as a code. Their pages exist in en and, model-translated, in ar, de, es, fr, "
    "ja, ko and zh."
)
_NOT_PASSED_ON = ("csrfmiddlewaretoken", "etag", "confirmed", "back")


Form = TypeVar("Form", bound=forms.BaseForm)


def bind_form(form_class: type[Form], request: HttpRequest, **options: Any) -> Form:
    if request.method == "POST":
        options |= {"data": request.POST, "files": request.FILES}
    return form_class(label_suffix="", **options)


@contextmanager
def errors_shown_in(form: forms.BaseForm) -> Iterator[None]:
    """Put a write's refusal into its form, so that the page comes back with what was typed."""
    try:
        yield
    except Conflict as refusal:
        form.add_error(None, refusal.message)
        if isinstance(refusal, StaleEtag) and "etag" in form.fields:
            refresh_stale_form(form, refusal.etag)
    except ValidationError as refusal:
        for field, reasons in refusal.message_dict.items():
            form.add_error(field if field in form.fields else None, ValidationError(reasons))


def posted_etag(request: HttpRequest) -> str:
    """Return the posted etag. A form without one gives an empty text, which every guard refuses."""
    return request.POST.get("etag", "")


def add_etag(form: forms.BaseForm, facts: Facts) -> None:
    """Make a form carry the etag of these facts, and the value that each field was shown with."""
    for field in form.fields.values():
        field.show_hidden_initial = not isinstance(field, forms.FileField)
    form.fields["etag"] = forms.CharField(widget=forms.HiddenInput, initial=etag_of(facts), required=False)


def refresh_stale_form(form: forms.BaseForm, etag: str) -> None:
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


def is_cancelled(request: HttpRequest) -> bool:
    return "cancelled" in request.POST


def confirmation_page(
    request: HttpRequest,
    title: str,
    facts: Facts,
    button: str,
    project: Project | None = None,
    note: str = "",
    shown: Facts | None = None,
    returns_to_form: bool = False,
) -> HttpResponse:
    """Show what a posted action will do. The button posts the same fields again, with `confirmed` and `etag`.

    Facts that are lists, such as the ids acted on, count in the etag and are not displayed. `shown` is displayed
    in place of the facts, for figures that move on by themselves. With `returns_to_form`, Cancel posts the fields
    too, so that the view can show them again if `is_cancelled`.
    """
    context = {
        "project": project,
        "title": title,
        "note": note,
        "button": button,
        "etag": etag_of(facts),
        "facts": shown_facts(shown or facts),
        "fields": [
            (name, value) for name, values in request.POST.lists() if name not in _NOT_PASSED_ON for value in values
        ],
        "back": page_posted_from(request),
        "returns_to_form": returns_to_form,
    }
    return render(request, "console/confirm.html", context)


def page_posted_from(request: HttpRequest) -> str:
    """Return the address of the page that an action began on, or an empty text if it is unknown or not ours."""
    previous = request.POST.get("back") or request.headers.get("Referer", "")
    is_ours = request.method == "POST" and url_has_allowed_host_and_scheme(previous, request.get_host())
    return previous if is_ours else ""


class MoneyField(forms.DecimalField):
    """An amount that is typed as people write it, 0.25, and cleaned to minor units, 25."""

    def __init__(self, currency: str, label: str, **options: Any) -> None:
        super().__init__(label=f"{label} ({currency})", max_digits=12, **options)
        self.currency = currency

    def prepare_value(self, value: Any) -> Any:
        return to_major(value, self.currency) if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        amount: Decimal | None = super().clean(value)
        try:
            return None if amount is None else to_minor(amount, self.currency)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from error
