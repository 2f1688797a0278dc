from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.models import Batch, Lease, LeaseState, Seat
from crowd.slots import end_leases
from crowd.sweeping import for_each
from crowd.work.standing import lock_worker
from projects.actions import lock_project
from projects.models import Project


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
    for_each(set(_overdue().values_list("batch", flat=True)), expire_leases)


def lock_work(worker_id: int) -> None:
    """Lock the projects in which the worker has worked, and then the worker."""
    # Their leases may lie in several batches, and only a holder of the project's lock may lock more than one.
    for project_id in sorted(set(Seat.objects.filter(worker=worker_id).values_list("batch__project", flat=True))):
        lock_project(project_id)
    lock_worker(worker_id)


def take_off_work(worker_id: int, projects: Collection[Project] | None = None) -> None:
    """End the worker's leases, in these projects or in all.

    Their row stays locked, so the caller can bar them before they ask again.
    """
    lock_work(worker_id)
    leases = Lease.objects.filter(worker=worker_id)
    if projects is not None:
        leases = leases.filter(batch__in=Batch.objects.filter(project__in=projects))
    active = leases.filter(state=LeaseState.ACTIVE).select_for_update(no_key=True)
    for lease_id, batch_id in list(active.order_by("batch").values_list("pk", "batch")):
        end_leases(batch_id, [lease_id], LeaseState.EXPIRED)
    give_up_revisions(leases)


def give_up_revisions(leases: QuerySet[Lease]) -> None:
    """As if their writers had declined them. Needs their projects' locks."""
    returned = leases.filter(state=LeaseState.RETURNED).select_for_update(no_key=True)
    for lease_id, batch_id in list(returned.order_by("batch").values_list("pk", "batch")):
        end_leases(batch_id, [lease_id], LeaseState.SUBMITTED)
