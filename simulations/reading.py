"""Reading a finished simulation, wherever its files are stored."""

import json
from collections.abc import Iterator
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage

from formats.text import is_storable
from projects.errors import Conflict
from simulations.models import DialogEntry, Simulation, SimulationFile
from simulator.output import DIALOGS


def require_files(simulation: Simulation) -> None:
    if simulation.deleted_at:
        raise Conflict("deleted", "This simulation's files were deleted.")
    if not simulation.has_files:
        raise Conflict("not_finished", f"This simulation has no files yet: its job is {simulation.job.state}.")


def find_file(simulation: Simulation, path: str) -> SimulationFile:
    """Return the file at a path in the simulation's folder, or raise FileNotFoundError."""
    require_files(simulation)
    if not is_storable(path) or not (file := simulation.files.filter(path=path).first()):
        raise FileNotFoundError(path)
    return file


def open_file(simulation: Simulation, path: str) -> File[bytes]:
    return default_storage.open(find_file(simulation, path).storage_name)


def dialogs_of(simulation: Simulation) -> Iterator[dict[str, Any]]:
    """Yield the dialogs in order, with one in memory at a time."""
    with open_file(simulation, DIALOGS) as file:
        yield from map(json.loads, file)


def read_dialog(entry: DialogEntry) -> dict[str, Any]:
    with open_file(entry.simulation, DIALOGS) as file:
        file.seek(entry.offset)
        return dict(json.loads(file.read(entry.length)))
