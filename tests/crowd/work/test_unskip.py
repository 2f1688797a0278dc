"""Undoing a skip or a flag."""

import pytest

from crowd.integrity import find_violations
from crowd.models import Flag, Lease
from testkit import dialogs
from tests.support.paraphrasing import ANOTHER, import_templates
from tests.support.races import at_once


def unskip(worker, lease, expect=200):
    return worker.api.post(f"leases/{lease}/unskip/", {"next": True}, expect)


def test_the_item_comes_back_with_its_draft_and_rate_and_the_next_is_not_used_up(lab):
    batch, worker = lab.batch(pictures=2, rate=100), lab.worker()
    first = worker.claim(batch)
    worker.api.post(f"leases/{first['lease']}/draft/", {"draft": {"text": "Half"}})
    worker.skip(first["lease"])
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 10})
    second = worker.claim(batch)
    for _ in range(2):
        back = unskip(worker, first["lease"])["next"]
        assert (back["lease"], back["draft"], back["rate"]) == (first["lease"], {"text": "Half"}, 100)
    assert worker.work_through(batch) == [first["item"]["id"], second["item"]["id"]]
    assert unskip(worker, first["lease"], 409)["reason"] == "not_skipped"


@pytest.mark.parametrize("is_taken", [False, True])
def test_the_item_that_was_in_hand_comes_next_with_its_draft_while_it_is_free(lab, is_taken):
    batch, (worker, rival) = lab.batch(pictures=4), lab.workers(2)
    skipped = worker.claim(batch)["lease"]
    worker.skip(skipped)
    in_hand = worker.claim(batch)["lease"]
    worker.api.post(f"leases/{in_hand}/draft/", {"draft": {"text": "Half"}})
    unskip(worker, skipped)
    if is_taken:
        assert len(rival.work_through(batch)) == 3
    following = worker.submit(skipped, {"text": "Done at last"}, next=True)["next"]
    assert (following["lease"], following.get("draft")) == ((None, None) if is_taken else (in_hand, {"text": "Half"}))
    assert find_violations() == []


def test_once_another_worker_has_the_item_the_one_in_hand_stays(lab):
    batch, (worker, rival) = lab.batch(pictures=2), lab.workers(2)
    skipped = worker.claim(batch)["lease"]
    worker.skip(skipped)
    in_hand = worker.claim(batch)["lease"]
    rival.claim(batch)
    assert unskip(worker, skipped, 409)["reason"] == "taken"
    assert Lease.objects.get(pk=in_hand).state == "active"
    unskip(rival, skipped, 404)


def test_it_leads_past_no_cap(lab):
    batch, worker = lab.batch(pictures=2, max_answers_per_worker=1), lab.worker()
    skipped = worker.claim(batch)["lease"]
    worker.skip(skipped)
    worker.answer(batch)
    assert unskip(worker, skipped, 409)["reason"] == "cap_reached"


def test_a_declined_revision_comes_back_and_the_flag_of_its_first_answer_stands(lab):
    import_templates(lab)
    batch, worker = lab.batch("paraphrase", max_answers_per_worker=1), lab.worker()
    first = worker.answer(batch, {"turns": dialogs.GOOD, "flags": {"0": "No hat"}})
    dialogs.decide(lab, first, "return", feedback="Again.")
    lease = worker.claim(batch)["lease"]
    worker.api.post(f"leases/{lease}/draft/", {"draft": {"turns": ANOTHER}})
    worker.skip(lease)
    back = unskip(worker, lease)["next"]
    assert (back["returned"]["feedback"], back["draft"]) == ("Again.", {"turns": ANOTHER})
    assert (Flag.objects.count(), find_violations()) == (1, [])
    assert not worker.submit(lease, back["draft"])["duplicate"]


@pytest.mark.deployment
def test_an_undo_that_races_with_claims_leaves_the_slot_to_one_worker(lab, transactional_db):
    batch, (worker, *rivals) = lab.batch(pictures=1), lab.workers(4)
    lease = worker.claim(batch)["lease"]
    worker.skip(lease)
    requests = [(worker, f"leases/{lease}/unskip/"), *((rival, f"batches/{batch}/claim/") for rival in rivals)]
    statuses = at_once(lambda one: one[0].api.request("POST", one[1], json={}).status_code, requests)
    assert set(statuses) <= {200, 409}
    assert (Lease.objects.filter(state="active").count(), find_violations()) == (1, [])
