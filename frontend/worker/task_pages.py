"""The worker's list of tasks, and the page on which they work."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.templatetags.static import static
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_safe

from crowd.access import batches_admitting
from crowd.models import LIVE_STATES, Batch, Lease, LeaseState, Worker, WorkerState
from crowd.onboarding.declaration import notices_for, takes_text
from crowd.work.assignment import in_own_arms, may_be_assigned_later
from crowd.work.eligibility import NO_ACCESS_REASONS, RefusalReason, claim_refusal
from crowd.work.worker_status import WorkerStatus, count_items_left, read_worker_status
from crowd.workers.own_record import batch_terms
from formats.money import decimal_places
from frontend.worker.pages import (
    ADVICE,
    WorkerRequest,
    activate_language,
    batch_page,
    page_url,
    redirect_to,
    refusal_page,
    render_page,
    visit_end_url,
    waiting_page,
    worker_page,
)
from frontend.worker.question_fields import question_fields
from marketplaces.visits import current_visit
from projects.languages import Text, plural_forms

_PREREQUISITE_PAGES = {
    RefusalReason.CONSENT_NEEDED: "worker:consent",
    RefusalReason.DECLARATION_NEEDED: "worker:declaration",
    RefusalReason.ONBOARDING_NEEDED: "worker:introduction",
}
_BADGES = {
    RefusalReason.PAUSED: "paused",
    RefusalReason.WORKER_PAUSED: "paused",
    RefusalReason.VISIT_DONE: "finished",
    RefusalReason.CAP_REACHED: "finished",
    RefusalReason.DAILY_CAP_REACHED: "tomorrow",
    RefusalReason.DAILY_TIME_REACHED: "tomorrow",
}


@worker_page
@require_safe
def home(request: WorkerRequest) -> HttpResponse:
    worker = request.worker
    if worker.state == WorkerState.WITHDRAWN:
        return redirect_to(request, "worker:record")
    offered = _batches_for(worker)
    batches = in_own_arms(worker.pk, offered)
    activate_language(request, [batch.project for batch in batches or offered])
    if worker.state == WorkerState.BLOCKED:
        return refusal_page(request, RefusalReason.BLOCKED, None, 403)
    tasks = [task for batch in batches if (task := _task_row(batch, read_worker_status(worker.pk, batch.pk)))]
    if not tasks and may_be_assigned_later(worker.pk, offered):
        return waiting_page(request)
    # A visit that is over would lead on to the marketplace, and leave no way to the worker's record.
    if len(tasks) == 1 and (tasks[0]["badge"] == "start" or not current_visit(worker.pk, tasks[0]["batch"].pk)):
        return redirect_to(request, "worker:task", tasks[0]["batch"].pk)
    return render_page(request, "home", tasks=sorted(tasks, key=lambda task: task["badge"] != "start"))


@batch_page
@require_safe
def task(request: WorkerRequest, batch: Batch, status: WorkerStatus) -> HttpResponse:
    reason = _refusal_reason(status)
    if reason in _PREREQUISITE_PAGES:
        return redirect_to(request, _PREREQUISITE_PAGES[reason], batch.pk)
    visit = current_visit(request.worker.pk, batch.pk)
    finish = visit_end_url(request, visit) if visit else None
    context = task_context(batch)
    context["config"] |= {
        "token": request.token,
        "terms": batch_terms(status),
        "gates": {reason: page_url(request, route, batch.pk) for reason, route in _PREREQUISITE_PAGES.items()},
        "finish": finish,
        "visitAnswers": visit.wanted if visit else None,
    }
    return render_page(request, "task", finish=finish, **context)


def task_context(batch: Batch) -> dict[str, Any]:
    """Return all that the task page takes from its batch, which a preview need not have saved."""
    questions = question_fields(batch)
    evidence = {"blocksPasting": batch.block_pasting and takes_text(batch), "countsLeaves": batch.count_tab_leaves}
    config = {
        "batch": batch.pk,
        "script": static(batch.task_kind.script),
        "places": decimal_places(batch.project.currency),
        "questions": [field.for_script() for field in questions],
        "wording": batch.wording,
        "evidence": evidence if any(evidence.values()) else None,
        "advice": ADVICE,
        "text": _script_phrases(),
    }
    return {
        "batch": batch,
        "config": config,
        "questions": questions,
        "notices": notices_for(batch),
        "has_added_questions": any(not field.question.built_in for field in questions),
        "has_default_labels": any(field.has_default_label for field in questions),
    }


def _batches_for(worker: Worker) -> list[Batch]:
    to_revise = Lease.objects.filter(worker=worker, state=LeaseState.RETURNED).values("batch")
    live = batches_admitting(worker.pk).filter(Q(state__in=LIVE_STATES) | Q(pk__in=to_revise))
    return list(live.select_related("project").order_by("id"))


def _refusal_reason(status: WorkerStatus) -> RefusalReason | None:
    refusal = None if status.has_work_in_hand else claim_refusal(status)
    return refusal.reason if refusal else None


def _task_row(batch: Batch, status: WorkerStatus) -> dict[str, Any] | None:
    reason = _refusal_reason(status)
    if reason in NO_ACCESS_REASONS:
        return None
    if reason in _BADGES:
        badge = _BADGES[reason]
    elif count_items_left(status, 1):
        badge = "start"
    else:
        badge = "empty"
    return {"batch": batch, "answered": status.answered, "badge": badge, "returned": status.returned_lease_id}


def _script_phrases() -> dict[str, Text]:
    return {
        "done": plural_forms(lambda count: ngettext("{count} done", "{count} done", count)),
        "left": plural_forms(lambda count: ngettext("{count} left", "{count} left", count)),
        "rate": _("{amount} each"),
        "earned": _("{amount} earned"),
        "quota": _("{count} of {limit} to finish"),
        "cap": _("limit {limit}"),
        "minutes": plural_forms(lambda count: ngettext("{limit} min a day", "{limit} min a day", count)),
        "notSent": _("That did not reach the server. Your text is still here: please try again."),
        "notLoaded": _("The server cannot be reached. Trying again shortly."),
        "linkReplaced": _("Your link no longer works. If you were sent a new one, copy your text and open that."),
        "timeUp": _("Time is up. You can still submit if nobody else has taken this item."),
        "readFirst": _("Please read the instructions first."),
        "saved": _("Saved."),
        "skipped": _("Skipped."),
        "rateChanged": _("The pay has changed: this item earns {amount}."),
        "questionsChanged": _("The questions have changed. Please read them again."),
        "noPicture": _("The picture has not loaded, so this cannot be submitted yet."),
        "flagged": _("Reported. Thank you."),
        "comeBackAt": _("You can carry on from {time}."),
        "goesOnAt": _("This page will carry on by itself at {time}."),
        "mayFinish": _("You can wait here, or finish now and go back to the site that you came from."),
    }
