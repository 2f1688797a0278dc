"""Pausing a worker within one project. A pause stops new items, and touches neither answers nor pay."""

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from crowd.models import Answer, Participant, Scorecard, Watch
from formats.text import is_storable
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff

MAX_REASON_LENGTH = 300


def pause_facts(participant: Participant | None) -> Facts:
    if participant is None or participant.paused_at is None:
        return {"Paused": False}
    return {
        "Paused": True,
        "Reason": participant.pause_reason,
        "Since": f"{participant.paused_at:%Y-%m-%d %H:%M:%S} UTC",
    }


@transaction.atomic
def pause_worker(actor: Staff | None, project: Project, worker_id: int, reason: str, etag: str | None = None) -> None:
    if not is_storable(reason):
        raise invalid("reason", "The reason holds a broken character. Please type it again.")
    reason = reason.strip() or f"By {actor.name if actor else 'the operator'}"
    lock_project(project.pk)
    require_etag(etag, pause_facts(Participant.objects.filter(project=project, worker=worker_id).first()))
    pause = {"paused_at": timezone.now(), "pause_reason": reason[:MAX_REASON_LENGTH]}
    Participant.objects.update_or_create(project=project, worker_id=worker_id, defaults=pause)
    audit(actor, "worker.pause", project, worker=worker_id)


@transaction.atomic
def resume_worker(actor: Staff, project: Project, worker_id: int, etag: str | None = None) -> None:
    """From now on the pause rule sees only their later answers. Does nothing if they are not paused."""
    lock_project(project.pk)
    participant = Participant.objects.filter(project=project, worker=worker_id, paused_at__isnull=False).first()
    if participant is None:
        return
    require_etag(etag, pause_facts(participant))
    Participant.objects.filter(pk=participant.pk).update(paused_at=None, pause_reason="")
    last = Answer.objects.filter(project=project, worker=worker_id).aggregate(last=Max("id", default=0))["last"]
    cleared = {"cleared_through": last, "rule_answers": 0, "rule_suspicion": 0}
    Scorecard.objects.update_or_create(participant=participant, defaults=cleared)
    # A score that is being worked out at this moment still counts the cleared answers.
    Watch.objects.filter(project=project).update(turn=F("turn") + 1)
    audit(actor, "worker.resume", project, worker=worker_id)
