"""The devices and processes that train one model together, through Accelerate."""

import json
import os
import platform
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState

from jobs.child_process import EventWriter
from modeling.learn.errors import RunError
from modeling.learn.settings import RunSettings

_RENDEZVOUS, _RANK = "DEIXIS_TEAM_MEETING", "DEIXIS_TEAM_RANK"
# The others wait while the first process reads every picture or validates.
_TIMEOUT = timedelta(days=2)


@contextmanager
def accelerator_for(settings: RunSettings, command: Sequence[str], events: EventWriter) -> Iterator[Accelerator]:
    """Yield this process's Accelerator. The first process starts the others with `python -m COMMAND`."""
    on_gpu = _uses_gpu(settings)
    with ExitStack() as stack:
        stack.enter_context(_without_scheduler_variables({}))
        if settings.processes > 1:
            rank = int(os.environ.get(_RANK, 0))
            rendezvous = os.environ.get(_RENDEZVOUS) or f"{stack.enter_context(TemporaryDirectory())}/meeting"
            if rank == 0:
                for other in range(1, settings.processes):
                    stack.enter_context(_other_process(command, {_RENDEZVOUS: rendezvous, _RANK: str(other)}, events))
            stack.enter_context(_process_group(settings.processes, rank, rendezvous, on_gpu))
        # Accelerate keeps one state for the process, and would refuse a later run with other settings.
        stack.callback(AcceleratorState._reset_state, reset_partial_state=True)
        # Some weights get no gradient, such as a BERT's pooler.
        unused = DistributedDataParallelKwargs(find_unused_parameters=True)
        yield Accelerator(cpu=not on_gpu, mixed_precision=_precision(settings, on_gpu), kwargs_handlers=[unused])


def describe_hardware(accelerator: Accelerator) -> dict[str, Any]:
    gpus = range(accelerator.num_processes if accelerator.device.type == "cuda" else 0)
    return {
        "processor": _processor_name(),
        "threads": torch.get_num_threads(),
        "gpus": [torch.cuda.get_device_name(number) for number in gpus],
        "processes": accelerator.num_processes,
        "precision": "fp32" if accelerator.mixed_precision == "no" else str(accelerator.mixed_precision),
    }


def _processor_name() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def _uses_gpu(settings: RunSettings) -> bool:
    found = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if settings.device == "cuda" and not found:
        raise RunError("The run asks for the device cuda, but PyTorch finds no GPU here. Choose auto or cpu.")
    if 0 < found < settings.processes:
        raise RunError(f"The run asks for {settings.processes} processes, a GPU each, and this machine has {found}.")
    if settings.precision == "fp16" and not found:
        raise RunError("The precision fp16 needs a GPU, and PyTorch finds none here. Choose auto, fp32 or bf16.")
    return found > 0


def _precision(settings: RunSettings, on_gpu: bool) -> str:
    if settings.precision == "auto" and on_gpu:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return settings.precision if settings.precision.endswith("16") else "no"


@contextmanager
def _without_scheduler_variables(changes: dict[str, str]) -> Iterator[None]:
    """Hide a cluster scheduler's variables, from which Accelerate would expect other processes."""
    before = dict(os.environ)
    for name in ("LOCAL_RANK", "WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"):
        os.environ.pop(name, None)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _process_group(size: int, rank: int, rendezvous: str, on_gpu: bool) -> Iterator[None]:
    """Join the processes through a file and over loopback, so that no port is open to other machines."""
    threads, loopback = torch.get_num_threads(), "lo0" if sys.platform == "darwin" else "lo"
    places = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}
    others = {
        "OMP_NUM_THREADS": max(threads // size, 1),
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }
    with _without_scheduler_variables({name: str(value) for name, value in (places | others).items()}):
        torch.set_num_threads(max(threads // size, 1))
        if on_gpu:
            torch.cuda.set_device(rank)
        backend = "nccl" if on_gpu else "gloo"
        torch.distributed.init_process_group(backend, f"file://{rendezvous}", _TIMEOUT, world_size=size, rank=rank)
        try:
            yield
        finally:
            torch.distributed.destroy_process_group()
            torch.set_num_threads(threads)


@contextmanager
def _other_process(command: Sequence[str], variables: dict[str, str], events: EventWriter) -> Iterator[None]:
    arguments, dismissed = [sys.executable, "-P", "-m", *command], threading.Event()
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables
    ) as child:
        watcher = threading.Thread(target=_exit_if_child_fails, args=[child, events, dismissed], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            dismissed.set()
            child.kill()
            watcher.join()


def _exit_if_child_fails(child: "subprocess.Popen[bytes]", events: EventWriter, dismissed: threading.Event) -> None:
    """End this process if another dies, instead of waiting for it until the timeout."""
    errors = [event for event in map(json.loads, child.stdout or ()) if event["event"] == "error"]
    if child.wait() == 0 or dismissed.is_set():
        return
    if errors:
        events.send("error", message=errors[0]["message"])
        os._exit(1)
    os.kill(os.getpid(), signal.SIGKILL)
