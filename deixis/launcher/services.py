"""The processes that make up a running Deixis, and how each is started."""

import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

SERVICES = ("web", "worker", "trainer", "simulator", "scheduler")
WORKER_QUEUES = ("short", "bulk")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def local_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def public_url(self) -> str:
        return settings.PUBLIC_URL or self.local_url


def command_for(service: str, address: Address, queues: Sequence[str] = WORKER_QUEUES) -> list[str]:
    celery = [sys.executable, "-m", "celery", "--quiet", "--app", "deixis.celery"]
    worker = [*celery, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    return {
        "web": [
            *[sys.executable, "-m", "granian", "--interface", "wsgi", "--no-ws", "--log-level", "error"],
            *["--host", "127.0.0.1" if address.host == "localhost" else address.host, "--port", str(address.port)],
            *["--workers", os.environ.get("DEIXIS_WEB_PROCESSES") or "2", "--blocking-threads", "8"],
            # Counts connections, and every worker's browser keeps one open.
            *["--backpressure", "4096", "--backlog", "4096", "--respawn-failed-workers", "deixis.wsgi:application"],
        ],
        "worker": [*worker, "--hostname", "worker@%h", "--queues", ",".join(queues), "--concurrency", "3"],
        # Its own worker, so that hours of training never hold up an import. It takes one run for each GPU.
        "trainer": [
            *[*worker, "--hostname", "trainer@%h", "--queues", "training"],
            *["--concurrency", str(len(settings.GPUS) or 1)],
        ],
        # Likewise for hours of rendering. It takes the next part only when it is free, so machines share the work.
        "simulator": [
            *[*worker, "--hostname", "simulator@%h", "--queues", "simulation"],
            *["--concurrency", str(settings.SIMULATOR_PROCESSES)],
        ],
        "scheduler": [*celery, "beat", "--scheduler", "celery.beat:Scheduler"],
    }[service]


def working_folder() -> Path:
    """Not the caller's: Celery and granian import from their working folder, where a stray jobs.py would win."""
    return settings.DATA_DIR


def environment_for(address: Address, service: str = "") -> dict[str, str]:
    """This process's environment, with its paths made absolute."""
    environment = {
        **os.environ,
        "DEIXIS_HOST": address.host,
        "DEIXIS_DATA_DIR": str(settings.DATA_DIR),
        "DEIXIS_IMPORT_DIRS": os.pathsep.join(map(str, settings.IMPORT_DIRS)),
        # Jobs travel as JSON, so Celery's warning about pickles and root does not apply.
        "C_FORCE_ROOT": "1",
        # Django's checks would load every view into processes that serve none, and double their start-up time.
        "CELERY_SKIP_CHECKS": "1",
        "PYTHONWARNINGS": ",".join(
            filter(None, ["ignore:You're running the worker", os.environ.get("PYTHONWARNINGS")])
        ),
    }
    if models := os.environ.get("DEIXIS_MODELS_DIR"):
        environment["DEIXIS_MODELS_DIR"] = str(Path(models).expanduser().resolve())
    if service == "web" and settings.METRICS_TOKEN:
        # Where the web processes add up their counts. Not on the data disk: a mapped file on a full one is fatal.
        environment["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="deixis-metrics-")
    return environment
