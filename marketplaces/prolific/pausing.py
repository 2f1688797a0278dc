"""Pausing a study while its entrance would turn everyone away, and resuming it when there is work again.

The job acts on how things stand when it runs, not on what started it, so it is safe to repeat and in any order.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from crowd.batches.progress import expects_more
from crowd.models import LIVE_STATES, Batch, BatchState, Slot, SlotState
from crowd.sweeping import try_each
from jobs.actions import enqueue, run_again
from jobs.context import JobContext, JobFailed
from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import JobType
from marketplaces.entrances import entrances_to
from marketplaces.models import Entrance, EntranceKind, PublicationState
from marketplaces.prolific.account import client_for
from marketplaces.prolific.client import ACTIVE, PAUSED, UNPUBLISHED, ProlificError
from marketplaces.visits import batches_behind, has_work
from projects.models import AuditEvent, Staff

FIRST_RETRY_AFTER = timedelta(minutes=1)
GIVE_UP_AFTER = timedelta(days=1)
_ABOUT_TO_START = ("PUBLISHING", "SCHEDULED")


def should_recruit(entrance_id: int) -> bool:
    """Return whether the entrance is open and has work behind it, as the database has it now."""
    return _state_for_newcomers(entrance_id) == BatchState.OPEN


def _state_for_newcomers(entrance_id: int) -> str:
    """Return the batch's state as newcomers meet it. One without work is paused if more is to come, or else closed."""
    entrance = Entrance.objects.select_related("batch").get(pk=entrance_id)
    batches = batches_behind(entrance)
    if batches[0].state != BatchState.OPEN:
        return batches[0].state
    if has_work(batches):
        return BatchState.OPEN if entrance.admits else BatchState.PAUSED
    live = [batch for batch in batches if batch.state in LIVE_STATES]
    waiting = Slot.objects.filter(batch__in=live, state__in=[SlotState.OPEN, SlotState.LEASED, SlotState.SCHEDULED])
    return BatchState.PAUSED if waiting.exists() or any(map(expects_more, live)) else BatchState.CLOSED


def follow_batch(actor: Staff, batch: Batch) -> None:
    """Queue the pausing or resuming of the batch's studies, after its state has changed."""
    studies = entrances_to(batch).filter(kind=EntranceKind.PROLIFIC, batch__project__prolific_account__isnull=False)
    for entrance in studies.select_related("batch__project").order_by("id"):
        if entrance.paused_with_batch or not should_recruit(entrance.pk):
            follow_entrance(actor, entrance)


def follow_entrance(actor: Staff, entrance: Entrance) -> Job:
    state = _state_for_newcomers(entrance.pk)
    title = f"{'Resume' if state == BatchState.OPEN else 'Pause'} the Prolific study “{entrance.name}”"
    return enqueue(actor, entrance.batch.project, FOLLOW_BATCH, title, entrance=entrance.pk, state=state)


def follow_work() -> None:
    """Follow, in the sweep, what changes while a batch stays open: its work runs out, or its entrance closes."""
    studies = Entrance.objects.filter(
        Q(batch__state=BatchState.OPEN) | Q(batch__arm__isnull=False),
        kind=EntranceKind.PROLIFIC,
        batch__project__prolific_account__isnull=False,
        batch__project__archived_at=None,
        batch__project__deleting=False,
    )
    try_each(studies.select_related("batch__project").order_by("id"), _follow_if_changed)


def _follow_if_changed(entrance: Entrance) -> None:
    latest = _jobs_of(entrance.batch.project_id, entrance.pk).first()
    if latest and latest.state in UNFINISHED:
        return
    # Only a change is acted on, so that an admin who resumes the study on Prolific is not overruled.
    followed = (latest.result or latest.parameters).get("state") if latest else BatchState.OPEN
    if _state_for_newcomers(entrance.pk) != followed and (actor := _owner_of_token(entrance)):
        follow_entrance(actor, entrance)


def _owner_of_token(entrance: Entrance) -> Staff | None:
    """Return the admin in whose name Prolific is asked when nobody has pressed anything."""
    saved = AuditEvent.objects.filter(project=entrance.batch.project_id, action="prolific.save_token").last()
    return saved.actor if saved else None


def _jobs_of(project_id: int, entrance_id: int) -> QuerySet[Job]:
    own = Job.objects.filter(project=project_id, type=FOLLOW_BATCH.name, parameters__entrance=entrance_id)
    return own.order_by("-id")


def following_jobs(entrances: QuerySet[Entrance]) -> list[Job]:
    """Return the latest job that paused or resumed each of these entrances' studies."""
    latest: list[Job] = []
    for entrance_id, project_id in entrances.filter(kind=EntranceKind.PROLIFIC).values_list("pk", "batch__project"):
        latest += _jobs_of(project_id, entrance_id)[:1]
    return latest


def open_following_jobs(project_id: int) -> QuerySet[Job]:
    """Select the project's jobs that have yet to pause or resume a study, or have failed to."""
    return Job.objects.filter(project=project_id, type=FOLLOW_BATCH.name).exclude(state=JobState.DONE)


def _run_follow(context: JobContext) -> dict[str, Any]:
    if not (entrance := Entrance.objects.filter(pk=context.job.parameters["entrance"]).first()):
        return {"warnings": ["The entrance was deleted meanwhile."]}
    while True:
        context.stop_if_revoked()
        state = _state_for_newcomers(entrance.pk)
        try:
            status = _follow(entrance, state)
        except ProlificError as error:
            risk = "still be paused" if state == BatchState.OPEN else "still be recruiting"
            raise JobFailed(f"{error} The study may {risk}. This is tried again for a day.") from None
        if _state_for_newcomers(entrance.pk) == state:
            return {"status": status, "state": state}


def _follow(entrance: Entrance, state: str) -> str:
    """Bring the study in line with this state of its batch, and return its status."""
    # The job shares a queue with the screening of answers, so the sweep does the retrying.
    prolific, row = client_for(entrance.batch.project_id, someone_waits=True), Entrance.objects.filter(pk=entrance.pk)
    if state == BatchState.CLOSED:
        # A closed or finished batch may get work much later, and for other workers. That must not start spending.
        row.update(paused_with_batch=False)
    status = prolific.study_status(entrance.study_id)
    if state == BatchState.OPEN:
        if status == PAUSED and row.get().paused_with_batch:
            prolific.resume(entrance.study_id)
            status = ACTIVE
        row.update(paused_with_batch=False)
        return status
    is_in_doubt = status == UNPUBLISHED and entrance.publications.filter(state=PublicationState.UNKNOWN).exists()
    if status in _ABOUT_TO_START or is_in_doubt:
        raise ProlificError("Prolific has yet to start the study, and cannot pause it before then.")
    if status != ACTIVE:
        return status
    try:
        prolific.pause(entrance.study_id)
    finally:
        # A call that got no answer may have paused it too.
        row.update(paused_with_batch=state == BatchState.PAUSED)
    return PAUSED


FOLLOW_BATCH = JobType("prolific_follow", _run_follow, queue="short", in_order=False, can_be_cancelled=False)


def retry_following() -> None:
    """Run failed jobs again, in the sweep, each time after as long a wait as all the earlier ones together."""
    now = timezone.now()
    for job in Job.objects.filter(type=FOLLOW_BATCH.name, state=JobState.FAILED, created_at__gt=now - GIVE_UP_AFTER):
        if job.finished_at and now - job.finished_at > max(job.finished_at - job.created_at, FIRST_RETRY_AFTER):
            run_again(job)
