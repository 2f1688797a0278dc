"""Settings, bonuses, payouts and openings do what their page showed, or refuse."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.integrity import find_violations
from crowd.models import Batch, Payout
from crowd.pay import csv_payouts
from testkit import files
from tests.support.console import Tab, signed_in
from tests.support.onboarding import WRONG, add_onboarding, take_check
from tests.support.pay import adjust, amounts, balance, change, decide, erase, pay_out, preview, project_of, work
from tests.support.races import at_once


@pytest.fixture
def base(lab):
    return f"/console/projects/{lab.project}/"


def test_stale_settings_are_refused_with_what_changed_and_a_second_save_keeps_both_changes(lab, base):
    page, etag = Tab(signed_in(), f"{base}pay/settings/"), lab.api.get(f"projects/{lab.project}/")["etag"]
    change(lab, wage_floor=1200, etag=etag)
    assert "Wage floor: now $12.00" in change(lab, 409, name="Late", etag=etag)["detail"]
    refused = page.press("Save", name="Renamed")
    assert "Wage floor: now $12.00" in refused.text and project_of(lab).name != "Renamed"
    refused.press("Save")
    assert (project_of(lab).name, project_of(lab).wage_floor) == ("Renamed", 1200)


def test_a_stale_batch_form_keeps_the_other_admins_settings(lab, base):
    batch, whitelist = lab.batch(pictures=1, rate=10), lab.whitelist(lab.worker())
    page = Tab(signed_in(), f"{base}batches/{batch}/")
    lab.api.call("PATCH", f"batches/{batch}/", {"whitelist": whitelist, "rate": 25, "hold_for_review": True})
    refused = page.press("Save settings", name="Renamed")
    assert "Pay for an answer: now $0.25" in refused.text and "Whitelist: now List" in refused.text
    assert "The settings are saved" in refused.press("Save settings").text
    saved = Batch.objects.get(pk=batch)
    assert (saved.name, saved.whitelist_id, saved.rate, saved.hold_for_review) == ("Renamed", whitelist, 25, True)


def test_a_bonus_form_that_is_sent_again_after_back_asks_before_it_pays_twice(lab, base):
    worker = lab.worker()
    work(worker, lab.batch(pictures=1), 5)
    for form in ({"kind": "bonus", "amount": "2"}, {"kind": "correction", "amount": "-0.50", "note": "Too much"}):
        earned = balance(lab, worker).get("earned", 0)
        Tab(signed_in(), f"{base}workers/{worker.id}/").press("Add to the ledger", **form)
        step = balance(lab, worker)["earned"] - earned
        asked = Tab(signed_in(), f"{base}workers/{worker.id}/").press("Add to the ledger", **form)
        assert f"Add this {form['kind']} again?" in asked.text
        assert balance(lab, worker)["earned"] == earned + step
        assert "was added" in asked.confirm().text and "already added" in asked.confirm().text
        assert balance(lab, worker)["earned"] == earned + 2 * step


def test_a_bonus_for_a_batch_reaches_the_workers_that_were_counted(lab, base):
    batch, (early, late) = lab.batch(pictures=2), lab.workers(2)
    work(early, batch, 5)
    form = {"recipients": "batch", "batch": batch, "amount": "1.50"}
    asked = Tab(signed_in(), f"{base}pay/").press("Add to the ledger", **form)
    assert "Workers 1" in asked.text and "In all $1.50" in asked.text
    body = {"whole_batch": True, "batch": batch, "amount": 150}
    shown = lab.api.post(f"projects/{lab.project}/bonuses/preview/", body, 200)
    assert (shown["workers"], shown["total"]) == ([early.id], 150)
    work(late, batch, 5)
    assert "In all: now $3.00" in asked.confirm().text
    lab.api.post(f"projects/{lab.project}/bonuses/", {**body, "key": "one", "etag": shown["etag"]}, 409)
    assert balance(lab, early) == {}


def test_a_correction_adds_nothing_to_what_an_erased_worker_is_owed(lab):
    worker = lab.worker()
    adjust(lab, "bonuses", [worker], 100)
    erase(worker)
    assert "cannot be reached" in adjust(lab, "corrections", [worker], 5, 400, note="More")["workers"][0]
    adjust(lab, "corrections", [worker], -100, note="Written off")


def test_a_payout_takes_the_previewed_amounts_and_refuses_once_they_are_no_longer_due(lab, base):
    batch, worker = lab.batch(pictures=4, rate=100), lab.worker()
    first, _ = work(worker, batch, 5, 5)
    page, shown = Tab(signed_in(), f"{base}pay/payouts/new/"), preview(lab)
    work(worker, batch, 5)
    assert "Total: now $3.00" in pay_out(lab, 409, etag=shown["etag"])["detail"]
    made = pay_out(lab, etag=shown["etag"], up_to=shown["up_to"])
    assert made["total"] == 200
    lab.api.post(f"payouts/{made['id']}/void/")

    decide(lab, [first], "reject")
    refused = page.press("Create payout")
    assert "Total: now $1.00" in refused.text and "$2.00 to 1 worker" in refused.text
    work(worker, batch, 5)
    assert "$2.00 to 1 worker" in refused.press("Create payout").text
    assert balance(lab, worker) == {"earned": 300, "in_payout": 200, "payable": 100}


@pytest.mark.parametrize("guarded", [True, False])
def test_large_payouts_that_race_are_written_in_parts_and_pay_everyone_once(
    lab, monkeypatch, guarded, transactional_db
):
    monkeypatch.setattr(csv_payouts, "ENTRIES_AT_ONCE", 1)
    workers = lab.workers(6)
    adjust(lab, "bonuses", workers, 100)
    body = {"project": lab.project} | ({"etag": preview(lab)["etag"]} if guarded else {})
    replies = at_once(lambda _: lab.api.as_holder_of(lab.api.token).request("POST", "payouts/", json=body), range(3))
    assert {reply.status_code for reply in replies} <= {201, 409}
    totals = [reply.json()["total"] for reply in replies if reply.ok]
    assert totals == [600] if guarded else sum(totals) == 600
    assert [balance(lab, one)["in_payout"] for one in workers] == [100] * 6 and find_violations() == []


def test_a_bounced_payment_is_payable_again_and_counts_once_in_the_cost(lab, base):
    bounced, reached = lab.workers(2)
    adjust(lab, "bonuses", [bounced, reached], 100)
    payout = pay_out(lab)
    stale = Tab(signed_in(), f"{base}pay/payouts/{payout['id']}/")
    stale.press("Mark unpaid")
    assert "Total: now $1.00" in stale.press("Mark paid").text
    lab.api.post(f"payouts/{payout['id']}/paid/", {"etag": payout["etag"]}, 409)
    assert amounts(lab.api.post(f"payouts/{payout['id']}/paid/")) == {reached.id: 100}
    assert (balance(lab, bounced), balance(lab, reached)["paid"]) == ({"earned": 100, "payable": 100}, 100)
    assert "no payment" in lab.api.post(f"payouts/{payout['id']}/unpaid/", {"worker": bounced.id}, 400)["worker"][0]
    assert lab.api.post(f"payouts/{payout['id']}/unpaid/", {"worker": reached.id})["state"] == "void"
    assert pay_out(lab)["total"] == lab.api.get(f"projects/{lab.project}/dashboard/")["cost"]["so_far"] == 200
    assert Payout.objects.count() == 2 and find_violations() == []


def test_opening_takes_no_more_than_the_page_offered_and_reopens_nothing_unseen(lab, base):
    lab.import_pictures(2)
    batch = lab.draft_batch(rate=50, answers_per_item=3)["id"]
    page = Tab(signed_in(), f"{base}batches/{batch}/")
    assert "takes 2 free items, asking for 6 answers at $3.00 in all" in page.text
    lab.import_pictures(3, first=2)
    page.press("Open")
    lab.wait({"job": lab.api.get(f"jobs/?project={lab.project}")["results"][0]["id"]})
    assert lab.slots(batch)["wanted"] == 6

    page, shown = Tab(signed_in(), f"{base}batches/{batch}/"), lab.api.get(f"batches/{batch}/open/")
    assert (shown["items"], shown["answers"], shown["cost"]) == (5, 9, 450)
    lab.api.post(f"batches/{batch}/close/")
    refused = page.press("Take free items")
    assert "State: now closed" in refused.text and "asking for 15 answers at $7.50" in refused.text
    lab.api.post(f"batches/{batch}/open/", {"etag": shown["etag"]}, 409)


def test_a_setting_that_the_items_already_taken_contradict_is_refused(lab):
    batch = lab.batch(pictures=3)
    assert "already holds 3 items" in lab.api.call("PATCH", f"batches/{batch}/", {"max_items": 2}, 400)["max_items"][0]
    lab.api.call("PATCH", f"batches/{batch}/", {"max_items": 3}, 200)
    lab.import_dialogue(files.dialogue(4, responses=1))
    responses = lab.batch("response")
    refusal = lab.api.call("PATCH", f"batches/{responses}/", {"options": {"require_picture": True}}, 400)
    assert "already taken items" in refusal["options"][0]


def test_a_batch_with_too_few_workers_says_so_before_it_opens_and_gives_no_finish(lab, base):
    lab.import_pictures(4)
    workers = lab.workers(3)
    whitelist = lab.whitelist(*workers)
    batch = lab.draft_batch(answers_per_item=5, whitelist=whitelist)["id"]

    def dashboard():
        return lab.api.get(f"batches/{batch}/dashboard/")

    assert "It admits 3 workers, but" in Tab(signed_in(), f"{base}batches/{batch}/").text
    lab.open(batch)
    for worker in workers:
        work(worker, batch, 5, 5)
    assert (dashboard()["finish"]["outlook"], dashboard()["finish"]["at"]) == ("too_few_workers", None)
    skipping, other = lab.workers(2)
    lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [skipping.id, other.id]})
    assert (dashboard()["finish"]["outlook"], dashboard()["shortage"]) == ("estimated", None)
    lab.api.call("PATCH", f"batches/{batch}/", {"max_answers_per_worker": 3})
    assert "room for 9 of the 14" in dashboard()["shortage"]["cause"]
    lab.api.call("PATCH", f"batches/{batch}/", {"max_answers_per_worker": None})
    skipping.skip(skipping.claim(batch)["lease"])
    assert "skipped" in dashboard()["shortage"]["cause"]


def test_an_open_entrance_is_no_shortage_and_a_worker_who_failed_the_check_is_no_worker(lab):
    lab.import_pictures(1)
    batch, worker = lab.batch(onboarding=add_onboarding(lab)["id"]), lab.worker()
    assert lab.api.get(f"batches/{batch}/dashboard/")["shortage"] is None
    for _ in range(2):
        take_check(worker, batch, WRONG)
    assert lab.api.get(f"batches/{batch}/dashboard/")["shortage"]["workers"] == 0
    lab.api.post("entrances/", {"batch": batch, "kind": "public"})
    assert lab.api.get(f"batches/{batch}/dashboard/")["shortage"] is None


def test_a_list_past_its_limit_is_refused_before_any_of_it_is_looked_up(lab):
    batch = lab.batch(pictures=1)
    with CaptureQueriesContext(connection) as queries:
        refusal = lab.api.post("payouts/preview/", {"project": lab.project, "batches": [batch] * 20_000}, 400)
    assert refusal == {"batches": ["Give at most 200. These are 20,000."]} and len(queries) < 5
    assert (
        "10,000"
        in lab.api.post("audits/", {"project": lab.project, "categories": ["a"] * 10_001}, 400)["categories"][0]
    )
    assert "100,000" in lab.api.post("reviews/", {"search": {"rule": "a" * 100_001}}, 400)["search"][0]
