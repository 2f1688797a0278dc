"""The sweep: the Celery task that the scheduler runs every few seconds."""

from celery import shared_task

from crowd.batches.slots import release_all_instalments
from crowd.privacy.erasure import delete_late_uploads, retry_erasures
from crowd.privacy.purge import purge_if_due
from crowd.privacy.withdrawal import finish_withdrawals
from crowd.quality.refresh import refresh_all_projects
from crowd.review.decisions import return_freed_slots
from crowd.sweeping import SWEEP_STEPS, try_each
from crowd.work.leases import expire_all_leases
from crowd.work.screening import screen_all_projects
from projects.attempt_limits import forget_old_attempts


@shared_task(name="crowd.sweep")
def sweep() -> None:
    steps = [expire_all_leases, return_freed_slots, screen_all_projects, release_all_instalments, *SWEEP_STEPS]
    steps += [finish_withdrawals, retry_erasures, delete_late_uploads, purge_if_due]
    try_each([*steps, forget_old_attempts, refresh_all_projects], lambda step: step())
