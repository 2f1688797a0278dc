"""The simulate extra's packages, and the machine's cores."""

import os
from importlib.util import find_spec

from simulator.errors import SimulationError

DIALOG_PACKAGES = ("numpy", "pydantic", "trimesh")
VIDEO_PACKAGES = ("panda3d", "av")


def install_hint(package: str) -> str:
    return f'This needs the simulate extra ({package} is missing): pip install "/path/to/deixis[simulate]"'


def require_extra(video: bool) -> None:
    for package in DIALOG_PACKAGES + (VIDEO_PACKAGES if video else ()):
        if not find_spec(package):
            raise SimulationError(install_hint(package))


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_one_thread() -> None:
    """Keep numpy, which must not be imported yet, to one thread, since each process has only one core."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
