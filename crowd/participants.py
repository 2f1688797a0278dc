"""Pausing a worker within one project. A pause stops new items, and touches neither answers nor pay."""

from django.db import transaction
from django.utils import timezone

from crowd.models import Participant
from projects.audit import audit
from projects.models import Project, Staff


@transaction.atomic
def pause_worker(actor: Staff | None, project: Project, worker_id: int, reason: str) -> None:
    pause = {"paused_at": timezone.now(), "pause_reason": reason[:300]}
    Participant.objects.update_or_create(project=project, worker_id=worker_id, defaults=pause)
    audit(actor, "worker.pause", project, worker=worker_id)


@transaction.atomic
def resume_worker(actor: Staff, project: Project, worker_id: int) -> None:
    Participant.objects.filter(project=project, worker=worker_id).update(paused_at=None, pause_reason="")
    audit(actor, "worker.resume", project, worker=worker_id)
