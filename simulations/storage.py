"""A simulation's stored files and its uploaded domain."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, cast

from django.core.files.storage import default_storage

from formats.errors import FormatError
from formats.media_sources import open_zip
from jobs.context import JobContext
from jobs.files import store_files
from simulations.models import Simulation, SimulationFile
from simulator.settings import DOMAIN_FILE

ROWS_PER_TRANSACTION = 500

MAX_DOMAIN_FILES = 2000
MAX_DOMAIN_BYTES = 500 * 1024**2


def copy_from_storage(storage_name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with default_storage.open(storage_name) as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)


@contextmanager
def add_files(context: JobContext, simulation: Simulation, folder: Path, paths: Iterable[str]) -> Iterator[None]:
    """Store the files, and record them in one transaction with the block."""
    with store_files(folder, paths, f"{simulation.storage_folder}/files") as stored, context.commit():
        rows = [
            SimulationFile(simulation=simulation, path=path, size=(folder / path).stat().st_size, storage_name=name)
            # In one order, so that two parts with the same shops cannot wait for each other.
            for path, name in sorted(stored.items())
        ]
        SimulationFile.objects.bulk_create(rows, ignore_conflicts=True)
        yield


class DomainZip:
    """A zipped domain, whose file must stay open while it is in use. A bad one raises FormatError."""

    def __init__(self, file: IO[Any]) -> None:
        try:
            self._source = open_zip(cast(BinaryIO, file))
        except FormatError as error:
            raise FormatError(
                "This is not a whole zip, or too large a one. Zip the domain's folder, and upload that."
            ) from error
        roots = [path.parent for path in map(PurePosixPath, self._source.names) if path.name == DOMAIN_FILE]
        if len(roots) != 1:
            raise FormatError(
                f"The zip must hold one domain, but it has {len(roots) or 'no'} files named {DOMAIN_FILE}."
            )
        self._root = roots[0]
        # Empty if the files were zipped without their folder.
        self.folder_name = self._root.name
        self._members = [name for name in self._source.names if PurePosixPath(name).is_relative_to(self._root)]
        if len(self._members) > MAX_DOMAIN_FILES:
            raise FormatError(f"The domain has more than {MAX_DOMAIN_FILES:,} files.")
        for name in self._members:
            if name.startswith("/") or ".." in name.split("/"):
                raise FormatError(f"{name} lies outside the zip's folder.")

    def unpack(self, folder: Path, stop_if_cancelled: Callable[[], None]) -> None:
        total = 0
        for name in self._members:
            stop_if_cancelled()
            content = self._source.read(name)
            if (total := total + len(content)) > MAX_DOMAIN_BYTES:
                raise FormatError(f"The domain is larger than {MAX_DOMAIN_BYTES // 1024**2} MB once unpacked.")
            path = folder / PurePosixPath(name).relative_to(self._root)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
