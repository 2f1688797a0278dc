"""A real Deixis in child processes, on whichever deployment the test run is for."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import psutil
import psycopg
import requests

from testkit.lab import ApiClient
from testkit.polling import eventually
from testkit.services import free_port, kill_all

# Each test process numbers its servers apart from the others, as they share one Redis.
_serial = itertools.count(1 + 50 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")))
# Only to end a hang. Migrating takes 20 s of CPU, and on a busy machine gets a small share of one core.
_COMMAND_SECONDS = 600


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    def __init__(self, folder, like=None):
        """With `like`, begin with a copy of that stopped server's database and admin, and so skip the migrations."""
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        self._sign_in_links = {}
        if like:
            self.token = like.token
        self.program = Path(sys.executable).with_name("deixis")
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"},
            "DEIXIS_DATA_DIR": str(folder / "data"),
            "DATABASE_URL": "",
            "REDIS_URL": "",
        }
        if database_url := os.environ.get("DEIXIS_TEST_DATABASE_URL"):
            number = next(_serial)
            self.database = f"live_{os.getpid()}_{number}"
            with psycopg.connect(database_url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {self.database} TEMPLATE {like.database if like else 'template0'}")
            self.environment["DATABASE_URL"] = f"{database_url.rpartition('/')[0]}/{self.database}"
            self.environment["REDIS_URL"] = f"{os.environ['DEIXIS_TEST_REDIS_URL']}/{number}"
        elif like:
            shutil.copytree(like.folder / "data", folder / "data")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def run(self, *arguments):
        command = [self.program, *arguments]
        return subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=_COMMAND_SECONDS
        )

    def output_of(self, *arguments):
        finished = self.run(*arguments)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    def start(self, command="serve", *arguments):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [self.program, command, "--port", str(self.port), *arguments],
                env=self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: "Deixis is running" in self.log or self.process.poll() is not None, _COMMAND_SECONDS)
        assert self.process.poll() is None, self.log
        return self

    @contextmanager
    def service(self, *arguments):
        """Run one process of `deixis start`, which logs to a file named after its service."""
        command = [self.program, "start", *arguments, "--host", "127.0.0.1", "--port", str(self.port)]
        with (self.folder / f"{arguments[0]}.log").open("a") as log:
            process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        try:
            if arguments[0] == "web":
                eventually(lambda: self.is_healthy() or process.poll() is not None, _COMMAND_SECONDS)
                assert process.poll() is None, (self.folder / "web.log").read_text()
            yield process
        finally:
            if process.poll() is None:
                kill_all([leader := psutil.Process(process.pid), *leader.children(recursive=True)])
            process.wait()

    def is_healthy(self):
        try:
            return ApiClient(self.url, None).request("GET", "health/").ok
        except requests.ConnectionError:
            return False

    def stop(self, number=signal.SIGINT):
        if self.process and self.process.poll() is None:
            children = self.children()
            self.process.send_signal(number)
            self.process.wait(60)
            eventually(lambda: not any(map(is_alive, children)))

    def children(self, with_word=None):
        def has_word(child):
            try:
                return any(with_word in part for part in child.cmdline())
            except psutil.NoSuchProcess:
                return False

        children = psutil.Process(self.process.pid).children(recursive=True)
        return [child for child in children if with_word is None or has_word(child)]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def printed(self, label):
        """Return the link or token that the server printed after this label."""
        return re.search(rf"{label}: +(\S+)", self.log)[1]

    @cached_property
    def token(self):
        return self.output_of("token", "owner", "--role", "admin")

    @cached_property
    def admin(self):
        return ApiClient(self.url, self.token)

    def sign_in_link(self, name="owner", role="admin"):
        if name not in self._sign_in_links:
            self._sign_in_links[name] = self.output_of("link", name, "--role", role, "--port", str(self.port))
        return self._sign_in_links[name]
