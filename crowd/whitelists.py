"""Keeping whitelists, and the record of who was added or removed, by whom and why."""

from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models import Max, QuerySet

from crowd.access import may_change_whitelist, require_own_whitelist, require_seen_workers, workers_seen_by
from crowd.models import Whitelist, WhitelistChange, WhitelistMember, Worker, WorkerState
from projects.audit import audit
from projects.errors import invalid
from projects.etags import Facts, etag_of, require_etag
from projects.models import Staff

MAX_REASON_LENGTH = 300

# One for all, or one for each worker's id.
Reason = str | Mapping[int, str]


@transaction.atomic
def create_whitelist(actor: Staff, name: str) -> Whitelist:
    whitelist = Whitelist(name=name, created_by=actor)
    whitelist.full_clean()
    whitelist.save()
    audit(actor, "whitelist.create", whitelist=whitelist.pk)
    return whitelist


def whitelist_facts(whitelist: Whitelist) -> Facts:
    latest = whitelist.changes.aggregate(latest=Max("id"))["latest"]
    return _facts(whitelist, latest)


def whitelist_etags(whitelists: Collection[Whitelist]) -> dict[int, str]:
    """Return the etag of each whitelist's facts, by its id, in one query."""
    changes = WhitelistChange.objects.filter(whitelist__in=whitelists)
    latest = dict(changes.values_list("whitelist").annotate(Max("id")))
    return {whitelist.pk: etag_of(_facts(whitelist, latest.get(whitelist.pk))) for whitelist in whitelists}


def _facts(whitelist: Whitelist, latest_change: int | None) -> Facts:
    return {f"The workers on {whitelist.name}": [whitelist.pk, latest_change]}


def add_to_whitelist(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: Reason = "", etag: str | None = None
) -> int:
    """Return how many were not on it yet."""
    require_seen_workers(actor, worker_ids, "Nobody was added.")
    return add_found_workers(actor, whitelist, worker_ids, reason, etag)


@transaction.atomic
def add_found_workers(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: Reason, etag: str | None
) -> int:
    """Add workers whom the actor need not see yet, such as those whom a file names by a marketplace's id."""
    members = _locked_members(whitelist)
    require_changeable(actor, whitelist, etag)
    withdrawn = Worker.objects.filter(pk__in=worker_ids, state=WorkerState.WITHDRAWN).order_by("pk")
    if gone := withdrawn.first():
        raise invalid("workers", f"Worker {gone.pk} has withdrawn. Nobody was added.")
    new = sorted(set(worker_ids) - members)
    WhitelistMember.objects.bulk_create(WhitelistMember(whitelist=whitelist, worker_id=worker_id) for worker_id in new)
    _record(actor, whitelist, new, reason, added=True)
    return len(new)


@transaction.atomic
def remove_from_whitelist(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: str = "", etag: str | None = None
) -> int:
    """Return how many were on it."""
    _lock(whitelist)
    require_changeable(actor, whitelist, etag)
    return take_off_whitelist(actor, whitelist, worker_ids, reason)


@transaction.atomic
def take_off_whitelist(actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: str) -> int:
    """Remove workers whoever keeps the list, as a withdrawal must."""
    listed = sorted(_locked_members(whitelist) & set(worker_ids))
    WhitelistMember.objects.filter(whitelist=whitelist, worker__in=listed).delete()
    _record(actor, whitelist, listed, reason, added=False)
    return len(listed)


def require_changeable(actor: Staff | None, whitelist: Whitelist, etag: str | None) -> None:
    require_own_whitelist(actor, whitelist)
    require_etag(etag, whitelist_facts(whitelist))


def changes_seen_by(staff: Staff, whitelist: Whitelist) -> QuerySet[WhitelistChange]:
    """Return the history that this admin may read. Of a list that other projects keep, that is their own changes."""
    changes = whitelist.changes.filter(worker__in=workers_seen_by(staff)).select_related("worker", "actor")
    return changes if may_change_whitelist(staff, whitelist) else changes.filter(actor=staff)


def _lock(whitelist: Whitelist) -> None:
    Whitelist.objects.select_for_update(no_key=True).get(pk=whitelist.pk)


def _locked_members(whitelist: Whitelist) -> set[int]:
    _lock(whitelist)
    return set(WhitelistMember.objects.filter(whitelist=whitelist).values_list("worker", flat=True))


def _record(actor: Staff | None, whitelist: Whitelist, worker_ids: list[int], reason: Reason, added: bool) -> None:
    reasons = dict.fromkeys(worker_ids, reason) if isinstance(reason, str) else reason
    WhitelistChange.objects.bulk_create(
        WhitelistChange(
            whitelist=whitelist, worker_id=pk, added=added, actor=actor, reason=reasons[pk][:MAX_REASON_LENGTH]
        )
        for pk in worker_ids
    )
    audit(actor, "whitelist.add" if added else "whitelist.remove", whitelist=whitelist.pk, workers=worker_ids)
