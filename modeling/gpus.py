"""Starting a process that uses torch, on GPUs that no other such process has."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings

from jobs.context import JobContext, JobFailed, Progress
from jobs.parent_process import Event, run_process


def feature_cache_path() -> Path:
    return Path(os.environ.get("DEIXIS_FEATURE_CACHE") or settings.DATA_DIR / "features.sqlite3")


def run_torch_process(
    context: JobContext,
    name: str,
    arguments: list[str],
    folder: Path,
    handlers: Mapping[str, Callable[[Event], None]],
    run_settings: Mapping[str, Any],
    progress: Progress | None = None,
) -> Event:
    wanted = 0 if run_settings.get("device") == "cpu" else run_settings.get("processes", 1)
    cache = str(feature_cache_path())
    with reserve_gpus(wanted, lambda: context.progress(0, "Waiting for a GPU")) as visible:
        return run_process(
            context, name, arguments, folder, handlers, {"DEIXIS_FEATURE_CACHE": cache, **visible}, progress
        )


@contextmanager
def reserve_gpus(count: int, while_waiting: Callable[[], None]) -> Iterator[dict[str, str]]:
    """Lock GPUs, and yield the environment that shows only those. The system frees a killed worker's locks."""
    if not settings.GPUS:
        yield {}
        return
    if count > len(settings.GPUS):
        raise JobFailed(f"The run asks for {count} processes, a GPU each, and DEIXIS_GPUS names {len(settings.GPUS)}.")
    taken: list[str] = []
    with ExitStack() as held:
        # Only one run collects at a time, or two could each hold half of what they need.
        with ExitStack() as turn:
            has_turn = False
            while len(taken) < count:
                has_turn = has_turn or _try_lock("turn", turn)
                free = (gpu for gpu in settings.GPUS if gpu not in taken and _try_lock(gpu, held))
                if has_turn and (gpu := next(free, None)):
                    taken.append(gpu)
                else:
                    while_waiting()
                    time.sleep(0.25)
        yield {"CUDA_VISIBLE_DEVICES": ",".join(taken)}


def _try_lock(name: str, stack: ExitStack) -> bool:
    (folder := settings.DATA_DIR / "gpus").mkdir(exist_ok=True)
    with ExitStack() as opened:
        try:
            fcntl.flock(opened.enter_context((folder / f"{name}.lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        stack.enter_context(opened.pop_all())
    return True
