"""An admin's permission for a project's data to be sent to an endpoint."""

import hmac
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from jobs.actions import end_job
from jobs.models import UNFINISHED, Job, JobState
from modeling.endpoints.config import Endpoint
from modeling.models import EndpointPermission
from projects.actions import lock_project
from projects.errors import Conflict, invalid
from projects.etags import Facts, etag_of, require_etag
from projects.models import Project, Staff, audit

_WHAT_LEAVES = {
    "Text that is sent": (
        "The run’s prompt and, from the test split of a release, utterances with their earlier turns, candidate "
        "responses, and dialogs with the descriptions of their objects"
    ),
    "Pictures that are sent": (
        "Those of the test split, if a run reads pictures: scaled down, without metadata, and perhaps with the gaze "
        "drawn in. People in them can be recognised"
    ),
    "Never sent": "Workers’ names, pseudonyms and pay, file names, and answers that are in no release",
    "Who can send it": "Any member of the project, by starting a run on any of its releases, present or future",
}


@dataclass(frozen=True)
class EndpointStatus:
    """Whether one project's data may go to one endpoint."""

    project: Project
    endpoint: Endpoint
    stored: EndpointPermission | None

    @property
    def has_moved(self) -> bool:
        """Whether the operator has given the label another address since an admin allowed it."""
        return self.stored is not None and self.stored.digest != _address_digest(self.project, self.endpoint)

    @property
    def permission(self) -> EndpointPermission | None:
        return None if self.has_moved else self.stored

    @property
    def facts(self) -> Facts:
        """What an admin agrees to by allowing it."""
        endpoint = self.endpoint
        if endpoint.url.lower().startswith("https:"):
            connection = "Encrypted"
        else:
            connection = "Within the server’s machine" if endpoint.is_on_this_machine else "Not encrypted"
        return {
            "Endpoint": endpoint.label,
            "Who receives the data": endpoint.about or "The operator has not said. Ask before you allow it",
            "Connection": connection,
            **_WHAT_LEAVES,
            "Most requests of one run": endpoint.max_requests,
            "Its address": [_address_digest(self.project, endpoint)],
        }

    @property
    def etag(self) -> str:
        return etag_of(self.facts)


def _address_digest(project: Project, endpoint: Endpoint) -> str:
    return hmac.new(project.pseudonym_salt.encode(), endpoint.url.encode(), "sha256").hexdigest()


def endpoint_statuses(project: Project) -> list[EndpointStatus]:
    stored = {one.endpoint: one for one in project.endpoint_permissions.select_related("created_by")}
    return [EndpointStatus(project, endpoint, stored.get(label)) for label, endpoint in settings.ENDPOINTS.items()]


def endpoint_status(project: Project, label: str, field: str = "endpoint") -> EndpointStatus:
    for status in endpoint_statuses(project):
        if status.endpoint.label == label:
            return status
    raise invalid(field, _no_such_endpoint())


def _no_such_endpoint() -> str:
    if not settings.ENDPOINTS:
        return "The operator has named no endpoint on this server."
    return f"The operator has named no such endpoint. Choose from: {', '.join(settings.ENDPOINTS)}."


def require_permission(project: Project, label: str) -> Endpoint:
    """Return the endpoint, or refuse unless the project's data may be sent to it now."""
    if label not in settings.ENDPOINTS:
        raise Conflict("no_endpoint", _no_such_endpoint())
    status = endpoint_status(project, label)
    if not status.permission:
        moved = " Its address has changed since it was allowed." if status.has_moved else ""
        raise Conflict(
            "endpoint_not_allowed",
            f"This project’s data may not be sent to the endpoint “{label}”.{moved} An admin can allow that under "
            "Runs → Endpoints.",
        )
    return status.endpoint


@transaction.atomic
def allow_endpoint(actor: Staff, project: Project, endpoint: str, etag: str | None = None) -> None:
    status = endpoint_status(lock_project(project.pk), endpoint)
    require_etag(etag, status.facts)
    if not status.permission:
        project.endpoint_permissions.filter(endpoint=endpoint).delete()
        digest = _address_digest(project, status.endpoint)
        project.endpoint_permissions.create(endpoint=endpoint, digest=digest, created_by=actor)
        audit(actor, "endpoint.allow", project, endpoint=endpoint)


def unfinished_jobs(project: Project, endpoint: str) -> QuerySet[Job]:
    return project.jobs.filter(state__in=UNFINISHED, run__settings__endpoint=endpoint).order_by("id")


@transaction.atomic
def stop_restored_runs() -> int:
    """Fail and count a restored backup's unfinished runs through endpoints, which would else go on by themselves."""
    cause = (
        "It was restored from a backup. Since then its endpoint may have been paid for more replies, or the permission "
        "withdrawn. Resume it to ask for the replies that the backup lacks."
    )
    jobs = Job.objects.filter(state__in=UNFINISHED, run__settings__has_key="endpoint")
    return sum(end_job(job, Job.objects.filter(pk=job.pk), JobState.FAILED, error=cause) for job in jobs)


@transaction.atomic
def withdraw_endpoint(actor: Staff, project: Project, endpoint: str) -> None:
    """Forbid an endpoint again, and stop the runs that use it. They keep their replies, to be resumed."""
    lock_project(project.pk)
    deleted, _ = project.endpoint_permissions.filter(endpoint=endpoint).delete()
    if not deleted:
        # It was not allowed, which is no error unless the label is mistyped.
        endpoint_status(project, endpoint)
        return
    cause = f"An admin withdrew the permission to send this project’s data to the endpoint “{endpoint}”."
    jobs = list(unfinished_jobs(project, endpoint))
    for job in jobs:
        end_job(job, Job.objects.filter(pk=job.pk, state__in=UNFINISHED), JobState.FAILED, error=cause)
    audit(actor, "endpoint.withdraw", project, endpoint=endpoint, jobs=[job.pk for job in jobs])
