"""What a claim gives while the server is past capacity. `tests/deixis/test_request_queue.py` has a real one."""

from django.db import transaction

from crowd.models import Lease, Worker
from crowd.work.claim import claim
from crowd.work.eligibility import RefusalReason
from crowd.work.leases import end_worker_leases


def claim_past_capacity(worker, batch):
    return claim(Worker.objects.get(pk=worker.id), batch, retry_seconds=lambda: 7)


def test_a_new_claim_takes_no_slot_and_a_later_one_does(lab):
    batch, worker = lab.batch(pictures=1), lab.worker()
    refusal = claim_past_capacity(worker, batch)
    assert (refusal.reason, refusal.is_busy) == (RefusalReason.TRY_AGAIN_LATER, True)
    assert not Lease.objects.exists() and lab.slots(batch)["open"] == 1
    assert worker.claim(batch)["lease"]


def test_a_worker_gets_back_the_item_that_they_hold_or_left_half_written(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    lease = worker.claim(batch)["lease"]
    assert claim_past_capacity(worker, batch).lease_id == lease
    worker.api.post(f"leases/{lease}/draft/", {"draft": {"text": "Mind"}})
    with transaction.atomic():
        end_worker_leases(worker.id)
    assert claim_past_capacity(worker, batch).draft == {"text": "Mind"}


def test_a_worker_who_has_finished_is_told_so_and_not_kept_waiting(lab):
    batch, worker = lab.batch(pictures=2, max_answers_per_worker=1), lab.worker()
    worker.answer(batch)
    assert claim_past_capacity(worker, batch).reason == RefusalReason.CAP_REACHED
