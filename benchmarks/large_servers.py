"""The folder of benchmarks.large, which keeps the project's backup and a database for each version and size."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.large_multiply import multiply_batch
from testkit import services
from testkit.server import Server

ANSWERS = 330_000
THIS_CHECKOUT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Variant:
    """The project as one version serves it from one database, at some multiple of its size."""

    database: str
    checkout: Path = THIS_CHECKOUT
    times: int = 1

    def __str__(self) -> str:
        return f"{self.database}-{'this' if self.checkout == THIS_CHECKOUT else self.checkout.name}-x{self.times}"


def run_command(server: Server, *arguments: str) -> str:
    command = [server.program, *arguments, "--verbosity", "0"]
    # Celery looks for modules in the working folder first, where it must not find another checkout's.
    return subprocess.check_output(command, env=server.environment, cwd=server.folder, text=True)


def call_large_project(server: Server, expression: str) -> str:
    return run_command(server, "shell", "-c", f"from benchmarks import large_project; large_project.{expression}")


@contextmanager
def timed(label: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    print(f"{label}: {time.perf_counter() - started:.0f} s", flush=True)


@contextmanager
def server_in(folder: Path, variant: Variant) -> Iterator[tuple[Server, list[int]]]:
    """Yield an unstarted server whose data lies in this folder, and the ids of its services' processes."""
    with ExitStack() as stack:
        server, roots = Server(folder), []
        # One scripted worker is faster than any person.
        server.environment |= {"DEIXIS_REQUESTS_PER_SECOND": "10000", "PYTHONPATH": str(variant.checkout)}
        if variant.database == "postgresql":
            (folder / "postgresql").mkdir(exist_ok=True)
            postgres = stack.enter_context(services.Postgres(folder / "postgresql", durable=True))
            # It is stopped abruptly, and its next start would otherwise replay the log.
            stack.callback(_execute, postgres.url, "CHECKPOINT")
            redis = stack.enter_context(services.Redis())
            server.environment |= {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
            roots += [postgres.process.pid, redis.process.pid]
        yield stack.enter_context(server), roots


def _execute(url: str, statement: str) -> None:
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(statement)


def _copy(source: Path, target: Path) -> None:
    # Unlike shutil, this keeps the owner of PostgreSQL's files.
    subprocess.run(["cp", "-a", source, target], check=True)


class KeptProject:
    """`builder` is the oldest checkout that will serve the project, since no version opens a later one's data."""

    def __init__(self, folder: Path, builder: Path) -> None:
        self.folder, self.builder = folder, builder
        self.backup, self.facts_file = folder / "backup.zip", folder / "facts.json"
        folder.mkdir(parents=True, exist_ok=True)
        if not self.backup.exists():
            with (
                timed("Building"),
                tempfile.TemporaryDirectory() as scratch,
                server_in(Path(scratch), Variant("sqlite", builder)) as (server, _),
            ):
                run_command(server, "migrate")
                call_large_project(server, f"build({ANSWERS}, {str(self.facts_file)!r})")
                run_command(server, "backup", str(self.backup))
        self.facts: dict[str, Any] = json.loads(self.facts_file.read_text())

    def prepared(self, variant: Variant) -> Path:
        """Return the variant's folder, migrated and with its upkeep done."""
        folder = self._made(variant)
        with timed(f"Bringing {variant} up to date"), server_in(folder, variant) as (server, _):
            run_command(server, "migrate")
            # A version without counters has no such upkeep.
            if "def catch_up" in (variant.checkout / "benchmarks/large_project.py").read_text():
                call_large_project(server, "catch_up()")
            if url := server.environment["DATABASE_URL"]:
                _execute(url, "VACUUM ANALYZE")
        return folder

    @contextmanager
    def throwaway_copy(self, folder: Path) -> Iterator[Path]:
        copy = self.folder / "throwaway"
        shutil.rmtree(copy, ignore_errors=True)
        _copy(folder, copy)
        try:
            yield copy
        finally:
            shutil.rmtree(copy)

    def _made(self, variant: Variant) -> Path:
        folder, partial = self.folder / str(variant), self.folder / f"{variant}.partial"
        if folder.exists():
            return folder
        shutil.rmtree(partial, ignore_errors=True)
        if variant.times > 1:
            _copy(self.prepared(replace(variant, times=1)), partial)
            with timed(f"Multiplying {variant}"), server_in(partial, variant) as (server, _):
                multiply_batch(server.environment["DATABASE_URL"], self.facts["ids"]["batches"], variant.times)
        elif variant.checkout != self.builder:
            _copy(self._made(replace(variant, checkout=self.builder)), partial)
        else:
            partial.mkdir()
            with timed(f"Restoring {variant}"), server_in(partial, variant) as (server, _):
                run_command(server, "restore", str(self.backup))
        return partial.rename(folder)
