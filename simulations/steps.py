"""Running `simulations.child` for a job. Only that process imports numpy, panda3d or av."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from formats.problems import FormatError
from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder
from jobs.processes import Event, run_process
from simulations.child import TASK
from simulations.models import Simulation
from simulations.storage import copy_out
from simulations.uploads import DomainZip
from simulator.settings import Settings

_DOMAIN, _CATALOGUE = "uploaded-domain", "uploaded-catalogue"


@contextmanager
def workplace(context: JobContext, simulation: Simulation) -> Iterator[Path]:
    """A scratch folder with the simulation's uploads in it."""
    try:
        with scratch_folder(context.job) as folder:
            if simulation.stored_domain:
                with default_storage.open(simulation.stored_domain) as file:
                    DomainZip(file).unpack(folder / _DOMAIN / simulation.domain, context.stop_if_revoked)
            if simulation.stored_catalogue:
                copy_out(simulation.stored_catalogue, folder / _CATALOGUE / simulation.catalogue)
            yield folder
    except FormatError as error:
        raise JobFailed(str(error)) from error
    except OSError as error:
        raise JobFailed(f"A file could not be read or written on the server: {error.strerror or error}.") from error


def run_step(
    context: JobContext,
    simulation: Simulation,
    folder: Path,
    task: dict[str, Any],
    on_progress: Callable[[Event], None] = lambda event: None,
) -> Event:
    settings = Settings(
        domain=f"{_DOMAIN}/{simulation.domain}" if simulation.stored_domain else simulation.domain,
        catalogue=f"{_CATALOGUE}/{simulation.catalogue}" if simulation.stored_catalogue else None,
        dialogs=simulation.dialogs,
        seed=simulation.seed,
        dialogs_per_flow=simulation.dialogs_per_flow,
        video=simulation.video,
        size=simulation.size,
        renderer=simulation.renderer,
    )
    (folder / TASK).write_text(
        json.dumps({**task, "settings": asdict(settings), "fingerprint": simulation.fingerprint})
    )
    try:
        return run_process(context, "simulator", ["simulations.child", str(folder)], folder, {"progress": on_progress})
    except JobFailed as failure:
        cause = str(failure)
        for prefix in (folder, _DOMAIN, _CATALOGUE):
            cause = cause.replace(f"{prefix}/", "")
        raise JobFailed(cause) from failure
