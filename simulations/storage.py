"""A simulation's files in Django's storage."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from jobs.context import JobContext
from jobs.files import remove_stored, stored_files
from jobs.registry import JobType, register_job_type
from simulations.models import Simulation, SimulationFile

ROWS_A_TRANSACTION = 500


def copy_out(storage_name: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with default_storage.open(storage_name) as source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)


@contextmanager
def adding_files(context: JobContext, simulation: Simulation, folder: Path, paths: Iterable[str]) -> Iterator[None]:
    """Stores the files, and records them in one transaction with the block."""
    with stored_files(folder, paths, f"{simulation.storage_folder}/files") as stored, context.commit():
        rows = [
            SimulationFile(simulation=simulation, path=path, size=(folder / path).stat().st_size, storage_name=name)
            # In one order, so that two parts with the same shops cannot wait for each other.
            for path, name in sorted(stored.items())
        ]
        SimulationFile.objects.bulk_create(rows, ignore_conflicts=True)
        yield


def _delete(context: JobContext) -> dict[str, Any]:
    simulation = Simulation.objects.get(pk=context.job.parameters["simulation"])
    context.progress(0, "Deleting")
    for rows in (simulation.files, simulation.entries, simulation.parts):
        while some := list(rows.values_list("pk", flat=True)[:ROWS_A_TRANSACTION]):
            with context.commit():
                rows.filter(pk__in=some).delete()
    return {"files_deleted": remove_stored(context, simulation.storage_folder)}


DELETE = register_job_type(JobType("delete_simulation", _delete, in_order=False))
