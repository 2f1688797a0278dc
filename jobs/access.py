"""Which jobs a staff member may see and cancel."""

from django.db.models import Q, QuerySet

from jobs.models import Job
from jobs.registry import JOB_TYPES
from projects.models import Staff

PROJECT_DELETION = "delete_project"


def jobs_visible_to(staff: Staff) -> QuerySet[Job]:
    """Return the jobs of the staff member's projects, and those by which they have deleted a project.

    Researchers see only releases, their outputs, runs and simulations, since other jobs quote unreleased answers.
    """
    visible = Q(project__in=staff.projects.all()) | Q(type=PROJECT_DELETION, created_by=staff)
    jobs = Job.objects.filter(visible, parent=None).order_by("-id")
    if staff.is_admin:
        return jobs
    return jobs.filter(type__in=[name for name, job_type in JOB_TYPES.items() if job_type.open_to_researchers])


def may_cancel(staff: Staff, job: Job) -> bool:
    return staff.is_admin or job.created_by_id == staff.pk
