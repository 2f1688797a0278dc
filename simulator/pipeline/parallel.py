"""Filling a folder with several processes. A dialog depends only on its index, so their number changes nothing."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Protocol, cast

from simulator.errors import SimulationError
from simulator.output import remove_partial_files
from simulator.pipeline.resuming import ResumableFolder, lock_folder
from simulator.pipeline.writer import Progress, SimulationWriter
from simulator.settings import SimulationSettings


class FolderWriter(Protocol):
    renderers: set[str]

    def make(self, index: int, folder: Path, progress: Progress) -> bytes: ...


def simulate(settings: SimulationSettings, folder: Path, processes: int, progress: Progress) -> None:
    new_writer = partial(SimulationWriter, settings)
    fill_folder(folder, new_writer().recorded_settings(), new_writer, processes, progress)


def fill_folder(
    folder: Path, recorded: dict[str, Any], new_writer: Callable[[], FolderWriter], processes: int, progress: Progress
) -> dict[str, Any]:
    """Make what the folder lacks, and return its manifest. `new_writer` is pickled for each process."""
    output = ResumableFolder(folder, recorded)
    try:
        with lock_folder(folder):
            missing = output.begin()
            kept = recorded["dialogs"] - len(missing)
            progress(kept)
            with _start_workers(new_writer, output, min(processes, len(missing))) as workers:
                _distribute(missing, workers, lambda made: progress(kept + made))
            return output.finish()
    except OSError as error:
        raise SimulationError(f"{folder} could not be written: {error.strerror or error}.") from error


@contextmanager
def _start_workers(
    new_writer: Callable[[], FolderWriter], output: ResumableFolder, count: int
) -> Iterator[dict[Connection, BaseProcess]]:
    context = multiprocessing.get_context("spawn")
    workers: dict[Connection, BaseProcess] = {}
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            workers[ours] = context.Process(target=_run_worker, args=[new_writer, output, theirs])
            with _block_interrupts():
                workers[ours].start()
            theirs.close()
        yield workers
    finally:
        for process in workers.values():
            if process.pid:
                process.kill()
                process.join()


@contextmanager
def _block_interrupts() -> Iterator[None]:
    """Keep Ctrl-C from a process started meanwhile, so that its parent is the one to stop it."""
    # Started first, because starting it lets the signal through again.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _distribute(indexes: list[int], workers: dict[Connection, BaseProcess], progress: Progress) -> None:
    """Give each worker a stretch, since neighbouring dialogs share work. An idle one halves the longest left."""
    stretches = {
        pipe: indexes[len(indexes) * number // len(workers) : len(indexes) * (number + 1) // len(workers)]
        for number, pipe in enumerate(workers)
    }
    drawn: dict[Connection, float] = {}
    made = 0

    def hand_out(pipe: Connection) -> None:
        if not stretches[pipe]:
            longest = max(stretches.values(), key=len)
            stretches[pipe] = longest[len(longest) // 2 :]
            del longest[len(longest) // 2 :]
        if stretches[pipe]:
            drawn[pipe] = 0
            # If it has died, its pipe says so when it is read.
            with suppress(ConnectionError):
                pipe.send(stretches[pipe].pop(0))

    for pipe in workers:
        hand_out(pipe)
    while drawn:
        for pipe in cast(list[Connection], wait(list(drawn))):
            message = _receive(pipe, workers[pipe])
            if message is None:
                made += 1
                del drawn[pipe]
                hand_out(pipe)
            else:
                drawn[pipe] = message
        progress(made + sum(drawn.values()))


def _receive(pipe: Connection, process: BaseProcess) -> float | None:
    """Return the share of a worker's video that is drawn, or None once its dialog is made."""
    try:
        message = pipe.recv()
    except (EOFError, ConnectionError):
        process.join()
        status = process.exitcode or 0
        if status < 0:
            raise SimulationError(
                f"A process was killed (signal {-status}). If memory is short, try fewer processes."
            ) from None
        raise SimulationError("A process failed, with the cause above.") from None
    if isinstance(message, Exception):
        raise message
    return cast(float | None, message)


def _run_worker(new_writer: Callable[[], FolderWriter], output: ResumableFolder, pipe: Connection) -> None:
    threading.Thread(target=_exit_with_parent, args=[output.folder], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            writer = new_writer()
            while True:
                index = pipe.recv()
                line = writer.make(index, output.folder, pipe.send)
                output.keep(index, line, writer.renderers)
                pipe.send(None)
        except (SimulationError, OSError) as error:
            pipe.send(error)


def _exit_with_parent(folder: Path) -> None:
    try:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        remove_partial_files(folder, os.getpid())
    finally:
        os._exit(1)
