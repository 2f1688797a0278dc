"""Plans that go wrong only when the statistics are older than the crowd."""

import re

import pytest
from django.db import connection
from django.utils import timezone

from crowd import sql
from crowd.models import Lease
from crowd.work.worker_status import _WORKER_STATUS, lock_worker


def test_a_claim_does_not_read_everyones_leases_nor_the_sweep_those_that_have_ended(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    for _ in range(3):
        worker.answer(batch)
    if connection.vendor == "postgresql":
        sql.execute("ANALYZE crowd_lease")
    with sql.prepared_transaction():
        lock_worker(worker.id)
        explain = f"{connection.ops.explain_query_prefix()} {_WORKER_STATUS}"
        plan = str(sql.fetch_all(explain, worker=worker.id, batch=batch, now=timezone.now()))
        overdue = Lease.objects.filter(state="active", expires_at__lte=Lease.objects.first().expires_at).explain()
    assert "active_leases" not in plan
    assert re.search("active_leases|one_active_lease", overdue)


def test_postgresql_compiles_no_query(transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("runs on the second deployment")
    connection.close()
    with connection.cursor() as cursor:
        cursor.execute("SHOW jit")
        assert cursor.fetchone() == ("off",)
