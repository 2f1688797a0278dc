"""The processes that make up a running Deixis: how each is started, and the supervisor that runs them all."""

import http.client
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import CommandError

from deixis.launcher.watchdog import signal_group
from deixis.request_queue import THREADS
from jobs.shutdown import shutdown_lock_path

SERVICES = ("web", "worker", "trainer", "ranker", "simulator", "scheduler")
WORKER_QUEUES = ("short", "bulk")
RESTART_PAUSE_SECONDS = 2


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
    worker = [sys.executable, "-m", "deixis.launcher.job_worker"]
    return {
        "web": [
            *[sys.executable, "-m", "granian", "--interface", "wsgi", "--no-ws", "--log-level", "error"],
            *["--host", "127.0.0.1" if address.host == "localhost" else address.host, "--port", str(address.port)],
            *["--workers", os.environ.get("DEIXIS_WEB_PROCESSES") or "2", "--blocking-threads", str(THREADS)],
            # The backpressure counts connections, and every worker's browser keeps one open.
            *["--backpressure", "4096", "--backlog", "4096", "--respawn-failed-workers", "deixis.wsgi:application"],
        ],
        "worker": [*worker, "worker@%h", ",".join(queues), "3"],
        # Training has its own worker, so that hours of it never hold up an import. It takes one run for each GPU.
        "trainer": [*worker, "trainer@%h", "training", str(len(settings.GPUS) or 1)],
        # So has rendering. Its worker takes the next part only when it is free, so machines share the work.
        "simulator": [*worker, "simulator@%h", "simulation", str(settings.SIMULATOR_PROCESSES)],
        # Someone is waiting for each ranking, so it queues behind neither. One at a time bounds the models in memory.
        "ranker": [*worker, "ranker@%h", "ranking", "1"],
        "scheduler": [*celery, "beat", "--scheduler", "celery.beat:Scheduler"],
    }[service]


def environment_for(address: Address, service: str = "") -> dict[str, str]:
    """Return this process's environment for a service, with its paths made absolute."""
    environment = {
        **os.environ,
        "DEIXIS_HOST": address.host,
        "DEIXIS_DATA_DIR": str(settings.DATA_DIR),
        "DEIXIS_IMPORT_DIRS": os.pathsep.join(map(str, settings.IMPORT_DIRS)),
        # Jobs travel as JSON, so Celery's warning about pickles and root does not apply.
        "C_FORCE_ROOT": "1",
        # Django's checks would load every view into processes that serve none, and double their start-up time.
        "CELERY_SKIP_CHECKS": "1",
        "PYTHONWARNINGS": "ignore:You're running the worker",
    }
    if warnings := os.environ.get("PYTHONWARNINGS"):
        environment["PYTHONWARNINGS"] += f",{warnings}"
    if models := os.environ.get("DEIXIS_MODELS_DIR"):
        environment["DEIXIS_MODELS_DIR"] = str(Path(models).expanduser().resolve())
    if service == "web" and settings.METRICS_TOKEN:
        # The web processes add up their counts here. A mapped file on a full data disk would be fatal.
        environment["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="deixis-metrics-")
    return environment


def require_free_port(address: Address) -> None:
    # granian would share a busy port with whatever holds it, and each would get half the requests.
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        socket.create_server((address.host, address.port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {address.host}, port {address.port}: {error}") from error


class Supervisor:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._stopping = False

    def run(self, on_ready: Callable[[], None]) -> None:
        """Run until asked to stop. Once the web server has answered, a service that dies is started again."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        watchdog = [sys.executable, "-P", "-m", "deixis.launcher.watchdog", str(shutdown_lock_path())]
        with subprocess.Popen(watchdog, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as process:
            assert process.stdin is not None
            self._watchdog = process.stdin
            try:
                for service in SERVICES:
                    self._start(service)
                if self._wait_until_ready():
                    on_ready()
                while not self._stopping:
                    self._restart_ended_services()
                    time.sleep(0.2)
            finally:
                self._watchdog.close()
                for child in self._children.values():
                    child.wait()

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self._stopping = True

    def _start(self, service: str) -> None:
        child = subprocess.Popen(
            command_for(service, self._address),
            env=environment_for(self._address, service),
            # Celery and granian import from their working folder. In the caller's, a stray jobs.py would win.
            cwd=settings.DATA_DIR,
            stdin=subprocess.DEVNULL,
            # Celery logs to standard error, and prints only banners here.
            stdout=None if service == "web" else subprocess.DEVNULL,
            start_new_session=True,
        )
        self._watchdog.write(f"+{child.pid}\n".encode())
        self._children[service] = child

    def _ended_services(self) -> list[str]:
        return [service for service, child in self._children.items() if child.poll() is not None]

    def _wait_until_ready(self) -> bool:
        while not self._stopping:
            if ended := self._ended_services():
                raise CommandError(f"The {ended[0]} process stopped while starting. Its output above has the cause.")
            if self._is_healthy():
                return True
            time.sleep(0.1)
        return False

    def _is_healthy(self) -> bool:
        connection = http.client.HTTPConnection(urlsplit(self._address.local_url).netloc, timeout=5)
        try:
            connection.request("GET", "/api/v1/health/", headers={"Host": "localhost"})
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def _restart_ended_services(self) -> None:
        for service in self._ended_services():
            child = self._children[service]
            print(f"The {service} process ended with status {child.returncode}; starting it again.", file=sys.stderr)
            signal_group(child.pid, signal.SIGKILL)
            self._watchdog.write(f"-{child.pid}\n".encode())
            time.sleep(RESTART_PAUSE_SECONDS)
            self._start(service)
