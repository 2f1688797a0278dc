"""A test that is rolled back sees `on_commit` behave as in production. On PostgreSQL this runs with real commits."""

from contextlib import suppress

from django.db import transaction


def test_callbacks_run_when_the_outermost_block_ends_and_never_after_a_rollback(db):
    called = []
    transaction.on_commit(lambda: called.append("outside"))
    with transaction.atomic():
        with transaction.atomic():
            transaction.on_commit(lambda: called.append("kept"))
        with suppress(ValueError), transaction.atomic():
            transaction.on_commit(lambda: called.append("undone"))
            raise ValueError
        assert called == ["outside"]
    assert called == ["outside", "kept"]
