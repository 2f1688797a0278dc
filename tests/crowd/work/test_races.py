"""Real threads on real connections, without HTTP in between so that they collide as often as possible."""

import random
import threading
from collections import Counter

import pytest
from django.db import connection
from django.db.models import Count

from crowd import sql
from crowd.kinds import KINDS
from crowd.models import Answer, Item, Slot, Worker
from crowd.review.decisions import decide
from crowd.work import claim as claiming
from crowd.work.claim import claim
from crowd.work.eligibility import Grant
from crowd.work.leases import expire_leases
from crowd.work.skipping import skip
from crowd.work.submit import submit
from projects.errors import Conflict
from projects.models import Staff
from testkit import files
from testkit.lab import fresh_answer
from tests.support.leases import let_leases_run_out
from tests.support.races import at_once


def workers_of(lab, count):
    return list(Worker.objects.filter(pk__in=[worker.id for worker in lab.workers(count)]))


def work_through(worker, batch):
    while isinstance(grant := claim(worker, batch), Grant):
        submit(worker, grant.lease_id, fresh_answer(grant.item))


def test_of_simultaneous_claims_on_one_slot_exactly_one_succeeds(lab, transactional_db):
    workers = workers_of(lab, 8)
    for number in range(5):
        lab.import_pictures(1, first=number)
        batch = lab.batch()
        outcomes = at_once(lambda worker, batch=batch: claim(worker, batch), workers)
        assert Counter(getattr(outcome, "reason", "lease") for outcome in outcomes) == {
            "lease": 1,
            "try_again_later": 7,
        }


def test_without_the_row_lock_both_claims_would_pick_that_slot(lab, monkeypatch, transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no row locks to take away")
    batch, both_picked = lab.batch(pictures=1), threading.Barrier(2, timeout=30)

    def pick_without_locking(status, cursor):
        where = {"batch": batch, "worker": status.worker_id, "state": "open", "cursor": cursor}
        picked = sql.fetch_one(claiming._next_slot(status.kind), **where)
        both_picked.wait()
        return picked and Slot.objects.values_list("pk", "item", "position").get(pk=picked[0])

    def outcome(worker):
        try:
            return type(claim(worker, batch)).__name__
        except Exception as error:
            return type(error).__name__

    monkeypatch.setattr(claiming, "_take_slot", pick_without_locking)
    # Both go for the slot, and only the unique index behind the lock stops the second.
    assert sorted(at_once(outcome, workers_of(lab, 2))) == ["Grant", "IntegrityError"]


def test_32_workers_on_200_items_leave_exactly_five_answers_each(lab, transactional_db):
    lab.import_dialogue([(f"Line {number}", f"{number}.jpg", "1", "", "") for number in range(200)])
    batch = lab.batch("response")
    at_once(lambda worker: work_through(worker, batch), workers_of(lab, 32))
    counts = Item.objects.filter(batches=batch).annotate(n=Count("answers"), by=Count("answers__worker", distinct=True))
    assert Counter(counts.values_list("n", "by")) == {(5, 5): 200}


def test_one_submit_sent_many_times_stores_the_first_only(lab, transactional_db):
    batch, (worker,) = lab.batch(pictures=2), workers_of(lab, 1)
    lease = claim(worker, batch).lease_id
    receipts = at_once(lambda _: submit(worker, lease, {"text": "The first."}), range(8))
    for other in ("Another.", ""):
        with pytest.raises(Conflict, match="already answered"):
            submit(worker, lease, {"text": other})
    assert {receipt.answer_id for receipt in receipts} == {Answer.objects.get(data__text="The first.").pk}
    assert Counter(receipt.duplicate for receipt in receipts) == {False: 1, True: 7}
    assert claim(worker, batch).answered == Answer.objects.count() == 1


def test_simultaneous_late_submits_all_get_the_slots_that_are_still_free(lab, transactional_db):
    batch, workers = lab.batch(pictures=4, answers_per_item=5), workers_of(lab, 5)
    for _ in range(4):
        held = [(worker, claim(worker, batch)) for worker in workers]
        let_leases_run_out()
        expire_leases(batch)
        at_once(lambda pair: submit(pair[0], pair[1].lease_id, fresh_answer(pair[1].item)), held)
    assert lab.slots(batch)["answered"] == 20


def test_a_workers_many_tabs_share_one_lease(lab, transactional_db):
    batch, (worker,) = lab.batch(pictures=10), workers_of(lab, 1)
    assert len({grant.lease_id for grant in at_once(lambda _: claim(worker, batch), range(8))}) == 1


def test_counts_stay_exact_through_skips_expiry_and_exclusion(lab, transactional_db):
    lab.import_dialogue(files.dialogue(40, responses=1))
    batch, admin = lab.batch("response", answers_per_item=3), Staff.objects.get()
    utterances = list(Answer.objects.filter(kind="utterance"))

    def restless_worker(worker):
        rng = random.Random(worker.pk)
        for _ in range(25):
            if not isinstance(grant := claim(worker, batch), Grant):
                continue
            try:
                if rng.random() < 0.3:
                    skip(worker, grant.lease_id)
                else:
                    submit(worker, grant.lease_id, fresh_answer(grant.item))
            except Conflict as refusal:
                assert refusal.reason == "expired"

    def restless_admin():
        rng = random.Random(0)
        for _ in range(25):
            utterance = rng.choice(utterances)
            decide(admin, utterance, "exclude")
            let_leases_run_out()
            expire_leases(batch)
            decide(admin, utterance, "accept")

    at_once(lambda worker: restless_worker(worker) if worker else restless_admin(), [None, *workers_of(lab, 10)])
    let_leases_run_out()
    for worker in workers_of(lab, 3):
        work_through(worker, batch)
    assert Counter(Counter(Answer.objects.filter(batch=batch).values_list("item", flat=True)).values()) == {3: 40}
    assert set(Slot.objects.values_list("state", flat=True)) == {"answered"}


def test_a_follower_that_opens_while_utterances_arrive_misses_none(lab, transactional_db):
    utterances = lab.batch(pictures=60)
    follower = lab.draft_batch("response", follows=utterances, answers_per_item=1)["id"]
    authors = workers_of(lab, 3)
    at_once(lambda worker: work_through(worker, utterances) if worker else lab.open(follower), [None, *authors])
    at_once(lambda worker: work_through(worker, follower), workers_of(lab, 4))
    assert lab.slots(follower)["answered"] == 60


def test_an_item_is_presented_outside_the_claims_transaction(lab, monkeypatch, transactional_db):
    batch, (worker,) = lab.batch(pictures=1), workers_of(lab, 1)
    monkeypatch.setattr(KINDS["utterance"], "present", lambda ids, _: {ids[0]: {"locked": connection.in_atomic_block}})
    assert claim(worker, batch).item["locked"] is False


def test_a_slow_check_of_one_answer_holds_up_no_other_write(lab, monkeypatch, transactional_db):
    batch, (slow, quick) = lab.batch(pictures=2), workers_of(lab, 2)
    leases = {worker: claim(worker, batch).lease_id for worker in (slow, quick)}
    kind, checking, stored = KINDS["utterance"], threading.Event(), threading.Event()
    prepare = kind.prepare

    def prepare_slowly(item_id, answer):
        assert not connection.in_atomic_block
        if answer["text"] == "Slow":
            checking.set()
            assert stored.wait(60)
        return prepare(item_id, answer)

    def send(worker):
        assert worker == slow or checking.wait(60)
        receipt = submit(worker, leases[worker], {"text": "Slow" if worker == slow else "Quick"})
        stored.set()
        return receipt.answer_id

    monkeypatch.setattr(kind, "prepare", prepare_slowly)
    slow_answer, quick_answer = at_once(send, [slow, quick])
    assert quick_answer < slow_answer
