"""The child's side of a job's process: reporting to its parent, and ending with it. It needs no Django."""

import json
import math
import multiprocessing
import os
import sys
import threading
import time
from typing import TextIO

PROGRESS_INTERVAL = 0.5  # seconds


class EventWriter:
    """Sends the parent one JSON object a line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._last_progress = -math.inf

    def send(self, event: str, **fields: object) -> None:
        print(json.dumps({"event": event, **fields}, allow_nan=False), file=self._stream, flush=True)

    def is_due(self) -> bool:
        return time.monotonic() - self._last_progress >= PROGRESS_INTERVAL

    def progress(self, fraction: float, message: str, **fields: object) -> None:
        if self.is_due():
            self._last_progress = time.monotonic()
            self.send("progress", fraction=round(fraction, 4), message=message, **fields)


def reserve_stdout() -> TextIO:
    """Keep standard output for the caller. Whatever else prints there, even from C, goes to standard error."""
    sys.stdout.flush()
    stream = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return stream


def exit_with_stdin() -> None:
    """End this process as soon as its parent, which holds the other end of standard input, has gone."""
    threading.Thread(target=_wait_then_exit, name="parent-watch", daemon=True).start()


def _wait_then_exit() -> None:
    try:
        # A read of sys.stdin would hold its lock, which would hang forked loader workers and abort a normal exit.
        while os.read(0, 4096):
            pass
        # Left alone, loader workers take several seconds to notice that they are orphans.
        for worker in multiprocessing.active_children():
            worker.kill()
    finally:
        os._exit(1)
