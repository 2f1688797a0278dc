"""Job types. A module defines one, and its app's `ready()` registers it, so the runner knows none of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from jobs.context import JobContext
    from jobs.models import Job, JobState

Queue = Literal["short", "bulk", "training", "ranking", "simulation"]


@dataclass(frozen=True)
class JobType:
    name: str
    # It may be run again from the start after a crash, so it must be safe to repeat.
    run: "Callable[[JobContext], dict[str, Any]]"
    queue: Queue = "bulk"
    # Jobs that change or freeze a project's data run one at a time, in the order asked.
    in_order: bool = True
    open_to_researchers: bool = False
    can_be_cancelled: bool = True
    # It is called once the job has ended, however it ended.
    clean_up: "Callable[[Job], None] | None" = None
    # For a job that hands over to parts, it enqueues those that are due, and gives the result once all are done.
    # It is called with the job's row locked, whenever a part starts or ends and at each sweep.
    advance: "Callable[[Job], dict[str, Any] | None] | None" = None


JOB_TYPES: dict[str, JobType] = {}
END_LISTENERS: "list[Callable[[Job, JobState], None]]" = []


def register_job_type(job_type: JobType) -> None:
    JOB_TYPES[job_type.name] = job_type


def register_end_listener(listener: "Callable[[Job, JobState], None]") -> None:
    """Have `listener` called with each job and the state in which it ends, in the transaction that ends it."""
    END_LISTENERS.append(listener)
