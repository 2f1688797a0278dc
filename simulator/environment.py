"""The packages that `pip install deixis[simulate]` adds. This module needs none of them."""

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
    """Call before numpy is imported. Each process has a core, and more threads would only wait for one another."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
