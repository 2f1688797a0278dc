"""Starting and ending visits, and choosing their completion codes.

A worker's visits change only under that worker's lock, as their answers do.
"""

import secrets
import statistics
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Count, Exists, F, Max, OuterRef, Q, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd.models import (
    Answer,
    Batch,
    BatchState,
    Flag,
    Lease,
    LeaseState,
    Seat,
    Slot,
    SlotState,
    Worker,
    WorkerState,
)
from crowd.models.pay import PRICE_KINDS
from crowd.work.assignment import assigned_batch, counterparts_of
from crowd.work.claim import claim
from crowd.work.eligibility import AGREEMENT_REASONS, Grant, RefusalReason, access_refusal, claim_refusal
from crowd.work.worker_status import count_items_left, lock_worker, read_worker_status
from crowd.workers.invitations import enter_batch
from marketplaces.models import Entrance, EntranceKind, Outcome, RewardState, SignUp, Visit
from projects.errors import Conflict

# This is added to the marketplace's time limit, so that someone who is merely slow is not cut off.
ABANDONED_AFTER = timedelta(days=1)
# A filter for `with_answer_counts`. A worker may have closed the tab without asking for the code.
FINISHED = Q(outcome=Outcome.COMPLETED) | Q(outcome=Outcome.WORKING, answers__gte=F("wanted"))

# Codes have no 0, 1, I, L or O, which are misread. Their prefix keeps a spreadsheet from taking one for a number.
_CODE_CHARACTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ"
_ONBOARDING_REASONS = (*AGREEMENT_REASONS, RefusalReason.ONBOARDING_NEEDED)
_REASON_BY_BATCH_STATE: dict[str, RefusalReason] = {
    BatchState.DRAFT: RefusalReason.NOT_OPEN,
    BatchState.PAUSED: RefusalReason.TRY_AGAIN_LATER,
    BatchState.CLOSED: RefusalReason.CLOSED,
}
_STATES_BY_PROMISE: list[str] = [BatchState.OPEN, BatchState.PAUSED, BatchState.CLOSED, BatchState.DRAFT]
_OUTCOME_BY_REASON = {
    RefusalReason.CHECK_FAILED: Outcome.FAILED_CHECK,
    RefusalReason.BLOCKED: Outcome.STOPPED,
    RefusalReason.WITHDRAWN: Outcome.STOPPED,
}


class UnfinishedVisit(Conflict):
    """Starting a visit would end this other one, whose code its worker can still earn."""

    def __init__(self, visit: Visit) -> None:
        super().__init__("unfinished_visit", _("You have not finished the task that you started before this one."))
        self.visit = visit


def _visits_in(worker_id: int, batch_id: int) -> QuerySet[Visit]:
    own = Visit.objects.filter(worker=worker_id, batch=batch_id)
    return own.select_related("entrance").order_by("-started_at", "-id")


def current_visit(worker_id: int, batch_id: int) -> Visit | None:
    """Return the visit that the worker's pages lead back to: their latest, unless they work on outside it."""
    limited = Seat.objects.filter(worker=worker_id, batch=batch_id, quota__isnull=False)
    return _visits_in(worker_id, batch_id).filter(Exists(limited)).first()


def finished_visits(worker_id: int) -> QuerySet[Visit]:
    """Return the visits that have earned their code, the latest first."""
    own = with_answer_counts(Visit.objects.filter(worker=worker_id)).filter(FINISHED)
    return own.select_related("entrance", "batch__project").order_by("-started_at", "-id")


def answers_of(visit: Visit) -> QuerySet[Answer]:
    answers = Answer.objects.filter(worker=visit.worker_id, batch=visit.batch_id, pk__gt=visit.after_answer)
    answers = answers.filter(revision_of=None)
    return answers if visit.last_answer is None else answers.filter(pk__lte=visit.last_answer)


def _is_full(visit: Visit) -> bool:
    return answers_of(visit).count() >= visit.wanted


def answers_of_outer_visit() -> QuerySet[Answer]:
    """Return the answers of the visit in the enclosing query, for use in a subquery."""
    last = Coalesce(OuterRef("last_answer"), Value(2**62), output_field=BigIntegerField())
    # Adding 0 makes SQLite take the worker's index rather than reading the whole batch for each visit.
    own = Answer.objects.alias(in_batch=F("batch") + 0).filter(worker=OuterRef("worker"), in_batch=OuterRef("batch"))
    return own.filter(pk__gt=OuterRef("after_answer"), pk__lte=last, revision_of=None)


def with_answer_counts(visits: QuerySet[Visit]) -> QuerySet[Any]:
    counts = answers_of_outer_visit().values("worker").annotate(count=Count("pk")).values("count")
    return visits.annotate(answers=Coalesce(Subquery(counts), 0))


def with_amounts(visits: QuerySet[Visit]) -> QuerySet[Any]:
    """Annotate each visit with what its answers have `earned`, and the `amount` that the marketplace pays for it."""
    earnings = answers_of_outer_visit().filter(ledger__kind__in=PRICE_KINDS).values("worker")
    earned = Subquery(earnings.annotate(sum=Sum("ledger__amount")).values("sum"))
    return visits.annotate(
        earned=Coalesce(earned, 0, output_field=BigIntegerField()),
        amount=Coalesce("reward", "earned", output_field=BigIntegerField()),
    )


def require_open_entrance(entrance: Entrance) -> None:
    if not entrance.admits:
        raise Conflict("closed", _("This task is not taking new workers."))


def batches_behind(entrance: Entrance) -> list[Batch]:
    """Return the batches to which the entrance leads, those that are nearest to having work first."""
    return sorted(counterparts_of(entrance.batch), key=lambda batch: _STATES_BY_PROMISE.index(batch.state))


def batch_for_arrival(entrance: Entrance, worker_id: int) -> Batch:
    """Return the batch of the worker's condition. If none has work for a newcomer, it is one that will say why."""
    return assigned_batch(worker_id, entrance.batch, entering=True) or batches_behind(entrance)[0]


def require_open_batch(entrance: Entrance) -> None:
    """Refuse, before anyone presses Start, what `require_work` would refuse whoever they are."""
    batches = batches_behind(entrance)
    if reason := _REASON_BY_BATCH_STATE.get(batches[0].state):
        raise Conflict(reason, reason.message)
    if not has_work(batches):
        raise Conflict(RefusalReason.NO_WORK, _("This task has no work for you at the moment."))


def has_work(batches: list[Batch]) -> bool:
    """Return whether an open one of these has an item on offer, or one in hand that may come back."""
    slots = Slot.objects.filter(batch__in=[batch for batch in batches if batch.state == BatchState.OPEN])
    return slots.filter(state__in=[SlotState.OPEN, SlotState.LEASED]).exists()


def require_work(worker_id: int, batch_id: int) -> None:
    """Refuse a worker for whom the batch has nothing, before they have spent time or used up a link."""
    status = read_worker_status(worker_id, batch_id)
    refusal = claim_refusal(status)
    if refusal and refusal.reason == RefusalReason.PAUSED:
        raise Conflict(refusal.reason, RefusalReason.TRY_AGAIN_LATER.message)
    if refusal and refusal.reason not in _ONBOARDING_REASONS:
        raise Conflict(refusal.reason, refusal.reason.message)
    if not count_items_left(status, 1):
        raise Conflict(RefusalReason.NO_WORK, _("This task has no work for you at the moment."))


@transaction.atomic
def start_visit(entrance: Entrance, worker_id: int, assignment: str, give_up: int | None = None) -> Visit:
    """Start a visit, or find this worker's for the assignment. One that ended without its code starts afresh.

    `give_up` is the id of an unfinished visit that the worker has agreed to end.
    """
    lock_worker(worker_id)
    visit = entrance.visits.filter(worker=worker_id, assignment=assignment).first()
    if visit and not can_start_again(visit):
        return visit
    require_open_entrance(entrance)
    assert entrance.answers_per_visit
    if visit is None:
        batch = batch_for_arrival(entrance, worker_id)
        visit = Visit(entrance=entrance, batch=batch, worker_id=worker_id, assignment=assignment)
    visit.wanted, visit.last_answer, visit.started_at = entrance.answers_per_visit, None, timezone.now()
    visit.outcome, visit.reward_state, visit.code, visit.ended_at = Outcome.WORKING, RewardState.PENDING, "", None
    visit.after_answer, visit.reward = _latest_answer_id(visit), entrance.reward
    if earlier := _visits_in(worker_id, visit.batch_id).filter(outcome=Outcome.WORKING).first():
        if earlier.pk != give_up and _is_still_wanted(earlier, entrance):
            raise UnfinishedVisit(earlier)
        _take_over(earlier, visit)
    enter_batch(worker_id, visit.batch_id, visit.wanted - answers_of(visit).count())
    require_work(worker_id, visit.batch_id)
    visit.save()
    return visit


def can_start_again(visit: Visit) -> bool:
    ended_early = visit.outcome in (Outcome.LEFT, Outcome.NO_CONSENT, Outcome.NO_WORK)
    is_unblocked = visit.outcome == Outcome.STOPPED and not access_refusal(
        read_worker_status(visit.worker_id, visit.batch_id)
    )
    return (ended_early or is_unblocked) and visit.reward_state != RewardState.PAID


def _is_still_wanted(earlier: Visit, entrance: Entrance) -> bool:
    """Return whether a working visit lacks answers, and its marketplace may still be waiting for its code."""
    if _is_full(earlier):
        return False
    if earlier.entrance.kind == EntranceKind.PROLIFIC:
        # A new submission to the same study means that Prolific has ended the earlier one.
        return earlier.entrance_id != entrance.pk
    return timezone.now() < earlier.started_at + timedelta(minutes=earlier.entrance.hold_minutes)


def _take_over(earlier: Visit, visit: Visit) -> None:
    """End the earlier visit. Answers given before the marketplace's time ran out count towards the new one."""
    given = answers_of(earlier).count()
    if given >= earlier.wanted:
        end_visit(earlier, Outcome.COMPLETED)
    elif earlier.entrance_id == visit.entrance_id and given < visit.wanted:
        visit.after_answer = earlier.after_answer
        end_visit(earlier, Outcome.LEFT, last_answer=earlier.after_answer)
    else:
        end_visit(earlier, Outcome.LEFT)


def end_visit_if_done(
    worker: Worker, batch_id: int, visit_id: int | None = None, declined: bool = False
) -> Visit | None:
    """Return the worker's visit with this id, or else their latest. It is ended if they can do no more in it."""
    own = _visits_in(worker.pk, batch_id)
    visit = (own if visit_id is None else own.filter(pk=visit_id)).first()
    if visit is None or visit.outcome != Outcome.WORKING:
        return visit
    # A visit that has its answers makes no claim, so that an answer returned for revision cannot hold back its code.
    reason = RefusalReason.VISIT_DONE
    if not _is_full(visit):
        # Only a real claim can tell that nothing is left. An item that it finds is theirs when they are back at work.
        claimed = claim(worker, batch_id)
        if isinstance(claimed, Grant):
            return visit
        reason = claimed.reason
    with transaction.atomic():
        lock_worker(worker.pk)
        visit = own.get(pk=visit.pk)
        if visit.outcome == Outcome.WORKING and (outcome := _outcome(visit, reason, declined)):
            end_visit(visit, outcome)
    return visit


def completed_or_none(visit: Visit) -> Visit | None:
    """Return the visit with its code, or None unless its work is done."""
    if visit.outcome == Outcome.WORKING and _is_full(visit):
        visit = end_visit_if_done(visit.worker, visit.batch_id, visit.pk) or visit
    return visit if visit.outcome == Outcome.COMPLETED else None


def _outcome(visit: Visit, reason: RefusalReason, declined: bool) -> Outcome | None:
    given = answers_of(visit).count()
    if given >= visit.wanted:
        return Outcome.COMPLETED
    if reason in _ONBOARDING_REASONS:
        return Outcome.NO_CONSENT if declined and reason in AGREEMENT_REASONS else None
    if reason in _OUTCOME_BY_REASON:
        return _OUTCOME_BY_REASON[reason]
    # That the work stopped is not their doing, so it earns the code, unless they skipped their way to the end.
    leases = Lease.objects.filter(worker=visit.worker_id, batch=visit.batch_id, started_at__gte=visit.started_at)
    flagged = Flag.objects.filter(worker=visit.worker_id).values("item")
    skipped = leases.filter(state=LeaseState.SKIPPED).exclude(item__in=flagged).count()
    return Outcome.COMPLETED if given and given >= skipped else Outcome.NO_WORK


def end_visit(visit: Visit, outcome: Outcome, last_answer: int | None = None) -> None:
    """End a visit and give it its code. Needs the worker's lock."""
    visit.outcome, visit.ended_at = outcome, timezone.now()
    visit.last_answer = _latest_answer_id(visit) if last_answer is None else last_answer
    visit.code = _completion_code(visit.entrance, outcome)
    if visit.entrance.kind == EntranceKind.LINKS and not visit.code:
        visit.reward_state = RewardState.UNPAID
    visit.save()
    _reset_quota(visit)


def _reset_quota(visit: Visit) -> None:
    """Let the worker go on after a visit if the batch admits them without one. Anyone else needs another visit."""
    sign_ups = SignUp.objects.filter(worker=visit.worker_id)
    # Someone known only from marketplaces could not be paid for work outside a visit.
    if sign_ups.exists() or Worker.objects.filter(pk=visit.worker_id, invited=True).exists():
        signed_up = sign_ups.filter(batch=visit.batch_id).exists()
        Seat.objects.filter(worker=visit.worker_id, batch=visit.batch_id).update(entered=signed_up, quota=None)
        if read_worker_status(visit.worker_id, visit.batch_id).admitted:
            return
    enter_batch(visit.worker_id, visit.batch_id, 0)


def end_visit_early(visit: Visit, outcome: Outcome = Outcome.LEFT) -> None:
    """End a visit, as completed if it has all its answers. Needs the worker's lock."""
    end_visit(visit, Outcome.COMPLETED if _is_full(visit) else outcome)


def end_abandoned_visits() -> None:
    """End overdue visits, in the sweep. No results file names them, so their earnings would stay reserved."""
    working, overdue = Visit.objects.filter(outcome=Outcome.WORKING), timezone.now() - ABANDONED_AFTER
    old = Q(entrance__kind=EntranceKind.LINKS, started_at__lt=overdue)
    rows = working.filter(old | Q(worker__state=WorkerState.WITHDRAWN)).values_list(
        "pk", "worker", "worker__state", "started_at", "entrance__hold_minutes"
    )
    for visit_id, worker_id, state, started_at, minutes in list(rows):
        if state == WorkerState.WITHDRAWN or started_at + timedelta(minutes=minutes) < overdue:
            with transaction.atomic():
                lock_worker(worker_id)
                if visit := working.filter(pk=visit_id, started_at=started_at).first():
                    end_visit_early(visit, Outcome.LEFT if state == WorkerState.ACTIVE else Outcome.STOPPED)


def complete_full_visits(entrance: Entrance) -> None:
    """Complete the visits of workers who gave their last answer and never asked for their code."""
    working = entrance.visits.filter(outcome=Outcome.WORKING)
    full = with_answer_counts(working).filter(answers__gte=F("wanted"))
    for visit_id, worker_id in list(full.values_list("pk", "worker")):
        with transaction.atomic():
            lock_worker(worker_id)
            if visit := working.filter(pk=visit_id).first():
                end_visit(visit, Outcome.COMPLETED)


def _latest_answer_id(visit: Visit) -> int:
    return Answer.objects.filter(worker=visit.worker_id).aggregate(latest=Max("pk", default=0))["latest"]


def _completion_code(entrance: Entrance, outcome: Outcome) -> str:
    if entrance.kind == EntranceKind.PROLIFIC:
        codes = {
            Outcome.COMPLETED: entrance.completed_code,
            Outcome.NO_CONSENT: entrance.no_consent_code,
            Outcome.FAILED_CHECK: entrance.failed_check_code,
        }
        return codes.get(outcome, "")
    if outcome != Outcome.COMPLETED:
        return ""
    return entrance.fixed_code or new_code()


def new_code() -> str:
    return "DX" + "".join(secrets.choice(_CODE_CHARACTERS) for _ in range(10))


def median_seconds(entrance: Entrance) -> float | None:
    """Return the median time from arrival to code, which is how Prolific judges a study's pay."""
    times = entrance.visits.filter(outcome=Outcome.COMPLETED).values_list("started_at", "ended_at")
    seconds = [(end - start).total_seconds() for start, end in times if end]
    return statistics.median(seconds) if seconds else None
