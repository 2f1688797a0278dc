"""The job that trains a run. torch is imported only by the child process that it starts."""

import hashlib
import json
import queue
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import default_storage

from jobs.context import JobContext, JobFailed
from jobs.files import scratch_folder, stored_files
from jobs.registry import JobType, register_job_type
from modeling.models import Run
from releases.models import SPLITS, split_file

Event = dict[str, Any]


def _train(context: JobContext) -> dict[str, Any]:
    run = Run.objects.select_related("release").get(job=context.job)
    # An earlier attempt may have died between storing the result and saying so.
    if run.metrics is None:
        if not all(map(find_spec, ["torch", "transformers"])):
            raise JobFailed('Training needs the train extra on the server: pip install "/path/to/deixis[train]"')
        with scratch_folder(context.job) as folder:
            _lay_out_inputs(run, folder)
            done = _follow(context, run, folder)
            output = folder / "output"
            names = sorted(path.relative_to(output).as_posix() for path in output.rglob("*") if path.is_file())
            with stored_files(output, names, f"runs/{run.pk}") as files, context.commit():
                run.metrics, run.details, run.files = done["metrics"], done["details"], files
                run.save()
    return {"run": run.pk, "metrics": run.metrics, "warnings": run.details["warnings"]}


def _lay_out_inputs(run: Run, folder: Path) -> None:
    (folder / "settings.json").write_text(json.dumps(run.settings), encoding="utf-8")
    promised = run.release.manifest["files"] if run.release.manifest else {}
    for split in SPLITS:
        name, digest = split_file(run.task, split), hashlib.sha256()
        with default_storage.open(run.release.files[name]) as source, (folder / f"{split}.jsonl").open("wb") as copy:
            for block in source.chunks():
                copy.write(block)
                digest.update(block)
        if digest.hexdigest() != promised[name]["sha256"]:
            raise JobFailed(f"The release's {name} no longer matches its manifest. Restore it from a backup.")


def _follow(context: JobContext, run: Run, folder: Path) -> Event:
    """Pass on the trainer's progress, and return its last event."""
    run.curves, done = [], None
    with closing(_events(context, folder)) as events:
        for event in events:
            match event.pop("event"):
                case "progress":
                    context.progress(event["fraction"], event["message"])
                case "epoch":
                    run.curves.append(event)
                    with context.commit():
                        run.save(update_fields=["curves"])
                case "error":
                    raise JobFailed(event["message"])
                case "done":
                    done = event
    if done is None:
        raise JobFailed("The training process ended without a result.")
    return done


def _events(context: JobContext, folder: Path) -> Generator[Event, None, None]:
    # A fresh process: a forked Celery worker can neither start loader workers nor use CUDA safely.
    # It watches its standard input, so it ends even if this process is killed.
    command = [sys.executable, "-P", "-m", "modeling.learn.train", str(folder), "--exit-with-stdin"]
    log_path = folder / "train.log"
    lines: queue.Queue[bytes] = queue.Queue()
    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        threading.Thread(target=_forward_lines, args=[child.stdout, lines], daemon=True).start()
        try:
            while line := _next_line(context, lines):
                yield json.loads(line)
            status = child.wait()
        finally:
            child.kill()
    if status < 0:
        raise JobFailed(f"The training process was killed (signal {-status}). The machine may be short of memory.")
    if status > 0:
        raise JobFailed(f"The training process failed: {log_path.read_text(errors='replace')[-1500:]}")


def _forward_lines(stream: IO[bytes], lines: queue.Queue[bytes]) -> None:
    try:
        for line in stream:
            lines.put(line)
    except ValueError:
        # The job was cancelled, and the pipe closed under this thread.
        pass
    lines.put(b"")


def _next_line(context: JobContext, lines: queue.Queue[bytes]) -> bytes:
    while True:
        context.stop_if_revoked()
        try:
            return lines.get(timeout=0.5)
        except queue.Empty:
            continue


TRAIN = register_job_type(JobType("run", _train, queue="training", in_order=False, open_to_researchers=True))
