"""What the worker's pages share.

The personal link is the whole login: no cookie is set, so nothing can block or mix them. For the same reason their
forms need no CSRF token, and a marketplace may frame them: whoever could forge or frame one holds the link already.
"""

import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import is_valid_path, reverse
from django.utils import translation
from django.utils.html import escape
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csrf import csrf_exempt

from crowd.kinds import KINDS
from crowd.models import Batch, BatchState, Worker
from crowd.work.assignment import assigned_batch
from crowd.work.eligibility import RefusalReason, access_refusal
from crowd.work.worker_status import read_worker_status
from crowd.workers.invitations import worker_with_token
from frontend.console.base import parse_id
from frontend.security import with_security_headers
from marketplaces.models import Visit
from marketplaces.visits import current_visit
from projects import languages
from projects.attempt_limits import count_wrong_secret
from projects.languages import LANGUAGES
from projects.models import Project

_AFTER_A_LINK = re.compile(r"[^A-Za-z0-9_/-].*", re.DOTALL)
_SECONDS_BETWEEN_CHECKS = 30

_KEEPS_CHECKING = _("You can leave this page open: it keeps checking for you.")
_OTHER_TASKS = _("Other tasks may be open to you. What you have earned is in your record.")
_SAME_LINK = _("Open the same link when you come back.")
_ASK = _("If you think this is a mistake, contact the people who run this task.")

# What a worker can do next, for each reason why they get no item.
ADVICE = {
    RefusalReason.NOT_ADMITTED: _ASK,
    RefusalReason.NOT_OPEN: _SAME_LINK,
    RefusalReason.PAUSED: _KEEPS_CHECKING,
    RefusalReason.CLOSED: _OTHER_TASKS,
    RefusalReason.TRY_AGAIN_LATER: _KEEPS_CHECKING,
    RefusalReason.NEXT_INSTALMENT: _SAME_LINK,
    RefusalReason.NO_WORK: _OTHER_TASKS,
    RefusalReason.BLOCKED: _ASK,
    RefusalReason.WITHDRAWN: _("Your record shows any pay that is still owed to you."),
    RefusalReason.WORKER_PAUSED: _("There is nothing that you need to do. Any feedback will be in your record."),
    RefusalReason.CHECK_FAILED: _ASK,
    RefusalReason.VISIT_DONE: _OTHER_TASKS,
    RefusalReason.CAP_REACHED: _OTHER_TASKS,
    RefusalReason.DAILY_CAP_REACHED: _SAME_LINK,
    RefusalReason.DAILY_TIME_REACHED: _SAME_LINK,
}

ViewFunction = Callable[..., HttpResponseBase]


class WorkerRequest(HttpRequest):
    worker: Worker
    token: str


def worker_page(view: ViewFunction) -> ViewFunction:
    """Make a view need a valid link. The view may call `activate_language`, which is undone afterwards."""

    @wraps(view)
    def checked(request: WorkerRequest, token: str, **arguments: Any) -> HttpResponseBase:
        with languages.using_language(translation.get_language_from_request(request)):
            activate_language(request, [])
            worker = worker_with_token(token)
            if worker is None:
                count_wrong_secret(request, token)
                return with_security_headers(_unknown_link(request))
            request.worker, request.token = worker, token
            return with_security_headers(view(request, **arguments))

    return csrf_exempt(xframe_options_exempt(checked))


def batch_page(view: ViewFunction) -> ViewFunction:
    """Make a view need a link and a batch that admits the worker. It is given the batch and the worker's status.

    In an experiment, the address of any condition leads to the worker's own.
    """

    @wraps(view)
    def checked(request: WorkerRequest, batch_id: int, **arguments: Any) -> HttpResponseBase:
        batch = Batch.objects.select_related("project").exclude(state=BatchState.DRAFT).filter(pk=batch_id).first()
        if batch is None:
            return refusal_page(request, RefusalReason.NOT_OPEN, None, 404)
        activate_language(request, [batch.project])
        own = assigned_batch(request.worker.pk, batch)
        if own is not None and own != batch:
            return redirect_to(request, "worker:task", own.pk)
        status = read_worker_status(request.worker.pk, batch_id)
        if refusal := access_refusal(status):
            return refusal_page(request, refusal.reason, batch, 403)
        if own is None:
            # The task's page would wait for this condition's work, and so let the address choose the condition.
            return waiting_page(request)
        return view(request, batch, status, **arguments)

    return worker_page(checked)


@csrf_exempt
@xframe_options_exempt
def unmatched_link(request: HttpRequest, rest: str) -> HttpResponseBase:
    """Serve a worker's address that matches no page. Mail programs may add what follows a link, such as 。, to it."""
    path = _AFTER_A_LINK.sub("", request.path).rstrip("/") + "/"
    match = is_valid_path(path)
    if match and match.func is not unmatched_link:
        query = request.GET.urlencode()
        return with_security_headers(redirect(f"{path}?{query}" if query else path, preserve_request=True))
    count_wrong_secret(request, request.path)
    with languages.using_language(translation.get_language_from_request(request)):
        activate_language(request, [])
        return with_security_headers(_unknown_link(request))


def id_in(values: QueryDict, name: str) -> int | None:
    return parse_id(values.get(name, ""))


def activate_language(request: HttpRequest, projects: Iterable[Project]) -> None:
    """Activate the worker's own choice, else the language that these projects share, else keep the browser's.

    The overrides that the projects share come with it, and can make a language that has no catalogue.
    """
    projects = set(projects)
    overrides = languages.overrides_of(projects)
    spoken = {languages.page_language(project.language) for project in projects}
    shared = [code for code in spoken if len(spoken) == 1 and (code in LANGUAGES or code in overrides)]
    offered = LANGUAGES | {code: languages.name_of(code) for code in shared}
    wanted = [request.GET.get("lang"), *shared, translation.get_language()]
    languages.activate(next((code for code in wanted if code in offered), languages.SOURCE_LANGUAGE), lambda: overrides)
    request.offered_languages = offered  # type: ignore[attr-defined]


def render_page(request: HttpRequest, name: str, status: int = 200, **context: Any) -> HttpResponse:
    return render(request, f"worker/{name}.html", page_context(request) | context, status=status)


def page_context(request: HttpRequest) -> dict[str, Any]:
    """Return what every worker's template needs, in the active language."""
    language = translation.get_language() or languages.SOURCE_LANGUAGE
    offered = getattr(request, "offered_languages", LANGUAGES)
    return {
        "token": getattr(request, "token", None),
        "language": language,
        "is_model_translated": languages.is_model_translated(language),
        "other_languages": {code: name for code, name in offered.items() if code != language},
        "keep_language": f"?lang={language}" if "lang" in request.GET else "",
    }


def page_url(request: WorkerRequest, route: str, *arguments: int, **query: str) -> str:
    """Return the address of another of this worker's pages, in the language that they chose."""
    if request.GET.get("lang") in LANGUAGES:
        query["lang"] = request.GET["lang"]
    return reverse(route, args=[request.token, *arguments], query=query)


def redirect_to(request: WorkerRequest, route: str, *arguments: int) -> HttpResponse:
    return redirect(page_url(request, route, *arguments))


def marketplace_return_url(request: WorkerRequest, batch: Batch, **query: str) -> str | None:
    """Return the address that leads back to a marketplace, for a worker who came from one."""
    visit = current_visit(request.worker.pk, batch.pk)
    return visit_end_url(request, visit, **query) if visit else None


def visit_end_url(request: WorkerRequest, visit: Visit, **query: str) -> str:
    """Return the address of a visit's code. It names the visit, since another tab may have started a later one."""
    return page_url(request, "entrances:finish", visit.batch_id, visit=str(visit.pk), **query)


def refusal_page(request: WorkerRequest, reason: RefusalReason, batch: Batch | None, status: int) -> HttpResponse:
    finish = marketplace_return_url(request, batch) if batch else None
    return render_page(request, "notice", status, notice=reason.message, advice=ADVICE.get(reason), finish=finish)


def waiting_page(request: WorkerRequest) -> HttpResponse:
    """Tell a worker that no condition has work for them yet, on a page that reloads until one has."""
    page = render_page(request, "notice", notice=RefusalReason.TRY_AGAIN_LATER.message, advice=_KEEPS_CHECKING)
    page["Refresh"] = _SECONDS_BETWEEN_CHECKS
    return page


def thumbnail(item: dict[str, Any], media_url: str, answer: dict[str, Any] | None = None) -> SafeString:
    """Render the item's console thumbnail, with its picture at an address that the worker may read."""
    drawn = render_to_string(KINDS[item["kind"]].thumbnail_template, {"item": item, "answer": answer})
    # The address is matched with its quotes, which no user's text has once it is escaped.
    return SafeString(drawn.replace(f'"{reverse("item-media", args=[item["id"]])}"', f'"{escape(media_url)}"'))


def stylesheets(items: Iterable[dict[str, Any]]) -> list[str]:
    return sorted({KINDS[item["kind"]].stylesheet for item in items})


def _unknown_link(request: HttpRequest) -> HttpResponse:
    notice = _("This link is not valid. Check that you copied all of it, or ask for a new one.")
    advice = _("If you have withdrawn, your link has been erased.")
    return render_page(request, "notice", 404, notice=notice, advice=advice)
