from crowd.models import Lease
from testkit.lab import fresh_answer
from tests.support.console import Tab, signed_in
from tests.support.races import at_once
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


def held_answers(lab, count=2):
    batch, worker = lab.batch(pictures=6, rate=25, hold_for_review=True), lab.worker()
    for _ in range(count):
        worker.answer(batch)
    return batch, worker


def test_the_console_blocks_at_once_and_says_what_an_exclusion_pays_before_it_excludes(lab, reviewer):
    batch, worker = held_answers(lab)
    asking = Tab(signed_in(), f"/console/workers/{worker.id}/block/").press("Block", exclude_answers="on")
    assert "Answers 2 Held pay that becomes payable $0.50" in asking.text
    assert (worker.claim(batch, 403)["reason"], reviewer.verdicts()) == ("blocked", [None, None])

    reviewer.decide("reject", [lab.answers()[0]["id"]])
    refused = asking.confirm()
    assert "Held pay that becomes payable: now $0.25" in refused.text and reviewer.verdicts() == ["reject", None]
    blocked = refused.press("Block").confirm()
    assert reviewer.verdicts() == ["reject", "exclude"]
    blocked.press("Unblock")
    assert worker.claim(batch)["lease"]


def test_a_block_over_rest_is_previewed_and_refused_once_it_would_move_more(lab, reviewer):
    batch, worker = held_answers(lab)
    path, body = f"workers/{worker.id}/block/", {"exclude_answers": True}
    preview = lab.api.post(f"{path}preview/", body)
    assert [(one["effect"]["answers"], one["effect"]["released"]) for one in preview["projects"]] == [(2, 50)]
    worker.answer(batch)
    refusal = lab.api.post(path, {**body, "etag": preview["etag"]}, 409)
    assert "$0.75" in refusal["detail"] and lab.api.get(f"workers/{worker.id}/")["state"] == "active"
    lab.api.post(path, {**body, "etag": refusal["etag"]})
    assert reviewer.verdicts() == ["exclude"] * 3


def test_a_block_that_races_the_workers_submits_leaves_no_lease_and_no_answer_standing(lab, reviewer, transactional_db):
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
