"""What every console view shares: who may enter, and how a refused write is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from frontend.console.guards import bring_up_to_date, page_posted_from
from frontend.security import locked_down
from projects.errors import Conflict
from projects.etags import Changed
from projects.models import Staff

View = Callable[..., HttpResponseBase]
Form = TypeVar("Form", bound=forms.BaseForm)


class StaffRequest(HttpRequest):
    user: Staff


def staff_page(view: View) -> View:
    """Needs a sign-in. A `project_id` in the path is checked for membership and passed on as `project`."""

    @wraps(view)
    def checked(request: StaffRequest, **arguments: Any) -> HttpResponseBase:
        if "project_id" in arguments:
            arguments["project"] = get_object_or_404(request.user.projects, pk=arguments.pop("project_id"))
        try:
            return locked_down(view(request, **arguments))
        except (Conflict, ValidationError) as refusal:
            messages.error(request, _wording(refusal))
            return go_back(request)

    return login_required(checked)


def admin_page(view: View) -> View:
    @wraps(view)
    def checked(request: StaffRequest, **arguments: Any) -> HttpResponseBase:
        require_admin(request)
        return view(request, **arguments)

    return staff_page(checked)


def require_admin(request: StaffRequest) -> None:
    if not request.user.is_admin:
        raise PermissionDenied


def go_back(request: HttpRequest, fragment: str = "") -> HttpResponse:
    previous = page_posted_from(request)
    return redirect(previous + fragment if previous else "console:projects")


def bind(form_class: type[Form], request: HttpRequest, **options: Any) -> Form:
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
        if isinstance(refusal, Changed) and "etag" in form.fields:
            bring_up_to_date(form, refusal.etag)
    except ValidationError as refusal:
        for field, reasons in refusal.message_dict.items():
            form.add_error(field if field in form.fields else None, ValidationError(reasons))


def as_id(text: str) -> int | None:
    """Return the whole number that a text holds, or None if it holds none that could be an id."""
    return int(text) if text.isdecimal() and len(text) <= 18 else None


def posted_number(request: HttpRequest, name: str) -> int | None:
    """Return a hidden field's or a button's whole number, or None if it holds none."""
    return as_id(request.POST.get(name, ""))


def page_of(request: HttpRequest, rows: QuerySet[Any], size: int = 50) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def _wording(refusal: Conflict | ValidationError) -> str:
    return refusal.message if isinstance(refusal, Conflict) else " ".join(refusal.messages)
