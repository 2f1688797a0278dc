"""Recording in the ledger the rewards that a marketplace pays.

A marketplace pays a fixed reward for a visit, while the ledger holds an earning for each answer in it. They are the
same money. Until the reward's fate is known, the visit's earnings are reserved. Once it is paid, they go into a paid
payout whose sum is exactly the reward.
"""

import sys
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Sum
from django.utils.translation import gettext as _

from crowd.marketplace import AwaitedReward, FixedReward
from crowd.models import EntryKind, LedgerEntry, Payout, PayoutLine, Worker
from crowd.models.pay import PRICE_KINDS
from crowd.pay.payouts import held_answers, mark_paid
from crowd.review.usable import AWAITING_REVIEW
from formats.money import format_money
from marketplaces.models import PARTLY_APPROVED, SETTLED_BY_HAND, Entrance, EntranceKind, Outcome, RewardState, Visit
from marketplaces.visits import FINISHED, answers_of_outer_visit, end_visit_early, with_amounts, with_answer_counts
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts, require_etag
from projects.languages import using_project_language
from projects.models import Project, Staff, audit

MAX_VISITS_AT_ONCE = 200
CHANNELS: dict[str, str] = {EntranceKind.PROLIFIC: "prolific", EntranceKind.LINKS: "link and code"}


@dataclass(frozen=True)
class VisitsPreview:
    """What an action on visits will do. It is shown first, and the action is refused if it has changed since."""

    visits: list[int]
    # The sum of their rewards, in minor units.
    total: int
    currency: str
    facts: Facts


def reserved_entries(project: Project) -> Q:
    pending = Visit.objects.filter(reward_state=RewardState.PENDING).exclude(reward=0)
    batches = set(pending.filter(entrance__batch__project=project).values_list("batch", flat=True).distinct())
    if not batches:
        return Q()
    visit_of_entry = pending.filter(
        worker=OuterRef("worker"), batch=OuterRef("batch"), after_answer__lt=OuterRef("answer")
    )
    # The other conditions imply this one, but an index can serve it.
    narrowed = Q(batch__in=batches, worker__in=pending.values("worker"))
    return narrowed & Q(Exists(visit_of_entry.filter(Q(last_answer=None) | Q(last_answer__gte=OuterRef("answer")))))


def held_carried_entries(project: Project, worker_id: int | None = None) -> Q:
    """Select the carried entries of visits that have an answer waiting for review.

    Earnings beyond a paid reward are owed as one entry, which names no answer and would otherwise escape the hold.
    """
    if worker_id is None:
        batches = set(held_answers(project).values_list("batch", flat=True).distinct())
        visits = Visit.objects.filter(batch__in=batches)
    else:
        visits = Visit.objects.filter(worker=worker_id, batch__project=project)
    owed = visits.filter(carried__amount__gt=0, carried__payout_line=None)
    if not owed.exists():
        return Q()
    return Q(pk__in=owed.filter(Exists(answers_of_outer_visit().filter(AWAITING_REVIEW))).values("carried"))


def rewards_of_finished_visits(project_id: int | None = None, worker_id: int | None = None) -> list[AwaitedReward]:
    pending = (
        Visit.objects.filter(reward_state=RewardState.PENDING).exclude(reward=0).exclude(status__in=SETTLED_BY_HAND)
    )
    if project_id is not None:
        pending = pending.filter(entrance__batch__project=project_id)
    if worker_id is not None:
        pending = pending.filter(worker=worker_id)
    # The next query takes longer to build than this one takes to run, and most projects have no visits.
    if not pending.exists():
        return []
    finished = with_amounts(with_answer_counts(pending).filter(FINISHED))
    rows = finished.values_list("worker", "batch__project", "batch", "amount", "earned")
    return [
        AwaitedReward(worker, project, batch, amount, min(earned, amount))
        for worker, project, batch, amount, earned in rows
        if amount
    ]


def fixed_rewards(batch_id: int, worker_id: int | None = None) -> list[FixedReward]:
    visits = Visit.objects.filter(batch=batch_id, reward__gt=0)
    if worker_id is not None:
        visits = visits.filter(worker=worker_id)
    if not visits.exists():
        return []
    awaited = Q(FINISHED, reward_state=RewardState.PENDING) & ~Q(status__in=SETTLED_BY_HAND)
    fixed = with_amounts(with_answer_counts(visits).filter(awaited | Q(reward_state=RewardState.PAID)))
    rows = fixed.values_list("worker", "after_answer", "last_answer", "reward", "earned", "reward_state")
    return [
        FixedReward(worker, after, sys.maxsize if last is None else last, reward, earned, state == RewardState.PAID)
        for worker, after, last, reward, earned, state in rows
    ]


def preview_visits(
    entrance: Entrance, visits: QuerySet[Visit], label: str, more: Facts | None = None, each: int | None = None
) -> VisitsPreview:
    """Describe an action on these visits. `label` names the sum of their rewards, or of `each` in their place."""
    currency = entrance.batch.project.currency
    amounts = dict(with_amounts(visits).order_by("id").values_list("pk", "amount"))
    total = sum(amounts.values()) if each is None else each * len(amounts)
    facts = {
        "Visits": len(amounts),
        label: format_money(total, currency),
        **(more or {}),
        "Which visits": list(amounts),
    }
    return VisitsPreview(list(amounts), total, currency, facts)


def preview_settlement(
    entrance: Entrance, visit_ids: Collection[int], paid: bool, amount: int | None = None
) -> VisitsPreview:
    """Describe `record_rewards`, or if not `paid`, `release_rewards`."""
    visits = _to_settle(_chosen_visits(entrance, visit_ids), paid)
    _check_amount(visits, paid, amount)
    more: dict[str, object] = {}
    if not paid:
        open_entries = answers_of_outer_visit().filter(ledger__payout_line=None).values("worker")
        own_sum = Subquery(open_entries.annotate(sum=Sum("ledger__amount")).values("sum"))
        freed = visits.exclude(reward=0).annotate(freed=own_sum).values_list("freed", flat=True)
        more["Earnings that are then owed in payouts"] = format_money(
            sum(filter(None, freed)), entrance.batch.project.currency
        )
    more["Visits under way, which end without a code"] = (
        with_answer_counts(visits).filter(outcome=Outcome.WORKING).exclude(FINISHED).count()
    )
    return preview_visits(entrance, visits, f"Rewards recorded as {'paid' if paid else 'not paid'}", more, amount)


def _check_amount(visits: QuerySet[Visit], paid: bool, amount: int | None) -> None:
    """Refuse unless an amount is given for partly approved visits that are recorded as paid, and for no others."""
    if amount is None:
        if paid and (partly := visits.filter(status=PARTLY_APPROVED).first()):
            raise invalid("amount", f"Prolific paid only a part of the reward of visit {partly.pk}. Say how much.")
    elif not paid or visits.exclude(status=PARTLY_APPROVED).exists():
        raise invalid("amount", "An amount is only for recording partly approved visits as paid.")
    elif amount < 1 or visits.filter(reward__lte=amount).exists():
        raise invalid("amount", "A part of a reward is more than nothing, and less than the reward.")


@transaction.atomic
def record_rewards(
    actor: Staff, entrance: Entrance, visit_ids: Collection[int], etag: str | None = None, amount: int | None = None
) -> int:
    """Record that the marketplace has paid these visits, and return how many were new. It is safe to repeat.

    `amount` is what it paid for each, if they were partly approved. That becomes their reward.
    """
    project = lock_project(entrance.batch.project_id)
    visits = _lock_and_end_visits(entrance, visit_ids, paid=True, etag=etag, amount=amount)
    if not visits:
        return 0
    if entry_ids := _entries_for_rewards(actor, project, [visit for visit in visits if visit.reward != 0]):
        payout = Payout.objects.create(
            project=project, channel=CHANNELS[entrance.kind], currency=project.currency, created_by=actor
        )
        PayoutLine.objects.bulk_create(PayoutLine(entry_id=entry_id, payout=payout) for entry_id in entry_ids)
        mark_paid(actor, payout)
    return _set_state(actor, entrance, visits, RewardState.PAID)


@transaction.atomic
def release_rewards(actor: Staff, entrance: Entrance, visit_ids: Collection[int], etag: str | None = None) -> int:
    """Record that the marketplace will not pay these visits, so that their earnings are owed like any others."""
    visits = _lock_and_end_visits(entrance, visit_ids, paid=False, etag=etag)
    return _set_state(actor, entrance, visits, RewardState.UNPAID)


def settle_rewards(
    actor: Staff, entrance: Entrance, visit_ids: Collection[int], paid: bool, etag: str | None, amount: int | None
) -> int:
    """Do what `preview_settlement` describes."""
    if paid:
        return record_rewards(actor, entrance, visit_ids, etag, amount)
    _check_amount(Visit.objects.none(), paid, amount)
    return release_rewards(actor, entrance, visit_ids, etag)


def visits_to_reprice(entrance: Entrance) -> QuerySet[Visit]:
    return entrance.visits.filter(reward_state=RewardState.PENDING).exclude(reward=entrance.reward)


def preview_repricing(entrance: Entrance) -> VisitsPreview:
    visits = visits_to_reprice(entrance)
    earned = with_amounts(visits).values_list("earned", flat=True)
    after = sum(earned) if entrance.reward is None else entrance.reward * visits.count()
    more = {"Their rewards once corrected": format_money(after, entrance.batch.project.currency)}
    return preview_visits(entrance, visits, "Their rewards", more)


@transaction.atomic
def reprice_visits(actor: Staff, entrance: Entrance, etag: str | None = None) -> int:
    """Give pending visits the entrance's present reward, after a mistyped one has been mended."""
    lock_visits(entrance, entrance.visits.filter(reward_state=RewardState.PENDING))
    entrance.refresh_from_db(fields=["reward"])
    effect = preview_repricing(entrance)
    require_etag(etag, effect.facts)
    changed = entrance.visits.filter(pk__in=effect.visits).update(reward=entrance.reward)
    audit(actor, "reward.reprice", entrance.batch.project, entrance=entrance.pk, reward=entrance.reward, count=changed)
    return changed


def lock_visits(entrance: Entrance, visits: QuerySet[Visit]) -> None:
    """Lock the project and all the visits' workers, in one round and in order, since projects share workers."""
    lock_project(entrance.batch.project_id)
    workers = Worker.objects.filter(pk__in=visits.values("worker")).order_by("id")
    list(workers.select_for_update(no_key=True).values_list("pk"))


def _chosen_visits(entrance: Entrance, visit_ids: Collection[int]) -> QuerySet[Visit]:
    if not 0 < len(visit_ids) <= MAX_VISITS_AT_ONCE:
        raise invalid("visits", f"Choose from 1 to {MAX_VISITS_AT_ONCE} visits.")
    return visits_with_ids(entrance, visit_ids)


def visits_with_ids(entrance: Entrance, visit_ids: Collection[int]) -> QuerySet[Visit]:
    chosen = entrance.visits.filter(pk__in=visit_ids).order_by("id")
    if unknown := set(visit_ids) - set(chosen.values_list("pk", flat=True)):
        raise invalid("visits", f"This entrance has no visit {min(unknown)}. Nothing was changed.")
    return chosen


def _to_settle(chosen: QuerySet[Visit], paid: bool) -> QuerySet[Visit]:
    return chosen.exclude(reward_state=RewardState.PAID) if paid else chosen.filter(reward_state=RewardState.PENDING)


def _lock_and_end_visits(
    entrance: Entrance, visit_ids: Collection[int], paid: bool, etag: str | None, amount: int | None = None
) -> list[Visit]:
    """Lock and return the visits that can take the new state, and end any that is under way."""
    chosen = _chosen_visits(entrance, visit_ids)
    lock_visits(entrance, chosen)
    if etag is not None:
        require_etag(etag, preview_settlement(entrance, visit_ids, paid, amount).facts)
    _check_amount(_to_settle(chosen, paid), paid, amount)
    if amount is not None:
        _to_settle(chosen, paid).update(reward=amount)
    visits = list(_to_settle(chosen, paid))
    for visit in visits:
        if visit.outcome == Outcome.WORKING:
            end_visit_early(visit)
    return visits


def _set_state(actor: Staff, entrance: Entrance, visits: list[Visit], state: RewardState) -> int:
    ids = [visit.pk for visit in visits]
    if ids:
        Visit.objects.filter(pk__in=ids).update(reward_state=state)
        audit(actor, f"reward.{state}", entrance.batch.project, entrance=entrance.pk, visits=ids)
    return len(ids)


def _entries_for_rewards(actor: Staff, project: Project, visits: list[Visit]) -> list[int]:
    """Return the ids of the visits' earnings and repricings, and of new entries that bring each sum to its reward.

    A rejection's correction is left out, so the result is the same whether the review or the reward came first.
    """
    earnings = defaultdict(list)
    rows = LedgerEntry.objects.filter(project=project, worker__in={visit.worker_id for visit in visits})
    fields = ("pk", "worker", "batch", "kind", "answer", "amount", "payout_line")
    for row in rows.values_list(*fields, named=True):
        if row.kind in PRICE_KINDS:
            earnings[row.worker, row.batch].append(row)

    # The worker reads the notes.
    with using_project_language(project):
        top_up_note, carried_note = _("The rest of the task's reward"), _("Carried forward from the task's reward")
    paid: list[int] = []
    in_payout: list[LedgerEntry] = []
    carried: dict[Visit, LedgerEntry] = {}
    for visit in visits:
        assert visit.last_answer is not None
        earned = covered = 0
        for earning in earnings[visit.worker_id, visit.batch_id]:
            if visit.after_answer < earning.answer <= visit.last_answer:
                earned += earning.amount
                if earning.amount and earning.payout_line is None:
                    covered += earning.amount
                    paid.append(earning.pk)
        shared: dict[str, Any] = {"project": project, "currency": project.currency, "created_by": actor}
        shared |= {"worker_id": visit.worker_id, "batch_id": visit.batch_id}
        reward = earned if visit.reward is None else visit.reward
        top_up = max(reward - earned, 0)
        if top_up:
            in_payout.append(LedgerEntry(kind=EntryKind.BONUS, amount=top_up, note=top_up_note, **shared))
        # An entry cannot be split, so a pair that sums to nothing moves the difference out of the payout. It is still
        # owed if the earnings exceed the reward, and is an advance if another payout has already paid them.
        if rest := covered + top_up - reward:
            in_payout.append(LedgerEntry(kind=EntryKind.CORRECTION, amount=-rest, note=carried_note, **shared))
            carried[visit] = LedgerEntry(kind=EntryKind.CORRECTION, amount=rest, note=carried_note, **shared)
    LedgerEntry.objects.bulk_create([*in_payout, *carried.values()])
    for visit, entry in carried.items():
        visit.carried = entry
    Visit.objects.bulk_update(carried, ["carried"])
    return paid + [entry.pk for entry in in_payout]
