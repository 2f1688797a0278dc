import json

import pytest

from crowd.models import Answer, Lease, LedgerEntry
from testkit import dialogs
from testkit.dialogs import GOOD, decide
from tests.support.paraphrasing import ANOTHER, import_templates, write_one
from tests.support.races import at_once

pytestmark = pytest.mark.deployment

RATE = 300


@pytest.fixture
def written(lab):
    import_templates(lab)
    return write_one(lab, rate=RATE, max_answers_per_worker=1)


def owed():
    return sum(LedgerEntry.objects.values_list("amount", flat=True))


def revise(lab, written, answer, texts):
    batch, worker, _ = written
    decide(lab, answer, "return", comments={"3": "Say it more plainly."})
    return worker.answer(batch, {"turns": texts})


def test_a_returned_dialog_comes_back_with_its_comments_even_past_a_cap_in_a_closed_batch(lab, written):
    batch, worker, first = written
    lab.api.post(f"batches/{batch}/close/")
    decide(lab, first, "return", feedback="Nearly.", comments={"3": "Say it more plainly.", "0": " "})
    claimed = worker.claim(batch)
    assert (claimed["draft"], claimed["returned"]["feedback"]) == ({"turns": GOOD}, "Nearly.")
    assert claimed["returned"]["comments"] == {"3": "Say it more plainly."}
    assert "Nothing has changed" in worker.submit(claimed["lease"], {"turns": GOOD}, expect=400)["answer"][0]
    second = worker.submit(claimed["lease"], {"turns": ANOTHER})["id"]
    assert [(one["id"], one["answer"]["turns"], one["verdict"], one["revises"]) for one in lab.answers()] == [
        (first, GOOD, "return", None),
        (second, ANOTHER, "accept", first),
    ]
    assert (owed(), worker.claim(batch)["answered"]) == (RATE, 1)
    assert [row["answer"] for row in lab.rows(lab.release(), "dialogs")] == [second]


def test_the_one_earning_follows_the_last_revision(lab, written):
    second = revise(lab, written, written[2], ANOTHER)
    third = revise(lab, written, second, GOOD)
    assert owed() == RATE
    rejection = decide(lab, third, "reject")["review"]
    assert owed() == 0
    lab.api.post(f"reviews/{rejection}/undo/")
    assert owed() == RATE
    assert decide(lab, written[2], "accept", expect=409)["reason"] == "revised"
    lab.api.post("reviews/", {"project": lab.project, "answers": [written[2], second], "verdict": "accept"})
    assert [row["answer"] for row in lab.rows(lab.release(), "dialogs")] == [third]


def test_nobody_else_gets_a_returned_dialog_until_its_writer_declines(lab, written):
    (batch, worker, first), other = written, lab.worker()
    decide(lab, first, "return", feedback="Livelier, please.")
    assert other.claim(batch)["lease"] is None
    worker.skip(worker.claim(batch)["lease"])
    assert other.answer(batch, {"turns": ANOTHER}) and worker.claim(batch)["lease"] is None


def test_a_dialog_whose_writer_stays_away_can_go_to_another(lab, written):
    batch, worker, first = written
    decide(lab, first, "return", feedback="Livelier, please.")
    decide(lab, first, "exclude", replace=True)
    assert lab.worker().claim(batch)["lease"] and worker.claim(batch)["lease"] is None


def test_a_return_can_be_undone_until_it_is_revised(lab, written):
    batch, worker, first = written
    lab.api.post(f"reviews/{decide(lab, first, 'return', feedback='Again.')['review']}/undo/")
    assert worker.claim(batch)["lease"] is None
    revise(lab, written, first, ANOTHER)
    lab.api.post(f"reviews/{lab.answers()[0]['review']}/undo/", expect=409)


def test_what_cannot_be_returned_is_refused_with_the_cause(lab, written):
    assert "feedback" in decide(lab, written[2], "return", expect=400)
    assert "comments" in decide(lab, written[2], "return", expect=400, comments={"4": "No such turn"})
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("imported")))
    assert "was imported" in decide(lab, lab.answers()[-1]["id"], "return", 409, feedback="Again.")["detail"]
    utterance = lab.worker().answer(lab.batch(pictures=1))
    assert "not revised" in decide(lab, utterance, "return", 409, feedback="Again.")["detail"]


def test_two_submits_of_a_revision_racing_with_an_acceptance_leave_one_answer_that_counts(
    lab, written, transactional_db
):
    batch, worker, first = written
    decide(lab, first, "return", feedback="Again.")
    lease = worker.claim(batch)["lease"]
    submit = (worker.api.token, f"leases/{lease}/submit/", {"answer": {"turns": ANOTHER}})
    requests = [submit, submit, (lab.api.token, f"answers/{first}/decision/", {"verdict": "accept"})]
    statuses = at_once(
        lambda one: lab.api.as_holder_of(one[0]).request("POST", one[1], json=one[2]).status_code, requests
    )
    assert set(statuses) <= {200, 409} and Answer.objects.count() <= 2
    assert (len(lab.rows(lab.release(), "dialogs")), owed()) == (1, RATE)


def test_a_blocked_writers_returned_dialog_goes_to_another(lab, written):
    batch, worker, first = written
    decide(lab, first, "return", feedback="Again.")
    lab.api.post(f"workers/{worker.id}/block/", {"reason": "Spam"})
    assert lab.worker().claim(batch)["lease"]


def test_a_removed_dialog_is_not_handed_back_for_revision(lab, written):
    batch, worker, first = written
    lab.api.post(f"items/{decide(lab, first, 'return', feedback='Again.')['item']}/remove/")
    assert worker.claim(batch)["lease"] is None


@pytest.mark.parametrize("verdict", ["accept", "exclude", "reject", "undo"])
def test_a_revision_that_another_verdict_overtakes_is_refused_and_kept(lab, written, verdict):
    batch, worker, first = written
    returned = decide(lab, first, "return", feedback="Again.")["review"]
    lease = worker.claim(batch)["lease"]
    if verdict == "undo":
        lab.api.post(f"reviews/{returned}/undo/")
    else:
        decide(lab, first, verdict)
    assert "no longer needs revising" in worker.submit(lease, {"turns": ANOTHER}, expect=409)["detail"]
    assert (Answer.objects.count(), json.loads(Lease.objects.get().draft)) == (1, {"turns": ANOTHER})


def test_a_revision_is_stored_when_the_second_verdict_is_another_return(lab, written):
    batch, worker, first = written
    decide(lab, first, "return", feedback="Again.")
    lease = worker.claim(batch)["lease"]
    decide(lab, first, "return", feedback="And shorter.")
    assert not worker.submit(lease, {"turns": ANOTHER})["duplicate"]
    assert [one["answer"]["turns"] for one in lab.answers()] == [GOOD, ANOTHER]


def test_a_half_made_revision_outlasts_an_acceptance_and_a_second_return(lab, written):
    batch, worker, first = written
    decide(lab, first, "return", feedback="Again.")
    worker.api.post(f"leases/{worker.claim(batch)['lease']}/draft/", {"draft": {"turns": ANOTHER}})
    decide(lab, first, "accept")
    decide(lab, first, "return", feedback="After all.")
    assert worker.claim(batch)["draft"] == {"turns": ANOTHER}
