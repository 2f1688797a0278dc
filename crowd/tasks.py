from celery import shared_task

from crowd.gates.withdrawal import finish_withdrawals
from crowd.instalments import release_all_instalments
from crowd.screening import screen_all_projects
from crowd.signals.refresh import refresh_all_projects
from crowd.work.expiry import expire_all_leases


@shared_task(name="crowd.sweep")
def sweep() -> None:
    expire_all_leases()
    screen_all_projects()
    release_all_instalments()
    finish_withdrawals()
    refresh_all_projects()
