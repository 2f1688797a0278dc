"""The job of a run: it prepares a folder, follows the trainer's process and stores its output."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from django.conf import settings
from django.core.files.storage import default_storage
from django.utils import timezone

from jobs.context import JobContext, JobFailed, JobRevoked
from jobs.files import scratch_folder, store_files
from jobs.models import Job, JobState
from jobs.parent_process import PROCESS_LOG, Event, ProcessKilled
from jobs.registry import JobType
from modeling.endpoints.job import ask_endpoint, require_endpoint_extra
from modeling.endpoints.planning import uses_endpoint
from modeling.endpoints.request_log import drop_requests
from modeling.gpus import run_torch_process
from modeling.learn.errors import has_train_extra
from modeling.learn.release_checks import release_identity
from modeling.learn.run_files import CHECKPOINT, RunFiles
from modeling.learn.settings import DIALOGS
from modeling.learn.zero_shot.settings import ZERO_SHOT
from modeling.models import Run
from releases.frozen import FrozenRelease, Row, stored_blocks
from releases.holds import fail_unless_usable
from releases.models import SPLITS, split_file

_LOG_LENGTH, _SAVE_SECONDS, _RESTARTS = 20_000, 2, 2
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
Item = TypeVar("Item")


def plain_log(log: str) -> str:
    """Return a log without terminal codes, and with only the last state of each line that was redrawn."""
    lines = _TERMINAL_CODE.sub("", log).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def require_train_extra() -> None:
    if not has_train_extra():
        raise JobFailed('Training needs the train extra on the server: pip install "/path/to/deixis[train]"')


def checkpoint_path(run_id: int) -> Path:
    """Return a path outside the job's folder, which goes with each attempt."""
    return settings.SCRATCH_DIR / f"run-{run_id}-{CHECKPOINT}"


def _train(context: JobContext) -> dict[str, Any]:
    run = Run.objects.select_related("release", "source").get(job=context.job)
    # An earlier attempt may have died between storing the result and saying so.
    if run.metrics is None:
        fail_unless_usable(*run.releases)
        if uses_endpoint(run.settings):
            require_endpoint_extra()
        else:
            require_train_extra()
        try:
            _train_and_store(context, run)
        except JobRevoked:
            _delete_cancelled_checkpoint(context.job)
            raise
    return {"run": run.pk, "metrics": run.metrics, "warnings": run.details["warnings"], "at_chance": run.at_chance}


def _train_and_store(context: JobContext, run: Run) -> None:
    with scratch_folder(context.job) as folder:
        if uses_endpoint(run.settings):
            # Its replies are in the database, so no checkpoint need outlive the attempt.
            files = prepare_run_folder(context, run, folder, folder / CHECKPOINT)
            done = ask_endpoint(context, run, files)
        else:
            files = prepare_run_folder(context, run, folder, checkpoint_path(run.pk))
            done = _RunMonitor(context, run, files).follow()
        run.metrics, run.details, run.losses = done["metrics"], done["details"], done["losses"]
        run.details["warnings"] += overlap_warnings(context, run)
        names = sorted(path.relative_to(files.output).as_posix() for path in files.output.rglob("*") if path.is_file())
        with store_files(files.output, names, f"runs/{run.pk}") as run.files, context.commit():
            fail_unless_usable(*run.releases)
            run.save()
            # Its files now have the replies, and its details the totals.
            drop_requests(run)
    # A zero-shot run's replies are kept until now, so that a death while storing costs none of them.
    delete_checkpoint(run.pk)


def restart_while_advancing(start: Callable[[], Event], files: RunFiles) -> Event:
    """Run the trainer's process, and start it again if it is killed after it has saved a new checkpoint."""

    def last_saved() -> int | None:
        paths = (files.checkpoint, files.reply_store)
        return max((path.stat().st_mtime_ns for path in paths if path and path.exists()), default=None)

    for _ in range(_RESTARTS):
        before = last_saved()
        try:
            return start()
        except ProcessKilled:
            # With no new checkpoint, it would only die at the same place again.
            if last_saved() == before:
                raise
    return start()


class _RunMonitor:
    """Keeps a run's curves and log up to date while its process works."""

    def __init__(self, context: JobContext, run: Run, files: RunFiles) -> None:
        self._context, self._run, self._files = context, run, files
        self._earlier_log, self._saved_at = run.log, 0.0

    def follow(self) -> Event:
        try:
            return restart_while_advancing(self._start, self._files)
        finally:
            self._run.expected_finish = None
            with suppress(JobRevoked):
                self._save()

    def _start(self) -> Event:
        run, files, handlers = self._run, self._files, {"epoch": self._on_epoch, "progress": self._on_progress}
        run.curves = []
        needs = run.settings | {"processes": 1} if run.source else run.settings
        return run_torch_process(self._context, "training", files.command(), files.folder, handlers, needs)

    def _on_epoch(self, epoch: Event) -> None:
        self._run.curves.append(epoch)
        self._save()

    def _on_progress(self, progress: Event) -> None:
        if "losses" in progress:
            self._run.losses = progress["losses"]
        if "seconds_left" in progress:
            self._run.expected_finish = timezone.now() + timedelta(seconds=progress["seconds_left"])
        if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self._save()

    def _save(self) -> None:
        self._run.log = (self._earlier_log + _log_tail(self._files.folder / PROCESS_LOG))[-_LOG_LENGTH:]
        with self._context.commit():
            self._run.save(update_fields=["curves", "losses", "log", "expected_finish"])
        self._saved_at = time.monotonic()


def _log_tail(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LOG_LENGTH, 0))
        return file.read().decode(errors="replace").replace("\0", "")


def _delete_cancelled_checkpoint(job: Job) -> None:
    """Delete a cancelled run's checkpoint. A failed run keeps its own, to be resumed."""
    for run_id in Run.objects.filter(job=job, job__state=JobState.CANCELLED).values_list("pk", flat=True):
        delete_checkpoint(run_id)


def delete_checkpoint(run_id: int) -> None:
    delete_checkpoint_files(checkpoint_path(run_id))


def delete_checkpoint_files(checkpoint: Path) -> None:
    """Delete a checkpoint with the files that are named after it: half-written ones, and a zero-shot run's replies."""
    for path in checkpoint.parent.glob(f"{checkpoint.name}*"):
        path.unlink(missing_ok=True)


def prepare_run_folder(context: JobContext, run: Run, folder: Path, checkpoint: Path) -> RunFiles:
    """Lay out a run's files as in the release's zip, with only the media that the run reads."""
    files = RunFiles(folder, folder / run.task, folder, checkpoint, folder / "model" if run.source else None)
    frozen, splits = FrozenRelease(run.release), ["test"] if run.source or run.recipe == ZERO_SHOT else SPLITS
    files.write_settings(run.settings, release_identity(frozen.manifest))
    names = [split_file(run.task, split) for split in splits]
    if run.task == DIALOGS:
        names.append("simmc/test.json")
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open("wb") as copy:
            copy.writelines(until_cancelled(context, frozen.blocks(name)))
    if files.model:
        fetch_files(context, files.model, run.model_files.items())
    if run.task == DIALOGS or "I" in run.settings["inputs"]:
        rows = (row for split in splits for row in frozen.rows(run.task, split))
        wanted = {path for row in until_cancelled(context, rows) for path in _media_paths(run, row)}
        fetch_files(
            context, folder, ((one["path"], one["storage_name"]) for one in frozen.media() if one["path"] in wanted)
        )
    return files


def _media_paths(run: Run, row: Row) -> list[str]:
    if run.task != DIALOGS:
        return [row.get("media", "")]
    media = row["media"]
    named = [row.get("shop"), *map(media.get, ("video", "boxes", "poses")), *media.get("stills", ())]
    return [path.removeprefix("../") for path in named if path]


def fetch_files(context: JobContext, folder: Path, stored: Iterable[tuple[str, str]]) -> None:
    """Put stored files, given as a path and a storage name, into a folder. Local ones are linked, not copied."""
    for name, storage_name in stored:
        context.progress(0, "Fetching files")
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(NotImplementedError):
            if (source := Path(default_storage.path(storage_name))).is_file():
                path.symlink_to(source)
                continue
        with path.open("wb") as copy:
            copy.writelines(until_cancelled(context, stored_blocks(storage_name, name)))


def until_cancelled(context: JobContext, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        context.stop_if_revoked()
        yield item


def overlap_warnings(context: JobContext, run: Run) -> list[str]:
    """Warn if the test split holds what the model was trained on, as that of another release may."""
    if not run.source:
        return []
    learned = FrozenRelease(run.source.release)
    rows = (row for split in ("train", "validation") for row in learned.rows(run.source.task, split))
    seen = {name for row in until_cancelled(context, rows) for name in _overlap_keys(row)}
    overlaps = [not seen.isdisjoint(_overlap_keys(row)) for row in FrozenRelease(run.release).rows(run.task, "test")]
    warning = (
        f"{sum(overlaps):,} of {len(overlaps):,} test rows share a picture or a flow with the model's own training or "
        "validation split, so the figures are too high. Make releases with a parent to keep their splits."
    )
    return [warning] if any(overlaps) else []


def _overlap_keys(row: Row) -> Collection[str]:
    if "turns" in row:
        return [f"{row['domain']} {row['flow']}"]
    opening, *_ = row.get("history") or [row["utterance"]]
    return [name for name in (row.get("media"), row.get("image")) if name] or [opening]


TRAIN = JobType(
    "run", _train, queue="training", in_order=False, open_to_researchers=True, clean_up=_delete_cancelled_checkpoint
)
