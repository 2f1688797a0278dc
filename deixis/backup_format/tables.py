"""The database's rows as JSON, the same from SQLite and from PostgreSQL.

Models come from the migrations, not from today's code, so a backup is read with the schema that wrote it.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from crowd import sql

Migration = tuple[str, str]
TableModel = type[models.Model]

# Django makes the first two again, and a session should not outlive its server.
_APPS_LEFT_OUT = ("auth", "contenttypes", "sessions")
_CHUNK_ROWS = 2000


def applied_migrations() -> list[Migration]:
    return sorted(MigrationExecutor(connection).loader.applied_migrations)


def unknown_migrations(migrations: Iterable[Migration]) -> list[Migration]:
    known = MigrationExecutor(connection).loader.graph.nodes
    return [migration for migration in migrations if migration not in known]


def tables_at(migrations: Sequence[Migration], with_left_out: bool = False) -> dict[str, TableModel]:
    state = MigrationExecutor(connection).loader.project_state(list(migrations))
    found = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if with_left_out or not _is_left_out(model)}


def _is_left_out(table: TableModel) -> bool:
    # Counters stay right only beside their triggers, so a restored server counts again. It also indexes again.
    return table._meta.app_label in _APPS_LEFT_OUT or table._meta.db_table.startswith(("counter_", "text_index_"))


def columns_of(table: TableModel) -> list[str]:
    return sorted(field.attname for field in table._meta.concrete_fields)


@contextmanager
def snapshot() -> Iterator[None]:
    """Let every read in the block see the same moment, without holding up any writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    # Django's own transactions take the write lock.
    sql.execute("BEGIN DEFERRED")
    try:
        yield
    finally:
        sql.execute("ROLLBACK")


def dump_rows(table: TableModel) -> Iterator[bytes]:
    for row in table._base_manager.order_by("pk").values_list(*columns_of(table)).iterator(_CHUNK_ROWS):
        # Times and UUIDs are written by str, since Django's encoder would drop microseconds.
        yield json.dumps(row, default=str, separators=(",", ":")).encode() + b"\n"


def reset_schema(migrations: Sequence[Migration]) -> None:
    """Give a database that holds no work exactly this schema."""
    executor, present = MigrationExecutor(connection), applied_migrations()
    if set(present) - set(migrations):
        with connection.schema_editor() as editor:
            for name in tables_at(present, with_left_out=True):
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})
            executor.recorder.flush()
        executor = MigrationExecutor(connection)
    # Only each app's last migration is named, since naming an earlier one would mean going back to it.
    last_by_app = dict(sorted(migrations))
    executor.migrate(list(last_by_app.items()))


def load_rows(table: TableModel, columns: Sequence[str], lines: Iterable[bytes]) -> None:
    """Replace a table's rows, in plain SQL, since the ORM would set `auto_now` times anew.

    Foreign keys are checked at the commit.
    """
    by_name = {field.attname: field for field in table._meta.concrete_fields}
    fields, quote = [by_name[name] for name in columns], connection.ops.quote_name
    into = f"{quote(table._meta.db_table)} ({', '.join(quote(str(field.column)) for field in fields)})"
    rows = ([_storable(field, value) for field, value in zip(fields, json.loads(line), strict=True)] for line in lines)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {quote(table._meta.db_table)}")
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {into} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            while chunk := list(islice(rows, _CHUNK_ROWS)):
                cursor.executemany(f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(fields))})", chunk)
        for statement in connection.ops.sequence_reset_sql(no_style(), [table]):
            cursor.execute(statement)


def _storable(field: "models.Field[Any, Any]", value: Any) -> Any:
    if isinstance(field, models.JSONField):
        return None if value is None and field.null else json.dumps(value)
    if isinstance(field, models.DateTimeField | models.UUIDField):
        return field.get_db_prep_save(field.to_python(value), connection)
    return value
