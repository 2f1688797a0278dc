"""Running every service as a child of one command."""

import http.client
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from types import FrameType
from urllib.parse import urlsplit

from django.core.management import CommandError

from deixis.launcher.services import SERVICES, Address, command_for, environment_for, working_folder
from deixis.launcher.watchdog import signal_group

RESTART_PAUSE_SECONDS = 2


def require_free(address: Address) -> None:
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
        """Return when asked to stop. Once the web server has answered, a service that dies is started again."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        watchdog = [sys.executable, "-P", "-m", "deixis.launcher.watchdog"]
        with subprocess.Popen(watchdog, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as process:
            assert process.stdin is not None
            self._watchdog = process.stdin
            try:
                for service in SERVICES:
                    self._start(service)
                if self._wait_until_ready():
                    on_ready()
                while not self._stopping:
                    self._restart_the_dead()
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
            cwd=working_folder(),
            stdin=subprocess.DEVNULL,
            # Celery logs to standard error, and prints only banners here.
            stdout=None if service == "web" else subprocess.DEVNULL,
            start_new_session=True,
        )
        self._watchdog.write(f"+{child.pid}\n".encode())
        self._children[service] = child

    def _dead(self) -> list[str]:
        return [service for service, child in self._children.items() if child.poll() is not None]

    def _wait_until_ready(self) -> bool:
        while not self._stopping:
            if dead := self._dead():
                raise CommandError(f"The {dead[0]} process stopped while starting. Its output above has the cause.")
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

    def _restart_the_dead(self) -> None:
        for service in self._dead():
            child = self._children[service]
            print(f"The {service} process ended with status {child.returncode}; starting it again.", file=sys.stderr)
            signal_group(child.pid, signal.SIGKILL)
            self._watchdog.write(f"-{child.pid}\n".encode())
            time.sleep(RESTART_PAUSE_SECONDS)
            self._start(service)
