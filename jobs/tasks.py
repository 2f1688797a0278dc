from celery import shared_task

from jobs.recovery import recover_jobs
from jobs.runner import run_job
from jobs.sweeps import note_sweep


@shared_task(name="jobs.run")
def run(job_id: int) -> None:
    run_job(job_id)


@shared_task(name="jobs.sweep")
def sweep() -> None:
    recover_jobs()
    note_sweep()
