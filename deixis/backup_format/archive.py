"""A backup's zip: `tables/NAME.jsonl`, `media/NAME`, `secret_key`, and a manifest with each one's SHA-256."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jsonschema
from django.core.management import CommandError

BACKUP_FORMAT = 1
MANIFEST, SECRET_KEY, MEDIA = "manifest.json", "secret_key", "media/"

_TEXTS = {"type": "array", "items": {"type": "string"}}
_MANIFEST_FIELDS = {
    "created_at": {"type": "string"},
    "migrations": {"type": "array", "items": _TEXTS | {"minItems": 2, "maxItems": 2}},
    "columns": {"type": "object", "additionalProperties": _TEXTS},
    "rows": {"type": "integer"},
    "sha256": {"type": "object", "additionalProperties": {"type": "string"}, "required": [SECRET_KEY]},
}
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)


class BackupError(CommandError):
    """A backup cannot be made or restored."""


def table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


def add_member(archive: zipfile.ZipFile, name: str, blocks: Iterable[bytes]) -> str:
    """Write a member into the zip, and return its SHA-256."""
    entry, digest = zipfile.ZipInfo(name), hashlib.sha256()
    entry.compress_type = zipfile.ZIP_DEFLATED if name.endswith((".json", ".jsonl")) else zipfile.ZIP_STORED
    entry.external_attr = 0o600 << 16
    with archive.open(entry, "w", force_zip64=True) as member:
        for block in blocks:
            digest.update(block)
            member.write(block)
    return digest.hexdigest()


@contextmanager
def open_verified(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the open backup and its manifest, once every member has been read and found whole."""
    try:
        archive = zipfile.ZipFile(path)
    except OSError as error:
        raise BackupError(f"{path} cannot be read: {error.strerror}.") from error
    except _DAMAGE_ERRORS as error:
        raise BackupError(f"{path} is not a backup, or has been cut short.") from error
    with archive:
        manifest = _read_manifest(archive, path)
        for name, expected in manifest["sha256"].items():
            try:
                with archive.open(name) as member:
                    is_whole = hashlib.file_digest(member, "sha256").hexdigest() == expected  # type: ignore[call-overload]
            except (*_DAMAGE_ERRORS, OSError):
                is_whole = False
            if not is_whole:
                raise BackupError(f"{path} is damaged: {name} is missing or has changed.")
        yield archive, manifest


def _read_manifest(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    try:
        manifest = dict(json.loads(archive.read(MANIFEST)))
        if manifest["backup_format"] != BACKUP_FORMAT:
            raise BackupError(f"{path} was made by a later version of Deixis. Upgrade first.")
        jsonschema.validate(manifest, {"properties": _MANIFEST_FIELDS, "required": list(_MANIFEST_FIELDS)})
    except (*_DAMAGE_ERRORS, OSError, TypeError, jsonschema.ValidationError) as error:
        raise BackupError(f"{path} is not a backup made by `deixis backup`, or its manifest is damaged.") from error
    for name in [*manifest["sha256"], *map(table_member, manifest["columns"])]:
        if name not in manifest["sha256"] or {"", ".", ".."} & set(name.split("/")):
            raise BackupError(f"{path} is damaged: its manifest is wrong about {name}.")
    return manifest


def describe_backup(manifest: dict[str, Any]) -> str:
    files = sum(name.startswith(MEDIA) for name in manifest["sha256"])
    return f"{manifest['rows']:,} rows and {files:,} files, as of {manifest['created_at']}"
