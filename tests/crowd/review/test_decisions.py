from collections import Counter

import pytest

from crowd.models import LedgerEntry, Slot
from crowd.review import bulk
from crowd.tasks import sweep
from crowd.work.screening import screen_all_projects
from tests.support.races import at_once
from tests.support.reviewer import owed_to


def test_only_a_rejection_takes_pay_and_undo_gives_it_back_in_new_rows(lab, reviewer):
    batch, worker = lab.batch(pictures=3, rate=10), lab.worker()
    answers = [worker.answer(batch) for _ in range(3)]
    reviews = [
        reviewer.decide(verdict, [one]) for verdict, one in zip(("accept", "exclude", "reject"), answers, strict=True)
    ]
    assert (reviewer.verdicts(), owed_to(worker)) == (["accept", "exclude", "reject"], 20)
    for _ in range(2):
        reviewer.undo(reviews[2])
    assert (reviewer.verdicts(), owed_to(worker)) == (["accept", "exclude", None], 30)
    assert list(LedgerEntry.objects.order_by("id").values_list("amount", flat=True)) == [10, 10, 10, -10, 10]


def test_undo_brings_back_the_verdict_and_feedback_before(lab, reviewer):
    answer = lab.worker().answer(lab.batch(pictures=1))
    first = reviewer.decide("exclude", [answer], feedback="Write what the marked person says.")
    reviewer.undo(reviewer.decide("reject", [answer], feedback="Spam"))
    shown = lab.api.get(f"answers/{answer}/")
    assert (shown["verdict"], shown["feedback"], shown["review"]) == ("exclude", first["feedback"], first["id"])


def test_a_slot_reopens_only_when_a_replacement_is_asked_for(lab, reviewer):
    batch, (author, other) = lab.batch(pictures=1), lab.workers(2)
    answer = author.answer(batch)
    assert reviewer.decide(None, [answer], 409, replace=True)["reason"] == "nothing_to_replace"
    reviewer.decide("reject", [answer])
    assert other.claim(batch)["reason"] == "no_work"
    replacing = reviewer.decide(None, [answer], replace=True)
    reviewer.decide(None, [answer], 409, replace=True)
    assert (author.claim(batch)["lease"], lab.slots(batch)["open"]) == (None, 1)
    reviewer.undo(replacing)
    assert lab.slots(batch)["complete"]
    reviewer.decide("reject", [answer], replace=True)
    assert len(other.work_through(batch)) == 1
    assert [one["replaced"] for one in lab.answers()] == [True, False]


def test_reviewers_at_once_leave_one_verdict_one_replacement_and_the_right_pay(lab, reviewer, transactional_db):
    batch, worker = lab.batch(pictures=1, rate=7), lab.worker()
    path = f"answers/{worker.answer(batch)}/decision/"
    at_once(lambda _: lab.api.as_holder_of(lab.api.token).post(path, {"verdict": "reject", "replace": True}), range(8))
    assert (owed_to(worker), LedgerEntry.objects.count()) == (0, 2)
    assert list(Slot.objects.values_list("state", flat=True)) == ["open"]


def test_only_accepted_utterances_of_a_holding_batch_go_on(lab, reviewer):
    lines = lab.batch(pictures=3, hold_for_review=True)
    replies, (author, responder) = lab.batch("response", follows=lines, answers_per_item=1), lab.workers(2)
    good, bad, unread = (author.answer(lines, {"text": f"Is that line {n}?"}) for n in range(3))
    screen_all_projects()
    assert responder.claim(replies)["lease"] is None
    reviewer.decide("accept", [good])
    reviewer.decide("exclude", [bad])
    assert reviewer.found("status=held") == [unread]
    assert responder.claim(replies)["item"]["utterance"] == "Is that line 0?"
    assert len(responder.work_through(replies)) == 1


def test_excluding_an_utterance_takes_its_responses_out_of_later_releases_only(lab, reviewer):
    lines, author = lab.batch(pictures=2), lab.worker()
    dropped, _ = (author.answer(lines, {"text": text}) for text in ("Is it raining?", "Whose hat is that?"))
    lab.worker().work_through(lab.batch("response", answers_per_item=1))
    earlier = lab.release()
    review = reviewer.decide("exclude", [dropped])
    assert [row["utterance"] for row in lab.rows(lab.release())] == ["Whose hat is that?"]
    assert len(lab.rows(earlier)) == 2
    reviewer.undo(review)
    assert len(lab.rows(lab.release())) == 2


def test_five_answers_reviewed_twice_each_are_five_rows(lab, reviewer, staff_api):
    lab.worker().answer(lab.batch(pictures=1))
    replies = lab.batch("response")
    answers = [worker.answer(replies) for worker in lab.workers(5)]
    second = staff_api("second", "admin")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "second", "role": "admin"})
    for api in (lab.api, second):
        api.post("reviews/", {"project": lab.project, "answers": answers, "verdict": "accept"}, 201)
    assert sorted(row["id"] for row in lab.rows(lab.release())) == answers
    assert reviewer.found("kind=response&status=accepted") == answers
    assert [row["reviewed"] for row in lab.api.get(f"projects/{lab.project}/tallies/?batch={replies}")["results"]] == [
        1
    ] * 5


@pytest.fixture
def few_at_once(monkeypatch):
    monkeypatch.setattr(bulk, "MAX_ANSWERS_AT_ONCE", 3)
    monkeypatch.setattr("crowd.review.undo.MAX_ANSWERS_AT_ONCE", 3)
    monkeypatch.setattr(bulk, "CHUNK", 2)


def test_a_large_search_is_decided_and_undone_by_jobs_and_spares_later_answers(lab, reviewer, few_at_once):
    batch, (worker, other) = lab.batch(pictures=8, rate=5), lab.workers(2)
    for _ in range(5):
        worker.answer(batch)
    other.answer(batch)
    review = reviewer.decide("reject", expect=202, search={"worker": worker.id, "status": "unreviewed"}, replace=True)
    worker.answer(batch)
    assert lab.wait(review)["result"] == {"answers": 5}
    assert (reviewer.verdicts(), owed_to(worker), lab.slots(batch)["open"]) == (["reject"] * 5 + [None] * 2, 5, 6)
    lab.wait(reviewer.undo(review))
    assert (set(reviewer.verdicts()), owed_to(worker), lab.slots(batch)["open"]) == ({None}, 30, 1)


def test_a_verdict_given_while_the_job_waits_stands(lab, reviewer, few_at_once):
    batch, worker = lab.batch(pictures=4), lab.worker()
    answers = [worker.answer(batch) for _ in range(4)]
    review = reviewer.decide("reject", search={})
    reviewer.decide("accept", answers[:1])
    lab.wait(review)
    assert Counter(reviewer.verdicts()) == {"accept": 1, "reject": 3}


def test_a_job_that_is_undone_before_it_runs_decides_nothing(lab, reviewer, few_at_once):
    lab.worker().work_through(lab.batch(pictures=4))
    review = reviewer.decide("reject", search={})
    reviewer.undo(review)
    assert lab.wait(review)["result"] == {"answers": 0}


def test_a_faulty_request_decides_nothing(lab, reviewer):
    answer = lab.worker().answer(lab.batch(pictures=1))
    elsewhere = lab.another_project()
    foreign = elsewhere.worker().answer(elsewhere.batch(pictures=1))
    assert str(foreign) in reviewer.decide("reject", [answer, foreign], 400)["answers"][0]
    assert "Unknown field" in reviewer.decide("reject", expect=400, search={"wroker": 5})["search"]["wroker"][0]
    assert "text" in reviewer.decide("reject", expect=400, search={"text": " "})["search"]
    reviewer.decide("reject", expect=409, search={"text": "\u200b"})
    assert "either" in reviewer.decide("reject", expect=400)["answers"][0]
    assert "verdict" in reviewer.decide(None, [answer], 400)
    assert "replace" in reviewer.decide("accept", [answer], 400, replace=True)
    assert reviewer.decide("reject", expect=409, search={"text": "nowhere"})["reason"] == "no_answers"
    assert (reviewer.verdicts(), lab.api.get("reviews/")["count"]) == ([None], 0)


def test_an_answer_gets_its_slot_again_when_the_undone_replacement_is_given_up(lab, reviewer):
    batch, (author, other) = lab.batch(pictures=1), lab.workers(2)
    review = reviewer.decide("reject", [author.answer(batch)], replace=True)
    lease = other.claim(batch)["lease"]
    reviewer.undo(review)
    sweep()
    assert lab.slots(batch)["leased"] == 1
    other.skip(lease)
    sweep()
    assert (lab.slots(batch)["complete"], lab.answers()[0]["replaced"]) == (True, False)
