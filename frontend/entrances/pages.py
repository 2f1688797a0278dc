"""Rendering the entry and exit pages, and the cookie by which they know a returning worker."""

from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.clickjacking import xframe_options_exempt

from crowd.models import Worker, WorkerState
from crowd.workers.invitations import worker_with_token
from frontend.security import with_security_headers
from frontend.worker.pages import ViewFunction, activate_language, id_in, page_context
from marketplaces.visits import UnfinishedVisit
from projects.attempt_limits import count_wrong_secret
from projects.languages import LANGUAGES, using_language

WORKER_COOKIE, PARTICIPANT_COOKIE = "deixis_worker", "deixis_participant"
_COOKIE_PATH = "/m/"
# The longest that browsers keep a cookie.
_REMEMBER_FOR = timedelta(days=400)


def entrance_view(view: ViewFunction) -> ViewFunction:
    """Let marketplaces frame the view, and restore the active language after it."""

    @wraps(view)
    def wrapped(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        with using_language(translation.get_language_from_request(request)):
            activate_language(request, [])
            return with_security_headers(view(request, **arguments))

    return xframe_options_exempt(wrapped)


def render_page(request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
    return render(request, f"entrances/{template}.html", page_context(request) | context, status=status)


def unknown_link_page(request: HttpRequest) -> HttpResponse:
    count_wrong_secret(request, request.path)
    notice = _("This link is not valid. Check that you copied all of it, or ask for a new one.")
    return render_page(request, "notice", 404, notice=notice)


def redirect_to_task(request: HttpRequest, token: str, batch_id: int) -> HttpResponse:
    return redirect(_task_url(request, token, batch_id))


def _task_url(request: HttpRequest, token: str, batch_id: int) -> str:
    query = {"lang": request.GET["lang"]} if request.GET.get("lang") in LANGUAGES else None
    return reverse("worker:task", args=[token, batch_id], query=query)


def unfinished_visit_page(
    request: HttpRequest, unfinished: UnfinishedVisit, token: str, form: QueryDict | None = None
) -> HttpResponse:
    """Ask whether to give up an unfinished visit. Agreeing posts `form` again, or reloads if there is none."""
    visit = unfinished.visit
    earlier = _task_url(request, token, visit.batch_id)
    return render_page(request, "unfinished", 409, notice=unfinished.message, visit=visit, earlier=earlier, form=form)


def remember_worker(response: HttpResponse, cookie: str, token: str) -> HttpResponse:
    """Set the cookie by which an entrance knows a returning browser. The work itself needs no cookie."""
    secure = settings.SESSION_COOKIE_SECURE
    response.set_cookie(cookie, token, _REMEMBER_FOR, path=_COOKIE_PATH, secure=secure, httponly=True, samesite="Lax")
    return response


def forget_worker(response: HttpResponse) -> HttpResponse:
    for cookie in (WORKER_COOKIE, PARTICIPANT_COOKIE):
        response.delete_cookie(cookie, _COOKIE_PATH, samesite="Lax")
    return response


def remembered_worker(request: HttpRequest, cookie: str) -> tuple[Worker | None, str]:
    """Return the browser's worker and their token. One who withdrew, or pressed "Not you?", is a stranger."""
    token = request.COOKIES.get(cookie, "")
    worker = worker_with_token(token) if token else None
    if worker is None or worker.state == WorkerState.WITHDRAWN or id_in(request.GET, "not") == worker.pk:
        return None, ""
    return worker, token


def is_from_another_site(request: HttpRequest) -> bool:
    return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
