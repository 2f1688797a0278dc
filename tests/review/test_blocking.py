from crowd.models import Lease
from tests.support.lab import Lab, at_once, fresh_answer
from tests.support.reviewer import owed_to


def test_blocking_ends_the_lease_at_once_and_leaves_past_answers(lab, reviewer):
    batch, (worker, other) = lab.batch(pictures=2), lab.workers(2)
    worker.answer(batch)
    claimed = worker.claim(batch)
    assert lab.api.post(f"workers/{worker.id}/block/", {"reason": "Spam"})["state"] == "blocked"
    assert other.claim(batch)["item"]["id"] == claimed["item"]["id"]
    assert worker.claim(batch, 403)["reason"] == "blocked"
    refusal = worker.submit(claimed["lease"], {"text": "Too late?"}, 409)["detail"]
    assert ("no longer work" in refusal, "Spam" in refusal, reviewer.verdicts()) == (True, False, [None])
    lab.api.post(f"workers/{worker.id}/unblock/")
    assert worker.claim(batch)["reason"] == "try_again_later"


def test_past_answers_are_excluded_and_reopened_with_pay_as_it_was(lab, reviewer):
    batch, worker = lab.batch(pictures=3, rate=10), lab.worker()
    accepted, rejected, _ = (worker.answer(batch) for _ in range(3))
    reviewer.decide("accept", [accepted])
    rejection = reviewer.decide("reject", [rejected])
    assert "reopen_slots" in lab.api.post(f"workers/{worker.id}/block/", {"reopen_slots": True}, 400)
    for _ in range(2):
        blocked = lab.api.post(f"workers/{worker.id}/block/", {"exclude_answers": True, "reopen_slots": True})
    assert (reviewer.verdicts(), owed_to(worker)) == (["exclude", "reject", "exclude"], 20)
    assert (len(blocked["reviews"]), len(lab.worker().work_through(batch))) == (1, 3)
    reviewer.undo(rejection)
    assert (reviewer.verdicts()[:3], owed_to(worker)) == (["exclude"] * 3, 30)


def test_answers_in_another_admins_project_are_left_to_them(lab, reviewer, staff_api):
    worker = lab.worker()
    worker.answer(lab.batch(pictures=1))
    outsider = Lab(staff_api("outsider", "admin"))
    assert outsider.api.post(f"workers/{worker.id}/block/", {"exclude_answers": True})["reviews"] == []
    assert reviewer.verdicts() == [None]


def test_a_block_that_races_the_workers_submits_leaves_no_lease_and_no_answer_standing(lab, reviewer):
    batch, workers = lab.batch(pictures=12), lab.workers(6)

    def submit_and_go_on(worker, claimed):
        body = {"answer": fresh_answer(claimed["item"]), "next": True}
        return lambda: worker.api.request("POST", f"leases/{claimed['lease']}/submit/", json=body).status_code

    def block(worker):
        api = lab.api.as_holder_of(lab.api.token)
        return lambda: api.request("POST", f"workers/{worker.id}/block/", json={"exclude_answers": True}).status_code

    steps = [step for worker in workers for step in (submit_and_go_on(worker, worker.claim(batch)), block(worker))]
    assert max(at_once(lambda step: step(), steps)) < 500
    assert not Lease.objects.filter(state="active").exists()
    assert set(reviewer.verdicts()) <= {"exclude"}
