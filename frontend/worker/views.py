"""The worker's pages. The personal link is the whole login: no cookie is set, so nothing can block or mix them."""

from typing import Any

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render
from django.templatetags.static import static
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from crowd.models import Batch, BatchState, Worker
from crowd.work.outcomes import Reason
from crowd.work.standing import count_items_left, read_standing
from crowd.workers import worker_with_token
from frontend.security import locked_down

LANGUAGES = dict(settings.LANGUAGES)


@require_safe
def home(request: HttpRequest, token: str) -> HttpResponseBase:
    worker = worker_with_token(token)
    if worker is None:
        return _unknown_link(request)
    batches = _batches_for(worker)
    if len(batches) == 1:
        query = {"lang": request.GET["lang"]} if "lang" in request.GET else None
        return redirect(reverse("worker:task", args=[token, batches[0].pk], query=query))
    languages = {batch.project.base_language for batch in batches}
    with translation.override(_language(request, languages.pop() if len(languages) == 1 else None)):
        standings = [read_standing(worker.pk, batch.pk) for batch in batches]
        tasks = [
            {"batch": batch, "answered": standing.answered, "has_work": count_items_left(standing, 1) > 0}
            for batch, standing in zip(batches, standings, strict=True)
        ]
        tasks.sort(key=lambda task: not task["has_work"])
        return _page(request, "worker/home.html", {"token": token, "worker": worker, "tasks": tasks})


@require_safe
def task(request: HttpRequest, token: str, batch_id: int) -> HttpResponseBase:
    worker = worker_with_token(token)
    if worker is None:
        return _unknown_link(request)
    batch = Batch.objects.select_related("project").exclude(state=BatchState.DRAFT).filter(pk=batch_id).first()
    with translation.override(_language(request, batch.project.base_language if batch else None)):
        if batch is None or not read_standing(worker.pk, batch_id).admitted:
            reason, status = (Reason.NOT_OPEN, 404) if batch is None else (Reason.NOT_ADMITTED, 403)
            return _page(request, "worker/notice.html", {"token": token, "notice": reason.message}, status)
        config = {"token": token, "batch": batch.pk, "script": static(batch.task_kind.script), "text": _script_text()}
        return _page(request, "worker/task.html", {"token": token, "batch": batch, "config": config})


def _batches_for(worker: Worker) -> list[Batch]:
    admitted = Q(whitelist=None) | Q(whitelist__in=worker.whitelists.all())
    live = Batch.objects.filter(admitted, state__in=[BatchState.OPEN, BatchState.PAUSED])
    return list(live.select_related("project").order_by("id"))


def _language(request: HttpRequest, of_project: str | None) -> str:
    """The worker's own choice, else the project's language, else the browser's."""
    for language in (request.GET.get("lang"), of_project):
        if language in LANGUAGES:
            return language
    return translation.get_language_from_request(request)


def _unknown_link(request: HttpRequest) -> HttpResponseBase:
    with translation.override(_language(request, None)):
        notice = _("This link is not valid. Check that you copied all of it, or ask for a new one.")
        return _page(request, "worker/notice.html", {"notice": notice}, 404)


def _page(request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponseBase:
    language = translation.get_language()
    shared = {
        "language": language,
        "other_languages": {code: name for code, name in LANGUAGES.items() if code != language},
        "keep_language": f"?lang={language}" if "lang" in request.GET else "",
    }
    return locked_down(render(request, template, {**shared, **context}, status=status))


def _script_text() -> dict[str, str]:
    return {
        "done": _("{count} done"),
        "left": _("{count} left"),
        "notSent": _("That did not reach the server. Your text is still here: please try again."),
        "notLoaded": _("The server cannot be reached. Trying again shortly."),
        "linkReplaced": _("Your link has been replaced. Copy your text, and open the new link."),
        "duplicate": _("The last item already had your answer, and that first answer stands."),
        "timeUp": _("Time is up. You can still submit if nobody else has taken this item."),
        "readFirst": _("Please read the instructions below first."),
        "saved": _("Saved."),
    }
