"""Assigning workers to the conditions of an experiment, at random and in balance.

A worker's first seat in an experiment is their assignment. From then on, the other arms do not admit them.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q

from crowd.batches.experiments import arms_of, batches_in
from crowd.batches.progress import progress_of
from crowd.batches.slots import lock_batch
from crowd.models import LIVE_STATES, Batch, Seat
from crowd.work.eligibility import AGREEMENT_REASONS, RefusalReason, claim_refusal
from crowd.work.leases import expire_leases
from crowd.work.screening import screen_new_answers
from crowd.work.worker_status import count_items_left, lock_worker, read_worker_status

_ONBOARDING_REASONS = (*AGREEMENT_REASONS, RefusalReason.ONBOARDING_NEEDED)


def counterparts_of(batch: Batch) -> list[Batch]:
    """Return the batches at this one's step in every arm of its experiment, or else the batch alone."""
    if batch.arm is None:
        return [batch]
    batches = batches_in(batch.project_id, batch.experiment).select_related("project").in_bulk()

    def steps_from_head(one: Batch) -> int:
        return 1 + steps_from_head(batches[one.follows_id]) if one.follows_id in batches else 0

    # Two followers of one batch are different tasks, and the batch that was asked for is the one that is meant.
    others = [one for one in batches.values() if one.arm != batch.arm]
    return [batch, *(one for one in others if steps_from_head(one) == steps_from_head(batch))]


def arm_of(worker_id: int, batch: Batch) -> int | None:
    """Return the worker's arm in the batch's experiment. `read_worker_status` states the same rule in SQL."""
    seats = Seat.objects.filter(worker=worker_id, batch__in=batches_in(batch.project_id, batch.experiment))
    return seats.order_by("id").values_list("batch__arm", flat=True).first()


def in_another_arm(batch: Batch) -> Q:
    """Match the workers whom the batch does not admit because they are in another arm of its experiment."""
    if batch.arm is None:
        return Q(pk__in=())
    others = batches_in(batch.project_id, batch.experiment).exclude(arm=batch.arm)
    return Q(Exists(Seat.objects.filter(worker=OuterRef("pk"), batch__in=others)))


def count_assigned(project_id: int, experiment: str) -> Counter[str]:
    """Count the workers of each condition."""
    seats = Seat.objects.filter(batch__in=batches_in(project_id, experiment))
    return Counter(dict(seats.values_list("batch__condition").annotate(Count("worker", distinct=True))))


def assigned_batch(worker_id: int, batch: Batch, entering: bool = False) -> Batch | None:
    """Return the batch's counterpart in the worker's arm, and first assign them to one if they have none.

    It is None if no arm has work for a newcomer. One who is `entering` by an entrance needs no invitation.
    """
    if batch.arm is None:
        return batch
    counterparts = counterparts_of(batch)
    # An entrance calls this under the worker's lock, where nothing may be screened.
    arm = _assign(worker_id, counterparts, True) if entering else _find_arm(worker_id, counterparts)
    if arm is None:
        return None
    own = [one for one in counterparts if one.arm == arm]
    if len(own) > 1:
        own.sort(key=lambda one: not _has_work(worker_id, one, entering))
    return own[0] if own else batch


def in_own_arms(worker_id: int, batches: Sequence[Batch]) -> list[Batch]:
    """Assign the worker in each experiment that has work for them, and leave out the batches of all other arms."""
    experiments: dict[tuple[int, str], list[Batch]] = defaultdict(list)
    for batch in batches:
        if batch.arm is not None:
            experiments[batch.project_id, batch.experiment].append(batch)
    arms = {_find_arm(worker_id, offered) for offered in experiments.values()}
    return [batch for batch in batches if batch.arm is None or batch.arm in arms]


def may_be_assigned_later(worker_id: int, batches: Sequence[Batch]) -> bool:
    """Return whether one of these batches is in an experiment that is not over, and where the worker has no arm."""
    conditions = (batch for batch in batches if batch.arm is not None and batch.state in LIVE_STATES)
    return any(arm_of(worker_id, batch) is None and not progress_of(batch).complete for batch in conditions)


def _find_arm(worker_id: int, offered: Sequence[Batch]) -> int | None:
    """Return the worker's arm, and first assign them to one if they have none."""
    if arm := arm_of(worker_id, offered[0]) or _assign(worker_id, offered, False):
        return arm
    # Do the sweep's work now, as a claim does, so that a newcomer never waits for the scheduler.
    found = sum(expire_leases(batch.pk) for batch in offered)
    found += screen_new_answers(offered[0].project_id, max_chunks=1)
    return _assign(worker_id, offered, False) if found else None


@transaction.atomic
def _assign(worker_id: int, offered: Sequence[Batch], entering: bool) -> int | None:
    """Seat the worker in the condition with the fewest workers, of those with work for them, and return the arm."""
    lock_worker(worker_id)
    project_id, experiment = offered[0].project_id, offered[0].experiment
    if arm := arm_of(worker_id, offered[0]):
        return arm
    candidates = [batch for batch in offered if _has_work(worker_id, batch, entering)]
    if not candidates:
        return None
    # Arrivals take turns on the experiment's first batch, so that each one counts all who came before.
    lock_batch((arms_of(project_id, experiment).first() or offered[0]).pk)
    counts = count_assigned(project_id, experiment)
    fewest = min(counts[batch.condition] for batch in candidates)
    # The draw is among conditions, so that one with more batches is no likelier.
    condition = secrets.choice(list({batch.condition for batch in candidates if counts[batch.condition] == fewest}))
    chosen = secrets.choice([batch for batch in candidates if batch.condition == condition])
    Seat.objects.get_or_create(worker_id=worker_id, batch=chosen)
    return chosen.arm


def _has_work(worker_id: int, batch: Batch, entering: bool) -> bool:
    status = read_worker_status(worker_id, batch.pk)
    if entering and batch.whitelist_id is None:
        status = replace(status, admitted=True, quota=None)
    refusal = claim_refusal(status)
    return (refusal is None or refusal.reason in _ONBOARDING_REASONS) and count_items_left(status, 1) > 0
