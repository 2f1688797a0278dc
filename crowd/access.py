"""Which workers and whitelists an admin sees, which projects a worker belongs to, and who may act on all of them.

Every view takes its workers and whitelists from here, so that a stranger's id is one that does not exist.
An actor of None is the operator, or the worker themselves, and may do anything.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import TypeVar

from django.db.models import Exists, Model, OuterRef, Q, QuerySet

from crowd.models import (
    Admission,
    Batch,
    BatchState,
    Consent,
    LedgerEntry,
    OnboardingResult,
    ProjectBlock,
    Seat,
    Whitelist,
    WhitelistChange,
    WhitelistMember,
    Worker,
    WorkerState,
)
from projects.actions import name_facts
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Sharing, Staff

Row = TypeVar("Row", bound=Model)

_MAX_IDS_NAMED = 10


def _built_once(build: Callable[[Staff], QuerySet[Row]]) -> Callable[[Staff], QuerySet[Row]]:
    """Keep each admin's query, which takes longer to build than to run. Its rows are read anew each time."""
    built = lru_cache(maxsize=100)(lambda staff_id: build(Staff(pk=staff_id)))
    return wraps(build)(lambda staff: built(staff.pk).all())


@_built_once
def workers_seen_by(staff: Staff) -> QuerySet[Worker]:
    """Return the workers whom this admin invited, those of their projects, and those on their whitelists."""
    own = staff.projects.all()
    listed = WhitelistMember.objects.filter(worker=OuterRef("pk"), whitelist__in=whitelists_seen_by(staff))
    once_listed = WhitelistChange.objects.filter(worker=OuterRef("pk"), whitelist__in=_whitelists_owned_by(staff))
    blocked = ProjectBlock.objects.filter(worker=OuterRef("pk"), project__in=own)
    return Worker.objects.filter(
        Q(invited_by=staff) | _belongs_to(own) | Exists(listed) | Exists(once_listed) | Exists(blocked)
    )


def workers_of(project: Project) -> QuerySet[Worker]:
    return Worker.objects.filter(_belongs_to(Project.objects.filter(pk=project.pk)))


def workers_unknown_to(projects: QuerySet[Project], whitelists: QuerySet[Whitelist]) -> QuerySet[Worker]:
    """Return the workers, not yet erased, whom no admin would see if there were only these projects and whitelists.

    One whom the operator blocked is left out, since the operator knows of them.
    """
    worker = OuterRef("pk")
    known = (
        _belongs_to(projects)
        | Exists(ProjectBlock.objects.filter(worker=worker, project__in=projects))
        | Exists(WhitelistMember.objects.filter(worker=worker, whitelist__in=whitelists))
        | Exists(WhitelistChange.objects.filter(worker=worker, whitelist__in=whitelists))
        | Q(state=WorkerState.BLOCKED, blocked_by=None)
    )
    return Worker.objects.filter(~known, invited_by=None, erased_at=None)


def projects_of(worker_id: int) -> list[Project]:
    return [project for project in Project.objects.order_by("id") if workers_of(project).filter(pk=worker_id).exists()]


def hand_over_workers(leaver: Staff, heir: Staff) -> None:
    Worker.objects.filter(invited_by=leaver).update(invited_by=heir)


def require_seen_workers(actor: Staff | None, worker_ids: Collection[int], outcome: str = "Nothing was done.") -> None:
    """Refuse, under the field `workers`, an id that is a stranger's or nobody's, in the same words for both."""
    known = Worker.objects.all() if actor is None else workers_seen_by(actor)
    if unknown := sorted(set(worker_ids) - set(known.filter(pk__in=worker_ids).values_list("pk", flat=True))):
        raise invalid("workers", f"No worker has the id {', '.join(map(str, unknown[:_MAX_IDS_NAMED]))}. {outcome}")


def shared_with_others(staff: Staff, worker_ids: Collection[int]) -> set[int]:
    """Return those of the workers who also belong to a project that this admin is no member of."""
    return set(_workers_shared_with_others(staff).filter(pk__in=worker_ids).values_list("pk", flat=True))


@_built_once
def _workers_shared_with_others(staff: Staff) -> QuerySet[Worker]:
    others = Project.objects.exclude(members=staff)
    # Someone known only by a marketplace's id, from a file, may yet arrive at any project.
    yet_to_come = Q(invited=False) & ~Exists(Seat.objects.filter(worker=OuterRef("pk"))) & Exists(others)
    return Worker.objects.filter(_belongs_to(others) | yet_to_come)


def may_act_everywhere(actor: Staff | None, worker_id: int) -> bool:
    """Return whether the actor may replace the worker's link, withdraw them, or block them in every project."""
    if actor is None:
        return True
    return workers_seen_by(actor).filter(pk=worker_id).exists() and not shared_with_others(actor, [worker_id])


def require_every_project(actor: Staff | None, worker_id: int, command: str, instead: str = "") -> None:
    """Refuse an act that reaches beyond the actor's projects. `command` is the operator's word for it."""
    if not may_act_everywhere(actor, worker_id):
        raise Conflict("other_projects", f"{other_projects_message(worker_id, command)} {instead}".strip())


def other_projects_message(worker_id: int, command: str) -> str:
    return (
        "This would reach a project that you are no member of. Ask an admin of all the worker's projects, "
        f"or the operator, who can run: deixis worker {command} {worker_id}."
    )


def _belongs_to(projects: QuerySet[Project]) -> Q:
    """Match the workers who are offered the batches of one of these projects, or have a record in one."""
    worker = OuterRef("pk")
    live = Batch.objects.filter(project__in=projects, whitelist__isnull=False).exclude(state=BatchState.CLOSED)
    return Q(
        Exists(_sharings_of("invited_by").filter(project__in=projects))
        | Exists(Seat.objects.filter(worker=worker, batch__project__in=projects))
        | Exists(WhitelistMember.objects.filter(worker=worker, whitelist__in=live.values("whitelist")))
        | Exists(Consent.objects.filter(worker=worker, text__project__in=projects))
        | Exists(OnboardingResult.objects.filter(worker=worker, onboarding__project__in=projects))
        | Exists(LedgerEntry.objects.filter(worker=worker, project__in=projects))
    )


def _sharings_of(maker: str) -> QuerySet[Sharing]:
    """Return, as a subquery, the sharings that cover a worker or a whitelist. `maker` names its staff field."""
    return Sharing.objects.filter(Q(ended_at=None) | Q(ended_at__gte=OuterRef("created_at")), staff=OuterRef(maker))


def batches_admitting(worker_id: int) -> QuerySet[Batch]:
    """Return the batches, in any state, that admit the worker and whose projects have not blocked them."""
    inviter, invited_at = Worker.objects.values_list("invited_by", "created_at").get(pk=worker_id)
    sharings = Sharing.objects.filter(Q(ended_at=None) | Q(ended_at__gte=invited_at), staff=inviter)
    without_list = (
        Q(project__in=sharings.values("project"))
        | Q(pk__in=Seat.objects.filter(worker=worker_id, entered=True).values("batch"))
        | Q(pk__in=Admission.objects.filter(worker=worker_id).values("batch"))
    )
    listed = Q(whitelist__in=WhitelistMember.objects.filter(worker=worker_id).values("whitelist"))
    blocked = ProjectBlock.objects.filter(worker=worker_id).values("project")
    return Batch.objects.filter((Q(whitelist=None) & without_list) | listed).exclude(project__in=blocked)


def invited_to(batch: Batch) -> Q:
    """Match the workers whom the batch admits by invitation while it has no whitelist."""
    admitted = Admission.objects.filter(worker=OuterRef("pk"), batch=batch)
    return Q(Exists(_sharings_of("invited_by").filter(project=batch.project_id)) | Exists(admitted))


def blocked_in(project_id: int) -> QuerySet[Worker]:
    """Return the workers who are blocked in this project, whether in it alone or everywhere."""
    here = ProjectBlock.objects.filter(project=project_id).values("worker")
    return Worker.objects.filter(Q(state=WorkerState.BLOCKED) | Q(pk__in=here))


@_built_once
def whitelists_seen_by(staff: Staff) -> QuerySet[Whitelist]:
    """Return the whitelists that this admin may read and give to a batch: their own, and their projects'."""
    used = Batch.objects.filter(whitelist=OuterRef("pk"), project__members=staff)
    return Whitelist.objects.filter(Q(pk__in=_whitelists_owned_by(staff)) | Exists(used))


def require_seen_whitelist(actor: Staff, whitelist: Whitelist | None) -> None:
    if whitelist is not None and not whitelists_seen_by(actor).filter(pk=whitelist.pk).exists():
        raise invalid("whitelist", f"No whitelist has the id {whitelist.pk}.")


@_built_once
def whitelists_changed_by(staff: Staff) -> QuerySet[Whitelist]:
    """Return the whitelists that this admin may change: those they made, and those that only their projects use."""
    used_elsewhere = Batch.objects.filter(whitelist=OuterRef("pk")).exclude(project__in=staff.projects.all())
    return whitelists_seen_by(staff).filter(_created_and_still_owned_by(staff) | ~Exists(used_elsewhere))


def may_change_whitelist(actor: Staff | None, whitelist: Whitelist) -> bool:
    return actor is None or whitelists_changed_by(actor).filter(pk=whitelist.pk).exists()


def require_own_whitelist(actor: Staff | None, whitelist: Whitelist) -> None:
    if not may_change_whitelist(actor, whitelist):
        raise Conflict(
            "other_projects",
            "A project that you are no member of uses this whitelist, so you cannot change it. "
            "Make one of your own, and put the same workers on it.",
        )


def _whitelists_owned_by(staff: Staff) -> QuerySet[Whitelist]:
    """Return the whitelists that this admin made, and those of colleagues who have no project without them."""
    own, makers = staff.projects.all(), _sharings_of("created_by")
    colleagues = Exists(makers.filter(project__in=own)) & ~Exists(makers.exclude(project__in=own))
    return Whitelist.objects.filter(_created_and_still_owned_by(staff) | colleagues)


def _created_and_still_owned_by(staff: Staff) -> Q:
    # A list stays behind with a project that uses it, so that whoever left cannot choose who works there.
    left = Sharing.objects.filter(staff=staff).exclude(project__in=staff.projects.all())
    left_behind = Batch.objects.filter(whitelist=OuterRef("pk"), project__in=left.values("project"))
    return Q(~Exists(left_behind), created_by=staff)


@dataclass(frozen=True)
class SeenWorker:
    """A worker as one admin may know them: without the blocks, reasons and whitelists of other projects."""

    worker: Worker
    # They also belong to a project that the admin is no member of.
    shared: bool
    # Why they are blocked everywhere, if the admin may know.
    state_reason: str
    blocks: list[ProjectBlock]
    whitelists: list[Whitelist]

    @property
    def may_unblock(self) -> bool:
        if self.worker.state == WorkerState.BLOCKED:
            return not self.shared
        return self.worker.state == WorkerState.ACTIVE and bool(self.blocks)

    def facts(self) -> Facts:
        return {
            **name_facts(self.worker),
            "Their state": [self.worker.state],
            "Their link": [self.worker.token_digest],
            "Their blocks": [self.state_reason, *((block.project_id, block.reason) for block in self.blocks)],
            "Whether other admins’ projects have them too": [self.shared],
        }


def as_seen_by(staff: Staff, workers: Iterable[Worker]) -> list[SeenWorker]:
    """Describe workers from `workers_seen_by` to this admin, in a fixed number of queries."""
    by_id = {worker.pk: worker for worker in workers}
    shared = shared_with_others(staff, by_id)
    blocks, whitelists = defaultdict(list), defaultdict(list)
    own_blocks = ProjectBlock.objects.filter(worker__in=by_id, project__members=staff)
    for block in own_blocks.select_related("project").order_by("project"):
        blocks[block.worker_id].append(block)
    memberships = WhitelistMember.objects.filter(worker__in=by_id, whitelist__in=whitelists_seen_by(staff))
    for member in memberships.select_related("whitelist").order_by("whitelist__name"):
        whitelists[member.worker_id].append(member.whitelist)
    seen = []
    for pk, worker in by_id.items():
        may_know_why = pk not in shared or worker.blocked_by_id == staff.pk
        reason = worker.state_reason if may_know_why else ""
        seen.append(SeenWorker(worker, pk in shared, reason, blocks[pk], whitelists[pk]))
    return seen


def seen_worker(staff: Staff, worker_id: int) -> SeenWorker:
    return as_seen_by(staff, Worker.objects.filter(pk=worker_id))[0]


def require_worker_etag(actor: Staff | None, worker_id: int, etag: str | None) -> None:
    if actor is not None and etag is not None:
        require_etag(etag, seen_worker(actor, worker_id).facts())
