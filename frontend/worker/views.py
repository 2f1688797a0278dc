"""The worker's list of tasks, and the page on which they work."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from django.templatetags.static import static
from django.views.decorators.http import require_safe

from crowd.access import batches_admitting
from crowd.gates.record import terms_of
from crowd.models import Batch, BatchState, Lease, LeaseState, Worker, WorkerState
from crowd.work.barriers import barrier
from crowd.work.outcomes import SHUT_OUT, Reason
from crowd.work.standing import Standing, count_items_left, read_standing
from formats.money import decimal_places
from frontend.worker.advice import ADVICE
from frontend.worker.pages import WorkerRequest, address, batch_page, end_of, go_to, page, refuse, speak, worker_page
from frontend.worker.script_text import script_text
from marketplaces.visits import present_visit

_GATES = {Reason.CONSENT_NEEDED: "worker:consent", Reason.ONBOARDING_NEEDED: "worker:introduction"}
_BADGES = {
    Reason.PAUSED: "paused",
    Reason.WORKER_PAUSED: "paused",
    Reason.VISIT_DONE: "finished",
    Reason.CAP_REACHED: "finished",
    Reason.DAILY_CAP_REACHED: "tomorrow",
    Reason.DAILY_TIME_REACHED: "tomorrow",
}


@worker_page
@require_safe
def home(request: WorkerRequest) -> HttpResponse:
    worker = request.worker
    if worker.state == WorkerState.WITHDRAWN:
        return go_to(request, "worker:record")
    batches = _batches_for(worker)
    speak(request, [batch.project for batch in batches])
    if worker.state == WorkerState.BLOCKED:
        return refuse(request, Reason.BLOCKED, None, 403)
    tasks = [task for batch in batches if (task := _task_in(batch, read_standing(worker.pk, batch.pk)))]
    # A visit that is over would lead on to the marketplace, and leave no way to the worker's record.
    if len(tasks) == 1 and (tasks[0]["badge"] == "start" or not present_visit(worker.pk, tasks[0]["batch"].pk)):
        return go_to(request, "worker:task", tasks[0]["batch"].pk)
    return page(request, "home", tasks=sorted(tasks, key=lambda task: task["badge"] != "start"))


@batch_page
@require_safe
def task(request: WorkerRequest, batch: Batch, standing: Standing) -> HttpResponse:
    if (reason := _reason(standing)) and reason in _GATES:
        return go_to(request, _GATES[reason], batch.pk)
    visit = present_visit(request.worker.pk, batch.pk)
    finish = end_of(request, visit) if visit else None
    config = {
        "token": request.token,
        "batch": batch.pk,
        "script": static(batch.task_kind.script),
        "terms": terms_of(standing),
        "places": decimal_places(batch.project.currency),
        "gates": {reason: address(request, route, batch.pk) for reason, route in _GATES.items()},
        "finish": finish,
        "visitAnswers": visit.wanted if visit else None,
        "advice": ADVICE,
        "text": script_text(),
    }
    return page(request, "task", batch=batch, finish=finish, config=config)


def _batches_for(worker: Worker) -> list[Batch]:
    to_revise = Lease.objects.filter(worker=worker, state=LeaseState.RETURNED).values("batch")
    live = batches_admitting(worker.pk).filter(Q(state__in=[BatchState.OPEN, BatchState.PAUSED]) | Q(pk__in=to_revise))
    return list(live.select_related("project").order_by("id"))


def _reason(standing: Standing) -> Reason | None:
    """Why they cannot work now."""
    refusal = None if standing.has_work_in_hand else barrier(standing)
    return refusal.reason if refusal else None


def _task_in(batch: Batch, standing: Standing) -> dict[str, Any] | None:
    reason = _reason(standing)
    if reason in SHUT_OUT:
        return None
    badge = (reason and _BADGES.get(reason)) or ("start" if count_items_left(standing, 1) else "empty")
    return {"batch": batch, "answered": standing.answered, "badge": badge, "returned": standing.returned_lease_id}
