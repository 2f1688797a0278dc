"""An answer earns what its claim showed, whatever becomes of the batch's rate."""

from importlib import import_module

import pytest

from crowd import sql
from crowd.models import Lease, LedgerEntry
from crowd.work.leases import expire_all_leases
from testkit.lab import fresh_answer
from tests.support.leases import let_leases_run_out


@pytest.fixture
def batch(lab):
    return lab.batch(pictures=1, rate=100)


def set_rate(lab, batch, rate):
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": rate})


def earning(worker, claimed):
    answer = worker.submit(claimed["lease"], fresh_answer(claimed["item"]))["id"]
    return LedgerEntry.objects.get(answer=answer).amount


@pytest.mark.parametrize("later", [0, 10, 250])
def test_a_new_rate_applies_from_the_next_claim(lab, later):
    batch, worker = lab.batch(pictures=2, rate=100), lab.worker()
    first = worker.claim(batch)
    set_rate(lab, batch, later)
    assert (first["rate"], worker.claim(batch)["rate"], earning(worker, first)) == (100, 100, 100)
    second = worker.claim(batch)
    assert (second["rate"], earning(worker, second)) == (later, later)


def test_a_late_submit_earns_the_rate_of_its_claim(lab, batch):
    worker = lab.worker()
    claimed = worker.claim(batch)
    let_leases_run_out()
    expire_all_leases()
    set_rate(lab, batch, 10)
    assert earning(worker, claimed) == 100


@pytest.mark.parametrize("swept", [False, True])
@pytest.mark.parametrize(("later", "shown"), [(10, 100), (250, 250)])
def test_an_item_that_comes_back_gains_by_a_rise_and_loses_nothing_by_a_cut(lab, batch, swept, later, shown):
    worker = lab.worker()
    worker.claim(batch)
    let_leases_run_out()
    if swept:
        expire_all_leases()
    set_rate(lab, batch, later)
    again = worker.claim(batch)
    assert (again["rate"], earning(worker, again)) == (shown, shown)


def test_an_item_that_comes_back_in_another_batch_earns_that_batchs_rate(lab, batch):
    worker = lab.worker()
    worker.claim(batch)
    let_leases_run_out()
    expire_all_leases()
    lab.api.post(f"batches/{batch}/close/")
    again = worker.claim(lab.batch(rate=40))
    assert (again["rate"], earning(worker, again)) == (40, 40)


def test_the_migration_gives_a_lease_its_batchs_rate(lab, batch):
    worker = lab.worker()
    claimed = worker.claim(batch)
    Lease.objects.update(rate=0)
    sql.execute(import_module("crowd.migrations.0016_lease_rate").RATES)
    assert earning(worker, claimed) == 100
