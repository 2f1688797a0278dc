"""Whether and when a batch will finish: the answers that remain, any shortage of workers, and the recent pace."""

import math
from collections import Counter, defaultdict
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import islice

from django.db.models import Count, F, Q
from django.utils import timezone

from crowd.access import blocked_in, invited_to
from crowd.batches.chain_cost import ItemsByDepth, NewItems, grown_from, new_items_of, own_turns, passed_on
from crowd.batches.chains import TurnSelection, first_turn, last_turn
from crowd.batches.experiments import arms_of
from crowd.batches.progress import BatchProgress, progress_of
from crowd.batches.selection import Selection
from crowd.dashboard.answer_stats import count_since
from crowd.kinds import JudgingKind
from crowd.marketplace import marketplace
from crowd.merging import MergingKind
from crowd.models import (
    Answer,
    Batch,
    BatchState,
    EarlierTurn,
    Item,
    Lease,
    LeaseState,
    OnboardingResult,
    SlotCount,
    SlotState,
    Worker,
    WorkerState,
)
from crowd.models.onboarding import CHECK_ATTEMPTS
from crowd.review.usable import AWAITING_REVIEW
from crowd.work.assignment import in_another_arm
from formats.plurals import pluralise

MIN_ANSWERS_FOR_PACE = 5
# A pace is trusted for this many times the span that it was measured over: a busy hour says little about next week.
MAX_EXTRAPOLATION = 3
HORIZON = timedelta(days=3650)

# Slots that nobody can take gather at the head of the queue, so its first ones tell of the rest.
_SLOTS_TO_SAMPLE = 200
_WEEK, _DAY, _HOUR = timedelta(weeks=1), timedelta(days=1), timedelta(hours=1)


@dataclass(frozen=True)
class RemainingAnswers:
    # The open, leased and scheduled slots, or for a draft, those that opening it would make.
    slots: int
    # The answers for items that a followed batch has yet to yield, if all of them turn out usable.
    upstream: int
    # The answers that the batch may get by continuing those of its slots.
    later: int = 0
    # The most that it may pay for besides: on gold items, and on items whose answers disagree.
    besides: int = 0

    @property
    def answers(self) -> int:
        return self.slots + self.upstream + self.later


def remaining_answers_of(batch: Batch, progress: BatchProgress, new: NewItems | None = None) -> RemainingAnswers:
    """Count the answers that the batch still wants. `new` spares counting again what opening a draft takes."""
    if batch.state == BatchState.CLOSED:
        return RemainingAnswers(progress.leased, 0)
    new, upstream, later = _items_ahead(batch, new)
    slots = progress.wanted - progress.answered + new.answers
    spare = spare_in_reach(batch, progress.wanted - progress.answered)
    besides = spare + batch.task_kind.gold_answers(batch, slots + spare)
    per_item = batch.answers_per_item
    return RemainingAnswers(slots, upstream.total() * per_item, later.total() * per_item, besides)


def spare_in_reach(batch: Batch, pending: int) -> int:
    """Return at most how many spare slots may yet be offered, given how many slots await an answer."""
    if not pending or not (first := batch.task_kind.first_answers(batch)):
        return 0
    spare = SlotCount.objects.filter(batch=batch.pk, state=SlotState.SPARE).total()
    return min(spare, pending * (batch.answers_per_item - first))


def _items_ahead(batch: Batch, new: NewItems | None = None) -> tuple[NewItems, ItemsByDepth, ItemsByDepth]:
    """Count the items that a batch is yet to get: by opening, from the batch that it follows, and from its own."""
    selection = TurnSelection(batch)
    new = (new or new_items_of(selection)) if batch.state == BatchState.DRAFT else NewItems(Counter(), 0, 0)
    upstream = Counter[int]()
    if batch.follows is not None and batch.follows.kind != batch.kind:
        upstream[0] = _count_items_to_come(batch.follows)
    elif batch.follows is not None:
        upstream = passed_on(selection, batch.follows, _all_items_ahead(batch.follows))
    elif isinstance(kind := batch.task_kind, JudgingKind):
        upstream = +Counter({0: kind.count_to_come(batch)})
    if upstream and (room := selection.room()) is not None:
        # The shallowest turns are kept, since they grow the most.
        room = max(room - new.starts, 0)
        for depth in sorted(upstream):
            upstream[depth] = min(upstream[depth], room)
            room -= upstream[depth]
    return new, upstream + grown_from(selection, upstream), own_turns(selection, new.items)


def _all_items_ahead(batch: Batch) -> ItemsByDepth:
    if batch.state == BatchState.CLOSED:
        return Counter()
    new, upstream, later = _items_ahead(batch)
    return new.items + upstream + later


def _count_items_to_come(source: Batch) -> int:
    """Count the items that a followed batch has yet to yield.

    That is one for each answer still to come or to be passed on, or one for each item if its kind merges answers.
    """
    to_come = remaining_answers_of(source, progress_of(source)).answers
    held = Answer.objects.filter(AWAITING_REVIEW, batch=source)
    # Adding 0 keeps SQLite to the short index of unscreened answers, and off the batch's.
    fresh = Answer.objects.alias(holder=F("batch") + 0).filter(
        project=source.project_id, screened=False, holder=source.pk, hold=""
    )
    if not isinstance(source.task_kind, MergingKind):
        return to_come + held.count() + fresh.count()
    states = [SlotState.LEASED]
    if source.state != BatchState.CLOSED:
        states += [SlotState.OPEN, SlotState.SCHEDULED]
    slots = source.slots.filter(state__in=states)
    begun = source.items.filter(
        Q(pk__in=slots.values("item")) | Q(pk__in=held.values("item")) | Q(pk__in=fresh.values("item"))
    )
    merged = Item.objects.filter(source__batch=source, withdrawn=False).values("source__item")
    return begun.exclude(pk__in=merged).count() + max(to_come - slots.count(), 0) // source.answers_per_item


@dataclass(frozen=True)
class WorkerShortage:
    workers: int
    cause: str

    def describe(self) -> str:
        if not self.workers:
            return "No worker can work on it yet."
        return f"It admits {pluralise(self.workers, 'worker')}, but {self.cause}."


def worker_shortage_of(batch: Batch, progress: BatchProgress, remaining: RemainingAnswers) -> WorkerShortage | None:
    """Return why the batch cannot finish without more workers, or None if nothing shows that."""
    wanted = remaining.answers - progress.leased
    if batch.state == BatchState.CLOSED or wanted <= 0:
        return None
    if _admits_newcomers(batch):
        return None
    workers = _eligible_workers(batch)
    if (remaining.upstream or batch.state == BatchState.DRAFT) and (cause := _why_too_few(batch, len(workers))):
        return WorkerShortage(len(workers), cause)
    if (room := _room_under_cap(batch, workers)) is not None and room < wanted:
        return WorkerShortage(
            len(workers), f"their cap leaves room for {room:,} of the {wanted:,} answers still wanted"
        )
    if _has_stuck_item(batch, progress, workers):
        return WorkerShortage(len(workers), "some items need a worker who has not written, answered or skipped them")
    return None


def shortage_on_opening(batch: Batch, new_answers: int, new: NewItems | None = None) -> WorkerShortage | None:
    """Return why the batch would lack workers if it were open, and asked for this many more answers."""
    progress = progress_of(batch)
    if batch.state == BatchState.DRAFT:
        return worker_shortage_of(batch, progress, remaining_answers_of(batch, progress, new))
    opened = copy(batch)
    opened.state = BatchState.OPEN
    remaining = remaining_answers_of(opened, progress)
    if new_answers and not _admits_newcomers(batch):
        # Those who have answered here may have left since, but their answers stand.
        workers = _eligible_workers(batch) | set(batch.seat_set.filter(answered__gt=0).values_list("worker", flat=True))
        if cause := _why_too_few(batch, len(workers)):
            return WorkerShortage(len(workers), cause)
    return worker_shortage_of(
        opened, progress, RemainingAnswers(remaining.slots + new_answers, remaining.upstream, remaining.later)
    )


def _admits_newcomers(batch: Batch) -> bool:
    return batch.whitelist_id is None and marketplace().admits_newcomers(batch)


def _why_too_few(batch: Batch, workers: int) -> str:
    """Return why this many workers are too few for a new item of the batch, or an empty text."""
    if not workers:
        return "someone must answer"
    # The items of a top-up differ in what they need.
    needed = 1 if batch.selection.get("top_up") else batch.answers_per_item
    earlier_writers = 0 if batch.allow_own_turns else last_turn(batch) - first_turn(batch)
    needed += earlier_writers
    if workers < needed:
        if earlier_writers:
            return f"each dialogue needs {needed}, since nobody writes two of its turns"
        return f"each item needs {needed}"
    if batch.arm != batch.pk:
        return ""
    others = arms_of(batch.project_id, batch.experiment).filter(whitelist=batch.whitelist_id).exclude(pk=batch.pk)
    seats = others.exclude(state=BatchState.CLOSED).annotate(seats=Count("seat"))
    elsewhere = sum(max(other.answers_per_item - other.seats, 0) for other in seats)
    if workers < needed + elsewhere:
        return f"each item needs {needed}, and the other conditions need {pluralise(elsewhere, 'more worker')}"
    return ""


def _eligible_workers(batch: Batch) -> set[int]:
    entered = Q(pk__in=batch.seat_set.filter(entered=True).values("worker"))
    admitted = Q(whitelists=batch.whitelist_id) if batch.whitelist_id else invited_to(batch) | entered
    results = OnboardingResult.objects.filter(onboarding=batch.onboarding_id or 0)
    failed = results.filter(passed=False, attempts__gte=CHECK_ATTEMPTS).values("worker")
    paused = batch.project.participants.filter(paused_at__isnull=False).values("worker")
    workers = Worker.objects.filter(admitted, state=WorkerState.ACTIVE).exclude(pk__in=blocked_in(batch.project_id))
    workers = workers.exclude(pk__in=paused).exclude(pk__in=failed).exclude(in_another_arm(batch))
    return set(workers.values_list("pk", flat=True))


def _room_under_cap(batch: Batch, workers: set[int]) -> int | None:
    if batch.max_answers_per_worker is None:
        return None
    answered = dict(batch.seat_set.values_list("worker", "answered"))
    return sum(max(batch.max_answers_per_worker - answered.get(worker, 0), 0) for worker in workers)


def _has_stuck_item(batch: Batch, progress: BatchProgress, workers: set[int]) -> bool:
    if batch.state == BatchState.DRAFT:
        wanted = dict(islice(Selection(batch).new_items(), _SLOTS_TO_SAMPLE))
    else:
        # Later instalments matter only once nothing is on offer.
        slots = batch.slots.filter(state=SlotState.OPEN if progress.open else SlotState.SCHEDULED).order_by("position")
        wanted = Counter(slots.values_list("item", flat=True)[:_SLOTS_TO_SAMPLE])
    leases = Lease.objects.filter(item__in=list(wanted)).exclude(state=LeaseState.EXPIRED)
    authors = Item.objects.filter(pk__in=list(wanted)).values_list("pk", "author")
    earlier = EarlierTurn.objects.filter(item__in=list(wanted)).values_list("item", "answer__worker")
    barred: dict[int, set[int | None]] = defaultdict(set)
    writers: list[tuple[int, int | None]] = [] if batch.allow_own_turns else [*authors, *earlier]
    if isinstance(kind := batch.task_kind, JudgingKind):
        writers += kind.writers_of(list(wanted))
    for item_id, worker_id in [*leases.values_list("item", "worker"), *writers]:
        barred[item_id].add(worker_id)
    return any(count > len(workers) - len(barred[item_id] & workers) for item_id, count in wanted.items())


class Outlook(StrEnum):
    ESTIMATED = "estimated"
    DONE = "done"
    DRAFT = "draft"
    PAUSED = "paused"
    CLOSED = "closed"
    NO_ITEMS = "no_items"
    WAITING_FOR_INSTALMENT = "waiting_for_instalment"
    WAITING_FOR_ITEMS = "waiting_for_items"
    TOO_FEW_ANSWERS = "too_few_answers"
    TOO_FEW_WORKERS = "too_few_workers"
    STALLED = "stalled"
    TOO_FAR = "too_far"


@dataclass(frozen=True)
class FinishEstimate:
    outlook: Outlook
    at: datetime | None = None
    answers_per_hour: float | None = None
    pace_since: datetime | None = None
    last_instalment_at: datetime | None = None
    idle_since: datetime | None = None


def estimate_finish(
    batch: Batch,
    progress: BatchProgress,
    remaining: RemainingAnswers,
    shortage: WorkerShortage | None,
    first: datetime | None,
    last: datetime | None,
) -> FinishEstimate:
    """Estimate when the batch will be done. `first` and `last` are the times of its first and latest answers."""
    if progress.complete:
        return FinishEstimate(Outlook.DONE, last)
    if batch.state != BatchState.OPEN:
        return FinishEstimate(Outlook(batch.state))
    if shortage:
        return FinishEstimate(Outlook.TOO_FEW_WORKERS)
    now = timezone.now()
    last_instalment_at, last_size = _last_instalment(batch, progress.scheduled + remaining.upstream, now)
    if not progress.open + progress.leased:
        if progress.scheduled:
            return FinishEstimate(Outlook.WAITING_FOR_INSTALMENT, last_instalment_at=last_instalment_at)
        return FinishEstimate(Outlook.WAITING_FOR_ITEMS if progress.expects_more else Outlook.NO_ITEMS)
    idle = now - (last or now)
    stalled = FinishEstimate(Outlook.STALLED, last_instalment_at=last_instalment_at, idle_since=last)
    if idle > _DAY:
        return stalled
    pace = first and _recent_pace(batch, remaining.answers, first, now)
    if not pace:
        return FinishEstimate(Outlook.TOO_FEW_ANSWERS, last_instalment_at=last_instalment_at)
    per_hour, since = pace
    hours = remaining.answers / per_hour
    if last_instalment_at is not None:
        hours = max(hours, (last_instalment_at - now) / _HOUR + last_size / per_hour)
    # The rest would have been done by now, had anyone been working.
    if idle / _HOUR > max(hours, 1):
        return stalled
    if hours >= HORIZON / _HOUR:
        return FinishEstimate(Outlook.TOO_FAR, None, per_hour, since)
    return FinishEstimate(Outlook.ESTIMATED, now + hours * _HOUR, per_hour, since, last_instalment_at)


def _recent_pace(batch: Batch, wanted: int, first: datetime, now: datetime) -> tuple[float, datetime] | None:
    """Return the answers an hour, and since when they were counted.

    The span is the last hour, day or week, whichever is the first to have enough answers to extrapolate from.
    """
    starts = [max(now - span, first) for span in (_HOUR, _DAY, _WEEK)]
    pace = None
    for since, answers in zip(starts, count_since(batch, starts), strict=True):
        if answers >= MIN_ANSWERS_FOR_PACE and now > since:
            pace = answers / ((now - since) / _HOUR), since
            if wanted <= MAX_EXTRAPOLATION * answers:
                break
    return pace


def _last_instalment(batch: Batch, waiting: int, now: datetime) -> tuple[datetime | None, int]:
    """Return the earliest time at which the last instalment can open, and how many slots it has."""
    waiting -= batch.instalment_room * batch.answers_per_item
    if batch.instalment_items is None or waiting <= 0:
        return None, 0
    size = batch.instalment_items * batch.answers_per_item
    before_it = math.ceil(waiting / size) - 1
    wait = timedelta(minutes=min(before_it * batch.instalment_minutes, HORIZON / timedelta(minutes=1)))
    next_at = min(max(batch.next_instalment_at or now, now), now + HORIZON)
    return next_at + wait, waiting - before_it * size
