"""A verdict, or its undoing, says what it moves, and then does that or nothing."""

from importlib import import_module

import pytest
from django.apps import apps

from crowd.integrity import find_violations
from crowd.review import bulk
from jobs.models import Job
from testkit import dialogs, files
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import import_templates
from tests.support.pay import balance, erase
from tests.support.races import at_once
from tests.support.reviewer import owed_to

SPAM = {"name": "Spam", "type": "contains", "values": ["spam"]}
BROAD = {"name": "Broad", "type": "contains", "values": ["thing"]}


@pytest.fixture
def base(lab):
    return f"/console/projects/{lab.project}/"


@pytest.fixture
def by_a_job(monkeypatch):
    monkeypatch.setattr(bulk, "MAX_ANSWERS_AT_ONCE", 1)
    monkeypatch.setattr("crowd.review.undo.MAX_ANSWERS_AT_ONCE", 1)


def two_hits_among_five(lab):
    batch, worker = lab.batch(pictures=5, rate=100), lab.worker()
    for text in (None, None, None, "Buy spam today.", "More spam for you."):
        worker.answer(batch, text and {"text": text})
    lab.rules(body={"rules": [SPAM]})
    return worker


def preview(lab, **body):
    return lab.api.post("reviews/preview/", {"project": lab.project, **body}, 200)


def test_all_found_means_those_that_the_grid_showed(lab, reviewer, base):
    worker = two_hits_among_five(lab)
    grid = Tab(signed_in(), f"{base}answers/?status=filtered")
    asked = grid.press("Reject", everything="on")
    assert "Reject 2 answers?" in asked.text and "Pay taken back $2.00" in asked.text
    lab.rules(body={"rules": [BROAD]}, method="PUT")
    assert "Answers found: now 3" in grid.press("Reject", everything="on").text
    assert "Answers: now 3" in asked.confirm().text
    assert owed_to(worker) == 500

    Tab(signed_in(), f"{base}answers/?status=filtered").press("Reject", everything="on").confirm()
    assert reviewer.verdicts() == ["reject", "reject", "reject", None, None]


def test_a_rule_added_in_another_tab_widens_no_bulk_verdict(lab, base):
    batch, worker = lab.batch(pictures=3, rate=100), lab.worker()
    worker.answer(batch)
    worker.answer(batch)
    worker.answer(batch, {"text": "Buy spam today."})
    lab.rules(body={"rules": [SPAM]})
    grid = Tab(signed_in(), f"{base}answers/?status=filtered")
    shown = preview(lab, verdict="reject", search={"status": "filtered"})
    assert (shown["answers"], shown["taken_back"]) == (1, 100)
    lab.rules(body={"rules": [BROAD]})
    assert "Nothing was done" in grid.press("Reject", everything="on").text
    body = {"project": lab.project, "verdict": "reject", "search": {"status": "filtered"}, "etag": shown["etag"]}
    refusal = lab.api.post("reviews/", body, 409)
    assert refusal["reason"] == "changed" and "Pay taken back: now $3.00" in refusal["detail"]
    assert owed_to(worker) == 300
    assert lab.api.post("reviews/", {**body, "etag": refusal["etag"]}, 201)["size"] == 3


def test_a_jobs_answers_are_fixed_when_it_is_asked_for(lab, reviewer, by_a_job):
    two_hits_among_five(lab)
    started = reviewer.decide("reject", expect=202, search={"status": "filtered"})
    assert reviewer.decide("reject", expect=409, search={"status": "filtered"})["reason"] == "deciding"
    rules = lab.api.post(f"projects/{lab.project}/rules/", {"rules": [BROAD]}, 202)
    assert lab.wait(started)["result"] == {"answers": 2}
    lab.wait(rules)
    assert reviewer.verdicts() == [None, None, None, "reject", "reject"]


def test_an_upgrade_ends_a_job_that_holds_only_its_search(lab, reviewer, by_a_job):
    two_hits_among_five(lab)
    old, new = (reviewer.decide("reject", expect=202, search=search) for search in ({"status": "filtered"}, {}))
    Job.objects.filter(pk=old["job"]).update(parameters={"review": old["id"], "search": {}})
    import_module("crowd.migrations.0021_end_searches_in_jobs").end_unfinished(apps, None)
    assert "Search again" in lab.wait(old, "failed")["error"]
    assert lab.wait(new)["result"] == {"answers": 5}


@pytest.mark.parametrize("verdict", ["exclude", "accept"])
def test_a_search_lifts_a_rejection_only_if_it_asks_for_rejected_answers(lab, reviewer, verdict):
    batch, worker = lab.batch(pictures=4, rate=100), lab.worker()
    answers = [worker.answer(batch) for _ in range(4)]
    reviewer.decide("reject", answers[:3], replace=True)
    shown = preview(lab, verdict=verdict, search={"worker": worker.id})
    assert (shown["rejections_kept"], shown["restored"]) == (3, 0)
    reviewer.decide(verdict, search={"worker": worker.id})
    assert (owed_to(worker), lab.slots(batch)["open"]) == (100, 3)
    assert preview(lab, verdict=verdict, search={"status": "rejected"})["restored"] == 300
    reviewer.decide(verdict, search={"status": "rejected"})
    assert owed_to(worker) == 400


def test_ticked_answers_are_asked_about_once_money_or_a_verdict_is_at_stake(lab, reviewer, base):
    batch, worker = lab.batch(pictures=3, rate=100), lab.worker()
    plain, contested = worker.answer(batch), worker.answer(batch)
    lab.api.call("PATCH", f"batches/{batch}/", {"hold_for_review": True})
    held = worker.answer(batch)
    grid = Tab(signed_in(), f"{base}answers/")
    reviewer.decide("reject", [contested])
    assert "Accept: 1 answer" in grid.press("Accept", answers=[plain]).text
    asked = grid.press("Accept", answers=[contested, held])
    for line in (
        "Earlier verdicts or feedback that change 1",
        "Pay restored $1.00",
        "Held pay that becomes payable $1.00",
    ):
        assert line in asked.text
    assert balance(lab, worker)["payable"] == 100
    done = asked.confirm()
    assert balance(lab, worker)["payable"] == 300
    undoing = done.press("Undo")
    assert "Pay taken back $1.00" in undoing.text and "Pay that is held again $1.00" in undoing.text
    assert undoing.confirm().address == f"{base}answers/"
    assert balance(lab, worker)["payable"] == 100


def test_a_stale_grid_asks_before_it_replaces_a_colleagues_feedback(lab, reviewer, base):
    answer = lab.worker().answer(lab.batch(pictures=1))
    grid = Tab(signed_in(), f"{base}answers/")
    reviewer.decide("reject", [answer], feedback="Off topic")
    assert "feedback that change 1" in grid.press("Reject", answers=[answer]).text
    assert lab.answers()[0]["feedback"] == "Off topic"


def test_accepting_a_paraphrase_whose_replacement_is_written_asks_first(lab, reviewer, base):
    import_templates(lab)
    batch = lab.batch("paraphrase", rate=300)
    answer = lab.worker().answer(batch, {"turns": dialogs.GOOD})
    reviewer.decide("reject", [answer], replace=True)
    lab.worker().answer(batch, {"turns": dialogs.GOOD})
    asked = Tab(signed_in(), f"{base}answers/{answer}/paraphrase/").press("Accept")
    assert "beyond those wanted $3.00" in asked.text and lab.slots(batch)["answered"] == 1
    assert f"Answer {answer} is accepted" in asked.confirm().text and lab.slots(batch)["answered"] == 2


def test_of_two_reviewers_who_saw_an_answer_unreviewed_one_decides(lab, transactional_db):
    answer = lab.worker().answer(lab.batch(pictures=1, rate=100))
    etag = lab.api.get(f"answers/{answer}/")["etag"]

    def send(verdict):
        api = lab.api.as_holder_of(lab.api.token)
        return api.request("POST", f"answers/{answer}/decision/", json={"verdict": verdict, "etag": etag})

    won, lost = sorted(at_once(send, ["accept", "reject"]), key=lambda reply: reply.status_code)
    assert (won.status_code, lost.status_code) == (200, 409)
    assert lab.api.get(f"answers/{answer}/")["verdict"] == won.json()["verdict"]


def test_no_pay_is_restored_to_a_worker_who_was_erased(lab, reviewer):
    worker = lab.worker()
    answer = worker.answer(lab.batch(pictures=1, rate=100))
    rejection = reviewer.decide("reject", [answer])
    worker.api.post("me/withdrawal/", {"confirm": True})
    for refusal in (
        lab.api.post(f"reviews/{rejection['id']}/undo/", expect=409),
        reviewer.decide("accept", [answer], 409),
        reviewer.decide("exclude", expect=409, search={"status": "rejected"}),
    ):
        assert refusal["reason"] == "erased" and "could reach nobody" in refusal["detail"]
    assert (owed_to(worker), reviewer.verdicts()) == (0, ["reject"])


def test_a_rejection_stands_if_its_worker_is_erased_while_the_undo_waits(lab, reviewer, by_a_job):
    batch, (gone, staying) = lab.batch(pictures=2, rate=100), lab.workers(2)
    undoing = reviewer.undo(reviewer.decide("reject", [gone.answer(batch), staying.answer(batch)]))
    erase(gone)
    lab.wait(undoing)
    assert (owed_to(gone), owed_to(staying), find_violations()) == (0, 100, [])


def test_undoing_a_replacement_that_is_written_shows_its_cost_and_both_answers_count(lab, reviewer, base):
    batch, (first, second) = lab.batch(pictures=1, rate=100), lab.workers(2)
    answer = first.answer(batch)
    assert preview(lab, verdict="reject", replace=True, answers=[answer])["replacements_cost"] == 100
    review = reviewer.decide("reject", [answer], replace=True)
    before = lab.api.get(f"reviews/{review['id']}/undo/")
    assert (before["restored"], before["surplus"]) == (100, 0)
    second.answer(batch)
    lab.api.post(f"reviews/{review['id']}/undo/", {"etag": before["etag"]}, 409)
    asked = Tab(signed_in(), f"{base}decisions/").press("Undo")
    assert "Cost of the answers beyond those wanted $1.00" in asked.text
    asked.confirm()
    slots = lab.slots(batch)
    assert (slots["answered"], slots["surplus"], slots["complete"]) == (2, 1, True)
    assert not lab.answers()[0]["replaced"]
    assert "1 beyond those asked for" in Tab(signed_in(), f"{base}batches/{batch}/").text


def test_kept_audits_and_a_release_agree_on_responses_whose_utterance_is_out(lab, reviewer):
    utterances, author = lab.batch(pictures=3), lab.worker()
    rejected, filtered = author.answer(utterances), author.answer(utterances, {"text": "Buy spam today."})
    author.answer(utterances)
    responses = lab.batch("response", answers_per_item=2)
    for worker in lab.workers(2):
        worker.work_through(responses)
    lab.import_dialogue([*files.dialogue(12, responses=1), ("Anyone there?", "p/13.png", "13", "x", "x")])
    assert preview(lab, verdict="reject", answers=[rejected])["taken_along"] == 2
    reviewer.decide("reject", [rejected])
    lab.rules(body={"rules": [SPAM]})
    kept = reviewer.found("status=kept&kind=response")
    audit = lab.api.post("audits/", {"project": lab.project, "name": "All", "search": {"kind": "response"}})
    assert sorted(row["id"] for row in lab.rows(lab.release())) == kept
    assert audit["population"] == len(kept) == 2 + 12 and filtered not in reviewer.found("status=kept")


def test_an_item_is_not_kept_over_a_report_that_the_page_did_not_show(lab, base):
    batch = lab.batch(pictures=1, answers_per_item=2)

    def report(reason):
        worker = lab.worker()
        worker.api.post(f"leases/{worker.claim(batch)['lease']}/flag/", {"reason": reason})

    report("A little dark")
    page = Tab(signed_in(), f"{base}flags/")
    report("It shows a passport")
    refused = page.press("Keep it")
    assert "Reports: changed" in refused.text and "It shows a passport" in refused.text
    assert "The item is removed" in refused.press("Remove the item").text


def test_an_audit_entry_keeps_what_another_reader_found(lab, base):
    lab.worker().answer(lab.batch(pictures=1))
    audit = lab.api.post("audits/", {"project": lab.project, "name": "One"})["id"]
    page = Tab(signed_in(), f"{base}audits/{audit}/1/")
    etag = lab.api.get(f"audits/{audit}/entries/")["results"][0]["etag"]
    lab.api.call("PUT", f"audits/{audit}/entries/1/", {"faults": ["Spam"], "etag": etag}, 200)
    assert "Faults: now Spam" in page.press("Save").text
    lab.api.call("PUT", f"audits/{audit}/entries/1/", {"faults": [], "etag": etag}, 409)
