"""Workers as one admin may know them: without the blocks, reasons and whitelists of other projects."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from crowd.access import shared_with_others, whitelists_seen_by
from crowd.models import ProjectBlock, Whitelist, WhitelistMember, Worker, WorkerState
from projects.etags import Facts, require_etag
from projects.models import Staff


@dataclass(frozen=True)
class SeenWorker:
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
            "Their state": [self.worker.state],
            "Their link": [self.worker.token_digest],
            "Their blocks": [self.state_reason, *((block.project_id, block.reason) for block in self.blocks)],
            "Whether other admins’ projects have them too": [self.shared],
        }


def as_seen_by(staff: Staff, workers: Iterable[Worker]) -> list[SeenWorker]:
    """The workers come from `workers_seen_by`. The number of queries does not depend on how many they are."""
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


def require_as_shown(actor: Staff | None, worker_id: int, etag: str | None) -> None:
    if actor is not None and etag is not None:
        require_etag(etag, seen_worker(actor, worker_id).facts())
