"""What every console view shares: who may enter, and how a refused write is shown."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied, ValidationError
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect

from frontend.console.forms import page_posted_from
from frontend.security import with_security_headers
from projects.apps import MAX_NUMBER_DIGITS
from projects.errors import Conflict, refusal_message
from projects.models import Staff

ViewFunction = Callable[..., HttpResponseBase]


class StaffRequest(HttpRequest):
    user: Staff


def staff_page(view: ViewFunction) -> ViewFunction:
    """Make a view need a sign-in. A `project_id` in its path is checked for membership and passed on as `project`."""

    @wraps(view)
    def checked(request: StaffRequest, **arguments: Any) -> HttpResponseBase:
        if "project_id" in arguments:
            arguments["project"] = get_object_or_404(request.user.projects, pk=arguments.pop("project_id"))
        try:
            return with_security_headers(view(request, **arguments))
        except (Conflict, ValidationError) as refusal:
            messages.error(request, refusal_message(refusal))
            return redirect_back(request)

    return login_required(checked)


def admin_page(view: ViewFunction) -> ViewFunction:
    @wraps(view)
    def checked(request: StaffRequest, **arguments: Any) -> HttpResponseBase:
        require_admin(request)
        return view(request, **arguments)

    return staff_page(checked)


def require_admin(request: StaffRequest) -> None:
    if not request.user.is_admin:
        raise PermissionDenied


def redirect_back(request: HttpRequest, fragment: str = "") -> HttpResponse:
    previous = page_posted_from(request)
    return redirect(previous + fragment if previous else "console:projects")


def parse_id(text: str) -> int | None:
    """Return the whole number that a text holds, or None if it holds none that could be an id."""
    return int(text) if text.isdecimal() and len(text) <= MAX_NUMBER_DIGITS else None


def posted_number(request: HttpRequest, name: str) -> int | None:
    """Return a hidden field's or a button's whole number, or None if it holds none."""
    return parse_id(request.POST.get(name, ""))


def paginate(request: HttpRequest, rows: QuerySet[Any] | Sequence[Any], size: int = 50) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def split_archived(request: HttpRequest, rows: QuerySet[Any]) -> tuple[QuerySet[Any], dict[str, Any]]:
    """Return the rows that a list shows, archived or not as its address asks, and what `archive_link.html` needs."""
    archived, is_shown = rows.filter(archived_at__isnull=False), request.GET.get("archived") == "true"
    return archived if is_shown else rows.filter(archived_at=None), {"is_shown": is_shown, "count": archived.count()}
