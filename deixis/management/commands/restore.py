"""Filling an empty server from a backup. The rows go in last and all at once, so a failed try can be repeated."""

import json
import os
import zipfile
from argparse import ArgumentParser
from itertools import zip_longest
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DatabaseError, connection, transaction

from crowd import sql
from crowd.counters import recount
from deixis.backup_format import tables
from deixis.backup_format.archive import MEDIA, SECRET_KEY, BackupError, describe_backup, open_verified, table_member
from deixis.launcher.database import migrate, schema_lock
from deixis.management.base import OperatorCommand
from deixis.management.commands.doctor import check_files
from deixis.storage.inventory import stored_checksum_and_size
from modeling.endpoints.permissions import stop_restored_runs
from webhooks.delivery import give_up_restored_deliveries

# A server that has merely been started writes these.
_HOUSEKEEPING_TABLES = ("jobs_sweep", "projects_attempts")


class Command(OperatorCommand):
    help = "Fill an empty, stopped server from a backup. It may use another database or storage than the backup's did."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--check", action="store_true", help="only verify the backup")

    def handle(self, *args: Any, file: Path, check: bool, **options: Any) -> str:
        if check:
            with open_verified(file) as (_, manifest):
                return f"{file} is whole: {describe_backup(manifest)}."
        with schema_lock():
            manifest, warnings = restore_backup(file)
        migrate()
        if given_up := give_up_restored_deliveries():
            warnings.append(f"Webhook deliveries that are not sent unless an admin resends them: {given_up}.")
        if stopped := stop_restored_runs():
            warnings.append(f"Runs through an endpoint that send nothing more until they are resumed: {stopped}.")
        # This can take minutes. If it is cut off, the sweep goes on with it, which is not so of the steps above.
        recount()
        warnings += [result.text for result in check_files() if result.level != "ok"]
        for warning in warnings:
            self.stderr.write(warning)
        return f"Restored and verified {describe_backup(manifest)}."


def restore_backup(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Restore a backup, and return its manifest and any warnings. The database is left at the backup's schema."""
    _require_empty()
    with open_verified(path) as (archive, manifest):
        migrations = [(app, name) for app, name in manifest["migrations"]]
        if tables.unknown_migrations(migrations):
            raise BackupError(f"{path} was made by a later version of Deixis. Upgrade first.")
        wanted = tables.tables_at(migrations)
        if manifest["columns"] != {name: tables.columns_of(table) for name, table in wanted.items()}:
            raise BackupError(f"{path} is damaged: its tables do not fit its migrations.")
        for member, sha256 in manifest["sha256"].items():
            if member.startswith(MEDIA):
                _restore_file(archive, member, sha256)
        tables.reset_schema(migrations)
        try:
            with transaction.atomic():
                for name, table in wanted.items():
                    _restore_table(archive, name, table)
        except DatabaseError as error:
            raise BackupError(f"The database refused the rows, and none was stored: {error}") from error
        if connection.vendor == "postgresql":
            # Without statistics it would plan blindly, and could not count from an index alone.
            sql.execute("VACUUM ANALYZE")
        return manifest, _restore_key(archive.read(SECRET_KEY).decode())


def _require_empty() -> None:
    applied = tables.applied_migrations()
    if tables.unknown_migrations(applied) or any(
        table._base_manager.exists()
        for name, table in tables.tables_at(applied).items()
        if name not in _HOUSEKEEPING_TABLES
    ):
        raise BackupError(
            "This database is in use, and nothing was changed. "
            "Restore into a new DEIXIS_DATA_DIR, or an empty PostgreSQL database."
        )


def _restore_file(archive: zipfile.ZipFile, member: str, sha256: str) -> None:
    name = member.removeprefix(MEDIA)
    try:
        if not default_storage.exists(name):
            with archive.open(member) as source:
                default_storage.save(name, File(source))
        stored_sha256, _ = stored_checksum_and_size(name)
    except OSError as error:
        raise BackupError(f"{name} cannot be stored: {error.strerror or error}.") from error
    if stored_sha256 != sha256:
        raise BackupError(f"The storage holds another file named {name}. Restore into an empty one.")


def _restore_table(archive: zipfile.ZipFile, name: str, table: tables.TableModel) -> None:
    with archive.open(table_member(name)) as lines:
        tables.load_rows(table, tables.columns_of(table), lines)
    with archive.open(table_member(name)) as lines:
        for given, stored in zip_longest(lines, tables.dump_rows(table), fillvalue=b"null"):
            # PostgreSQL puts the keys of JSON in its own order.
            if given != stored and json.loads(given) != json.loads(stored):
                raise BackupError(f"{name} does not read back as it was written, so no row was stored.")


def _restore_key(key: str) -> list[str]:
    if not os.environ.get("DEIXIS_SECRET_KEY"):
        (settings.DATA_DIR / "secret_key").write_text(key)
    elif key != settings.SECRET_KEY:
        return [
            "DEIXIS_SECRET_KEY differs from the backup's `secret_key`, so Prolific tokens must be saved again, "
            "and webhooks' secrets replaced."
        ]
    return []
