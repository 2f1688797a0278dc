"""Opening, pausing, closing and archiving a batch. Opening is a job, which first gives it its items."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from crowd.batches.chain_cost import NewItems, grown_from, new_items_of, own_turns
from crowd.batches.chains import TurnSelection
from crowd.batches.editing import batch_facts
from crowd.batches.progress import BatchProgress, count_items, progress_of
from crowd.batches.raising import fill_missing_slots
from crowd.batches.selection import Selection
from crowd.batches.slots import lock_batch, release_instalment
from crowd.dashboard.finish_estimate import remaining_answers_of, shortage_on_opening, spare_in_reach
from crowd.imports.bulk_insert import analyze_tables
from crowd.kinds import JudgingKind
from crowd.marketplace import marketplace
from crowd.merging import MergingKind, merge_unfinished_items
from crowd.models import LIVE_STATES, Batch, BatchState
from crowd.work.screening import CHUNK, screen_new_answers
from jobs.actions import end_job, enqueue
from jobs.context import JobContext, JobFailed, Progress
from jobs.deletion import (
    name_some,
)
from jobs.files import chunked
from jobs.models import UNFINISHED, Job, JobState
from jobs.registry import JobType
from projects.actions import lock_project
from projects.errors import Conflict
from projects.etags import Facts, require_etag
from projects.models import Staff, audit


@dataclass(frozen=True)
class OpeningPreview:
    batch: Batch
    held: int
    new: NewItems
    # The batch's own slots that would be offered again, after a pause or a closing.
    resumed: int
    # The slots that it would make: for the free items, and any that its own items lack.
    new_slots: int
    # Items that it would choose from, but which do not suit its kind or options.
    unsuitable: int
    # Why it would have no items, if so.
    why_empty: str
    # The most that it would collect by continuing those answers, to the ends of their dialogues.
    later_answers: int

    @property
    def free(self) -> int:
        return self.new.items.total()

    @property
    def items(self) -> int:
        return self.held + self.free

    @property
    def answers(self) -> int:
        return self.new_slots + self.resumed + self.later_answers + self.gold_answers

    @cached_property
    def gold_answers(self) -> int:
        return self.batch.task_kind.gold_answers(self.batch, self.new_slots + self.resumed)

    @property
    def cost(self) -> int:
        return self.answers * self.batch.rate

    @cached_property
    def upstream_answers(self) -> int:
        """Count the answers for the items that other batches have yet to yield to it, if all are usable."""
        if self.batch.follows_id is None and not self.batch.judge:
            return 0
        return remaining_answers_of(_as_opened(self.batch), BatchProgress(), self.new).upstream

    @property
    def upstream_cost(self) -> int:
        return self.upstream_answers * self.batch.rate

    @cached_property
    def missing(self) -> dict[str, str]:
        """Return a sentence for each of consent, rate and workers that the batch lacks. None keeps it from opening."""
        batch, missing = self.batch, {}
        if not batch.project.consent_texts.exists():
            missing["consent"] = "The project has no consent text, so workers are not asked to agree to anything."
        if not batch.rate:
            missing["rate"] = "The batch has no rate, so an answer earns nothing."
        if shortage := shortage_on_opening(batch, self.new_slots, self.new):
            missing["workers"] = shortage.describe()
        return missing


def preview_opening(batch: Batch) -> OpeningPreview:
    selection, held = TurnSelection(batch), count_items(batch)
    waiting = progress_of(batch) if batch.state in (BatchState.PAUSED, BatchState.CLOSED) else BatchProgress()
    resumed = waiting.open + waiting.scheduled
    new = new_items_of(selection)
    free, new_slots = new.items.total(), new.answers + selection.count_missing_slots()
    if batch.state == BatchState.OPEN:
        later = grown_from(selection, new.items)
    else:
        later = own_turns(TurnSelection(_as_opened(batch)), new.items)
    why_empty = "" if held + free else _why_empty(selection)
    return OpeningPreview(
        batch,
        held,
        new,
        resumed + spare_in_reach(batch, resumed),
        new_slots,
        selection.count_ineligible(),
        why_empty,
        later.total() * batch.answers_per_item,
    )


def _as_opened(batch: Batch) -> Batch:
    opened = copy(batch)
    if opened.state == BatchState.CLOSED:
        opened.state = BatchState.OPEN
    return opened


def _why_empty(selection: Selection) -> str:
    """Return why a batch has no items, unless it only waits for those of the batch that it follows."""
    batch = selection.batch
    if batch.follows_imported:
        return "No imported response that it chooses is usable, free and has words to respond to. Import some."
    is_waiting = batch.follows_id and not selection.candidates().exists()
    return "" if is_waiting else selection.why_nothing_matches()


def opening_facts(batch: Batch) -> Facts:
    """List the settings and the state, so that a stale tab cannot reopen what was since paused or closed."""
    return {**batch_facts(batch), "State": batch.state}


@transaction.atomic
def open_batch(actor: Staff, batch: Batch, items: int | None = None, etag: str | None = None) -> Job:
    """Start the job that takes free items and then opens the batch. On an open batch, it takes what is new.

    With `items`, it stops once the batch holds that many, so that an import made meanwhile costs nothing unseen.
    """
    batch = lock_batch(batch.pk)
    if reason := why_archived(batch):
        raise Conflict("archived", reason)
    require_etag(etag, opening_facts(batch))
    if isinstance(kind := batch.task_kind, JudgingKind):
        kind.require_source(batch)
    audit(actor, "batch.open", batch.project, batch=batch.pk)
    return enqueue(actor, batch.project, OPEN_BATCH, f"Open “{batch.name}”", batch=batch.pk, items=items)


@transaction.atomic
def pause_batch(actor: Staff, batch: Batch) -> None:
    cancel_openings(batch)
    if not Batch.objects.filter(pk=batch.pk, state__in=LIVE_STATES).update(state=BatchState.PAUSED):
        raise Conflict("not_open", "Only an open batch can be paused.")
    marketplace().follow_batch(actor, batch)
    audit(actor, "batch.pause", batch.project, batch=batch.pk)


@transaction.atomic
def close_batch(actor: Staff, batch: Batch) -> None:
    """Close the batch. Workers may finish the item in hand, and unanswered items become free for later batches."""
    cancel_openings(batch)
    _close(batch)
    marketplace().follow_batch(actor, batch)
    audit(actor, "batch.close", batch.project, batch=batch.pk)


def _close(batch: Batch) -> None:
    if isinstance(batch.task_kind, MergingKind):
        lock_project(batch.project_id)
        merge_unfinished_items(batch.pk)
    Batch.objects.filter(pk=batch.pk).update(state=BatchState.CLOSED)


def close_live_batches(batches: QuerySet[Batch]) -> list[Batch]:
    """Close and return those that are open or paused. Needs the project's lock."""
    live = list(batches.filter(state__in=LIVE_STATES).order_by("id"))
    for batch in live:
        _close(batch)
    return live


def closing_facts(batches: QuerySet[Batch]) -> Facts:
    live = list(batches.filter(state__in=LIVE_STATES).order_by("id"))
    return {"Batches that it closes": name_some(live) or "none", "Which batches": [batch.pk for batch in live]}


def why_archived(batch: Batch) -> str:
    """Return why archiving keeps the batch from opening, or an empty text."""
    if batch.project.archived_at:
        return "The project is archived, so it hands out no work. Unarchive it first."
    return "The batch is archived, so it hands out no work. Unarchive it first." if batch.archived_at else ""


def batch_archiving_facts(batch: Batch) -> Facts:
    return {"Name": batch.name, **closing_facts(Batch.objects.filter(pk=batch.pk))}


@transaction.atomic
def archive_batch(actor: Staff, batch: Batch, etag: str | None = None) -> None:
    """Close the batch if it is live, keep it from opening, and take it off the usual lists."""
    lock_project(batch.project_id)
    batch = lock_batch(batch.pk)
    if not batch.archived_at:
        require_etag(etag, batch_archiving_facts(batch))
        row = Batch.objects.filter(pk=batch.pk)
        if close_live_batches(row):
            marketplace().follow_batch(actor, batch)
        row.update(archived_at=timezone.now())
        audit(actor, "batch.archive", batch.project, batch=batch.pk)


@transaction.atomic
def unarchive_batch(actor: Staff, batch: Batch) -> None:
    """Put the batch back on the lists. It stays closed, so nothing is spent until it is opened."""
    if Batch.objects.filter(pk=batch.pk, archived_at__isnull=False).update(archived_at=None):
        audit(actor, "batch.unarchive", batch.project, batch=batch.pk)


def cancel_openings(batch: Batch) -> None:
    """Cancel the batch's unfinished opening jobs, so that none overrides a later pause or closing."""
    pending = batch.project.jobs.filter(type=OPEN_BATCH.name, state__in=UNFINISHED, parameters__batch=batch.pk)
    for job in pending.order_by("id"):
        end_job(job, pending.filter(pk=job.pk), JobState.CANCELLED)


def fill_and_open(
    batch: Batch,
    progress: Progress,
    commit: Callable[[], AbstractContextManager[None]] = transaction.atomic,
    items: int | None = None,
) -> dict[str, Any]:
    """Give the batch its free items and open it. With `items`, stop once it holds that many."""
    batch.task_kind.make_items(batch)
    while screen_new_answers(batch.project_id, max_chunks=1) == CHUNK:
        progress(0, "Checking new answers against the filters")
    selection = Selection(batch)
    if selection.may_lack_slots():
        fill_missing_slots(batch, progress, commit)
    # The items are chosen outside any transaction. Each chunk then checks that no other batch has taken them since.
    chosen, added = selection.ordered_ids(), 0
    most = len(chosen) if items is None else max(items - batch.items.count(), 0)
    expected = min(len(chosen), most, selection.limit or most)
    for item_ids in chunked(chosen, CHUNK):
        if added >= most or selection.room() == 0:
            break
        progress(min(added / max(expected, 1), 1), f"Added {added:,} items")
        with commit():
            selection = Selection(_lock_for_opening(batch))
            added += selection.take(item_ids, most - added)
    added += _take_later_turns(batch, progress, commit, items)

    @contextmanager
    def locked_commit() -> Iterator[None]:
        with commit():
            _lock_for_opening(batch)
            yield

    if isinstance(kind := batch.task_kind, JudgingKind):
        added += kind.take_items(batch, progress, locked_commit, items)
    with commit():
        present = _lock_for_opening(batch)
        if batch.follows_id and selection.choice.release is None and selection.room() != 0:
            # What has arrived since is taken under the lock that opens the batch, so that a follower misses no answer.
            selection, seen = Selection(present), set(chosen)
            arrived = [item_id for item_id in selection.unheld_ids() if item_id not in seen]
            for item_ids in chunked(arrived, CHUNK):
                added += selection.take(item_ids, None if items is None else most - added)
        Batch.objects.filter(pk=batch.pk).update(state=BatchState.OPEN)
    if batch.follows_id or batch.max_turns:
        # Screening passes responses on from here. Looking for those that it saw meanwhile is too slow for the lock.
        added += _take_later_turns(batch, progress, commit, items)
    if isinstance(kind, JudgingKind):
        added += kind.take_late_arrivals(batch, locked_commit, items)
    release_instalment(batch.pk)
    if added >= CHUNK:
        analyze_tables("crowd_slot", "crowd_item", "crowd_batchitem")
    return _opening_result(Selection(present), added)


def _take_later_turns(
    batch: Batch, progress: Progress, commit: Callable[[], AbstractContextManager[None]], items: int | None
) -> int:
    """Give the batch the next turn of each response that it continues, and return how many."""
    selection, added = TurnSelection(batch), 0
    turns = selection.all_turns()
    if items is not None:
        turns = selection.within_room(turns, max(items - batch.items.count(), 0))
    for some in chunked(turns, CHUNK):
        progress(added / len(turns), f"Added {added:,} later turns")
        with commit():
            selection = TurnSelection(_lock_for_opening(batch))
            still_free = selection.turns_of({turn.parent for turn in some}, only={turn.answer for turn in some})
            added += selection.take_turns(selection.within_room(still_free))
    return added


def _lock_for_opening(batch: Batch) -> Batch:
    """Take the project's lock, and return the batch as it now is. Fail if it may no longer take what was chosen."""
    lock_project(batch.project_id)
    present = Batch.objects.select_related("project").get(pk=batch.pk)
    if reason := why_archived(present):
        raise JobFailed(reason)
    if (present.selection, present.follows_id, present.judge) != (batch.selection, batch.follows_id, batch.judge):
        raise JobFailed("The batch's choice of items was changed while it was opening. Open it again.")
    return present


def _opening_result(selection: Selection, added: int) -> dict[str, Any]:
    batch = selection.batch
    items, left_out = batch.items.count(), selection.count_ineligible()
    warnings = []
    if left_out:
        items_were = "item was" if left_out == 1 else "items were"
        warnings.append(f"{left_out:,} {items_were} left out: {batch.task_kind.ineligible_because}.")
    if not items and (batch.judge or not selection.count_new()[0]) and (why := _why_empty(selection)):
        warnings.append(f"The batch has no items. {why}")
    return {"items_added": added, "items": items, "items_left_out": left_out, "warnings": warnings}


def _run_opening(context: JobContext) -> dict[str, Any]:
    given = context.job.parameters
    if not (batch := Batch.objects.filter(pk=given["batch"]).first()):
        raise JobFailed("The batch has been deleted.")
    result = fill_and_open(batch, context.progress, context.commit, given.get("items"))
    marketplace().follow_batch(context.job.created_by, batch)
    return result


OPEN_BATCH = JobType("open_batch", _run_opening)
