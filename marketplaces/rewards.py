"""A marketplace pays a fixed reward for a visit, while the ledger holds an earning for each answer in it.

They are the same money. Until the reward's fate is known, the visit's earnings are reserved. Once it is paid, they go
into a paid payout whose sum is exactly the reward.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import translation
from django.utils.translation import gettext as _

from crowd.models import EntryKind, LedgerEntry, Payout, PayoutLine
from crowd.pay.payouts import mark_paid
from crowd.reservations import register_reserver
from crowd.work.standing import lock_worker
from marketplaces.models import Entrance, EntranceKind, Outcome, RewardState, Visit
from marketplaces.visits import answers_of, end_visit
from projects.actions import lock_project
from projects.audit import audit
from projects.errors import invalid
from projects.models import Project, Staff

MOST_AT_ONCE = 200
CHANNELS: dict[str, str] = {EntranceKind.PROLIFIC: "prolific", EntranceKind.LINKS: "link and code"}


def reserved_entries(project: Project) -> Q:
    pending = Visit.objects.filter(reward_state=RewardState.PENDING, entrance__reward__gt=0)
    batches = set(pending.filter(entrance__batch__project=project).values_list("batch", flat=True).distinct())
    if not batches:
        return Q()
    around = pending.filter(worker=OuterRef("worker"), batch=OuterRef("batch"), after_answer__lt=OuterRef("answer"))
    return Q(batch__in=batches) & Q(Exists(around.filter(Q(last_answer=None) | Q(last_answer__gte=OuterRef("answer")))))


register_reserver(reserved_entries)


@transaction.atomic
def record_rewards(actor: Staff, entrance: Entrance, visit_ids: Collection[int]) -> int:
    """The marketplace has paid for these visits. Safe to repeat; returns how many were not recorded yet."""
    project = lock_project(entrance.batch.project_id)
    visits = _ended(entrance, visit_ids, RewardState.PAID)
    if not visits:
        return 0
    if entrance.reward:
        payout = Payout.objects.create(
            project=project, channel=CHANNELS[entrance.kind], currency=project.currency, created_by=actor
        )
        PayoutLine.objects.bulk_create(
            PayoutLine(entry_id=entry_id, payout=payout) for entry_id in _paid_entries(actor, project, entrance, visits)
        )
        mark_paid(actor, payout)
    return _set_state(actor, entrance, visits, RewardState.PAID)


@transaction.atomic
def release_rewards(actor: Staff, entrance: Entrance, visit_ids: Collection[int]) -> int:
    """The marketplace will not pay for these visits, so their earnings are owed like any others."""
    lock_project(entrance.batch.project_id)
    return _set_state(actor, entrance, _ended(entrance, visit_ids, RewardState.UNPAID), RewardState.UNPAID)


def in_chunks(visit_ids: list[int]) -> Iterator[list[int]]:
    return (visit_ids[start : start + MOST_AT_ONCE] for start in range(0, len(visit_ids), MOST_AT_ONCE))


def _ended(entrance: Entrance, visit_ids: Collection[int], target: RewardState) -> list[Visit]:
    """Those that can take the new state, with their workers locked. Any that is under way ends here."""
    if not 0 < len(visit_ids) <= MOST_AT_ONCE:
        raise invalid("visits", f"Choose from 1 to {MOST_AT_ONCE} visits.")
    chosen = entrance.visits.filter(pk__in=visit_ids).order_by("id")
    workers = dict(chosen.values_list("pk", "worker"))
    if unknown := set(visit_ids) - workers.keys():
        raise invalid("visits", f"This entrance has no visit {min(unknown)}. Nothing was changed.")
    for worker_id in sorted(set(workers.values())):
        lock_worker(worker_id)
    visits = list(chosen.exclude(reward_state__in=[RewardState.PAID, target]))
    for visit in visits:
        if visit.outcome == Outcome.WORKING:
            end_visit(visit, Outcome.COMPLETED if answers_of(visit).count() >= visit.wanted else Outcome.LEFT)
    return visits


def _set_state(actor: Staff, entrance: Entrance, visits: list[Visit], state: RewardState) -> int:
    ids = [visit.pk for visit in visits]
    if ids:
        Visit.objects.filter(pk__in=ids).update(reward_state=state)
        audit(actor, f"reward.{state}", entrance.batch.project, entrance=entrance.pk, visits=ids)
    return len(ids)


def _paid_entries(actor: Staff, project: Project, entrance: Entrance, visits: list[Visit]) -> list[int]:
    """The visits' earnings, and new entries that bring each visit's sum to the reward.

    A rejection's correction is left out, so it comes to the same whether the review or the reward was first.
    """
    earnings = defaultdict(list)
    rows = LedgerEntry.objects.filter(project=project, worker__in={visit.worker_id for visit in visits})
    for worker_id, batch_id, kind, *earning in rows.values_list(
        "worker", "batch", "kind", "answer", "pk", "amount", "payout_line"
    ):
        if batch_id == entrance.batch_id and kind == EntryKind.EARNING:
            earnings[worker_id].append(earning)

    # The worker reads the notes.
    with translation.override(project.base_language):
        top_up_note, carried_note = _("The rest of the task's reward"), _("Carried forward from the task's reward")
    paid: list[int] = []
    inside: list[LedgerEntry] = []
    outside: list[LedgerEntry] = []
    for visit in visits:
        assert visit.last_answer is not None
        earned = covered = 0
        for answer_id, entry_id, amount, payout_line in earnings[visit.worker_id]:
            if visit.after_answer < answer_id <= visit.last_answer:
                earned += amount
                if payout_line is None:
                    covered += amount
                    paid.append(entry_id)
        row: dict[str, Any] = {"project": project, "currency": project.currency, "created_by": actor}
        row |= {"worker_id": visit.worker_id, "batch_id": visit.batch_id}
        top_up = max(entrance.reward - earned, 0)
        if top_up:
            inside.append(LedgerEntry(kind=EntryKind.BONUS, amount=top_up, note=top_up_note, **row))
        # An entry cannot be split, so a pair that sums to nothing moves the difference out of the payout. It is still
        # owed if the earnings exceed the reward, and is an advance if another payout has already paid them.
        if rest := covered + top_up - entrance.reward:
            inside.append(LedgerEntry(kind=EntryKind.CORRECTION, amount=-rest, note=carried_note, **row))
            outside.append(LedgerEntry(kind=EntryKind.CORRECTION, amount=rest, note=carried_note, **row))
    LedgerEntry.objects.bulk_create(inside + outside)
    return paid + [entry.pk for entry in inside]
