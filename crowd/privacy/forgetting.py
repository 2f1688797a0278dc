"""Erasing who workers are: after a withdrawal, or once the last project or whitelist that knew them is deleted."""

from collections.abc import Collection

from django.db.models import CharField, QuerySet, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from crowd.marketplace import marketplace
from crowd.models import ExtraToken, Worker, WorkerState
from crowd.privacy.purge import request_purge
from projects.models import Staff, audit

STAND_IN = "Withdrawn worker "
WORKERS_AT_ONCE = 500


def erase_identities(worker_ids: Collection[int]) -> None:
    """Take away the workers' names, marketplace ids and ways in. Needs their locks."""
    marketplace().erase_workers(worker_ids)
    ExtraToken.objects.filter(worker__in=worker_ids).delete()
    stand_in = Concat(Value(STAND_IN), Cast("pk", CharField()))
    # No token has such a digest.
    Worker.objects.filter(pk__in=worker_ids).update(
        name=stand_in, former_names=[], token_digest=stand_in, erased_at=timezone.now()
    )
    request_purge()


def forget_workers(actor: Staff, unseen: QuerySet[Worker], worker_ids: Collection[int]) -> None:
    """Withdraw and erase those of these workers who are still among the `unseen`. Needs a transaction."""
    list(Worker.objects.filter(pk__in=worker_ids).order_by("id").select_for_update(no_key=True).values_list("pk"))
    # The question is asked under the locks, since one of them may just have entered another project.
    if forgotten := sorted(unseen.filter(pk__in=worker_ids).values_list("pk", flat=True)):
        Worker.objects.filter(pk__in=forgotten).update(
            state=WorkerState.WITHDRAWN, state_reason="", blocked_by=None, state_changed_at=timezone.now()
        )
        erase_identities(forgotten)
        audit(actor, "worker.erase", workers=forgotten)
