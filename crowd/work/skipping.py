"""Skipping or flagging an item, and taking either back."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from crowd.batches.slots import end_leases, take_slot_of
from crowd.models import Answer, Flag, FlagState, Item, Lease, LeaseState, Slot, SlotState, Verdict, Worker
from crowd.work.eligibility import access_refusal, claim_refusal
from crowd.work.leases import MAX_FLAG_LENGTH, lock_own_lease
from crowd.work.worker_status import kind_allows, read_worker_status
from formats.text import is_storable
from projects.errors import Conflict, invalid


@transaction.atomic
def skip(worker: Worker, lease_id: int) -> int:
    """Give the item up, and return its batch's id. An answer that was already submitted stands."""
    lease = lock_own_lease(worker, lease_id)
    if lease.state == LeaseState.ACTIVE:
        end_leases(lease.batch_id, [lease_id], LeaseState.SKIPPED)
    elif lease.state == LeaseState.RETURNED:
        end_leases(lease.batch_id, [lease_id], LeaseState.SUBMITTED)
    elif lease.state == LeaseState.EXPIRED:
        Lease.objects.filter(pk=lease_id).update(state=LeaseState.SKIPPED)
    return lease.batch_id


@transaction.atomic
def flag(worker: Worker, lease_id: int, reason: object) -> int:
    """Report the item as unusable and skip it. Returns its batch's id."""
    if not isinstance(reason, str) or not reason.strip() or len(reason) > MAX_FLAG_LENGTH or not is_storable(reason):
        message = ngettext(
            "Please say what is wrong, within %(limit)d character.",
            "Please say what is wrong, within %(limit)d characters.",
            MAX_FLAG_LENGTH,
        )
        raise invalid("reason", message % {"limit": MAX_FLAG_LENGTH})
    lease = lock_own_lease(worker, lease_id)
    # The reason may quote what was erased, and there is nothing left to decide.
    if not Item.objects.filter(pk=lease.item_id, erased=True).exists():
        Flag.objects.get_or_create(item_id=lease.item_id, worker=worker, defaults={"reason": reason})
    return skip(worker, lease_id)


@transaction.atomic
def unskip(worker: Worker, lease_id: int) -> int:
    """Give the worker the item back, with its draft, in place of the one in hand. Returns its batch's id."""
    lock_own_lease(worker, lease_id)
    lease = Lease.objects.get(pk=lease_id)
    if lease.state in (LeaseState.ACTIVE, LeaseState.RETURNED):
        return lease.batch_id
    is_revision = lease.slot_id is None and Answer.objects.filter(lease=lease, decided_as=Verdict.RETURN).exists()
    if lease.state != LeaseState.SKIPPED and not is_revision:
        raise Conflict("not_skipped", _("There is no skip to undo for this item."))
    status = read_worker_status(worker.pk, lease.batch_id)
    refusal = access_refusal(status) if is_revision else claim_refusal(status)
    if refusal:
        raise refusal.reason.as_conflict()

    in_hand = Lease.objects.filter(worker=worker, batch=lease.batch_id, state=LeaseState.ACTIVE)
    if in_hand_ids := list(in_hand.select_for_update(no_key=True).values_list("pk", flat=True)):
        # The lease expires and is not skipped, so that its item is offered again: next, if it has a draft.
        end_leases(lease.batch_id, in_hand_ids, LeaseState.EXPIRED)
    lease.slot_id = take_slot_of(lease.batch_id, lease.item_id) if kind_allows(status, lease.item_id) else None
    if lease.slot_id is None:
        raise Conflict("taken", _("That item is no longer free, so it cannot be brought back."))
    if is_revision:
        Slot.objects.filter(pk=lease.slot_id).update(state=SlotState.ANSWERED)

    # An older flag came with the returned answer, and stands.
    flags = Flag.objects.filter(item=lease.item_id, worker=worker, created_at__gte=lease.started_at)
    flags.filter(state=FlagState.OPEN).delete()
    now = timezone.now()
    if lease.expires_at <= now:
        lease.started_at = now
    lease.expires_at = now + timedelta(seconds=status.lease_seconds)
    lease.state = LeaseState.RETURNED if is_revision else LeaseState.ACTIVE
    lease.save(update_fields=["slot", "state", "started_at", "expires_at"])
    return lease.batch_id
