from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.models import Lease, LeaseState
from crowd.slots import end_leases


def _overdue() -> QuerySet[Lease]:
    return Lease.objects.filter(state=LeaseState.ACTIVE, expires_at__lte=timezone.now())


def expire_leases(batch_id: int) -> int:
    """Reopen the slots of workers who have left, and return how many."""
    overdue = _overdue().filter(batch=batch_id)
    if not overdue.exists():
        return 0
    with transaction.atomic():
        # A locked lease is being submitted at this moment.
        lease_ids = list(overdue.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
        end_leases(batch_id, lease_ids, LeaseState.EXPIRED)
    return len(lease_ids)


def expire_all_leases() -> None:
    for batch_id in set(_overdue().values_list("batch", flat=True)):
        expire_leases(batch_id)
