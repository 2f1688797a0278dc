"""Making a backup, while the server runs if need be."""

import json
import logging
import os
import zipfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import DatabaseError
from django.utils import timezone

from deixis.backup_format import tables
from deixis.backup_format.archive import (
    BACKUP_FORMAT,
    MANIFEST,
    MEDIA,
    SECRET_KEY,
    BackupError,
    add_member,
    describe_backup,
    open_verified,
    table_member,
)
from deixis.launcher.database import connect
from deixis.management.base import OperatorCommand
from deixis.storage.inventory import stored_names
from projects.models import AuditEvent
from releases.holds import BACKUP_ACTION

logger = logging.getLogger(__name__)


class Command(OperatorCommand):
    help = "Write the database, the files and the secret key into one zip, and verify it. The server may be running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as deixis-monday.zip")

    def handle(self, *args: Any, file: Path, **options: Any) -> str:
        connect()
        manifest, vanished = create_backup(file)
        if vanished:
            self.stderr.write(
                f"{len(vanished):,} files were deleted meanwhile and are left out, such as {vanished[0]}."
            )
        return f"Wrote and verified {file}: {describe_backup(manifest)}."


def create_backup(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Write a backup, and return its manifest and the files that were deleted meanwhile.

    Nothing has the name `path` until it is verified.
    """
    if path.exists():
        raise BackupError(f"{path} already exists. Name a new file.")
    if path.resolve().is_relative_to(settings.MEDIA_ROOT):
        raise BackupError("A backup cannot lie among the files that it holds. Name a place outside the media folder.")
    _require_known_database()
    try:
        with _recorded(), TemporaryDirectory(dir=path.parent, prefix=f"{path.name}.", suffix=".partial") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                with zipfile.ZipFile(file, "w") as archive:
                    vanished = _write_members(archive)
                file.flush()
                os.fsync(file.fileno())
            with open_verified(draft) as (_, manifest):
                draft.rename(path)
    except OSError as error:
        raise BackupError(f"{path} cannot be written: {error.strerror or error}.") from error
    return manifest, vanished


def _require_known_database() -> None:
    if not (migrations := tables.applied_migrations()):
        raise BackupError(f"There is no database to back up. Is {settings.DATA_DIR} the server's data folder?")
    if tables.unknown_migrations(migrations):
        raise BackupError("A later version of Deixis has used this database. Back it up with that version.")


@contextmanager
def _recorded() -> Iterator[None]:
    """Record the date of a backup, so that an erasure can list it.

    The record comes first, so that the backup holds it too, and so that one that is killed half written is listed.
    """
    record = AuditEvent(action=BACKUP_ACTION)
    try:
        record.save()
    except DatabaseError:
        # A full disk or a damaged database is when a backup is needed most.
        logger.warning("The backup's date could not be recorded, so no erasure will list it.")
    try:
        yield
    except Exception:
        with suppress(DatabaseError):
            AuditEvent.objects.filter(pk=record.pk).delete()
        raise


def _write_members(archive: zipfile.ZipFile) -> list[str]:
    hashes = {SECRET_KEY: add_member(archive, SECRET_KEY, [settings.SECRET_KEY.encode()])}
    rows, vanished = 0, []

    def counted(table: tables.TableModel) -> Iterator[bytes]:
        nonlocal rows
        for line in tables.dump_rows(table):
            rows += 1
            yield line

    with tables.snapshot():
        created_at, migrations = timezone.now(), tables.applied_migrations()
        present = tables.tables_at(migrations)
        for name, table in present.items():
            hashes[table_member(name)] = add_member(archive, table_member(name), counted(table))
    # The files come after the rows, since a file is stored before any row names it.
    for name in stored_names():
        try:
            file = default_storage.open(name)
        except FileNotFoundError:
            vanished.append(name)
            continue
        with file:
            hashes[MEDIA + name] = add_member(archive, MEDIA + name, file.chunks())
    manifest = {
        "backup_format": BACKUP_FORMAT,
        "deixis": version("deixis"),
        "created_at": created_at.isoformat(timespec="seconds"),
        "migrations": migrations,
        "columns": {name: tables.columns_of(table) for name, table in present.items()},
        "rows": rows,
        "sha256": hashes,
    }
    add_member(archive, MANIFEST, [json.dumps(manifest, indent=1).encode()])
    return vanished
