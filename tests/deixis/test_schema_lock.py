"""The lock that makes commands on several machines migrate in turns."""

import psycopg
from django.db import connection

from deixis.launcher.database import schema_lock
from projects.advisory_locks import Lock


def test_it_keeps_out_another_machines_migration_but_not_its_files_and_outlasts_no_transaction(
    transactional_db, on_postgresql
):
    connection.ensure_connection()
    ours = connection.connection.info
    with psycopg.connect(ours.dsn, password=ours.password, autocommit=True) as other:

        def is_free(lock):
            return other.execute("SELECT pg_try_advisory_xact_lock(%s)", [lock.value]).fetchone()[0]

        with schema_lock():
            assert not is_free(Lock.SCHEMA) and is_free(Lock.FILE_STORE)
            holders = other.execute(
                "SELECT state FROM pg_locks JOIN pg_stat_activity USING (pid)"
                " WHERE locktype = 'advisory' AND datname = current_database()"
            )
            assert holders.fetchall() == [("idle in transaction",)]
        assert is_free(Lock.SCHEMA)
