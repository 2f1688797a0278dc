"""Which files the storage holds, and which the database expects there."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from django.core.files.storage import default_storage

from annotation.models import Picture
from modeling.models import Run
from paraphrase.models import Dialog, Paraphrase
from projects.content_store import PARTIAL
from releases.models import Output, Release
from simulations.models import SimulationFile


class ExpectedFile(NamedTuple):
    name: str
    sha256: str | None = None
    size: int | None = None


def stored_names(folder: str = "") -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    prefix = f"{folder}/" if folder else ""
    yield from (prefix + name for name in sorted(files) if not name.endswith(PARTIAL))
    for name in sorted(folders):
        yield from stored_names(prefix + name)


def stored_checksum_and_size(name: str) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    with default_storage.open(name) as file:
        for block in file.chunks():
            digest.update(block)
            size += len(block)
    return digest.hexdigest(), size


def expected_files() -> Iterator[ExpectedFile]:
    """Yield every file that a user can be offered."""
    pictures = Picture.objects.exclude(storage_name="").values_list("storage_name", "sha256").distinct()
    yield from (ExpectedFile(name, sha256 or None) for name, sha256 in pictures.iterator())
    for files, manifest in Release.objects.exclude(manifest=None).values_list("files", "manifest").iterator(1):
        listed = (manifest or {}).get("files", {})
        yield from (ExpectedFile(stored, listed.get(name, {}).get("sha256")) for name, stored in files.items())
    for files in Output.objects.values_list("files", flat=True).iterator():
        yield from (ExpectedFile(file["stored"], file["sha256"], file["bytes"]) for file in files.values())
    for model in (Run, Dialog):
        for files in model.objects.values_list("files", flat=True).iterator():
            yield from map(ExpectedFile, files.values())
    for speech in Paraphrase.objects.values_list("speech", flat=True).iterator():
        yield from map(ExpectedFile, speech["files"].values() if speech else ())
    simulated = SimulationFile.objects.filter(simulation__deleted_at=None).values_list("storage_name", "size")
    yield from (ExpectedFile(name, size=size) for name, size in simulated.iterator())
