"""Which of Celery's tasks leave their database connection open for the next."""

import psycopg
import pytest
from celery.fixups.django import DjangoWorkerFixup
from django.db import connection

from crowd import tasks
from deixis.celery import app
from jobs import runner

pytestmark = pytest.mark.usefixtures("transactional_db")


def test_sweeps_share_a_connection_until_a_job_or_a_failure(monkeypatch):
    runner.sweep.apply(throw=True)
    kept = connection.connection
    DjangoWorkerFixup(app).close_database()
    tasks.sweep.apply(throw=True)
    assert kept is not None and connection.connection is kept

    runner.run.apply([0], throw=True)
    assert connection.connection is None

    monkeypatch.setattr(tasks, "SWEEP_STEPS", [lambda: 1 / 0])
    assert tasks.sweep.apply().failed()
    assert connection.connection is None


def test_a_sweep_replaces_a_connection_that_the_server_has_ended(on_postgresql):
    runner.sweep.apply(throw=True)
    ended = connection.connection.info
    with psycopg.connect(ended.dsn, password=ended.password) as other:
        assert other.execute("SELECT pg_terminate_backend(%s, 60000)", [ended.backend_pid]).fetchone() == (True,)
    assert runner.sweep.apply().successful()
