"""Gold items, whose right judgment is known: mixing them into each judge's work, and listing them.

No queue holds them. A claim makes a slot when its judge is due one, so every judge can get each of them, however late
they come, and none keeps a batch from finishing.
"""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet, Sum

from crowd import sql
from crowd.batches.progress import progress_of
from crowd.dashboard.finish_estimate import remaining_answers_of, spare_in_reach
from crowd.models import Answer, Batch, Item, Lease, Seat, Slot, SlotState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from crowd.work.worker_status import SLOT_SUITS_WORKER, WorkerStatus
from formats.money import format_money
from jobs.deletion import delete_with_dependents
from judgment.consensus import (
    GOLD_IN_USE,
    is_doubted,
    misses,
    note_items,
    still_asked,
)
from judgment.models import Gold, GoldPlan
from projects.actions import lock_project
from projects.etags import Facts, require_etag, shown_facts
from projects.models import Staff, audit

DEFAULT_EVERY = 10
EVERY_BOUNDS: dict[str, Any] = {"min_value": 2, "max_value": 100}
MAX_ADDED_AT_ONCE, MAX_GOLD = 100, 500

# A judge who had judged the same answer in another item would know that one of the two is a test.
_UNSEEN_GOLD = f"""
    SELECT s.item_id FROM judgment_judgeditem s WHERE s.batch_id = %(batch)s AND s.is_gold AND {SLOT_SUITS_WORKER}
    AND (
        SELECT MAX((SELECT 1 FROM crowd_lease l WHERE l.item_id = other.judged_id AND l.worker_id = %(worker)s))
        FROM judgment_shownanswer own JOIN judgment_shownanswer other ON other.answer_id = own.answer_id
        WHERE own.judged_id = s.item_id AND own.role = 'judged' AND other.role = 'judged'
            AND other.judged_id <> s.item_id
    ) IS NULL
"""


def gold_in_use(batch_id: int) -> QuerySet[Gold]:
    return Gold.objects.filter(GOLD_IN_USE, judged__batch=batch_id, judged__is_gold=True)


def gold_every(batch: Batch) -> int:
    return GoldPlan.objects.filter(batch=batch.pk).values_list("every", flat=True).first() or DEFAULT_EVERY


def most_gold_answers(batch: Batch, answers: int) -> int:
    """Return at most how many judgments of gold the batch pays for on top of this many others."""
    return _gold_among(answers, gold_every(batch)) if answers and gold_in_use(batch.pk or 0).exists() else 0


def _gold_among(answers: int, every: int) -> int:
    return -(-answers // (every - 1))


def _count_answered(batch_id: int) -> int:
    return int(Seat.objects.filter(batch=batch_id).aggregate(total=Sum("answered", default=0))["total"])


def take_gold_slot(status: WorkerStatus, has_work: Callable[[], bool], condition: str) -> tuple[int, int] | None:
    """Lease a slot of a gold item if the judge is due one, and return its id and the item's."""
    plans = GoldPlan.objects.filter(batch=status.batch_id)
    # Gold alone is never offered, since it would pay for tests of nothing.
    if (plan := plans.first()) is None or not _is_due(plan, status) or not has_work():
        return None
    plan = plans.select_related("batch").select_for_update(no_key=True, of=["self"]).get()
    unseen = {pk for (pk,) in sql.fetch_all(_UNSEEN_GOLD + condition, batch=status.batch_id, worker=status.worker_id)}
    expected = gold_in_use(status.batch_id).filter(pk__in=unseen).values_list("pk", "expected")
    if not (item_ids := [pk for pk, passing in expected if not passing or still_asked(plan.batch, passing)]):
        return None
    # A slot that someone skipped or left is already counted.
    for slot_id, item_id in Slot.objects.filter(item__in=item_ids, state=SlotState.SPARE).values_list("pk", "item")[:1]:
        if Slot.objects.filter(pk=slot_id, state=SlotState.SPARE).update(state=SlotState.LEASED):
            return slot_id, item_id
    # Many judges who each leave after a few items could otherwise take more gold than was costed.
    if plan.given * plan.every > _count_answered(status.batch_id) - plan.answered_before:
        return None
    plans.update(given=plan.given + 1)
    slot = Slot.objects.create(batch=plan.batch, item_id=secrets.choice(item_ids), position=0, state=SlotState.LEASED)
    return slot.pk, slot.item_id


def _is_due(plan: GoldPlan, status: WorkerStatus) -> bool:
    """Return whether the judge has reached the secret place of gold in their present run of items, and has had none."""
    run, place = divmod(status.answered, plan.every)
    drawn = hashlib.blake2b(f"{status.worker_id} {run}".encode(), key=plan.secret.bytes, digest_size=8).digest()
    if place < int.from_bytes(drawn) % plan.every:
        return False
    own = Answer.objects.alias(holder=sql.unindexed("batch")).filter(worker=status.worker_id, holder=status.batch_id)
    return not any(own.order_by("-id").values_list("item__on_demand", flat=True)[:place])


@dataclass(frozen=True)
class GoldRecord:
    """A gold item, with how its judges have done."""

    gold: Gold
    judgments: int
    missed: int
    # Why it tests nobody at present, if so.
    problem: str


def listed_gold(batch: Batch) -> QuerySet[Gold]:
    listed = Gold.objects.filter(judged__batch=batch, judged__is_gold=True, retired=False, judged__item__erased=False)
    return listed.select_related("judged__item", "source").order_by("-pk")


def gold_records(batch: Batch, rows: Collection[Gold]) -> list[GoldRecord]:
    by_item, judged, missed = {gold.pk: gold for gold in rows}, Counter[int](), Counter[int]()
    expected = {gold.pk: still_asked(batch, gold.expected) for gold in rows}
    judgments = Answer.objects.filter(item__in=by_item).values_list("item", "data", *USABILITY_COLUMNS)
    for item_id, data, *usability in judgments.iterator():
        if why_unusable(usability) in (None, "awaiting_review"):
            judged[item_id] += 1
            missed[item_id] += bool(misses(data, by_item[item_id].judged.right, expected[item_id]))
    records = []
    for pk, gold in by_item.items():
        has_new_verdict = gold.source is not None and gold.source.decided_as != gold.verdict
        problems = {
            "What it shows is out of use, so it is not offered.": gold.judged.item.withdrawn,
            "Its answer's verdict has changed, so it is not offered.": has_new_verdict,
            "The questions that it tests have changed, so it is not offered.": gold.expected and not expected[pk],
            "Most judges miss it, so it counts against nobody.": is_doubted(judged[pk], missed[pk]),
        }
        problem = next((sentence for sentence, applies in problems.items() if applies), "")
        records.append(GoldRecord(gold, judged[pk], missed[pk], problem))
    return records


def gold_summary(batch: Batch) -> dict[str, int]:
    records = gold_records(batch, list(listed_gold(batch)))
    counts = {"judgments": sum(one.judgments for one in records), "missed": sum(one.missed for one in records)}
    return {"items": len(records), "every": gold_every(batch), **counts}


def cost_facts(batch: Batch, every: int) -> Facts:
    progress = progress_of(batch)
    others = remaining_answers_of(batch, progress).slots + spare_in_reach(batch, progress.wanted - progress.answered)
    most = _gold_among(others, every)
    return {
        "A judge gets gold": f"once in every {every} items",
        "Paid judgments of gold still to come, at most": most,
        "Their cost": format_money(most * batch.rate, batch.project.currency),
    }


def guarded_facts(facts: Facts, batch: Batch, every: int) -> Facts:
    """Put the cost's terms in its place, since the cost itself falls with each judgment that arrives."""
    terms = [every, batch.rate, batch.answers_per_item, gold_every(batch)]
    return {**facts, "The batch’s pay, size and share of gold": terms}


@dataclass(frozen=True)
class GoldPreview:
    # What an admin is shown, and the part of it that the etag stands for.
    shown: Facts
    guarded: Facts

    @property
    def readable(self) -> Facts:
        return shown_facts(self.shown)


def preview_frequency(batch: Batch, every: int) -> GoldPreview:
    return GoldPreview(cost_facts(batch, every), guarded_facts({}, batch, every))


@transaction.atomic
def set_frequency(actor: Staff, batch: Batch, every: int, etag: str | None = None) -> None:
    lock_project(batch.project_id)
    batch.refresh_from_db()
    require_etag(etag, guarded_facts({}, batch, every))
    restart_plan(batch, every)
    audit(actor, "gold.frequency", batch.project, batch=batch.pk, every=every)


def restart_plan(batch: Batch, every: int) -> None:
    counts = {"every": every, "given": 0, "answered_before": _count_answered(batch.pk)}
    GoldPlan.objects.update_or_create(batch=batch, defaults=counts)


@transaction.atomic
def retire_gold(actor: Staff, batch: Batch, item_id: int) -> None:
    """Stop offering a gold item, and forgive those who missed it. Their pay stands. It is safe to repeat."""
    lock_project(batch.project_id)
    # A claim holds this lock while it takes a gold item.
    list(GoldPlan.objects.filter(batch=batch).select_for_update(no_key=True))
    if not Gold.objects.filter(pk=item_id, judged__batch=batch, retired=False).update(retired=True):
        return
    audit(actor, "gold.retire", batch.project, batch=batch.pk, item=item_id)
    if Lease.objects.filter(item=item_id).exists():
        note_items(batch.pk, [item_id])
    else:
        delete_with_dependents(Item.objects.get(pk=item_id))
