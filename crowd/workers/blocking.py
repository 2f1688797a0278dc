"""Blocking a worker in every project, or in an admin's own, and unblocking them."""

from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from crowd.access import require_every_project, require_worker_etag, seen_worker, workers_of
from crowd.models import MAX_REASON_LENGTH, ProjectBlock, Review, Seat, Verdict, Worker, WorkerState
from crowd.review.bulk import decide_search, preview_search
from crowd.review.effects import ReviewEffect
from crowd.work.leases import end_worker_leases
from crowd.work.worker_status import lock_worker
from jobs.models import Job
from projects.errors import Conflict, invalid
from projects.etags import Facts, StaleEtag, etag_of, require_etag
from projects.models import Project, Staff, audit
from projects.staff_members import projects_not_shared_with


@dataclass(frozen=True)
class BlockPreview:
    worker_facts: Facts
    # What excluding the worker's answers would move, in each of the admin's projects that has any.
    effects: dict[Project, ReviewEffect]

    def facts(self) -> Facts:
        facts = dict(self.worker_facts)
        for project, effect in self.effects.items():
            prefix = f"{project.name} (#{project.pk}): " if len(self.effects) > 1 else ""
            facts |= {prefix + label: value for label, value in effect.facts().items()}
        return facts


@dataclass
class BlockResult:
    """What became of the worker's answers. Undoing the reviews brings them back."""

    reviews: list[Review] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)


def require_valid_exclusion(exclude_answers: bool, reopen_slots: bool) -> None:
    if reopen_slots and not exclude_answers:
        raise invalid("reopen_slots", "Slots are reopened only for answers that are excluded. Choose both.")


def preview_block(
    actor: Staff, worker: Worker, exclude_answers: bool = False, reopen_slots: bool = False
) -> BlockPreview:
    require_valid_exclusion(exclude_answers, reopen_slots)
    effects = {}
    projects = _projects_worked_in(actor, worker) if exclude_answers else []
    for project in projects:
        try:
            effects[project] = preview_search(project, {"worker": worker.pk}, Verdict.EXCLUDE, replace=reopen_slots)
        except Conflict as refusal:
            if refusal.reason != "no_answers":
                raise
    return BlockPreview(seen_worker(actor, worker.pk).facts(), effects)


def block_worker(
    actor: Staff,
    worker: Worker,
    reason: str = "",
    exclude_answers: bool = False,
    reopen_slots: bool = False,
    everywhere: bool = True,
    etag: str | None = None,
) -> BlockResult:
    """Block the worker, and optionally exclude their answers in the actor's projects. Excluded answers stay paid.

    `etag` is that of the preview's facts. The block commits first, so that no answer arrives during the exclusion.
    """
    preview = preview_block(actor, worker, exclude_answers, reopen_slots)
    require_etag(etag, preview.facts())
    worker_etag = None if etag is None else etag_of(preview.worker_facts)
    if everywhere:
        block_everywhere(actor, worker, reason, worker_etag)
    else:
        _block_in_own_projects(actor, worker, reason, worker_etag)
    if etag is None and exclude_answers:
        preview = preview_block(actor, worker, exclude_answers, reopen_slots)
    result = BlockResult()
    for project, effect in preview.effects.items():
        effect_etag = None if etag is None else etag_of(effect.facts())
        try:
            review, job = decide_search(
                actor, project, {"worker": worker.pk}, Verdict.EXCLUDE, replace=reopen_slots, etag=effect_etag
            )
        except StaleEtag as change:
            raise Conflict(
                "changed",
                f"The worker is blocked. Their answers in {project.name} changed at that moment, and were not "
                "excluded. Ask for the exclusion again.",
            ) from change
        result.reviews.append(review)
        if job:
            result.jobs.append(job)
    return result


@transaction.atomic
def block_everywhere(actor: Staff | None, worker: Worker, reason: str = "", etag: str | None = None) -> None:
    # This comes first because it takes the locks. A refusal rolls it back.
    end_worker_leases(worker.pk)
    require_worker_etag(actor, worker.pk, etag)
    require_every_project(actor, worker.pk, "block", "To block them in your own projects, send everywhere: false.")
    _set_state(worker, WorkerState.BLOCKED, reason, actor)
    audit(actor, "worker.block", worker=worker.pk)


def projects_to_block_in(actor: Staff, worker: Worker) -> list[Project]:
    """Return the actor's projects, less those that someone else added them to and that do not know the worker.

    A block shows the worker and its reason to the project's admins.
    """
    unshared = projects_not_shared_with(actor)
    unaware = [project.pk for project in unshared if not workers_of(project).filter(pk=worker.pk).exists()]
    return list(actor.projects.exclude(pk__in=unaware).order_by("id"))


@transaction.atomic
def _block_in_own_projects(actor: Staff, worker: Worker, reason: str, etag: str | None) -> None:
    if not (projects := projects_to_block_in(actor, worker)):
        raise invalid("everywhere", "You are a member of no project, so there is none to block them in.")
    end_worker_leases(worker.pk, projects)
    require_worker_etag(actor, worker.pk, etag)
    _require_not_withdrawn(worker)
    for project in projects:
        why = {"reason": reason[:MAX_REASON_LENGTH]}
        ProjectBlock.objects.update_or_create(worker=worker, project=project, defaults=why)
        audit(actor, "worker.block_in_project", project, worker=worker.pk)


@transaction.atomic
def unblock_worker(actor: Staff | None, worker: Worker, etag: str | None = None) -> None:
    """Lift a block everywhere, and those of the actor's projects. Excluded answers stay excluded."""
    lock_worker(worker.pk)
    require_worker_etag(actor, worker.pk, etag)
    _require_not_withdrawn(worker)
    if worker.state == WorkerState.BLOCKED:
        require_every_project(actor, worker.pk, "unblock")
        _set_state(worker, WorkerState.ACTIVE, "", None)
    if actor is not None:
        worker.project_blocks.filter(project__in=actor.projects.all()).delete()
    audit(actor, "worker.unblock", worker=worker.pk)


def _projects_worked_in(actor: Staff, worker: Worker) -> list[Project]:
    seats = Seat.objects.filter(worker=worker)
    return list(actor.projects.filter(pk__in=seats.values("batch__project")).order_by("id"))


def _require_not_withdrawn(worker: Worker) -> None:
    worker.refresh_from_db()
    if worker.state == WorkerState.WITHDRAWN:
        raise Conflict("withdrawn", "This worker has withdrawn, and that cannot be changed.")


def _set_state(worker: Worker, state: WorkerState, reason: str, blocked_by: Staff | None) -> None:
    """Block or unblock the worker everywhere. Needs the worker's lock."""
    _require_not_withdrawn(worker)
    worker.state, worker.state_changed_at = state, timezone.now()
    worker.state_reason, worker.blocked_by = reason[:MAX_REASON_LENGTH], blocked_by
    worker.save(update_fields=["state", "state_changed_at", "state_reason", "blocked_by"])
