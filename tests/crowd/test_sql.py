"""Statements that run without Django's cursors behave as those that run with them."""

from datetime import UTC, datetime

import pytest
from django.db import DataError, IntegrityError, OperationalError, connection, transaction

from crowd import sql
from crowd.models import Seat, Worker
from deixis.settings import environment

RENAME = "UPDATE crowd_worker SET name = %(name)s WHERE id = %(id)s"
SEAT = "INSERT INTO crowd_seat (worker_id, batch_id, position, answered) VALUES (%(id)s, %(batch)s, 0, 0)"


@pytest.fixture
def postgresql(transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("runs on the second deployment")
    connection.ensure_connection()
    return connection.connection


def test_values_come_back_as_they_went_whatever_came_before(lab):
    worker, moment = lab.worker().id, datetime(2030, 1, 2, 3, 4, 5, 6, UTC)
    write = "UPDATE crowd_worker SET name = %(name)s, link_expires_at = %(at)s WHERE id = %(id)s OR id = -%(number)s"
    read = "SELECT name, link_expires_at, %(number)s + %(number)s, '5%%' FROM crowd_worker WHERE id = %(id)s"
    for name, at, number in [("髙 '$1' %(id)s 😀", moment, 1), ("", None, 2**40), ("b", moment, 70_000)] * 2:
        with sql.planned_once():
            written, (row,) = sql.fetch_each(write, read, name=name, at=at, number=number, id=worker)
        assert written == [] and (row[0], row[1] and sql.as_aware(row[1]), *row[2:]) == (name, at, 2 * number, "5%")


def test_a_failure_undoes_the_statements_around_it_and_leaves_the_connection_usable(lab, transactional_db):
    batch, worker = lab.batch(pictures=1), lab.worker()
    for statements, batch_id in [((RENAME, SEAT, SEAT, RENAME), batch), ((RENAME, SEAT), batch + 1000)]:
        with pytest.raises(IntegrityError), sql.prepared_transaction():
            sql.finish_with(*statements, name="Changed", id=worker.id, batch=batch_id)
        assert Worker.objects.get(pk=worker.id).name == worker.name and not Seat.objects.exists()
    with sql.prepared_transaction():
        sql.finish_with(RENAME, SEAT, name="Changed", id=worker.id, batch=batch)
    assert Seat.objects.get().worker.name == "Changed"


def test_finishing_within_a_larger_transaction_commits_nothing(lab, transactional_db):
    worker = lab.worker()
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        with sql.prepared_transaction():
            sql.finish_with(RENAME, name="Changed", id=worker.id)
        raise ZeroDivisionError
    assert Worker.objects.get(pk=worker.id).name == worker.name


def test_texts_larger_than_a_sockets_buffer_pass_both_ways(postgresql):
    text, echo = "é" * 5_000_000, "SELECT CAST(%(text)s AS text)"
    with sql.planned_once():
        assert sql.fetch_each(echo, echo, echo, text=text) == [[(text,)]] * 3
        with pytest.raises(DataError):
            sql.fetch_one(echo, text="cut\0short")


@pytest.mark.parametrize("others", [(), ("SELECT 1",)])
def test_a_lost_connection_is_reported_as_such(postgresql, others):
    with pytest.raises(OperationalError), sql.planned_once():
        sql.fetch_each("SELECT pg_terminate_backend(pg_backend_pid())", *others)
    with pytest.raises(OperationalError), sql.planned_once():
        sql.fetch_each("SELECT 1", *others)
    connection.close()


@pytest.mark.parametrize("threshold", [1, None])
def test_statements_are_prepared_once_unless_that_is_turned_off(postgresql, monkeypatch, threshold):
    monkeypatch.setattr(postgresql, "prepare_threshold", threshold)
    statement = f"SELECT %(number)s AS threshold_{threshold}"
    with sql.planned_once():
        assert [sql.fetch_one(statement, number=number) for number in range(3)] == [(0,), (1,), (2,)]
    prepared = sql.fetch_all("SELECT 1 FROM pg_prepared_statements WHERE statement LIKE %(end)s", end=f"%_{threshold}")
    assert len(prepared) == (1 if threshold else 0)


@pytest.mark.parametrize(("prepared", "cursors"), [("on", 1), ("off", 0)])
def test_behind_a_pooler_no_cursor_outlasts_its_transaction(postgresql, lab, monkeypatch, tmp_path, prepared, cursors):
    monkeypatch.setenv("DEIXIS_PREPARED_STATEMENTS", prepared)
    name = "DISABLE_SERVER_SIDE_CURSORS"
    monkeypatch.setitem(connection.settings_dict, name, environment.database(tmp_path)[name])
    lab.worker()
    held = [len(sql.fetch_all("SELECT 1 FROM pg_cursors WHERE is_holdable")) for _ in Worker.objects.iterator()]
    assert held == [cursors]
