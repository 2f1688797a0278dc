from django.db.models import Q, QuerySet

from crowd.models import Participant, WorkerState
from crowd.signals.limits import ALARM
from projects.models import Project

GROUPS = {"flagged": Q(suspicion__gte=ALARM), "paused": Q(paused_at__isnull=False)}


def ranking_of(project: Project, group: str = "") -> QuerySet[Participant]:
    """The project's workers, the most suspicious first."""
    everyone = project.participants.exclude(worker__state=WorkerState.WITHDRAWN)
    chosen = everyone.filter(GROUPS[group]) if group else everyone
    return chosen.select_related("worker", "scorecard").order_by("-suspicion", "worker_id")
