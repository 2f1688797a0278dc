"""Jobs that do the same slow thing to many dialogs: one part each, on the simulator's queue.

A dialog that fails is reported, and the rest go on.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Count

from jobs.actions import enqueue_part
from jobs.context import JobContext, JobFailed, JobHandedOver
from jobs.files import scratch_folder
from jobs.models import UNFINISHED, Job, JobState
from jobs.parent_process import Event, run_process
from jobs.registry import JobType
from paraphrase.background.child_process import TASK
from simulations.job_types import PARTS_WAITING
from simulations.storage import copy_from_storage

_FAILURES_LISTED = 20


def per_dialog_job_types(
    name: str,
    counted_as: str,
    process: Callable[[JobContext, int, Path], str],
    record_failure: Callable[[int, str], str],
) -> tuple[JobType, JobType]:
    """Return the type of a job that takes ids as `rows`, and the type of its parts.

    `process` handles one row and returns any warning. `record_failure` stores a cause and returns the row's name.
    """

    def run_part(context: JobContext) -> dict[str, Any]:
        row = context.job.parameters["row"]
        try:
            with scratch_folder(context.job) as folder:
                return {"warning": process(context, row, folder)}
        except ObjectDoesNotExist:
            return {"failure": "A dialog was deleted meanwhile, because its import was undone."}
        except (JobFailed, OSError) as error:
            cause = str(error).replace("\0", "")[:1000]
            with context.commit():
                return {"failure": f"{record_failure(row, cause)}: {cause}"}

    part_type = JobType(f"{name}_part", run_part, queue="simulation", in_order=False)

    def advance(job: Job) -> dict[str, Any] | None:
        rows = job.parameters["rows"]
        states = Counter(dict(job.parts.order_by().values_list("state").annotate(Count("pk"))))
        begun = states.total()
        if begun == len(rows) and not any(states[state] for state in UNFINISHED):
            results = job.parts.order_by("id").values_list("result", flat=True)
            return _summary(counted_as, [result or {} for result in results])
        for row in rows[begun : begun + max(0, PARTS_WAITING - states[JobState.QUEUED])]:
            enqueue_part(job, part_type, job.title, row=row)
        done = states[JobState.DONE]
        Job.objects.filter(pk=job.pk).update(progress=done / len(rows), message=f"{done:,} of {len(rows):,} dialogs")
        return None

    return JobType(name, _hand_over, in_order=False, advance=advance), part_type


def _hand_over(context: JobContext) -> dict[str, Any]:
    raise JobHandedOver


def _summary(counted_as: str, results: list[dict[str, Any]]) -> dict[str, Any]:
    failures = [result["failure"] for result in results if "failure" in result]
    warnings = sorted({result["warning"] for result in results if result.get("warning")})
    return {
        counted_as: len(results) - len(failures),
        "failed": len(failures),
        "warnings": warnings + failures[:_FAILURES_LISTED],
    }


def run_child(context: JobContext, folder: Path, files: Mapping[str, str], task: Mapping[str, Any]) -> Event:
    """Run a task in a child process. `files` gives the storage name of each path to put in its folder."""
    for path, storage_name in files.items():
        context.stop_if_revoked()
        copy_from_storage(storage_name, folder / path)
    (folder / TASK).write_text(json.dumps(task))
    return run_process(context, task["step"], ["paraphrase.background.child_process", str(folder)], folder, {})
