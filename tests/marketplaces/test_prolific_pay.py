import socket
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from crowd.models import Answer, LedgerEntry, Worker
from crowd.review.decisions import decide
from jobs.actions import cancel_job
from jobs.models import Job
from jobs.recovery import recover_jobs
from jobs.runner import run_job
from marketplaces.models import BonusPayment, ProlificParticipant, Visit
from marketplaces.prolific.client import ProlificClient
from projects.models import Project, Staff
from tests.marketplaces.prolific_server import API_TOKEN, new_id
from tests.marketplaces.support import paid_payouts, payable_by_worker, save_token
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


@pytest.fixture
def approved(study):
    """A participant whose reward is paid, and who is owed 50 cents more."""
    visitor = study.complete()
    study.run("approve")
    return visitor


def states(study):
    return [payment["state"] for payment in study.payments()]


def in_own_connection(action):
    """For the stand-in's thread, while a call is out."""

    def act():
        action()
        connection.close()

    return act


def test_the_reward_and_the_bonus_together_pay_each_answer_once(lab, study, prolific):
    visitor = study.complete()
    assert lab.api.post(f"entrances/{study.id}/bonuses/", expect=409)["reason"] == "nothing_owed"
    assert study.run("check")["awaiting_review"] == 1 and not prolific.calls["approve"]
    assert study.run("approve")["rewards_paid"] == 1
    assert study.run("approve")["approvals_sent"] == 0

    owed = lab.api.get(f"entrances/{study.id}/bonuses/")
    assert owed.pop("etag")
    assert owed == {"currency": "USD", "total": 50, "workers": [{"worker": visitor.id, "amount": 50}]}
    assert lab.api.post(f"entrances/{study.id}/bonuses/", {"total": 49}, 409)["reason"] == "changed"
    assert study.run("bonuses", total=50) == {"people_paid": 1}
    assert prolific.paid == {visitor.participant: 50}
    assert (paid_payouts("prolific"), paid_payouts("prolific bonus"), payable_by_worker(lab)) == (
        [{visitor.id: 100}],
        [{visitor.id: 50}],
        {},
    )
    lab.api.post(f"entrances/{study.id}/bonuses/", expect=409)


def test_only_undoubted_work_is_approved_unless_the_admin_chooses_it(lab, study, prolific):
    good, doubted, blocked = study.complete(), study.complete(), study.complete()
    cheat, quitter, rejected = study.enter(), study.enter().work(1), study.complete()
    decide(Staff.objects.get(), Answer.objects.get(pk=doubted.answers[0]), "reject")
    Worker.objects.filter(pk=blocked.id).update(state="blocked")
    for visitor, status in ((cheat, "AWAITING REVIEW"), (quitter, "TIMED-OUT"), (rejected, "REJECTED")):
        prolific.set_status(visitor.query, status)

    assert study.run("approve")["warnings"][0].startswith("3 left awaiting review")
    assert study.visits("status", "reward_state") == [
        ("APPROVED", "paid"),
        *[("AWAITING REVIEW", "pending")] * 3,
        ("TIMED OUT", "unpaid"),
        ("REJECTED", "pending"),
    ]
    assert payable_by_worker(lab) == {good.id: 50, quitter.id: 75}
    assert quitter.claim(study.batch)["reason"] == "visit_done"
    assert study.run("approve", visits=[study.visits("id")[1][0]])["rewards_paid"] == 1
    lab.api.post(f"entrances/{study.id}/approve/", {"visits": [10**9]}, 400)


def test_an_approval_counts_only_once_prolific_confirms_it(lab, study, prolific):
    visitor = study.complete()
    prolific.faults["approve"] = [500, 500, 500]
    assert study.run("approve", "failed") == "Prolific failed (HTTP 500)."
    prolific.faults["approve"], prolific.faults["list"], prolific.approves_at_once = [429, "cut"], [503], False
    assert "yet to confirm 1" in study.run("approve")["warnings"][0]
    assert paid_payouts("prolific") == []
    prolific.set_status(visitor.query, "APPROVED")
    assert study.run("check")["rewards_paid"] == 1


def test_two_participants_with_one_submission_id_are_stored_and_paid_apart(lab, study, prolific):
    """Row 15."""
    study.change(verification="signed")
    first = study.submission()
    second = {**study.submission(), "SESSION_ID": first["SESSION_ID"]}
    owner, other = (study.complete(prolific.signed(query)) for query in (first, second))
    assert study.visits("worker", "answers") == [(owner.id, 2), (other.id, 2)] and owner.id != other.id
    study.run("approve")
    study.run("bonuses")
    assert paid_payouts("prolific") == [{owner.id: 100}]
    assert prolific.paid == {owner.participant: 50, other.participant: 150}


@pytest.mark.parametrize("fault", ["hang", "cut", "crash"])
def test_a_payment_without_a_clear_answer_is_never_sent_again(lab, study, approved, prolific, settings, fault):
    """Row 29."""
    prolific.faults["pay"] = [fault]
    settings.PROLIFIC_TIMEOUT_SECONDS = 1 if fault == "hang" else 20
    job = study.start("bonuses")
    assert "will not be sent again" in lab.wait(job, "failed")["error"]
    run_job(job["job"])
    lab.api.post(f"entrances/{study.id}/bonuses/", expect=409)
    assert (prolific.calls["pay"], prolific.paid) == (1, {approved.participant: 50})
    assert states(study) == ["unknown"] and payable_by_worker(lab) == {}

    settle = f"bonus-payments/{study.payments()[0]['id']}/settle/"
    assert lab.api.request("POST", settle, data={}).status_code == 400
    assert lab.api.post(settle, {"paid": True})["state"] == "paid"
    lab.api.post(settle, {"paid": False}, 409)
    assert paid_payouts("prolific bonus") == [{approved.id: 50}]


def test_a_job_that_is_killed_after_sending_does_not_send_on_its_next_attempt(
    lab, study, approved, prolific, monkeypatch
):
    send = ProlificClient.pay_bonuses

    def send_and_die(self, payment_id):
        send(self, payment_id)
        raise SystemExit

    job = study.start("bonuses")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ProlificClient, "pay_bonuses", send_and_die)
        run_job(job["job"])
    assert states(study) == ["sending"]
    Job.objects.filter(pk=job["job"]).update(heartbeat_at=timezone.now() - timedelta(hours=1))
    recover_jobs()
    assert lab.wait(job, "failed")["attempt"] == 2
    assert prolific.calls["pay"] == 1 and states(study) == ["unknown"]

    settle = f"bonus-payments/{study.payments()[0]['id']}/settle/"
    assert lab.api.post(settle, {"paid": False}, 409)["reason"] == "too_soon"
    BonusPayment.objects.update(sent_at=F("sent_at") - timedelta(minutes=5))
    assert lab.api.post(settle, {"paid": False})["state"] == "not_paid"
    assert payable_by_worker(lab) == {approved.id: 50}


def test_a_second_attempt_that_overtakes_the_first_pays_once(lab, study, approved, prolific, transactional_db):
    job = study.start("bonuses")["job"]

    def take_over():
        Job.objects.filter(pk=job).update(state="queued")
        run_job(job)

    prolific.faults["prepare"] = [in_own_connection(take_over)]
    run_job(job)
    assert (prolific.calls["prepare"], prolific.calls["pay"], states(study)) == (2, 1, ["paid"])


def test_cancelling_stops_a_payment_only_until_it_is_sent(lab, study, approved, prolific, transactional_db):
    for route, state in (("prepare", "not_paid"), ("pay", "paid")):
        job = study.start("bonuses")
        cancel = in_own_connection(lambda job=job: cancel_job(Staff.objects.get(), Job.objects.get(pk=job["job"])))
        prolific.faults[route] = [cancel]
        lab.wait(job, "cancelled")
        assert states(study)[-1] == state
    assert prolific.paid == {approved.participant: 50}


def test_two_admins_who_pay_at_once_pay_once(lab, study, approved, prolific, transactional_db):
    clients = [lab.api.as_holder_of(lab.api.token) for _ in range(3)]
    replies = at_once(lambda api: api.request("POST", f"entrances/{study.id}/bonuses/"), clients)
    assert sorted(reply.status_code for reply in replies) == [202, 409, 409]
    at_once(run_job, [reply.json()["job"] for reply in replies if reply.ok] * 3)
    assert prolific.paid == {approved.participant: 50}


def test_a_payment_that_is_refused_or_never_leaves_is_owed_again(lab, study, approved, prolific, settings):
    def fails(route, *faults):
        prolific.faults[route] = list(faults)
        error = study.run("bonuses", "failed")
        assert states(study)[-1] == "not_paid" and payable_by_worker(lab) == {approved.id: 50} and not prolific.paid
        assert API_TOKEN not in error and approved.participant not in error
        return error

    assert "HTTP 400" in fails("pay", 400)
    assert "limiting our requests" in fails("pay", 429)
    assert prolific.calls["pay"] == 2
    assert "HTTP 502" in fails("prepare", 502, 502, 502)
    assert "5000 cents, not 50" in fails("prepare", lambda: (201, {"id": new_id(), "amount": 5000}))
    assert f"worker {approved.id}" in fails("prepare", lambda: (400, {"error": f"{approved.participant} is banned"}))
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert "could not be reached" in fails("prepare", lambda: setattr(settings, "PROLIFIC_API_URL", address))
    settings.PROLIFIC_API_URL = prolific.url
    save_token(lab, "a-revoked-token")
    assert "refused the API token" in fails("prepare")

    save_token(lab)
    prolific.faults["prepare"] = [429, "cut"]
    study.run("bonuses")
    assert prolific.paid == {approved.participant: 50}


def test_bonuses_go_200_people_at_a_time_and_stop_at_a_doubt(lab, study, prolific):
    workers = Worker.objects.bulk_create(Worker(name="Simulated", token_digest=new_id()) for _ in range(402))
    people = [ProlificParticipant(worker=one, participant_id=study.submission()["PROLIFIC_PID"]) for one in workers]
    ProlificParticipant.objects.bulk_create(people)
    visit = {"entrance_id": study.id, "batch_id": study.batch, "wanted": 2, "after_answer": 0}
    Visit.objects.bulk_create(Visit(worker=one, started_at=timezone.now(), **visit) for one in workers)
    bonus = {"project_id": lab.project, "kind": "bonus", "amount": 1205, "currency": "USD"}
    LedgerEntry.objects.bulk_create(LedgerEntry(worker=one, **bonus) for one in workers)

    prolific.faults["pay"] = [None, "cut"]
    study.run("bonuses", "failed", leave_out=[workers[0].pk])
    assert [(one["people"], one["state"]) for one in study.payments()] == [
        (200, "paid"),
        (200, "unknown"),
        (1, "not_paid"),
    ]
    assert study.run("bonuses") == {"people_paid": 2}
    assert prolific.paid == {person.participant_id: 1205 for person in people}


@pytest.mark.parametrize("currency", ["JPY", "EUR"])
def test_a_project_in_a_currency_that_prolific_lacks_gets_no_token(lab, currency):
    Project.objects.update(currency=currency)
    assert "GBP or USD" in save_token(lab, currency=currency, expect=400)["currency"][0]


def test_nothing_is_approved_or_paid_unless_the_workspace_has_the_projects_currency(lab, study, approved, prolific):
    study.complete()
    prolific.currency = "GBP"
    for action in ("approve", "bonuses"):
        assert "counts in USD and the workspace pays in GBP" in study.run(action, "failed")
    prolific.faults["study"] = [lambda: (200, {"reward": 100}), lambda: (200, {"reward": 100, "currency_code": "USD"})]
    assert "which currency" in study.run("bonuses", "failed")
    assert (prolific.calls["approve"], prolific.calls["prepare"], payable_by_worker(lab)) == (1, 0, {approved.id: 50})
    assert study.run("bonuses") == {"people_paid": 1}


def test_a_bonus_is_not_paid_unless_prolific_says_what_sum_it_read(lab, study, approved, prolific):
    prolific.faults["prepare"] = [lambda: (201, {"id": new_id()})]
    assert "should hold id and amount" in study.run("bonuses", "failed")
    assert not prolific.calls["pay"] and payable_by_worker(lab) == {approved.id: 50}


def test_a_reward_that_differs_from_the_studys_is_not_recorded(lab, study, prolific):
    study.on_prolific["reward"] = 150
    visitor = study.complete()
    assert "on Prolific is $1.50, and this entrance's is $1.00" in study.run("approve", "failed")
    study.change(reward=150)
    lab.api.post(f"entrances/{study.id}/reprice/")
    study.run("approve")
    assert paid_payouts("prolific") == [{visitor.id: 150}] and payable_by_worker(lab) == {}


def test_submissions_are_read_by_the_page_and_one_that_the_list_missed_by_itself(study, prolific):
    prolific.largest_page = 2
    visitors = [study.complete() for _ in range(3)]
    for _ in range(4):
        study.submission()
    assert study.run("check")["awaiting_review"] == 3
    assert (prolific.calls["list"], prolific.calls["fetch"]) == (2, 3)

    prolific.set_status(visitors[2].query, "APPROVED")
    prolific.faults["list"] = [None, lambda: (404, {"error": "Invalid page"})]
    assert study.run("check")["rewards_paid"] == 1 and prolific.calls["fetch"] == 4


def test_a_screened_out_submission_is_paid_the_studys_fixed_amount_if_it_has_one(lab, study, prolific):
    visitor = study.enter().work(1)
    prolific.set_status(visitor.query, "SCREENED OUT")
    assert study.run("check")["rewards_not_paid"] == 1 and payable_by_worker(lab) == {visitor.id: 75}

    action = {"action": "FIXED_SCREEN_OUT_PAYMENT", "fixed_screen_out_reward": 20, "slots": 5}
    study.on_prolific["completion_codes"].append({"code": "OUT", "actions": [action]})
    assert [study.run("check")["rewards_paid"] for _ in range(2)] == [1, 0]
    assert paid_payouts("prolific") == [{visitor.id: 20}] and payable_by_worker(lab) == {visitor.id: 55}


def test_a_partly_approved_submission_waits_for_the_amount_that_was_paid(lab, study, prolific):
    partly, _other = study.complete(), study.complete()
    prolific.set_status(partly.query, "PARTIALLY_APPROVED")
    assert "1 partly approved" in study.run("check")["warnings"][0] and payable_by_worker(lab) == {}
    (first,), (second,) = study.visits("id")
    assert lab.api.get(f"entrances/{study.id}/approve/")["visits"] == [second]
    for wrong in ({}, {"amount": 100}, {"amount": 40, "paid": False}, {"amount": 40, "visits": [first, second]}):
        assert "amount" in lab.api.post(
            f"entrances/{study.id}/rewards/", {"visits": [first], "paid": True, **wrong}, 400
        )

    page = Tab(signed_in(), f"/console/projects/{lab.project}/entrances/{study.id}/visits/")
    assert "The smallest step" in page.press("Record as paid", visits=first, amount="0.405").text
    asking = page.press("Record as paid", visits=first, amount="0.40")
    assert "Rewards recorded as paid $0.40" in asking.text and "as paid: 1" in asking.confirm().text
    assert paid_payouts("prolific") == [{partly.id: 40}] and payable_by_worker(lab) == {partly.id: 110}
