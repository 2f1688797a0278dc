"""The devices and processes that train one model together, through Accelerate."""

import json
import logging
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
from modeling.learn.errors import RunError, first_line
from modeling.learn.settings import RunSettings, Settings

logger = logging.getLogger(__name__)

_RENDEZVOUS, _RANK = "DEIXIS_TEAM_MEETING", "DEIXIS_TEAM_RANK"
# The others wait while the first process reads every picture or validates.
_TIMEOUT = timedelta(days=2)


class RunAccelerator(Accelerator):
    """An Accelerator, with what a run must tell its reader about the choice of device."""

    warnings: Sequence[str] = ()


@contextmanager
def accelerator_for(settings: RunSettings, command: Sequence[str], events: EventWriter) -> Iterator[RunAccelerator]:
    """Yield this process's Accelerator. The first process starts the others with `python -m COMMAND`."""
    rank = int(os.environ.get(_RANK, 0))
    on_gpu, warnings = _choose_device(settings, rank)
    with ExitStack() as stack:
        stack.enter_context(_without_scheduler_variables({}))
        if settings.processes > 1:
            rendezvous = os.environ.get(_RENDEZVOUS) or f"{stack.enter_context(TemporaryDirectory())}/meeting"
            if rank == 0:
                shared = {_RENDEZVOUS: rendezvous} | ({} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""})
                for other in range(1, settings.processes):
                    stack.enter_context(_other_process(command, shared | {_RANK: str(other)}, events))
            stack.enter_context(_process_group(settings.processes, rank, rendezvous, on_gpu))
        # Accelerate keeps one state for the process, and would refuse a later run with other settings.
        stack.callback(AcceleratorState._reset_state, reset_partial_state=True)
        # Some weights get no gradient, such as a BERT's pooler.
        unused = DistributedDataParallelKwargs(find_unused_parameters=True)
        precision = _precision(settings, on_gpu)
        accelerator = RunAccelerator(cpu=not on_gpu, mixed_precision=precision, kwargs_handlers=[unused])
        accelerator.warnings = warnings
        yield accelerator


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


def gpu_fault(number: int = 0) -> str:
    """Return why PyTorch cannot compute on this GPU, or "" if it can.

    PyTorch counts GPUs without starting CUDA, so the count includes those whose driver or make is too old for it.
    """
    try:
        torch.cuda.init()
        torch.ones(1, device=f"cuda:{number}").item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return first_line(error) or type(error).__name__
    return ""


def _choose_device(settings: RunSettings, rank: int) -> tuple[bool, list[str]]:
    """Return whether this process uses a GPU, and a warning if there is one that it cannot use."""
    found = 0 if settings.device == "cpu" else torch.cuda.device_count()
    if found and (fault := gpu_fault(rank)):
        cause = (
            f"PyTorch {torch.__version__} finds a GPU but cannot use it. Unless the GPU is full, update the NVIDIA "
            f"driver, or install a build of PyTorch for an older CUDA. ({fault})"
        )
        # Only the first process may fall back, since the others must use the same kind of device.
        if settings.device == "cuda" or settings.precision == "fp16" or rank:
            raise RunError(f"The run needs a GPU. {cause}")
        logger.warning(warning := f"The run used the CPU. {cause}")
        return False, [warning]
    if settings.device == "cuda" and not found:
        raise RunError("The run asks for the device cuda, but PyTorch finds no GPU here. Choose auto or cpu.")
    if 0 < found < settings.processes:
        raise RunError(f"The run asks for {settings.processes} processes, a GPU each, and this machine has {found}.")
    if settings.precision == "fp16" and not found:
        raise RunError("The precision fp16 needs a GPU, and PyTorch finds none here. Choose auto, fp32 or bf16.")
    return found > 0, []


def uses_bf16_on_cpu(settings: RunSettings) -> bool:
    if settings.precision == "auto" and isinstance(settings, Settings) and settings.recipe == "fast":
        # bf16 is slower on a processor that emulates it.
        return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return settings.precision == "bf16"


def _precision(settings: RunSettings, on_gpu: bool) -> str:
    if settings.precision == "auto" and on_gpu:
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    if not on_gpu and uses_bf16_on_cpu(settings):
        return "bf16"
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
