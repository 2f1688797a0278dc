"""Repricing a batch's past answers, and all that then reads their pay."""

from urllib.parse import urlencode

import pytest

from crowd.integrity import find_violations
from crowd.models import Batch, LedgerEntry, Worker
from crowd.pay import repricing
from crowd.pay.payouts import create_payout
from crowd.privacy.withdrawal import withdraw
from crowd.work.leases import expire_all_leases
from frontend.console.review.cards import answer_cards
from jobs.models import Job
from jobs.runner import run_job
from projects.errors import Conflict
from projects.models import AuditEvent
from releases.provenance import collection_record
from testkit import dialogs
from testkit.lab import fresh_answer
from tests.support import paraphrasing, pay
from tests.support.console import Tab, signed_in
from tests.support.leases import let_leases_run_out
from tests.support.races import at_once

CUT = {"note": "We typed one zero too many.", "confirm": True}


@pytest.fixture
def batch(lab):
    yield lab.batch(pictures=6, answers_per_item=3, rate=100)
    assert find_violations() == []


def preview(lab, batch, **terms):
    return lab.api.get(f"batches/{batch}/reprice/?{urlencode(terms)}")


def start(lab, batch, expect=202, **body):
    return lab.api.post(f"batches/{batch}/reprice/", body, expect)


def reprice(lab, batch, rate, **more):
    return lab.wait(start(lab, batch, rate=rate, **CUT, **more))["result"]


def earned(worker):
    return sum(LedgerEntry.objects.filter(worker=worker.id).values_list("amount", flat=True))


def test_a_cut_is_previewed_confirmed_and_gives_one_figure_everywhere(lab, batch):
    ann, bob = lab.workers(2)
    first, _ = pay.work(ann, batch, 36, 36)
    lab.api.post(f"payouts/{pay.pay_out(lab)['id']}/paid/")
    pay.work(bob, batch, 36)
    entries_before = pay.ledger(lab)

    shown = preview(lab, batch, rate=10)
    assert (shown["answers"], shown["added"], shown["taken_back"], shown["batch_rate"]) == (3, 0, 270, 10)
    columns = ("worker", "before", "after", "paid", "owed_after")
    rows = [tuple(one[name] for name in columns) for one in shown["workers"]]
    assert rows == [(ann.id, 200, 20, 200, -180), (bob.id, 100, 10, 0, 10)]
    assert "why" in start(lab, batch, 400, rate=10, confirm=True)["note"][0]
    assert "3 answers" in start(lab, batch, 400, rate=10, note="Sorry.")["confirm"][0]
    assert reprice(lab, batch, 10, etag=shown["etag"]) == {"answers_repriced": 3, "workers": 2, "warnings": []}

    assert pay.ledger(lab)[:3] == entries_before
    assert pay.balance(lab, ann) == {"earned": 20, "paid": 200, "payable": -180}
    assert pay.amounts(pay.preview(lab)) == {bob.id: 10}
    board = lab.api.get(f"batches/{batch}/dashboard/")
    assert (board["cost"]["so_far"], board["wage"]["hourly"], ann.claim(batch)["rate"]) == (30, 1000, 10)
    assert answer_cards(pay.project_of(lab), [first])[0].earning == 10
    assert collection_record(pay.project_of(lab))["batches"][0]["earned"] == [10, 10]
    (own,) = ann.api.get("me/record/")["earnings"]
    assert (own["earned"], own["overpaid"], own["rejected"]) == (20, 180, 0)
    (told,) = ann.api.get("me/adjustments/")["results"]
    assert (told["kind"], told["amount"]) == ("repricing", -180)
    assert told["note"] == "The pay for an answer was corrected to $0.10. We typed one zero too many."
    assert "zero" not in str(AuditEvent.objects.get(action="batch.reprice").detail)
    assert start(lab, batch, 409, rate=10, **CUT)["reason"] == "nothing_to_reprice"


def test_verdicts_before_and_after_move_the_present_price(lab, batch):
    worker = lab.worker()
    kept, rejected = pay.work(worker, batch, 5, 5)
    earlier = pay.decide(lab, [rejected], "reject")
    reprice(lab, batch, 30)
    assert (earned(worker), worker.api.get("me/record/")["earnings"][0]["rejected"]) == (30, 30)

    body = {"project": lab.project, "answers": [kept], "verdict": "reject"}
    assert lab.api.post("reviews/preview/", body)["taken_back"] == 30
    later = pay.decide(lab, [kept], "reject")
    assert earned(worker) == 0
    reprice(lab, batch, 45)
    assert earned(worker) == 0
    assert lab.api.get(f"reviews/{later.pk}/undo/")["restored"] == 45
    lab.api.post(f"reviews/{later.pk}/undo/")
    pay.decide(lab, [rejected], "accept")
    lab.api.post(f"reviews/{earlier.pk}/undo/")
    assert earned(worker) == 90
    assert [one["amount"] for one in worker.api.get("me/adjustments/")["results"]] == [0, -70]


def test_a_revision_has_the_new_price_of_the_answer_that_it_revises(lab):
    paraphrasing.import_templates(lab)
    batch, worker, first = paraphrasing.write_one(lab, rate=300)
    dialogs.decide(lab, first, "return", feedback="Again.")
    reprice(lab, batch, 30)
    assert worker.claim(batch)["rate"] == 30
    rejection = dialogs.decide(lab, worker.answer(batch, {"turns": paraphrasing.ANOTHER}), "reject")["review"]
    reprice(lab, batch, 50)
    assert earned(worker) == 0
    lab.api.post(f"reviews/{rejection}/undo/")
    assert (earned(worker), find_violations()) == (50, [])


def test_a_raise_reaches_all_work_and_a_cut_only_what_was_previewed(lab, batch):
    early, late, away = lab.workers(3)
    early.answer(batch)
    left = away.claim(batch)
    let_leases_run_out()
    expire_all_leases()
    shown = preview(lab, batch, rate=120)
    early.answer(batch)
    in_hand = late.claim(batch)
    assert start(lab, batch, 409, rate=120, etag=shown["etag"])["reason"] == "changed"
    lab.wait(start(lab, batch, rate=120, etag=shown["etag"], up_to=shown["up_to"]))
    for worker, claimed in ((late, in_hand), (away, left)):
        worker.submit(claimed["lease"], fresh_answer(claimed["item"]))
    assert [earned(one) for one in (early, late, away)] == [240, 120, 120]

    late.claim(batch)
    shown = preview(lab, batch, rate=10)
    early.answer(batch)
    result = reprice(lab, batch, 10, etag=shown["etag"], up_to=shown["up_to"])
    late.answer(batch)
    assert shown["leases_kept"] == 1 and result["warnings"][0].startswith("1 answer came after the preview")
    assert [earned(one) for one in (early, late, away)] == [140, 130, 10]


def test_only_the_mistyped_rate_is_repriced_if_it_is_named(lab, batch):
    worker = lab.worker()
    for rate in (1000, 120):
        worker.answer(batch)
        lab.api.call("PATCH", f"batches/{batch}/", {"rate": rate})
    reprice(lab, batch, 110, old_rate=1000)
    assert (earned(worker), worker.claim(batch)["rate"]) == (210, 120)
    assert start(lab, batch, 400, rate=-1).keys() == {"rate"}


def test_held_pay_stays_held_and_a_changed_currency_is_followed(lab):
    batch, worker = lab.batch(pictures=1, hold_for_review=True), lab.worker()
    answer = worker.answer(batch)
    pay.change(lab, currency="JPY")
    reprice(lab, batch, 40)
    assert pay.balance(lab, worker) == {"earned": 40, "held": 40}
    body = {"project": lab.project, "answers": [answer], "verdict": "accept"}
    assert lab.api.post("reviews/preview/", body)["released"] == 40
    pay.decide(lab, [answer], "reject")
    assert [(one["amount"], one["currency"]) for one in pay.ledger(lab)[1:]] == [(40, "JPY"), (-40, "JPY")]


def test_a_worker_who_is_erased_before_the_job_runs_is_not_made_owed(lab, batch):
    gone, staying = lab.workers(2)
    gone.answer(batch), staying.answer(batch)
    lab.api.post(f"payouts/{pay.pay_out(lab)['id']}/paid/")
    started = start(lab, batch, rate=150)
    assert withdraw(None, gone.id).erased_at
    lab.wait(started)
    assert (earned(gone), earned(staying), preview(lab, batch)["erased_answers"]) == (100, 150, 1)


def test_a_job_that_dies_halfway_adds_each_entry_once_and_payouts_wait(lab, batch, monkeypatch):
    worker = lab.worker()
    pay.work(worker, batch, *[5] * 5)
    started = start(lab, batch, rate=10, **CUT)
    assert start(lab, batch, 409, rate=10, **CUT)["reason"] == pay.pay_out(lab, 409)["reason"] == "repricing"
    store = repricing._store_prices

    def die_in_the_second_chunk(*arguments):
        store(*arguments)
        if earned(worker) < 320:
            raise SystemExit

    monkeypatch.setattr(repricing, "CHUNK", 2)
    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(repricing, "_store_prices", die_in_the_second_chunk)
        run_job(started["job"])
    assert earned(worker) == 320
    Job.objects.filter(pk=started["job"]).update(state="queued")
    assert lab.wait(started)["result"]["answers_repriced"] == 5
    assert [one["amount"] for one in worker.api.get("me/adjustments/")["results"]] == [-450]


def test_repricing_races_with_itself_submits_verdicts_payouts_and_a_withdrawal(transactional_db, lab, batch):
    busy, judged, leaving = lab.workers(3)
    answers = pay.work(judged, batch, 5, 5, 5)
    pay.work(busy, batch, 5), pay.work(leaving, batch, 5)
    lab.api.post(f"payouts/{pay.pay_out(lab)['id']}/paid/")
    pay.work(busy, batch, 5)
    owner, project = pay.owner(), pay.project_of(lab)

    def start_and_run():
        run_job(repricing.start_repricing(owner, Batch.objects.get(pk=batch), 130).pk)

    def attempt(action):
        try:
            action()
        except Conflict as refusal:
            return refusal.reason

    actions = [
        *[start_and_run] * 2,
        lambda: pay.work(busy, batch, 5, 5, 5),
        lambda: [pay.decide(lab, answers[:2], "reject"), pay.decide(lab, answers[:1], "accept")],
        lambda: create_payout(owner, project),
        lambda: withdraw(None, leaving.id),
    ]
    outcomes = at_once(attempt, actions)
    assert outcomes[:2].count(None) >= 1 and outcomes[2:4] == [None, None]
    assert set(Job.objects.filter(type="reprice").values_list("state", flat=True)) == {"done"}
    assert (earned(busy), earned(judged)) == (650, 260)
    assert earned(leaving) == (100 if Worker.objects.get(pk=leaving.id).erased_at else 130)


def test_the_console_previews_refuses_a_stale_page_and_tells_the_worker_in_japanese(lab):
    lab = lab.another_project("ja")
    batch, worker, admin = lab.batch(pictures=2, rate=100), lab.worker("Hana"), signed_in()
    answer, _ = pay.work(worker, batch, 5, 5)
    page = Tab(admin, f"/console/projects/{lab.project}/batches/{batch}/reprice/?rate=10")
    assert "Hana 2 ¥200 ¥20 ¥0 ¥20" in page.text
    assert "Confirm that you mean to" in page.press("Reprice", note="桁を間違えました").text
    pay.decide(lab, [answer], "reject")
    stale = page.press("Reprice", note="桁を間違えました", confirm="on")
    assert "Pay taken back: now ¥90" in stale.text
    stale.press("Reprice")
    run_job(Job.objects.get(type="reprice").pk)
    record = Tab(admin, f"{worker.link}record/?lang=ja").text
    assert "単価の訂正 · 回答1件あたりの報酬を￥10に訂正しました。 桁を間違えました" in record
    assert (
        "is rejected, so its repricing moves nothing" in Tab(admin, f"/console/projects/{lab.project}/pay/ledger/").text
    )
