from typing import Any

from django.db import models
from django.db.models import Q

from jobs.registry import JOB_TYPES
from projects.models import Project, Staff


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


class Job(models.Model):
    """The truth about one piece of background work. Celery carries only its id."""

    # Only the job that has deleted its project has none. It stays so that its admin can read how it ended.
    project: "models.ForeignKey[Any, Project]" = models.ForeignKey(  # type: ignore[assignment]
        Project, models.PROTECT, null=True, related_name="jobs"
    )
    type = models.CharField(max_length=40)
    title = models.CharField(max_length=300)
    parameters = models.JSONField(default=dict)
    in_order = models.BooleanField(help_text="Waits for the project's earlier jobs that also run in order.")
    created_by = models.ForeignKey(Staff, models.PROTECT)
    parent = models.ForeignKey(
        "self", models.CASCADE, null=True, related_name="parts", help_text="The job that this one is a part of."
    )

    state = models.CharField(max_length=10, choices=JobState, default=JobState.QUEUED)
    progress = models.FloatField(default=0, help_text="From 0 to 1.")
    message = models.CharField(max_length=200, blank=True)
    result = models.JSONField(null=True)
    error = models.TextField(blank=True)

    attempt = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    published_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["state"], name="job_by_state")]
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=Q(state="running", in_order=True), name="one_ordered_job_runs"
            )
        ]

    @property
    def is_finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def can_be_cancelled(self) -> bool:
        return JOB_TYPES[self.type].can_be_cancelled


class Sweep(models.Model):
    """One row, which shows that the scheduler, the broker and a worker are all at work."""

    at = models.DateTimeField()
