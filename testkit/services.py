"""Throwaway PostgreSQL, Redis and S3 servers on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

# .ci/run installs these, so a run with CI set fails without them.
_FROM_DEBIAN = ("postgres", "redis-server", "caddy", "firefox-esr", "WebKitWebDriver", "Xvfb")


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


def postgres_bin():
    """Return the folder of PostgreSQL's server programs, which Debian keeps off the PATH, or None."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    return installed[-1] and Path(installed[-1]).parent


def are_installed():
    return bool(postgres_bin() and shutil.which("redis-server"))


def require(*programs):
    """Skip the test unless these programs are installed. In CI, a missing Debian program fails it."""
    for program in programs:
        if not (postgres_bin() if program == "postgres" else shutil.which(program)):
            if os.environ.get("CI") and program in _FROM_DEBIAN:
                pytest.fail(f"needs {program}")
            pytest.skip(f"needs {program}")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """A child process that listens on a port, and can be killed and started again."""

    def __init__(self, command, port, **options):
        self.command, self.port, self.options, self.process = command, port, options, None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()

    def is_ready(self):
        return is_listening(self.port)

    def start(self):
        self.process = subprocess.Popen(self.command, **{"stdout": subprocess.DEVNULL, **self.options})
        deadline = time.monotonic() + 120
        while not self.is_ready():
            assert self.process.poll() is None and time.monotonic() < deadline, f"{self.command[0]} did not start"
            time.sleep(0.05)
        return self

    def kill(self):
        if self.process.poll() is None:
            kill_all([process := psutil.Process(self.process.pid), *process.children(recursive=True)])
        self.process.wait()


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class Redis(Service):
    """A Redis server that keeps nothing on disk."""

    def __init__(self):
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--databases", "256"]
        super().__init__(command, port)
        self.url = f"redis://127.0.0.1:{port}"


class Postgres(Service):
    def __init__(self, folder, durable):
        # PostgreSQL refuses to run as root.
        user, port = "postgres" if os.geteuid() == 0 else None, free_port()
        if user:
            shutil.chown(folder, user)
        where = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        setup = ["--username", "deixis", "--auth", "trust", "--encoding", "UTF8", "--no-locale", "--no-sync"]
        if not Path(folder, "data").exists():
            subprocess.run([postgres_bin() / "initdb", "--pgdata", "data", *setup], check=True, **where)
        options = f"-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= -c max_connections=200"
        if not durable:
            # The tests empty their tables all the time, and statistics taken just then would mislead the planner.
            options += " -c fsync=off -c autovacuum=off -c synchronous_commit=off -c full_page_writes=off"
        super().__init__([postgres_bin() / "postgres", *options.split()], port, **where)
        self.url = f"postgresql://deixis@127.0.0.1:{port}/postgres"

    def __exit__(self, *exception):
        # Unlike a kill, this frees its shared memory.
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def is_ready(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def postgresql(durable=False):
    """Run a throwaway PostgreSQL, and yield its URL and the id of its main process."""
    with tempfile.TemporaryDirectory(prefix="deixis-pg-") as folder, Postgres(folder, durable) as server:
        yield server.url, server.process.pid


@contextmanager
def redis():
    with Redis() as server:
        yield server.url


@contextmanager
def bucket(folder):
    """Run SeaweedFS with one bucket that needs its keys, and yield the environment that points Deixis to it."""
    import boto3

    keys = {"accessKey": secrets.token_hex(8), "secretKey": secrets.token_hex(16)}
    identity = {"name": "deixis", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = [f"{part}.{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("port", "port.grpc")]
    ports = dict(zip(parts, free_ports(len(parts)), strict=True))
    options = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.config=s3.json -s3.port.iceberg=0"
    options += " -dir=. -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0"
    command = ["weed", "server", *options.split(), *(f"-{part}={port}" for part, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with Service(command, ports["s3.port"], cwd=folder, stderr=subprocess.DEVNULL):
        own = {"aws_access_key_id": keys["accessKey"], "aws_secret_access_key": keys["secretKey"]}
        boto3.client("s3", "us-east-1", endpoint_url=endpoint, **own).create_bucket(Bucket="deixis")
        yield {
            "DEIXIS_S3_BUCKET": "deixis",
            "DEIXIS_S3_ENDPOINT": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            **{name.upper(): value for name, value in own.items()},
        }
