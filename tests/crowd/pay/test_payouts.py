import time
from collections import Counter

import pytest
from django.db import IntegrityError, connection

from crowd.models import Payout, PayoutLine, Worker
from crowd.pay import csv_payouts, payouts
from marketplaces.models import ProlificParticipant
from projects.errors import Conflict
from testkit.entrances import LinkEntrance
from testkit.polling import eventually
from tests.support.pay import (
    adjust,
    amounts,
    balance,
    csv_rows,
    decide,
    erase,
    ledger,
    owner,
    pay_out,
    preview,
    project_of,
    work,
)
from tests.support.races import at_once


def download(lab, payout):
    return lab.api.request("GET", f"payouts/{payout['id']}/file/")


def test_money_moves_from_held_to_payable_to_a_payout_to_paid(lab):
    batch, worker = lab.batch(pictures=3, rate=30, hold_for_review=True), lab.worker()
    answers = work(worker, batch, 5, 5, 5)
    assert balance(lab, worker) == {"earned": 90, "held": 90}
    assert pay_out(lab, 409)["reason"] == "nothing_owed"
    decide(lab, answers[:1], "accept")
    decide(lab, answers[1:2], "exclude")
    adjust(lab, "bonuses", [worker], 5)
    assert balance(lab, worker) == {"earned": 95, "held": 30, "payable": 65}
    assert (amounts(preview(lab)), Payout.objects.count()) == ({worker.id: 65}, 0)
    payout = pay_out(lab)
    assert balance(lab, worker) == {"earned": 95, "held": 30, "in_payout": 65}
    assert pay_out(lab, 409)["reason"] == "nothing_owed"
    assert lab.api.post(f"payouts/{payout['id']}/paid/")["state"] == "paid"
    assert balance(lab, worker) == {"earned": 95, "held": 30, "paid": 65}
    assert lab.api.post(f"payouts/{payout['id']}/void/", expect=409)["reason"] == "settled"
    (listed,) = lab.api.get(f"payouts/?project={lab.project}")["results"]
    assert (listed["total"], listed["workers"], len(ledger(lab, f"payout={payout['id']}"))) == (65, 1, 3)


def test_a_void_payout_has_no_file_and_its_money_is_owed_again(lab):
    worker = lab.worker()
    adjust(lab, "bonuses", [worker], 80)
    payout = pay_out(lab)
    lab.api.post(f"payouts/{payout['id']}/void/")
    assert download(lab, payout).status_code == 409
    assert lab.api.post(f"payouts/{payout['id']}/paid/", expect=409)["reason"] == "settled"
    assert amounts(pay_out(lab)) == {worker.id: 80}


def test_an_overpayment_is_carried_forward_even_into_another_batchs_payout(lab):
    first, worker = lab.batch(pictures=1, rate=50), lab.worker()
    answers = work(worker, first, 5)
    pay_out(lab)
    decide(lab, answers, "reject")
    assert balance(lab, worker) == {"payable": -50, "in_payout": 50}
    assert lab.api.get(f"projects/{lab.project}/balances/?show=negative")["count"] == 1
    lab.import_pictures(2, first=1)
    second = lab.batch(rate=40)
    work(worker, second, 5)
    pay_out(lab, 409, batches=[second])
    work(worker, second, 5)
    assert amounts(pay_out(lab, batches=[second])) == {worker.id: 30}
    assert balance(lab, worker) == {"earned": 80, "in_payout": 80}


def test_a_payout_can_be_narrowed_and_a_bad_choice_is_refused(lab):
    batch, (small, large) = lab.batch(pictures=1, rate=10), lab.workers(2)
    work(small, batch, 5)
    adjust(lab, "bonuses", [large], 500)
    adjust(lab, "bonuses", [small], 1)
    assert amounts(preview(lab, batches=[batch])) == {small.id: 10}
    assert amounts(preview(lab, workers=[small.id])) == {small.id: 11}
    assert preview(lab, minimum=500)["below_minimum"] == 11
    foreign = lab.another_project().draft_batch()["id"]
    for field, value in [("workers", []), ("batches", []), ("workers", [10**6]), ("batches", [foreign])]:
        assert field in pay_out(lab, 400, **{field: value})
    assert amounts(pay_out(lab, minimum=500)) == {large.id: 500}


def test_what_an_erased_worker_is_owed_stays_in_sight(lab):
    stays, gone = lab.workers(2)
    adjust(lab, "bonuses", [stays, gone], 70)
    erase(gone)
    assert (amounts(pay_out(lab)), preview(lab)["owed_to_erased"]) == ({stays.id: 70}, 70)
    totals = lab.api.get(f"projects/{lab.project}/dashboard/")["balances"]
    assert (totals["owed_to_erased"], totals["payable"], totals.pop("earned")) == (70, 0, sum(totals.values()))
    assert [one["worker"] for one in lab.api.get(f"projects/{lab.project}/balances/?show=erased")["results"]] == [
        gone.id
    ]
    adjust(lab, "corrections", [gone], -20, note="Written off")
    assert amounts(pay_out(lab, include_erased=True)) == {gone.id: 50}


def test_a_file_leaves_a_marketplaces_money_and_payouts_alone(lab):
    task = LinkEntrance(lab, lab.batch(pictures=4, answers_per_item=5, rate=10))
    worker = task.complete(0)
    adjust(lab, "bonuses", [worker], 3)
    adjust(lab, "bonuses", [worker], 4, batch=task.batch)
    assert balance(lab, worker) == {"earned": 27, "reserved": 20, "payable": 7}
    assert amounts(pay_out(lab)) == {worker.id: 7}
    task.settle(paid=False)
    theirs = payouts.create_payout(owner(), project_of(lab), channel="prolific").pk
    assert lab.api.get(f"payouts/{theirs}/")["total"] == 20
    for method, route in [("GET", "file"), ("POST", "paid"), ("POST", "void")]:
        assert lab.api.call(method, f"payouts/{theirs}/{route}/", expect=409)["reason"] == "not_a_file"


@pytest.mark.parametrize(("language", "money"), [("en", ("12.05", "1205", "USD")), ("ja", ("1205", "1205", "JPY"))])
def test_the_file_suits_a_spreadsheet_and_never_changes(lab, language, money):
    lab, names = lab.another_project(language), ["=1+1", '髙橋, "①"😀', "@home"]
    workers = lab.workers(3)
    for worker, name in zip(workers, names, strict=True):
        Worker.objects.filter(pk=worker.id).update(name=name)
    ProlificParticipant.objects.create(worker_id=workers[0].id, participant_id="+abc")
    adjust(lab, "bonuses", workers, 1205)
    payout = pay_out(lab)
    content = download(lab, payout).content
    rows = csv_rows(content)
    assert [(row["name"], row["prolific_id"]) for row in rows] == [("'=1+1", "'+abc"), (names[1], ""), ("'@home", "")]
    assert {(row["amount"], row["amount_minor"], row["currency"]) for row in rows} == {money}
    adjust(lab, "corrections", workers, -5, note="Later")
    lab.api.post(f"payouts/{payout['id']}/paid/")
    assert download(lab, payout).content == content


def test_payouts_that_race_each_other_and_new_work_pay_every_earning_once(lab, transactional_db):
    batch, workers = lab.batch(pictures=10, answers_per_item=3, rate=7), lab.workers(3)
    actor, project, working = owner(), project_of(lab), set(workers)
    work(workers[0], batch, 1)

    def pay_until_work_ends():
        made, more = [], True
        while more:
            more = bool(working)
            try:
                made.append(csv_payouts.create_file_payout(actor, project, csv_payouts.PayoutSelection()))
            except Conflict:
                time.sleep(0.01)
        return made

    def play(worker):
        if worker is None:
            return pay_until_work_ends()
        try:
            work(worker, batch, *[1] * 8)
        finally:
            working.remove(worker)
        return []

    paid = Counter()
    for made in at_once(play, [*workers, None, None, None, None]):
        for payout in made:
            for row in csv_rows(download(lab, {"id": payout.pk}).content):
                paid[int(row["worker"])] += int(row["amount_minor"])
    assert [paid[worker.id] for worker in workers] == [63, 56, 56]
    assert PayoutLine.objects.count() == 25


def test_without_the_lock_the_database_still_refuses_the_second_payout(lab, monkeypatch, transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no row locks to take away")
    adjust(lab, "bonuses", [lab.worker()], 10)
    actor, project = owner(), project_of(lab)
    monkeypatch.setattr(payouts, "lock_project", lambda _: project)

    def stay_open_until_the_other_waits(*args, **detail):
        with connection.cursor() as cursor:
            eventually(lambda: cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted") and cursor.fetchone())

    def attempt(_):
        try:
            return payouts.create_payout(actor, project).state
        except IntegrityError:
            return "refused"

    monkeypatch.setattr(payouts, "audit", stay_open_until_the_other_waits)
    assert sorted(at_once(attempt, range(2))) == ["prepared", "refused"]


def test_of_marking_paid_and_voiding_at_once_one_wins(lab, transactional_db):
    worker = lab.worker()
    adjust(lab, "bonuses", [worker], 10)
    actor, payout = owner(), Payout.objects.get(pk=pay_out(lab)["id"])

    def attempt(settle):
        try:
            settle(actor, payout)
        except Conflict:
            return None
        return "paid" if settle is csv_payouts.mark_file_payout_paid else "payable"

    (winner,) = filter(None, at_once(attempt, [csv_payouts.mark_file_payout_paid, csv_payouts.void_file_payout] * 3))
    assert balance(lab, worker) == {"earned": 10, winner: 10}
