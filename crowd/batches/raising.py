"""Raising the answers per item of a batch that already has items."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from crowd.batches.chains import most_answers_from_an_item
from crowd.batches.progress import progress_of
from crowd.batches.selection import Selection, add_missing_slots
from crowd.dashboard.finish_estimate import WorkerShortage, remaining_answers_of, shortage_on_opening
from crowd.merging import MergingKind
from crowd.models import LIVE_STATES, Batch, BatchItem
from formats.money import format_money
from jobs.actions import enqueue
from jobs.context import JobContext, Progress, no_progress
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import invalid
from projects.etags import Facts
from projects.models import Staff

# This many slots are added in one transaction, so that a worker's submit never waits long for SQLite's write lock.
_SLOTS_AT_ONCE = 5000


@dataclass(frozen=True)
class RaisingPreview:
    """What more answers per item would ask for. Amounts are in minor units."""

    batch: Batch
    answers_per_item: int
    items: int
    # For the items that it holds.
    answers: int
    # For items that are yet to reach it, and in the batches that follow it.
    later_answers: int
    later_cost: int
    shortage: WorkerShortage | None

    @property
    def cost(self) -> int:
        return self.answers * self.batch.rate

    def facts(self) -> Facts:
        currency = self.batch.project.currency
        later = {
            "Later answers that this leads to, at most": self.later_answers,
            "Cost of those": format_money(self.later_cost, currency),
        }
        return {
            "Answers per item": f"from {self.batch.answers_per_item} to {self.answers_per_item}",
            "Items": self.items,
            "More answers": self.answers,
            "Cost": format_money(self.cost, currency),
            **(later if self.later_answers else {}),
        }


def require_rise(batch: Batch, answers_per_item: int) -> None:
    if answers_per_item <= batch.answers_per_item:
        raise invalid(
            "answers_per_item",
            f"This can only rise, from {batch.answers_per_item}, once the batch has items. To ask for fewer, close it "
            "and start a new batch.",
        )


def preview_raising(batch: Batch, answers_per_item: int) -> RaisingPreview:
    require_rise(batch, answers_per_item)
    raised, progress = copy(batch), progress_of(batch)
    raised.answers_per_item = answers_per_item
    raised.clean_fields(exclude=[field.name for field in Batch._meta.fields if field.name != "answers_per_item"])
    answers = Selection(raised).count_missing_slots()
    answers += batch.task_kind.gold_answers(batch, answers)
    before, after = remaining_answers_of(batch, progress), remaining_answers_of(raised, progress)
    later = after.upstream + after.later - before.upstream - before.later
    following, following_cost = _count_in_followers(batch, answers + later)
    return RaisingPreview(
        batch,
        answers_per_item,
        batch.items.filter(withdrawn=False).count(),
        answers,
        later + following,
        later * batch.rate + following_cost,
        shortage_on_opening(raised, answers),
    )


def _count_in_followers(batch: Batch, answers: int) -> tuple[int, int]:
    """Return how many answers the live followers would ask for to this many more of the batch's, and their cost."""
    if isinstance(batch.task_kind, MergingKind):
        return 0, 0
    count = cost = 0
    for follower in batch.followers.filter(state__in=LIVE_STATES):
        room = Selection(follower).room()
        own = (answers if room is None else min(answers, room)) * most_answers_from_an_item(follower)
        further, further_cost = _count_in_followers(follower, own)
        count, cost = count + own + further, cost + own * follower.rate + further_cost
    return count, cost


def start_raising(actor: Staff, batch: Batch) -> None:
    """Add the slots for a batch's new answers per item, by a job if they are many. Needs the project's lock."""
    if batch.items.count() * batch.answers_per_item > _SLOTS_AT_ONCE:
        enqueue(actor, batch.project, RAISE_ANSWERS, f"Ask for more answers in “{batch.name}”", batch=batch.pk)
    else:
        fill_missing_slots(batch, no_progress, transaction.atomic)


def fill_missing_slots(batch: Batch, progress: Progress, commit: Callable[[], AbstractContextManager[None]]) -> int:
    """Give all of the batch's items the slots that they lack, and return how many. It is safe to repeat."""
    held = BatchItem.objects.filter(batch=batch).order_by("item").values_list("item", flat=True)
    total, done, added, last_id = held.count(), 0, 0, 0
    while item_ids := list(held.filter(item__gt=last_id)[: _SLOTS_AT_ONCE // max(batch.answers_per_item, 5)]):
        progress(done / max(total, done, 1), f"Asked for {added:,} more answers")
        with commit():
            lock_project(batch.project_id)
            if not Batch.objects.filter(pk=batch.pk).exists():
                break
            added += add_missing_slots(batch.pk, item_ids)
        done, last_id = done + len(item_ids), item_ids[-1]
    return added


def _run_raising(context: JobContext) -> dict[str, Any]:
    batch = Batch.objects.filter(pk=context.job.parameters["batch"]).first()
    return {"answers_added": fill_missing_slots(batch, context.progress, context.commit) if batch else 0}


RAISE_ANSWERS = JobType("raise_answers", _run_raising)
