"""Paying a worker whose item is taken down while they are answering it.

No answer is stored, so the pay is a bonus of the lease's rate. It is due once the worker shows that they had begun, by
a draft or a submit. The lease's state, which changes under its lock, records that it was paid.
"""

from collections.abc import Collection

from django.utils import timezone
from django.utils.translation import gettext as _

from crowd.batches.slots import end_leases
from crowd.models import EntryKind, Lease, LeaseState, LedgerEntry
from crowd.models.pay import MAX_NOTE_LENGTH
from projects.languages import using_project_language


def take_down_leases(batch_id: int, lease_ids: Collection[int]) -> None:
    """End active leases that the caller has locked, and pay the workers who are writing a draft."""
    leases = Lease.objects.filter(pk__in=lease_ids)
    end_leases(batch_id, lease_ids, LeaseState.TAKEN_DOWN)
    # These workers may reload the page and get their next item, without ever sending this one.
    for lease_id in leases.filter(expires_at__gt=timezone.now()).exclude(draft="").values_list("pk", flat=True):
        pay_for_takedown(lease_id)
    leases.update(draft="")


def pay_for_takedown(lease_id: int) -> None:
    """Pay for a lease that was taken down, unless that is done or it earns nothing. Needs the lease's lock."""
    unpaid = Lease.objects.filter(pk=lease_id, state=LeaseState.TAKEN_DOWN, rate__gt=0)
    if not unpaid.update(state=LeaseState.TAKEN_DOWN_PAID):
        return
    lease = Lease.objects.select_related("batch__project").get(pk=lease_id)
    project = lease.batch.project
    with using_project_language(project):
        note = _("For an item that was taken down while you were answering it")
    LedgerEntry.objects.create(
        project=project,
        worker_id=lease.worker_id,
        batch=lease.batch,
        kind=EntryKind.BONUS,
        amount=lease.rate,
        currency=project.currency,
        note=note[:MAX_NOTE_LENGTH],
    )
