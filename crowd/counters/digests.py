"""Digests: each worker's stored sums over what their answers in a large batch say, such as their lengths in words.

No SQL could keep these, so a trigger notes only that an answer has changed. A page then adds up that worker's answers
afresh, as it does the answers that are newer than the digest, until the sweep has done so.
"""

import hashlib
import json
import math
import time
from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, Max, Min, OuterRef, QuerySet, Subquery
from django.utils import timezone

from crowd import sql
from crowd.counters.triggers import create_trigger, taking_turns, unless_table_is_busy
from crowd.models import Answer, AnswerBlockCount, Batch, SlotCount, SlotState
from crowd.models.counters import IDS_PER_BLOCK, Digest, DigestChange, Watermark

WorkerSums = dict[int, dict[str, Any]]
AddUp = Callable[[Batch, QuerySet[Answer]], WorkerSums]

# A page adds up this many answers in some tens of milliseconds, so a digest is neither made nor written for fewer.
FEW_ANSWERS = 2000
ANSWERS_AT_ONCE = 20_000
QUIET_AFTER = timedelta(minutes=1)

_ANSWER_COLUMNS = "data, seconds, decided_as, hold, erased, screened, wording"
# Each has a table, an event, the condition under which it matters, and which answers it concerns.
_TRIGGERS = {
    "answer": ("crowd_answer", f"UPDATE OF {_ANSWER_COLUMNS}", "OLD.screened AND OLD.batch_id > 0", "id = OLD.id"),
    "new_hit": ("crowd_filterhit", "INSERT", "TRUE", "id = NEW.answer_id"),
    "old_hit": ("crowd_filterhit", "DELETE", "TRUE", "id = OLD.answer_id"),
    "item": (
        "crowd_item",
        "UPDATE OF withdrawn, removed, on_demand",
        "(OLD.withdrawn, OLD.removed, OLD.on_demand) <> (NEW.withdrawn, NEW.removed, NEW.on_demand)",
        "item_id = OLD.id",
    ),
    "worker": (
        "crowd_worker",
        "UPDATE OF state",
        "(OLD.state = 'withdrawn') <> (NEW.state = 'withdrawn')",
        "worker_id = OLD.id",
    ),
}
WATCHED_TABLES = {table for table, *_ in _TRIGGERS.values()}

_PARTS: dict[str, AddUp] = {}


def register_digest_part(column: str, add_up: AddUp) -> None:
    _PARTS[column] = add_up


def sums_of(batch: Batch, part: str) -> WorkerSums:
    """Return what a part's function gives for all of the batch's answers."""
    # The changes are read first. If the sweep comes between, it is the digest that is newer.
    changes = list(DigestChange.objects.filter(batch=batch.pk).values_list("worker").annotate(Min("answer")))
    digest = Digest.objects.filter(batch=batch.pk, fingerprint=_fingerprint(batch)).only("through", "left_out", part)
    if not (stored := digest.first()):
        return _PARTS[part](batch, batch.answer_set.all())
    stale = _stale_workers(stored, changes)
    sums = _kept_sums(stored, part, stale)
    for answers in (_answers_by(batch, stale, stored.through), _answers_after(batch, stored.through)):
        _add(sums, _PARTS[part](batch, answers))
    return sums


def update_digests(deadline: float) -> None:
    # A digest that is made after this reads its answers later still, and so needs none of these notes.
    unneeded_notes = DigestChange.objects.exclude(batch__in=Digest.objects.values("batch"))
    for unneeded in (Digest.objects.exclude(batch__in=Batch.objects.values("pk")), unneeded_notes):
        if unneeded.exists():
            unneeded.delete()
    for batch in _batches_behind():
        with unless_table_is_busy():
            while time.monotonic() < deadline and _take_step(batch):
                pass


def _batches_behind() -> list[Batch]:
    """Return the large batches whose digests may lack something, in the same few queries however many there are."""
    answered = SlotCount.objects.filter(state=SlotState.ANSWERED).totals_by("batch")
    digests = {one.batch: one for one in Digest.objects.defer(*_PARTS)}
    if not (large := {pk for pk, count in answered.items() if count >= FEW_ANSWERS} | digests.keys()):
        return []
    newest = Subquery(Answer.objects.filter(batch=OuterRef("pk")).order_by("-created_at").values("pk")[:1])
    noted = Exists(DigestChange.objects.filter(batch=OuterRef("pk")))
    batches = Batch.objects.filter(pk__in=large, project__deleting=False).annotate(newest=newest, noted=noted)
    return [
        batch
        for batch in batches.filter(newest__isnull=False)
        if not (one := digests.get(batch.pk))
        or any((batch.noted, one.left_out, batch.newest > one.through, one.fingerprint != _fingerprint(batch)))
    ]


def forget_digests() -> None:
    sql.execute("DELETE FROM counter_digests")


def find_wrong_digests() -> list[int]:
    """Return the ids of the batches whose digests differ from their answers."""
    batches = Batch.objects.filter(pk__in=Digest.objects.values("batch"), project__deleting=False).order_by("pk")
    return [batch.pk for batch in batches if _is_wrong(batch)]


def _is_wrong(batch: Batch) -> bool:
    if not (digest := Digest.objects.filter(batch=batch.pk, fingerprint=_fingerprint(batch)).first()):
        return False
    differing = set()
    for part, add_up in _PARTS.items():
        stored, found = _kept_sums(digest, part, ()), add_up(batch, batch.answer_set.filter(pk__lte=digest.through))
        for worker in stored.keys() | found.keys():
            one, other = stored.get(worker, {}), found.get(worker, {})
            # Sums of floats depend a little on their order.
            if one.keys() != other.keys() or not all(math.isclose(one[key], other[key], abs_tol=1e-6) for key in one):
                differing.add(worker)
    # A change that came meanwhile has left a note, unless the sweep has written the digest since.
    changes = DigestChange.objects.filter(batch=batch.pk).values_list("worker", "answer")
    differing -= _stale_workers(digest, list(changes))
    return bool(differing) and Digest.objects.filter(pk=digest.pk, version=digest.version).exists()


def _fingerprint(batch: Batch) -> str:
    return hashlib.sha256(json.dumps(batch.questions, sort_keys=True).encode()).hexdigest()


def _stale_workers(digest: Digest, changes: Collection[tuple[int, int]]) -> set[int]:
    return {*digest.left_out, *(worker for worker, answer in changes if answer <= digest.through)}


def _kept_sums(digest: Digest, part: str, stale: Collection[int]) -> WorkerSums:
    return {int(worker): sums for worker, sums in getattr(digest, part).items() if int(worker) not in stale}


def _add(sums: WorkerSums, more: Mapping[int, Mapping[str, Any]]) -> None:
    for worker, values in more.items():
        own = sums.setdefault(worker, {})
        for key, value in values.items():
            own[key] = own.get(key, 0) + value


def _answers_by(batch: Batch, workers: Collection[int], through: int) -> QuerySet[Answer]:
    answers = Answer.objects.alias(holder=sql.unindexed("batch"), number=sql.unindexed("id"))
    return answers.filter(worker__in=workers, holder=batch.pk, number__lte=through)


def _answers_after(batch: Batch, after: int) -> QuerySet[Answer]:
    """Return the batch's answers above an id, as a range that ends where they do, so that no other is read."""
    blocks = AnswerBlockCount.objects.filter(project=batch.project_id, batch=batch.pk)
    if (last_block := blocks.aggregate(last=Max("block"))["last"]) is None:
        return Answer.objects.none()
    ids = {"pk__gt": after, "pk__lt": (last_block + 1) * IDS_PER_BLOCK}
    return Answer.objects.alias(holder=sql.unindexed("batch")).filter(holder=batch.pk, **ids)


def _take_step(batch: Batch) -> bool:
    """Add up some stale workers' answers, or else some new answers. Return whether there were any."""
    digests = Digest.objects.filter(batch=batch.pk).defer(*_PARTS)
    if not (digest := digests.first()) or digest.fingerprint != _fingerprint(batch):
        if not _is_wanted_now(batch):
            return False
        digest = _start_digest(batch)
    # The notes are read before the answers, so that each one that is deleted below has been taken into account.
    notes = list(DigestChange.objects.filter(batch=batch.pk).values_list("pk", "worker", "answer"))
    stale = _stale_workers(digest, [(worker, answer) for _, worker, answer in notes])
    through, left_out = digest.through, set(stale)
    if chosen := _some_of(batch, stale, through):
        left_out -= chosen
        answers = _answers_by(batch, chosen, through)
    elif not stale and (through := _next_through(batch, digest.through)) > digest.through:
        answers = _answers_after(batch, digest.through).filter(pk__lte=through)
    else:
        return False
    if not (digest := Digest.objects.filter(pk=digest.pk, version=digest.version).first()):
        return False
    parts = {part: _kept_sums(digest, part, stale) for part in _PARTS}
    for part, sums in parts.items():
        _add(sums, _PARTS[part](batch, answers))
    with transaction.atomic():
        unchanged = Digest.objects.filter(pk=digest.pk, version=digest.version)
        if unchanged.update(version=F("version") + 1, through=through, left_out=sorted(left_out), **parts):
            DigestChange.objects.filter(pk__in=sql.listed([pk for pk, *_ in notes])).delete()
    return True


def _create_triggers() -> None:
    note = "INSERT INTO counter_digest_changes (batch, worker, answer) SELECT batch_id, worker_id, id FROM crowd_answer"
    for name, (table, event, condition, answers) in _TRIGGERS.items():
        with taking_turns():
            statement = f"{note} WHERE {answers} AND batch_id + 0 > 0 AND worker_id + 0 > 0"
            create_trigger(f"counter_digests_{name}", table, event, condition, statement)


def _start_digest(batch: Batch) -> Digest:
    # All digests share the triggers, and making one holds up its table's writers.
    if not Digest.objects.exists():
        _create_triggers()
    with transaction.atomic():
        Digest.objects.filter(batch=batch.pk).exclude(fingerprint=_fingerprint(batch)).delete()
        return Digest.objects.get_or_create(batch=batch.pk, defaults={"fingerprint": _fingerprint(batch)})[0]


def _some_of(batch: Batch, workers: set[int], through: int) -> set[int]:
    """Choose stale workers for one step. One with an answer to be screened again waits, as that leaves no note."""
    if not workers:
        return set()
    waiting = Answer.objects.filter(project=batch.project_id, screened=False, pk__lte=through)
    answered, chosen, size = dict(batch.seat_set.values_list("worker", "answered")), set(), 0
    for worker in workers - set(waiting.values_list("worker", flat=True)):
        if size < ANSWERS_AT_ONCE:
            chosen.add(worker)
            size += answered.get(worker, 0)
    return chosen


def _is_quiet(batch: Batch) -> bool:
    return not batch.answer_set.filter(created_at__gt=timezone.now() - QUIET_AFTER).exists()


def _is_wanted_now(batch: Batch) -> bool:
    """Return whether to work on a digest. One that no dashboard leads to leaves the processor to a crowd at work."""
    return bool(batch.arm or batch.wording) or _is_quiet(batch)


def _next_through(batch: Batch, through: int) -> int:
    """Return up to which id the digest should reach next. No answer below it is unscreened or yet to be committed."""
    if not _is_wanted_now(batch):
        return through
    # A submit draws its id in the statement that stores it, so none comes in below the watermark.
    watermark = Watermark.objects.filter(source="crowd_answer").values_list("through", flat=True).first() or 0
    unscreened = Answer.objects.filter(project=batch.project_id, screened=False).aggregate(first=Min("pk"))["first"]
    settled = _answers_after(batch, through).filter(pk__lte=min(watermark, (unscreened or watermark + 1) - 1))
    ids = list(settled.order_by("pk").values_list("pk", flat=True)[:ANSWERS_AT_ONCE])
    return ids[-1] if len(ids) >= FEW_ANSWERS or (ids and _is_quiet(batch)) else through
