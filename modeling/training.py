"""The job that trains a run. torch is imported only by the child process that it starts."""

import re
import time
from contextlib import suppress
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from jobs.context import JobContext, JobFailed, JobRevoked
from jobs.files import scratch_folder, stored_files
from jobs.models import Job, JobState
from jobs.processes import LOG, Event, ProcessKilled
from jobs.registry import JobType, register_job_type
from modeling.devices import run_learner
from modeling.inputs import lay_out, overlap_warnings
from modeling.learn.process import TRAIN_EXTRA
from modeling.learn.run_files import CHECKPOINT, RunFiles
from modeling.models import Run

_LOG_LENGTH, _SAVE_SECONDS, _RESTARTS = 20_000, 2, 2
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


def plain_log(log: str) -> str:
    """Return a log without terminal codes, and with only the last state of each line that was redrawn."""
    lines = _TERMINAL_CODE.sub("", log).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def require_train_extra() -> None:
    if not all(map(find_spec, TRAIN_EXTRA)):
        raise JobFailed('Training needs the train extra on the server: pip install "/path/to/deixis[train]"')


def checkpoint_of(run_id: int) -> Path:
    """Outside the job's folder, which goes with each attempt."""
    return settings.SCRATCH_DIR / f"run-{run_id}-{CHECKPOINT}"


def _train(context: JobContext) -> dict[str, Any]:
    run = Run.objects.select_related("release", "source").get(job=context.job)
    # An earlier attempt may have died between storing the result and saying so.
    if run.metrics is None:
        require_train_extra()
        try:
            _make(context, run)
        except JobRevoked:
            _forget_cancelled(context.job)
            raise
    return {"run": run.pk, "metrics": run.metrics, "warnings": run.details["warnings"], "at_chance": run.at_chance}


def _make(context: JobContext, run: Run) -> None:
    with scratch_folder(context.job) as folder:
        files = lay_out(context, run, folder, checkpoint_of(run.pk))
        done = _Follower(context, run, files).follow()
        run.metrics, run.details, run.losses = done["metrics"], done["details"], done["losses"]
        run.details["warnings"] += overlap_warnings(context, run)
        names = sorted(path.relative_to(files.output).as_posix() for path in files.output.rglob("*") if path.is_file())
        with stored_files(files.output, names, f"runs/{run.pk}") as run.files, context.commit():
            run.save()


class _Follower:
    """Keeps a run's curves and log up to date while its process works."""

    def __init__(self, context: JobContext, run: Run, files: RunFiles) -> None:
        self._context, self._run, self._files = context, run, files
        self._earlier_log, self._saved_at = run.log, 0.0

    def follow(self) -> Event:
        try:
            for _ in range(_RESTARTS):
                before = self._checkpoint_time()
                try:
                    return self._start()
                except ProcessKilled:
                    # With no new checkpoint, it would only die at the same place again.
                    if self._checkpoint_time() == before:
                        raise
            return self._start()
        finally:
            self._run.expected_finish = None
            with suppress(JobRevoked):
                self._save()

    def _start(self) -> Event:
        run, files, handlers = self._run, self._files, {"epoch": self._on_epoch, "progress": self._on_progress}
        run.curves = []
        needs = run.settings | {"processes": 1} if run.source else run.settings
        return run_learner(self._context, "training", files.command(), files.folder, handlers, needs)

    def _checkpoint_time(self) -> int | None:
        path = checkpoint_of(self._run.pk)
        return path.stat().st_mtime_ns if path.exists() else None

    def _on_epoch(self, epoch: Event) -> None:
        self._run.curves.append(epoch)
        self._save()

    def _on_progress(self, progress: Event) -> None:
        if "losses" in progress:
            self._run.losses = progress["losses"]
            self._run.expected_finish = timezone.now() + timedelta(seconds=progress["seconds_left"])
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        self._run.log = (self._earlier_log + _tail(self._files.folder / LOG))[-_LOG_LENGTH:]
        with self._context.commit():
            self._run.save(update_fields=["curves", "losses", "log", "expected_finish"])
        self._saved_at = time.monotonic()


def _tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LOG_LENGTH, 0))
        return file.read().decode(errors="replace").replace("\0", "")


def _forget_cancelled(job: Job) -> None:
    """A failed run keeps its checkpoint, to be resumed."""
    for run_id in Run.objects.filter(job=job, job__state=JobState.CANCELLED).values_list("pk", flat=True):
        for path in settings.SCRATCH_DIR.glob(f"{checkpoint_of(run_id).name}*"):
            path.unlink(missing_ok=True)


TRAIN = register_job_type(
    JobType("run", _train, queue="training", in_order=False, open_to_researchers=True, clean_up=_forget_cancelled)
)
