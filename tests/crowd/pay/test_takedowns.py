"""A worker whose item is taken from their hands is paid for it once."""

import pytest

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.integrity import find_violations
from crowd.models import Answer, Lease, LedgerEntry
from crowd.work import submit
from crowd.work.leases import expire_all_leases
from testkit import files
from testkit.lab import fresh_answer
from tests.support.imports import gaze_rows, images, undo
from tests.support.judging import RATING, import_responses, judging
from tests.support.leases import let_leases_run_out
from tests.support.pay import amounts, balance, pay_out
from tests.support.races import at_once

PAID = "You did nothing wrong. You are still paid for it."
SECRET = {"text": "Is that Ann Lee?"}


def erase_first_picture(owner):
    return {"job": erase_picture(owner, Picture.objects.get(path="p/0.png")).job_id}


def save_draft(worker, lease, expect=200):
    return worker.api.post(f"leases/{lease}/draft/", {"draft": SECRET}, expect)


def entries():
    return sorted(LedgerEntry.objects.values_list("worker", "kind", "amount"))


def test_an_erased_item_pays_those_who_had_begun_once_and_stores_nothing(lab, owner):
    batch, workers = lab.batch(pictures=2, answers_per_item=6, rate=7), lab.workers(6)
    late, drafting, submitting, typing, idle, blocked = workers
    leases = {late: late.claim(batch)["lease"]}
    save_draft(late, leases[late])
    let_leases_run_out()
    leases |= {worker: worker.claim(batch)["lease"] for worker in workers[1:]}
    expire_all_leases()
    save_draft(drafting, leases[drafting])
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 9})
    lab.wait(erase_first_picture(owner))
    assert entries() == [(drafting.id, "bonus", 7)]

    assert save_draft(typing, leases[typing], 409)["detail"].endswith(PAID)
    for worker in (drafting, submitting, submitting, typing):
        refusal = worker.submit(leases[worker], SECRET, 409)
        assert refusal["reason"] == "taken_down" and refusal["detail"].endswith(PAID)
    assert "paid" not in late.submit(leases[late], SECRET, 409)["detail"]
    lab.api.post(f"workers/{blocked.id}/block/", {"reason": "Spam"})
    blocked.api.request("POST", f"leases/{leases[blocked]}/submit/", json={"answer": SECRET})
    idle.skip(leases[idle])
    assert entries() == [(worker.id, "bonus", 7) for worker in (drafting, submitting, typing)]
    assert not Answer.objects.exists() and not Lease.objects.exclude(draft="").exists()

    assert len(submitting.work_through(batch)) == 1 and not find_violations()
    assert balance(lab, submitting) == {"earned": 16, "payable": 16}
    assert amounts(pay_out(lab)) == {drafting.id: 7, submitting.id: 16, typing.id: 7}


def test_an_unpaid_batch_promises_no_pay(lab, owner):
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    erase_first_picture(owner)
    assert "paid" not in worker.submit(lease, SECRET, 409)["detail"] and entries() == []


@pytest.mark.parametrize("step", ["prepare_answer", "_store_answer"])
def test_a_judge_is_paid_when_the_erasure_comes_during_their_submit(lab, owner, monkeypatch, step):
    import_responses(lab, pictures=1)
    batch, worker = judging(lab, "rate", {"rate": 4}, answers={}), lab.worker()
    lease, original = worker.claim(batch)["lease"], getattr(submit, step)
    monkeypatch.setattr(submit, step, lambda *given: (erase_first_picture(owner), original(*given))[1])
    assert worker.submit(lease, RATING, 409)["detail"].endswith(PAID)
    assert entries() == [(worker.id, "bonus", 4)] and not find_violations()


def test_an_item_that_loses_its_points_with_an_import_is_paid_and_cannot_be_taken_back(lab):
    lab.import_dialogue(files.dialogue(1))
    lab.import_file("gazefollow", gaze_rows(("p/0.png", 0, 0.1, 0.1)), images(1))
    batch, worker = lab.batch(rate=3), lab.worker()
    lease = worker.claim(batch)["lease"]
    undo(lab)
    assert worker.submit(lease, SECRET, 409)["detail"].endswith(PAID)
    worker.skip(lease)
    worker.api.post(f"leases/{lease}/unskip/", expect=409)
    worker.submit(lease, SECRET, 409)
    assert entries() == [(worker.id, "bonus", 3)] and not find_violations()


@pytest.mark.parametrize("is_undone", [False, True])
def test_an_item_that_is_only_removed_earns_as_usual(lab, is_undone):
    batch, worker = lab.batch(pictures=1, rate=3), lab.worker()
    claimed = worker.claim(batch)
    if is_undone:
        undo(lab)
    else:
        lab.api.post(f"projects/{lab.project}/items/remove/", {"items": [claimed["item"]["id"]]})
    assert worker.claim(batch)["lease"] == claimed["lease"]
    worker.submit(claimed["lease"], fresh_answer(claimed["item"]))
    assert entries() == [(worker.id, "earning", 3)]


def test_double_clicks_and_drafts_that_race_with_the_erasure_pay_each_worker_once(lab, owner, transactional_db):
    batch, workers = lab.batch(pictures=1, answers_per_item=4, rate=5), lab.workers(4)
    leases = {worker: worker.claim(batch)["lease"] for worker in workers}
    save_draft(workers[0], leases[workers[0]])

    def send(worker, action):
        body = {"answer" if action == "submit" else "draft": SECRET}
        return worker.api.request("POST", f"leases/{leases[worker]}/{action}/", json=body).status_code

    def race(racing, *others):
        steps = [lambda one=one, to=to: send(one, to) for one in racing for to in ("submit", "draft", "submit")]
        results = at_once(lambda step: step(), [*others, *steps])
        assert set(results[len(others) :]) <= {200, 409}
        return results

    lab.wait(race(workers[:3], lambda: erase_first_picture(owner))[0])
    assert race(workers[3:]) == [409] * 3
    assert [(worker, amount) for worker, _, amount in entries()] == [(worker.id, 5) for worker in workers]
    assert not Lease.objects.exclude(draft="").exists() and not find_violations()
