"""The parent's side of a job that does its heavy work in a freshly executed process.

A forked Celery worker can neither start loader workers nor use CUDA or OpenGL safely, and would keep their memory.
The other side is `jobs.child_process`.
"""

import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from jobs.context import JobContext, JobFailed, Progress

Event = dict[str, Any]
PROCESS_LOG = "process.log"


class ProcessKilled(JobFailed):
    """The child was ended by a signal, as when the machine is short of memory."""


def run_process(
    context: JobContext,
    name: str,
    arguments: list[str],
    folder: Path,
    handlers: Mapping[str, Callable[[Event], None]],
    environment: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> Event:
    """Run `python -m ARGUMENTS`, pass on its progress and errors, and return its `done` event."""
    done, progress = None, progress or context.progress
    with closing(_events_of_child(context, name, arguments, folder / PROCESS_LOG, environment or {})) as events:
        for event in events:
            match kind := event.pop("event"):
                case "progress":
                    progress(event["fraction"], event["message"])
                case "error":
                    raise JobFailed(event["message"])
                case "done":
                    done = event
            if kind in handlers:
                handlers[kind](event)
    if done is None:
        raise JobFailed(f"The {name} process ended without a result.")
    return done


def _events_of_child(
    context: JobContext, name: str, arguments: list[str], log_path: Path, environment: Mapping[str, str]
) -> Generator[Event, None, None]:
    command = [sys.executable, "-P", "-m", *arguments]
    lines: queue.Queue[bytes] = queue.Queue()
    with (
        log_path.open("ab") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env={**os.environ, **environment}
        ) as child,
    ):
        threading.Thread(target=_forward_lines, args=[child.stdout, lines], daemon=True).start()
        try:
            while line := _next_line(context, lines):
                yield json.loads(line)
            status = child.wait()
        finally:
            child.kill()
    if status < 0:
        raise ProcessKilled(f"The {name} process was killed (signal {-status}). The machine may be short of memory.")
    if status > 0:
        raise JobFailed(f"The {name} process failed: {log_path.read_text(errors='replace')[-1500:]}")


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
