"""The last job of a simulation, which writes dialogs.jsonl and the manifest. Only then is any file offered."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from jobs.context import JobContext
from jobs.files import remove_stored
from jobs.registry import JobType, register_job_type
from simulations.child import OUTPUT
from simulations.models import DialogEntry, Simulation
from simulations.steps import run_step, workplace
from simulations.storage import ROWS_A_TRANSACTION, adding_files, copy_out
from simulator.output import DIALOGS, MANIFEST, SHOPS, write_dialogs


def _join(context: JobContext) -> dict[str, Any]:
    simulation = Simulation.objects.get(pk=context.job.parameters["simulation"])
    if simulation.manifest is None:
        with workplace(context, simulation) as folder:
            output = folder / OUTPUT
            write_dialogs(output, _lines(context, simulation))
            _list_dialogs(context, simulation, output / DIALOGS)
            # The statistics need the shops, but none of the media.
            for file in simulation.files.filter(path__startswith=f"{SHOPS}/", path__endswith=".json"):
                context.stop_if_revoked()
                copy_out(file.storage_name, output / file.path)
            renderers = [name for names in simulation.parts.values_list("renderers", flat=True) for name in names]
            done = run_step(context, simulation, folder, {"step": "manifest", "renderers": renderers})
            with adding_files(context, simulation, output, [DIALOGS, MANIFEST]):
                simulation.manifest = done["manifest"]
                simulation.save(update_fields=["manifest"])
    offered = set(simulation.files.values_list("storage_name", flat=True))
    remove_stored(context, f"{simulation.storage_folder}/files", keep=offered)
    return {}


def _lines(context: JobContext, simulation: Simulation) -> Iterator[bytes]:
    for name in simulation.parts.order_by("first").values_list("stored_lines", flat=True):
        context.stop_if_revoked()
        with default_storage.open(name) as file:
            yield from file.chunks()


def _list_dialogs(context: JobContext, simulation: Simulation, path: Path) -> None:
    entries = _entries(simulation, path)
    while chunk := list(islice(entries, ROWS_A_TRANSACTION)):
        with context.commit():
            DialogEntry.objects.bulk_create(chunk, ignore_conflicts=True)


def _entries(simulation: Simulation, path: Path) -> Iterator[DialogEntry]:
    offset = 0
    with path.open("rb") as file:
        for position, line in enumerate(file):
            dialog = json.loads(line)
            turns = dialog["turns"]
            yield DialogEntry(
                simulation=simulation,
                position=position,
                offset=offset,
                length=len(line),
                dialog_id=dialog["id"],
                opening=turns[0]["text"].replace("\0", ""),
                turns=len(turns),
                frames=turns[-1]["frames"][1] + 1,
                failures=sum(turn.get("followed") is False for turn in turns),
            )
            offset += len(line)


JOIN = register_job_type(JobType("simulation_join", _join, queue="simulation", in_order=False))
