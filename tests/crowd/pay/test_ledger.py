from datetime import UTC, datetime
from unittest import mock

import pytest

from crowd.models import LedgerEntry
from crowd.pay import bonuses
from projects.models import AuditEvent
from tests.support.pay import adjust, balance, change, csv_rows, decide, erase, ledger, owner, project_of, work
from tests.support.races import at_once


def test_verdicts_and_new_rates_only_add_rows(lab):
    batch, worker = lab.batch(pictures=3, rate=25), lab.worker()
    first, second = work(worker, batch, 10, 10)
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 40})
    work(worker, batch, 10)
    decide(lab, [second], "exclude")
    for verdict in ("reject", "reject", "accept"):
        decide(lab, [first], verdict)
    assert [entry["amount"] for entry in ledger(lab)] == [25, 25, 40, -25, 25]
    assert [entry["answer"] for entry in ledger(lab, "kind=correction")] == [first, first]
    for tamper in (lambda: LedgerEntry.objects.update(amount=0), LedgerEntry.objects.first().delete):
        with pytest.raises(TypeError, match="append-only"):
            tamper()


def test_a_bonus_goes_to_each_worker_once_however_often_it_is_sent(lab):
    workers = lab.workers(2)
    for key in ("123", "null", "日本"):
        first = adjust(lab, "bonuses", workers + workers[:1], 150, key=key, note="Thanks")
        again = adjust(lab, "bonuses", workers, 150, expect=200, key=key, note="Thanks")
        assert (first["duplicate"], again["duplicate"], again["entries"]) == (False, True, first["entries"])
    assert adjust(lab, "bonuses", workers, 151, expect=409, key="123")["reason"] == "key_used"
    assert [balance(lab, worker) for worker in workers] == [{"earned": 450, "payable": 450}] * 2
    assert AuditEvent.objects.filter(action="pay.adjust", actor=owner()).count() == 3


def test_one_bonus_sent_eight_times_at_once_is_paid_once(lab, transactional_db):
    actor, project, worker = owner(), project_of(lab), lab.worker()
    outcomes = at_once(lambda _: bonuses.add_adjustment(actor, project, "bonus", [worker.id], 100, "same"), range(8))
    assert sorted(outcome.duplicate for outcome in outcomes) == [False] + [True] * 7
    assert balance(lab, worker)["earned"] == 100


def test_bad_bonuses_and_corrections_name_their_fault_and_add_nothing(lab):
    worker, gone = lab.workers(2)
    erase(gone)
    foreign = lab.another_project().draft_batch()["id"]
    for route, fault, value in [
        *(("bonuses", "amount", amount) for amount in (0, -5, 1.5, 10**30)),
        *(("bonuses", "workers", ids) for ids in ([], [worker.id, 10**6], [worker.id, gone.id])),
        ("bonuses", "batch", foreign),
        ("bonuses", "note", "x" * 301),
        ("bonuses", "key", ""),
        ("corrections", "amount", 0),
        ("corrections", "note", " "),
    ]:
        body = {"workers": [worker.id], "amount": 5, "key": "k", "note": "Why", fault: value}
        assert list(lab.api.post(f"projects/{lab.project}/{route}/", body, 400)) == [fault]
    assert ledger(lab) == []


def test_the_ledger_is_filtered_and_its_days_are_the_projects(lab):
    change(lab, time_zone="Asia/Tokyo")
    batch, (one, other) = lab.batch(pictures=1, rate=7), lab.workers(2)
    work(one, batch, 5)
    with mock.patch("django.utils.timezone.now", return_value=datetime(2024, 3, 1, 15, 30, tzinfo=UTC)):
        adjust(lab, "bonuses", [other], 9)
    for query, expected in {
        f"batch={batch}": [7],
        f"worker={other.id}": [9],
        "since=2024-03-02&until=2024-03-02": [9],
        "until=2024-03-01": [],
        "since=0001-01-01&until=9999-12-31": [7, 9],
    }.items():
        assert [entry["amount"] for entry in ledger(lab, query)] == expected, query
    assert "since" in lab.api.get(f"projects/{lab.project}/ledger/?since=soon", 400)


def test_the_ledger_file_has_one_bom_numbers_as_numbers_and_text_as_text(lab, monkeypatch):
    monkeypatch.setattr("crowd.pay.ledger._ROWS_AT_ONCE", 2)
    worker = lab.worker()
    for note in ("=1+1", '①髙〜😀, "and"\na line', "NA"):
        adjust(lab, "corrections", [worker], -105, note=note)
    rows = csv_rows(lab.api.request("GET", f"projects/{lab.project}/ledger/file/").content)
    assert [row["note"] for row in rows] == ["'=1+1", '①髙〜😀, "and"\na line', "NA"]
    assert {(row["amount"], row["amount_minor"], row["currency"]) for row in rows} == {("-1.05", "-105", "USD")}
    assert [int(row["entry"]) for row in rows] == [entry["id"] for entry in ledger(lab)]


def test_a_project_starts_with_its_languages_currency(lab):
    for language, currency in {"ja": "JPY", "de": "EUR", "en-GB": "GBP", "en": "USD", "xx": "USD"}.items():
        assert lab.api.post("projects/", {"name": "P", "language": language})["currency"] == currency
    assert lab.api.post("projects/", {"name": "P", "language": "ja", "currency": "USD"})["currency"] == "USD"


def test_the_currency_changes_only_until_it_has_amounts(lab):
    batch, worker = lab.batch(pictures=1), lab.worker()
    work(worker, batch, 5)
    assert change(lab, currency="GBP", wage_floor=900)["currency"] == "GBP"
    assert "wage_floor" in change(lab, 400, currency="JPY")
    assert set(change(lab, 400, currency="ZZZ", time_zone="Tokyo", wage_floor=-1)) == {
        *("currency", "time_zone", "wage_floor")
    }
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 1})
    assert "GBP" in change(lab, 400, currency="JPY", wage_floor=None)["currency"][0]
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 0})
    adjust(lab, "bonuses", [worker], 5)
    assert "currency" in change(lab, 400, currency="JPY", wage_floor=None)
    assert change(lab, currency="GBP", wage_floor=None)["wage_floor"] is None


def test_a_bonus_for_a_whole_batch_reaches_its_active_workers_once(lab):
    batch, (active, blocked, late) = lab.batch(pictures=3), lab.workers(3)
    path, body = f"projects/{lab.project}/bonuses/", {"whole_batch": True, "amount": 50, "key": "pilot"}
    assert "Choose the batch" in lab.api.post(path, body, 400)["batch"][0]
    body["batch"] = batch
    assert "No active worker" in lab.api.post(path, body, 400)["batch"][0]
    for unclear in ({"workers": [active.id]}, {"whole_batch": False}):
        assert "either" in lab.api.post(path, body | unclear, 400)["workers"][0]
    active.answer(batch)
    blocked.answer(batch)
    lab.api.post(f"workers/{blocked.id}/block/", {})
    first = lab.api.post(path, body, 201)["entries"]
    assert [(entry["worker"], entry["amount"], entry["batch"]) for entry in first] == [(active.id, 50, batch)]
    late.answer(batch)
    assert lab.api.post(path, body, 200) == {"entries": first, "duplicate": True}
