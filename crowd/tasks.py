from celery import shared_task

from crowd.gates.withdrawal import finish_withdrawals
from crowd.instalments import release_all_instalments
from crowd.review.decisions import return_freed_slots
from crowd.screening import screen_all_projects
from crowd.signals.refresh import refresh_all_projects
from crowd.sweeping import SWEEP_STEPS, for_each
from crowd.work.expiry import expire_all_leases
from projects.attempts import forget_old_attempts


@shared_task(name="crowd.sweep")
def sweep() -> None:
    steps = [expire_all_leases, return_freed_slots, screen_all_projects, release_all_instalments, *SWEEP_STEPS]
    for_each([*steps, finish_withdrawals, forget_old_attempts, refresh_all_projects], lambda step: step())
