"""Answers a whole response batch at once, with the rows that submits would leave."""

import itertools
import random
from collections import Counter
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.generated_text import generated_reply
from crowd.models import Answer, Batch, Lease, LeaseState, LedgerEntry, Origin, Seat, SlotState, Worker
from projects.credentials import digest

CHUNK = 5000
DAYS = 90


def token_of(number: int) -> str:
    return f"dxw_{number}"


@transaction.atomic
def answer_whole_batch(batch_id: int, crowd: int) -> None:
    batch, rng, now = Batch.objects.get(pk=batch_id), random.Random(0), timezone.now()
    admin = batch.project.members.earliest("id")
    workers = Worker.objects.bulk_create(
        Worker(name=f"Generator {number}", token_digest=digest(token_of(number)), generated=True, invited_by=admin)
        for number in range(crowd)
    )
    slots = list(batch.slots.order_by("position").values_list("pk", "item"))
    turns, answered = itertools.cycle(workers), Counter[int]()
    for start in range(0, len(slots), CHUNK):
        ended = {"state": LeaseState.SUBMITTED, "started_at": now, "expires_at": now}
        leases = Lease.objects.bulk_create(
            Lease(worker=next(turns), item_id=item, batch=batch, slot_id=slot, **ended)
            for slot, item in slots[start : start + CHUNK]
        )
        answers = Answer.objects.bulk_create(_answer_to(lease, rng) for lease in leases)
        written_at = now - timedelta(days=DAYS * (1 - start / len(slots)))
        Answer.objects.filter(pk__range=(answers[0].pk, answers[-1].pk)).update(created_at=written_at)
        earning = {"project": batch.project, "batch": batch, "kind": "earning", "currency": batch.project.currency}
        LedgerEntry.objects.bulk_create(
            LedgerEntry(worker=one.worker, answer=one, amount=batch.rate, **earning) for one in answers
        )
        answered.update(lease.worker_id for lease in leases)
    batch.slots.update(state=SlotState.ANSWERED)
    Seat.objects.bulk_create(Seat(worker_id=pk, batch=batch, answered=n, seconds=n * 25) for pk, n in answered.items())


def _answer_to(lease: Lease, rng: random.Random) -> Answer:
    return Answer(
        project=lease.batch.project,
        kind=lease.batch.kind,
        item_id=lease.item_id,
        data=generated_reply(rng),
        origin=Origin.GENERATED,
        batch=lease.batch,
        worker=lease.worker,
        lease=lease,
        seconds=rng.lognormvariate(3.1, 0.5),
    )
