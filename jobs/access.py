"""Which jobs a staff member may see and cancel."""

from django.db.models import QuerySet

from jobs.models import Job
from jobs.registry import JOB_TYPES
from projects.models import Staff


def jobs_visible_to(staff: Staff) -> QuerySet[Job]:
    """Return the jobs of the staff member's projects.

    Researchers see only releases, their outputs, runs and simulations, since other jobs quote unreleased answers.
    """
    jobs = Job.objects.filter(project__members=staff, parent=None).order_by("-id")
    if staff.is_admin:
        return jobs
    return jobs.filter(type__in=[name for name, job_type in JOB_TYPES.items() if job_type.open_to_researchers])


def may_cancel(staff: Staff, job: Job) -> bool:
    return staff.is_admin or job.created_by_id == staff.pk
