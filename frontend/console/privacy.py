"""The console's pages for withdrawing workers, and for erasing pictures and dialogs' media."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from annotation import erasing
from crowd.access import may_act_everywhere, other_projects_message, workers_seen_by
from crowd.privacy.erasure import erasure_facts
from crowd.privacy.withdrawal import withdraw, withdrawal_facts, withdrawn_workers
from crowd.workers.own_record import amounts_owed
from frontend.console.base import StaffRequest, admin_page, paginate, parse_id
from frontend.console.forms import confirmation_page, is_confirmed, posted_etag
from frontend.console.workers import worker_or_404
from paraphrase.erasing import dialog_scope, erase_dialog_media
from projects.errors import invalid
from projects.etags import Facts, shown_facts
from projects.models import Project
from releases.contributions import contributions_visible_to


def _require_tick(request: StaffRequest) -> None:
    if "confirm" not in request.POST:
        raise invalid("confirm", "Nothing has changed. To go ahead, tick the box to confirm.")


@admin_page
def withdrawal_list(request: StaffRequest) -> HttpResponse:
    page = paginate(request, withdrawn_workers() & workers_seen_by(request.user))
    return render(request, "console/privacy/withdrawals.html", {"page": page})


@admin_page
def withdraw_worker(request: StaffRequest, worker_id: int) -> HttpResponse:
    worker = worker_or_404(request, worker_id)
    if request.method == "POST":
        _require_tick(request)
        withdraw(request.user, worker_id, erase_now="erase_now" in request.POST, etag=posted_etag(request))
        return redirect("console:withdraw_worker", worker_id)
    contributions, others = contributions_visible_to(request.user, worker_id)
    context = {
        "worker": worker,
        "contributions": contributions,
        "others": others,
        "owed": amounts_owed(worker_id, request.user),
        "facts": withdrawal_facts(request.user, worker_id),
        "refusal": "" if may_act_everywhere(request.user, worker_id) else other_projects_message(worker_id, "withdraw"),
    }
    return render(request, "console/privacy/withdraw.html", context)


@admin_page
def erasure_list(request: StaffRequest, project: Project) -> HttpResponse:
    erasures = project.erasures.select_related("job", "created_by").defer("storage_names", "details").order_by("-id")
    return render(request, "console/privacy/erasures.html", {"project": project, "page": paginate(request, erasures)})


@admin_page
def erase_picture(request: StaffRequest, project: Project, picture_id: int) -> HttpResponse:
    picture = get_object_or_404(project.pictures, pk=picture_id)
    # A second click, or a tab that was left open, finds the work begun.
    if picture.erased:
        return _already_erased(request, project)
    if request.method != "POST":
        preview = erasing.preview_erasure(picture)
        return _erase_page(request, project, "Erase a picture", preview.facts, preview=preview)
    _require_tick(request)
    also = [parse_id(text) or 0 for text in request.POST.getlist("also")]
    if also and not is_confirmed(request):
        facts = erasure_facts(erasing.picture_scope(picture, also))
        return confirmation_page(request, "Erase it with the ticked pictures?", facts, "Erase for good", project)
    erasure = erasing.erase_picture(request.user, picture, also, posted_etag(request))
    return redirect("console:job", project.pk, erasure.job_id)


@admin_page
def erase_dialog(request: StaffRequest, project: Project, item_id: int) -> HttpResponse:
    dialog = get_object_or_404(project.dialogs, pk=item_id)
    if dialog.item.erased and not dialog.has_media:
        return _already_erased(request, project)
    if request.method != "POST":
        facts = erasure_facts(dialog_scope(dialog))
        return _erase_page(request, project, "Erase a dialog’s media", facts, dialog=dialog)
    _require_tick(request)
    return redirect("console:job", project.pk, erase_dialog_media(request.user, dialog, posted_etag(request)).job_id)


def _already_erased(request: StaffRequest, project: Project) -> HttpResponse:
    messages.info(request, "That has already been erased.")
    return redirect("console:erasures", project.pk)


def _erase_page(request: StaffRequest, project: Project, title: str, facts: Facts, **subject: Any) -> HttpResponse:
    context = {"project": project, "title": title, "facts": facts, "shown": shown_facts(facts), **subject}
    return render(request, "console/privacy/erase.html", context)


within_project = [
    path("erasures/", erasure_list, name="erasures"),
    path("pictures/<id:picture_id>/erase/", erase_picture, name="erase_picture"),
    path("dialogs/<id:item_id>/erase/", erase_dialog, name="erase_dialog_media"),
]
