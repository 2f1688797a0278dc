"""Validating a worker's answer, and storing it with its earning."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from crowd import sql
from crowd.batches.questions import changed_beyond_wording, wordings_of
from crowd.batches.slots import take_slot_of
from crowd.kinds import KINDS, AnswerData, Prepared, TaskKind
from crowd.models import Answer, Batch, Flag, FlagState, Item, LeaseState, Origin, Revision, Worker
from crowd.quality.assistant_voice import check_voice
from crowd.questions import Question, answerable, clean_values
from crowd.work import leases
from crowd.work.eligibility import access_refusal, end_of_day, late_submit_refusal
from crowd.work.leases import LeasedTask, OwnLease
from crowd.work.worker_status import read_worker_status
from formats.text import is_typed_no_response
from projects.errors import Conflict, invalid

MAX_HOLD_LENGTH = 100
HELD_BY_BATCH = "Its batch holds answers for review"
HELD_FOR_VOICE = "It reads like an AI assistant’s text"

_STORE_ANSWER = """
    INSERT INTO crowd_answer
        (project_id, kind, item_id, data, origin, batch_id, worker_id, lease_id, repeat_key, hold, seconds, typed,
        pasted, pastes_blocked, tab_leaves, assistant_voice, wording, screened, created_at)
    VALUES (%(project)s, %(kind)s, %(item)s, %(data)s, %(origin)s, %(batch)s, %(worker)s, %(lease)s, %(repeat_key)s,
        %(hold)s, %(seconds)s, %(typed)s, %(pasted)s, %(pastes_blocked)s, %(tab_leaves)s, %(assistant_voice)s,
        %(wording)s, FALSE, %(now)s)
    RETURNING id
"""

_EARN = """
    INSERT INTO crowd_ledgerentry (project_id, worker_id, kind, amount, currency, batch_id, answer_id, note, created_at)
    VALUES (%(project)s, %(worker)s, 'earning', %(rate)s, %(currency)s, %(batch)s,
        (SELECT id FROM crowd_answer WHERE lease_id = %(lease)s), '', %(now)s)
"""

_FILL_SLOT = "UPDATE crowd_slot SET state = 'answered' WHERE id = %(slot)s"

_END_LEASE = "UPDATE crowd_lease SET state = 'submitted', slot_id = %(slot)s, draft = '' WHERE id = %(lease)s"

_COUNT_IN_SEAT = """
    UPDATE crowd_seat SET answered = answered + %(new)s, seconds = seconds + %(seconds)s, day_ends_at = %(day_ends_at)s,
        day_answers = %(new)s + CASE WHEN day_ends_at > %(now)s THEN day_answers ELSE 0 END,
        day_seconds = %(seconds)s + CASE WHEN day_ends_at > %(now)s THEN day_seconds ELSE 0 END
    WHERE worker_id = %(worker)s AND batch_id = %(batch)s
"""


@dataclass(frozen=True, slots=True)
class TypingCounts:
    """What the worker's page counted. None stands for what it did not."""

    typed: int | None = None
    pasted: int | None = None
    pastes_blocked: int | None = None
    tab_leaves: int | None = None


@dataclass(frozen=True, slots=True)
class Receipt:
    answer_id: int
    batch_id: int
    # The same answer had been submitted before.
    duplicate: bool


def submit(
    worker: Worker, lease_id: int, answer: object, typing: TypingCounts | None = None, wording: int | None = None
) -> Receipt:
    """Check the answer, and only then begin the transaction that stores it: on SQLite that stops every other write.

    `wording` is the version of the questions that the worker saw. By default it is the one that their claim gave.
    """
    with sql.planned_once():
        task = leases.read_own_lease(worker, lease_id)
    kind = KINDS[task.kind]
    with leases.paying_for_takedown(worker, lease_id):
        leases.refuse_unanswerable(task.state)
        answer = kind.from_workers_view(worker.pk, task.item_id, answer)
        if task.state != LeaseState.SUBMITTED:
            wording = _wording_seen(task, wording)
            prepared = prepare_answer(kind, task.questions, task.item_id, answer)
            voices = check_voice(kind, task.questions, prepared.data) if task.hold_assistant_voice else {}
            if receipt := _store_answer(worker, lease_id, prepared, _counts_to_keep(task, typing), wording, voices):
                return receipt
    return _submit_again(lease_id, task, answer)


def prepare_answer(kind: TaskKind, questions: Sequence[Question], item_id: int, answer: object) -> Prepared:
    """Check an answer to a batch's questions, and to what its kind always asks. It stores nothing."""
    given = _with_typed_no_response(questions, _require_known_fields(kind, questions, answer))
    if questions is kind.built_in_questions:
        return kind.prepare(item_id, given)
    values = clean_values(answerable(kind, questions, item_id), given)
    if kind.built_in_questions:
        return Prepared(values)
    own = kind.prepare(item_id, given)
    return replace(own, data=own.data | values)


def check_draft(worker: Worker, lease_id: int, answer: object) -> list[dict[str, Any]]:
    task = leases.read_shown_lease(worker, lease_id)
    return check_answer(KINDS[task.kind], task.questions, task.item_id, answer)


def check_answer(kind: TaskKind, questions: Sequence[Question], item_id: int, answer: object) -> list[dict[str, Any]]:
    return kind.check(item_id, _require_known_fields(kind, questions, answer))


def _require_known_fields(kind: TaskKind, questions: Sequence[Question], answer: object) -> dict[str, Any]:
    asked = [question.name for question in questions]
    if not kind.built_in_questions:
        asked = [*kind.answer_fields(), *asked]
    if not isinstance(answer, dict):
        raise invalid("answer", f"Send an object with these fields: {', '.join(asked)}.")
    known = [*asked, *kind.optional_fields]
    if unknown := [name for name in answer if name not in known]:
        named = ", ".join(repr(name[:40]) for name in unknown[:10])
        raise invalid("answer", f"This task has no field {named}. Its fields are: {', '.join(known)}.")
    return answer


def _with_typed_no_response(questions: Sequence[Question], answer: dict[str, Any]) -> dict[str, Any]:
    """Return the answer as if the worker had pressed "No response" wherever they typed the words for it."""
    for question in questions:
        text = answer.get(question.name) if question.takes_no_response else None
        if isinstance(text, str) and is_typed_no_response(text, question.name == "non_verbal"):
            answer = answer | {question.name: None}
    return answer


def _wording_seen(task: LeasedTask, given: int | None) -> int:
    seen = task.claimed_wording if given is None else given
    if seen > task.wording:
        raise invalid("wording", f"This batch's questions have the versions 0 to {task.wording}.")
    _require_same_questions(task.batch_id, seen, task.wording)
    return seen


def _require_same_questions(batch_id: int, seen: int, present: int) -> None:
    """Refuse an answer to questions that have since changed in more than their wording."""
    if seen != present:
        versions = wordings_of(Batch.objects.get(pk=batch_id))
        if changed_beyond_wording(versions[seen], versions[present]):
            raise Conflict("changed", _("The questions have changed, so your answer was not stored. Please reload."))


def _counts_to_keep(task: LeasedTask, typing: TypingCounts | None) -> TypingCounts:
    if typing is None:
        return TypingCounts()
    # A page may have been opened before its batch stopped counting.
    if typing.tab_leaves is not None and not task.count_tab_leaves:
        return replace(typing, tab_leaves=None)
    return typing


def _why_held(lease: OwnLease, prepared: Prepared, voices: Mapping[str, bool]) -> str:
    reason = prepared.hold
    if fields := [name for name, is_assistant in voices.items() if is_assistant]:
        reason = f"{HELD_FOR_VOICE} ({', '.join(fields)}). {reason}".strip()
    return reason[:MAX_HOLD_LENGTH] or (HELD_BY_BATCH if lease.hold_for_review else "")


@sql.prepared_transaction()
def _store_answer(
    worker: Worker, lease_id: int, prepared: Prepared, typing: TypingCounts, wording: int, voices: Mapping[str, bool]
) -> Receipt | None:
    """Store the answer and its earning. Returns None if the lease has been submitted meanwhile."""
    lease = leases.lock_own_lease(worker, lease_id)
    if lease.state == LeaseState.SUBMITTED:
        return None
    leases.refuse_unanswerable(lease.state)
    _require_same_questions(lease.batch_id, wording, lease.wording)
    kind, data = KINDS[lease.kind], prepared.data
    repeat_key = _refuse_repeat(worker, lease, kind, data)
    returned = None
    if lease.state == LeaseState.RETURNED:
        if refusal := access_refusal(read_worker_status(worker.pk, lease.batch_id)):
            raise Conflict("expired", f"{_('Your text was not stored.')} {refusal.reason.message}")
        returned = _take_lease_from_returned(lease_id, data)

    slot_id, now = lease.slot_id or _retake_slot(worker, lease), timezone.now()
    writes = sql.together(*([] if returned else [_EARN]), _FILL_SLOT, _END_LEASE, _COUNT_IN_SEAT)
    run = sql.fetch_each if returned or prepared.on_stored or prepared.item_fault else sql.finish_with
    results = run(
        _STORE_ANSWER,
        *writes,
        project=lease.project_id,
        worker=worker.pk,
        batch=lease.batch_id,
        lease=lease_id,
        slot=slot_id,
        now=now,
        # Typing renews a lease, so any time beyond its end was spent elsewhere.
        seconds=max((min(now, sql.as_aware(lease.expires_at)) - sql.as_aware(lease.started_at)).total_seconds(), 0),
        kind=lease.kind,
        item=lease.item_id,
        data=json.dumps(data),
        origin=(Origin.GENERATED if worker.generated else Origin.WORKER).value,
        repeat_key=repeat_key,
        hold=_why_held(lease, prepared, voices),
        typed=typing.typed,
        pasted=typing.pasted,
        pastes_blocked=typing.pastes_blocked,
        tab_leaves=typing.tab_leaves,
        assistant_voice=any(voices.values()) if voices else None,
        wording=wording,
        rate=lease.rate,
        currency=lease.currency,
        new=int(not returned),
        day_ends_at=end_of_day(now, lease.time_zone),
    )
    ((answer_id,),) = results[0]
    if returned:
        _record_revision(answer_id, returned)
    if prepared.on_stored:
        prepared.on_stored(answer_id)
    if prepared.item_fault:
        report = {"reason": prepared.item_fault[: leases.MAX_FLAG_LENGTH], "state": FlagState.OPEN}
        Flag.objects.update_or_create(item_id=lease.item_id, worker=worker, defaults=report)
    return Receipt(answer_id, lease.batch_id, duplicate=False)


def _submit_again(lease_id: int, task: LeasedTask, answer: object) -> Receipt:
    """Acknowledge a repeat of the lease's stored answer. Refuse any other, so that it does not seem stored."""
    answer_id, batch_id, stored = Answer.objects.values_list("pk", "lease__batch", "data").get(lease=lease_id)
    kind = KINDS[task.kind]
    given = _with_typed_no_response(task.questions, _require_known_fields(kind, task.questions, answer))
    with suppress(ValidationError):
        own = {} if kind.built_in_questions else kind.clean(given)
        if own | clean_values(answerable(kind, task.questions, task.item_id), given) == stored:
            return Receipt(answer_id, batch_id, duplicate=True)
    leases.refuse_unwanted_revision(lease_id, json.dumps(answer))
    raise Conflict(
        "submitted", _("You already answered this item, perhaps in another tab, so this answer was not stored.")
    )


def _refuse_repeat(worker: Worker, lease: OwnLease, kind: TaskKind, data: AnswerData) -> int | None:
    """Refuse a text that the worker has submitted before, and return the key under which this one is remembered."""
    unrepeatable = kind.unrepeatable(data)
    if unrepeatable is None:
        return None
    field, text = unrepeatable
    key = int.from_bytes(hashlib.blake2b(f"{kind.name}:{text}".encode(), digest_size=8).digest(), signed=True)
    if sql.fetch_one(
        "SELECT 1 FROM crowd_answer WHERE worker_id = %(worker)s AND project_id = %(project)s AND repeat_key = %(key)s",
        worker=worker.pk,
        project=lease.project_id,
        key=key,
    ):
        raise invalid(field, _("You have written this line before. Please write a new one."))
    return key


def _retake_slot(worker: Worker, lease: OwnLease) -> int:
    """Take any free slot of the item, for a submit whose lease has expired."""
    if refusal := late_submit_refusal(read_worker_status(worker.pk, lease.batch_id)):
        raise Conflict("expired", f"{_('Your text was not stored.')} {refusal.reason.message}")
    if slot_id := take_slot_of(lease.batch_id, lease.item_id):
        return slot_id
    if Item.objects.filter(pk=lease.item_id, erased=True).exists():
        raise leases.TakenDown
    raise Conflict(
        "expired", _("The time for this item ran out and it is no longer free, so your text was not stored.")
    )


def _take_lease_from_returned(lease_id: int, data: AnswerData) -> Answer:
    """Detach the returned answer from its lease, for its revision to take, and return it. Needs the lease's lock."""
    returned = Answer.objects.select_related("decision", "revision_of").get(lease=lease_id)
    # This also stops a late second delivery of the first submit from counting as the revision.
    if data == returned.data:
        unchanged = _("Nothing has changed. Please revise it, or press “Skip” to leave it to someone else.")
        raise invalid("answer", unchanged)
    Answer.objects.filter(pk=returned.pk).update(lease=None)
    return returned


def _record_revision(answer_id: int, returned: Answer) -> None:
    first_id = returned.revision_of.first_id if hasattr(returned, "revision_of") else returned.pk
    Revision.objects.create(
        answer_id=answer_id, returned=returned, first_id=first_id, review_id=returned.decision.review_id
    )
