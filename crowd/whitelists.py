"""Keeping whitelists, and the record of who was added or removed, by whom and why."""

from collections.abc import Collection, Mapping

from django.db import transaction

from crowd.models import Whitelist, WhitelistChange, WhitelistMember, Worker, WorkerState
from projects.audit import audit
from projects.errors import invalid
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


@transaction.atomic
def add_to_whitelist(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: Reason = ""
) -> int:
    """Returns how many were not on it yet."""
    states = dict(Worker.objects.filter(pk__in=worker_ids).values_list("pk", "state"))
    if unknown := set(worker_ids) - states.keys():
        raise invalid("workers", f"No worker has the id {', '.join(map(str, sorted(unknown)))}. Nobody was added.")
    if gone := sorted(worker_id for worker_id, state in states.items() if state == WorkerState.WITHDRAWN):
        raise invalid("workers", f"Worker {', '.join(map(str, gone))} has withdrawn. Nobody was added.")
    new = sorted(states.keys() - _locked_members(whitelist))
    WhitelistMember.objects.bulk_create(WhitelistMember(whitelist=whitelist, worker_id=worker_id) for worker_id in new)
    _record(actor, whitelist, new, reason, added=True)
    return len(new)


@transaction.atomic
def remove_from_whitelist(
    actor: Staff | None, whitelist: Whitelist, worker_ids: Collection[int], reason: str = ""
) -> int:
    """Returns how many were on it."""
    listed = sorted(_locked_members(whitelist) & set(worker_ids))
    WhitelistMember.objects.filter(whitelist=whitelist, worker__in=listed).delete()
    _record(actor, whitelist, listed, reason, added=False)
    return len(listed)


def _locked_members(whitelist: Whitelist) -> set[int]:
    Whitelist.objects.select_for_update(no_key=True).get(pk=whitelist.pk)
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
