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
from simulator.pipeline.writer import SimulationWriter
from simulator.settings import SimulationSettings

# Told how many dialogs are made, counting the drawn share of those under way.
Progress = Callable[[float], None]


class FolderWriter(Protocol):
    @property
    def renderers(self) -> set[str]: ...
    def make(self, index: int, folder: Path, progress: Progress) -> bytes: ...


def simulate(settings: SimulationSettings, folder: Path, processes: int, progress: Progress) -> dict[str, Any]:
    return fill_folder(
        folder, SimulationWriter(settings).recorded_settings(), partial(SimulationWriter, settings), processes, progress
    )


def fill_folder(
    folder: Path, recorded: dict[str, Any], new_maker: Callable[[], FolderWriter], processes: int, progress: Progress
) -> dict[str, Any]:
    """Makes whatever the folder still lacks, and returns its manifest. `new_maker` is pickled for each process."""
    output = ResumableFolder(folder, recorded)
    try:
        with lock_folder(folder):
            missing = output.begin()
            kept = recorded["dialogs"] - len(missing)
            progress(kept)
            with _start_workers(new_maker, output, min(processes, len(missing))) as workers:
                _distribute(missing, workers, lambda made: progress(kept + made))
            return output.finish()
    except OSError as error:
        raise SimulationError(f"{folder} could not be written: {error.strerror or error}.") from error


@contextmanager
def _start_workers(
    new_maker: Callable[[], FolderWriter], output: ResumableFolder, count: int
) -> Iterator[dict[Connection, BaseProcess]]:
    context = multiprocessing.get_context("spawn")
    workers: dict[Connection, BaseProcess] = {}
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            workers[ours] = context.Process(target=_run_worker, args=[new_maker, output, theirs])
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
    """A process started meanwhile never hears Ctrl-C, so that stops only us, and we stop it."""
    # Started first, because starting it lets the signal through again.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _distribute(indexes: list[int], workers: dict[Connection, BaseProcess], progress: Progress) -> None:
    """Neighbouring dialogs share work, so each worker has a stretch. One that runs out halves the longest left."""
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
            news = _receive(pipe, workers[pipe])
            if news is None:
                made += 1
                del drawn[pipe]
                hand_out(pipe)
            else:
                drawn[pipe] = news
        progress(made + sum(drawn.values()))


def _receive(pipe: Connection, process: BaseProcess) -> float | None:
    """The share of its video that is drawn, or None once the dialog is made."""
    try:
        news = pipe.recv()
    except (EOFError, ConnectionError):
        process.join()
        status = process.exitcode or 0
        if status < 0:
            raise SimulationError(
                f"A process was killed (signal {-status}). If memory is short, try fewer processes."
            ) from None
        raise SimulationError("A process failed, with the cause above.") from None
    if isinstance(news, Exception):
        raise news
    return cast(float | None, news)


def _run_worker(new_maker: Callable[[], FolderWriter], output: ResumableFolder, pipe: Connection) -> None:
    threading.Thread(target=_exit_with_parent, args=[output.folder], daemon=True).start()
    with suppress(EOFError, ConnectionError):
        try:
            maker = new_maker()
            while True:
                index = pipe.recv()
                line = maker.make(index, output.folder, pipe.send)
                output.keep(index, line, maker.renderers)
                pipe.send(None)
        except (SimulationError, OSError) as error:
            pipe.send(error)


def _exit_with_parent(folder: Path) -> None:
    try:
        cast(BaseProcess, multiprocessing.parent_process()).join()
        remove_partial_files(folder, os.getpid())
    finally:
        os._exit(1)
