"""A simulation's jobs: one checks the domain and plans the parts, each part makes dialogs, and the last joins them.

Each runs `simulations.child`, since only that process imports numpy, panda3d or av.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db.models import F, FloatField, Q, Sum

from formats.errors import FormatError
from jobs.actions import enqueue_part, jobs_waiting_for_parts
from jobs.context import JobContext, JobFailed, JobHandedOver
from jobs.files import chunked, delete_stored_folder, scratch_folder, store_files
from jobs.models import Job, JobState
from jobs.parent_process import Event, run_process
from jobs.registry import JobType
from simulations.child import LINES, OUTPUT, TASK
from simulations.models import DialogEntry, Part, Simulation
from simulations.storage import ROWS_PER_TRANSACTION, DomainZip, add_files, copy_from_storage
from simulator.output import DIALOGS, MANIFEST, SHOPS, write_dialogs
from simulator.settings import SimulationSettings

_DOMAIN, _CATALOGUE = "uploaded-domain", "uploaded-catalogue"

# The rest of the progress bar is for joining the parts.
SHARE_OF_PARTS = 0.99

# Minutes of work each: little is lost with a worker, and another simulation soon has its turn.
PART_WITH_VIDEO, PART_WITHOUT_VIDEO = 6, 250
# A small simulation is still shared among this many workers, as long as each part is worth starting a process for.
MIN_PARTS = 4
MIN_PART_WITH_VIDEO, MIN_PART_WITHOUT_VIDEO = 1, 4
# Each part that starts enqueues another. Any number of workers fill up, and the queue never holds hundreds.
PARTS_WAITING = 2


def _plan_parts(context: JobContext) -> dict[str, Any]:
    simulation = Simulation.objects.get(pk=context.job.parameters["simulation"])
    if not simulation.parts.filter(is_done=True).exists():
        context.progress(0, "Checking the domain")
        with _scratch_with_uploads(context, simulation) as folder:
            simulation.fingerprint = _run_step(context, simulation, folder, {"step": "check"})["fingerprint"]
        total = simulation.dialogs
        size = part_size(total, simulation.video)
        parts = [Part(simulation=simulation, first=at, count=min(size, total - at)) for at in range(0, total, size)]
        with context.commit():
            simulation.save(update_fields=["fingerprint"])
            simulation.parts.all().delete()
            Part.objects.bulk_create(parts)
    raise JobHandedOver


def part_size(dialogs: int, video: bool) -> int:
    shared = max(MIN_PART_WITH_VIDEO if video else MIN_PART_WITHOUT_VIDEO, math.ceil(dialogs / MIN_PARTS))
    return min(PART_WITH_VIDEO if video else PART_WITHOUT_VIDEO, shared)


def _advance(job: Job) -> dict[str, Any] | None:
    simulation = Simulation.objects.get(job=job)
    left = simulation.parts.filter(is_done=False).order_by("first")
    if left.exists():
        room = max(0, PARTS_WAITING - job.parts.filter(state=JobState.QUEUED).count())
        for part in left.filter(job=None)[:room]:
            title = f"Dialogs {part.first + 1:,} to {part.first + part.count:,}"
            part.job = enqueue_part(job, SIMULATE_PART, title, part=part.pk)
            part.save(update_fields=["job"])
        _show_progress(simulation)
    elif not (joining := job.parts.filter(type=JOIN_PARTS.name).first()):
        enqueue_part(job, JOIN_PARTS, "Joining the parts", simulation=simulation.pk)
        Job.objects.filter(pk=job.pk).update(progress=SHARE_OF_PARTS, message="Joining the parts")
    elif joining.state == JobState.DONE:
        return {"simulation": simulation.pk, "dialogs": simulation.dialogs}
    return None


def _simulate_part(context: JobContext) -> dict[str, Any]:
    part = Part.objects.select_related("simulation").get(pk=context.job.parameters["part"])
    simulation = part.simulation
    # An earlier attempt may have died between storing the result and saying so.
    if not part.is_done:
        with _scratch_with_uploads(context, simulation) as folder:
            task = {"step": "dialogs", "first": part.first, "count": part.count}
            done = _run_step(context, simulation, folder, task, lambda _: _show_progress(simulation))
            output = folder / OUTPUT
            paths = {path.relative_to(output).as_posix() for path in output.rglob("*") if path.is_file()}
            paths -= set(simulation.files.filter(path__in=paths).values_list("path", flat=True))
            with (
                store_files(folder, [LINES], f"{simulation.storage_folder}/files") as stored,
                add_files(context, simulation, output, paths),
            ):
                part.is_done, part.stored_lines, part.renderers = True, stored[LINES], done["renderers"]
                part.save(update_fields=["is_done", "stored_lines", "renderers"])
    return {"dialogs": part.count}


def _show_progress(simulation: Simulation) -> None:
    running = Q(is_done=False, job__state=JobState.RUNNING)
    sums = simulation.parts.aggregate(
        done=Sum("count", filter=Q(is_done=True), default=0),
        under_way=Sum(F("count") * F("job__progress"), filter=running, default=0, output_field=FloatField()),
    )
    made = sums["done"] + sums["under_way"]
    jobs_waiting_for_parts().filter(pk=simulation.job_id).update(
        progress=SHARE_OF_PARTS * made / simulation.dialogs, message=f"{int(made):,} of {simulation.dialogs:,} dialogs"
    )


def _join_parts(context: JobContext) -> dict[str, Any]:
    simulation = Simulation.objects.get(pk=context.job.parameters["simulation"])
    if simulation.manifest is None:
        with _scratch_with_uploads(context, simulation) as folder:
            output = folder / OUTPUT
            write_dialogs(output, _stored_lines(context, simulation))
            _index_dialogs(context, simulation, output / DIALOGS)
            # The statistics need the shops, but none of the media.
            for file in simulation.files.filter(path__startswith=f"{SHOPS}/", path__endswith=".json"):
                context.stop_if_revoked()
                copy_from_storage(file.storage_name, output / file.path)
            renderers = [name for names in simulation.parts.values_list("renderers", flat=True) for name in names]
            done = _run_step(context, simulation, folder, {"step": "manifest", "renderers": renderers})
            with add_files(context, simulation, output, [DIALOGS, MANIFEST]):
                simulation.manifest = done["manifest"]
                simulation.save(update_fields=["manifest"])
    offered = set(simulation.files.values_list("storage_name", flat=True))
    delete_stored_folder(context, f"{simulation.storage_folder}/files", keep=offered)
    return {}


def _stored_lines(context: JobContext, simulation: Simulation) -> Iterator[bytes]:
    for name in simulation.parts.order_by("first").values_list("stored_lines", flat=True):
        context.stop_if_revoked()
        with default_storage.open(name) as file:
            yield from file.chunks()


def _index_dialogs(context: JobContext, simulation: Simulation, path: Path) -> None:
    for chunk in chunked(_entries(simulation, path), ROWS_PER_TRANSACTION):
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


def _delete_files(context: JobContext) -> dict[str, Any]:
    simulation = Simulation.objects.get(pk=context.job.parameters["simulation"])
    context.progress(0, "Deleting")
    for rows in (simulation.files, simulation.entries, simulation.parts):
        while some := list(rows.values_list("pk", flat=True)[:ROWS_PER_TRANSACTION]):
            with context.commit():
                rows.filter(pk__in=some).delete()
    return {"files_deleted": delete_stored_folder(context, simulation.storage_folder)}


@contextmanager
def _scratch_with_uploads(context: JobContext, simulation: Simulation) -> Iterator[Path]:
    try:
        with scratch_folder(context.job) as folder:
            if simulation.stored_domain:
                with default_storage.open(simulation.stored_domain) as file:
                    DomainZip(file).unpack(folder / _DOMAIN / simulation.domain, context.stop_if_revoked)
            if simulation.stored_catalogue:
                copy_from_storage(simulation.stored_catalogue, folder / _CATALOGUE / simulation.catalogue)
            yield folder
    except FormatError as error:
        raise JobFailed(str(error)) from error
    except OSError as error:
        raise JobFailed(f"A file could not be read or written on the server: {error.strerror or error}.") from error


def _run_step(
    context: JobContext,
    simulation: Simulation,
    folder: Path,
    task: dict[str, Any],
    on_progress: Callable[[Event], None] = lambda event: None,
) -> Event:
    settings = SimulationSettings(
        domain=f"{_DOMAIN}/{simulation.domain}" if simulation.stored_domain else simulation.domain,
        catalogue=f"{_CATALOGUE}/{simulation.catalogue}" if simulation.stored_catalogue else None,
        dialogs=simulation.dialogs,
        seed=simulation.seed,
        dialogs_per_flow=simulation.dialogs_per_flow,
        video=simulation.video,
        size=simulation.size,
        renderer=simulation.renderer,
    )
    task = {**task, "settings": asdict(settings), "fingerprint": simulation.fingerprint}
    (folder / TASK).write_text(json.dumps(task))
    try:
        return run_process(context, "simulator", ["simulations.child", str(folder)], folder, {"progress": on_progress})
    except JobFailed as failure:
        cause = str(failure)
        for prefix in (folder, _DOMAIN, _CATALOGUE):
            cause = cause.replace(f"{prefix}/", "")
        raise JobFailed(cause) from failure


SIMULATE = JobType(
    "simulation", _plan_parts, queue="simulation", in_order=False, open_to_researchers=True, advance=_advance
)
SIMULATE_PART = JobType("simulation_part", _simulate_part, queue="simulation", in_order=False)
JOIN_PARTS = JobType("simulation_join", _join_parts, queue="simulation", in_order=False)
DELETE_SIMULATION = JobType("delete_simulation", _delete_files, in_order=False)
