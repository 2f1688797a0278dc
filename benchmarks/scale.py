"""Import, filtering, freezing and export at the VFD paper's size and ten times that: python -m benchmarks.scale

With --against, it instead compares importing and freezing with another checkout's.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks.deployments import cpu_seconds, running_server
from benchmarks.tables import table_header, yes_or_no
from testkit.generated_vfd import write_vfd_files
from testkit.lab import Lab
from testkit.server import Server

MIN_IMPORT_RATE, MAX_FILTER_SECONDS, MAX_FREEZE_SECONDS, MIN_EXPORT_RATE = 10_000, 20, 60, 60_000
MAX_MEGABYTES, MAX_TIME_RATIO, MAX_MEMORY_RATIO = 300, 1.2, 2
_COMPARED = ("Import", "Freezing")

# Freezing reads only these columns, and the files of pictures that have no sketch yet.
_GIVE_PICTURES_FILES = """
    UPDATE annotation_picture SET width = 640, height = 480, content_hash = md5(path) || md5(path),
        sha256 = md5(path) || md5(id::text), storage_name = 'pictures/' || md5(path) || md5(id::text) || '.jpg'
"""
# As after a first release, which reads each file once. These are noise, so no two are near-duplicates.
_GIVE_PICTURES_SKETCHES = """
    INSERT INTO releases_picturesketch
    SELECT sha256, encode(string_agg(decode(md5(sha256 || part), 'hex'), ''::bytea ORDER BY part), 'base64')
    FROM annotation_picture, generate_series(1, 48) part GROUP BY sha256
"""


class Step(NamedTuple):
    rows: int
    seconds: float
    megabytes: float
    # Of the whole deployment, with PostgreSQL.
    cpu_seconds: float


def measure_job(server: Server, lab: Lab, start: Callable[[], dict[str, Any]]) -> tuple[dict[str, Any], float, float]:
    """Return a job's result, its seconds, and the most megabytes that any worker process held meanwhile."""
    workers, ended, peak = server.children("worker@"), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, *(process.memory_info().rss for process in workers))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        job = lab.wait(start(), seconds=7200)
    finally:
        ended.set()
        watcher.join()
    began, finished = (datetime.fromisoformat(job[name]) for name in ("started_at", "finished_at"))
    return job["result"], (finished - began).total_seconds(), peak / 1e6


class Deployment:
    """A server whose project has the pictures and their marks. Each measurement starts it on a copy of its database."""

    def __init__(self, label: str, server: Server, services: list[int], marks: Path) -> None:
        self._label, self._server, self._services = label, server, services
        self._lab, self._url = Lab(server.admin, language="ja"), server.environment["DATABASE_URL"]
        self._lab.wait(self._lab.upload("gazefollow", marks.read_bytes()).json(), seconds=3600)
        with psycopg.connect(self._url, autocommit=True) as database:
            database.execute(_GIVE_PICTURES_FILES)
            # An older version does not look for near-duplicates.
            with suppress(psycopg.errors.UndefinedTable):
                database.execute(_GIVE_PICTURES_SKETCHES)
        server.stop()

    @contextmanager
    def _started(self) -> Iterator[None]:
        with psycopg.connect(self._url, autocommit=True) as database:
            database.execute("DROP DATABASE IF EXISTS measured WITH (FORCE)")
            database.execute("CREATE DATABASE measured TEMPLATE postgres")
            database.execute("CHECKPOINT")
        self._server.environment["DATABASE_URL"] = f"{self._url.rpartition('/')[0]}/measured"
        with self._server.start():
            # The job workers start after the web server does.
            time.sleep(3)
            yield

    def measure(self, table: Path, all_steps: bool = True) -> dict[str, Step]:
        """Import the table and freeze it. With `all_steps`, also filter before freezing, and export afterwards."""
        lab, steps = self._lab, {}

        def step(name: str, start: Callable[[], dict[str, Any]], rows_in: Callable[[Any], int]) -> Any:
            roots = [*self._services, self._server.process.pid]
            before = cpu_seconds(roots)
            result, seconds, megabytes = measure_job(self._server, lab, start)
            steps[name] = Step(rows_in(result), seconds, megabytes, cpu_seconds(roots) - before)
            print(f"{self._label}, {name}: {steps[name]}", file=sys.stderr, flush=True)
            return result

        with self._started():
            step("Import", lambda: lab.upload("vfd", table.read_bytes()).json(), itemgetter("responses_added"))
            if all_steps:
                rule = {"rules": [{"type": "pattern", "value": "^犬犬.*ましょう"}]}
                step("Filtering", lambda: lab.api.post(f"projects/{lab.project}/rules/", rule), itemgetter("answers"))
            wish = {"project": lab.project, "name": "v1"}
            frozen = step("Freezing", lambda: lab.api.post("releases/", wish), lambda one: sum(one["rows"].values()))
            if all_steps:
                export = {"release": frozen["release"], "format": "jsonl", "media": False}
                step("JSONL export", lambda: lab.api.post("exports/", export), itemgetter("rows"))
        return steps


@contextmanager
def deployment(label: str, marks: Path, checkout: Path | None = None) -> Iterator[Deployment]:
    with running_server("postgresql", checkout) as (server, roots):
        yield Deployment(label, server, [pid for pid in roots if pid != server.process.pid], marks)


def measure_steps(scale: float) -> dict[str, Step]:
    with tempfile.TemporaryDirectory() as folder:
        marks, table = write_vfd_files(Path(folder), scale)
        with deployment(f"{scale:g}×", marks) as one:
            return one.measure(table)


def compare_versions(other: Path, scale: float, rounds: int) -> None:
    """Measure both versions in turns. They swap places each round, so that a steady drift favours neither."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        marks, table = write_vfd_files(Path(folder), scale)
        theirs = stack.enter_context(deployment(other.resolve().name, marks, other))
        ours = stack.enter_context(deployment("This version", marks))
        results: dict[Deployment, list[dict[str, Step]]] = {theirs: [], ours: []}
        for number in range(rounds):
            for one in (ours, theirs) if number % 2 else (theirs, ours):
                results[one].append(one.measure(table, all_steps=False))
    print(
        table_header("Step", "Rows", "Measure", other.resolve().name, "This version", "Ratio", "Ratios of the rounds")
    )
    for name in _COMPARED:
        old, new = ([steps[name] for steps in results[one]] for one in (theirs, ours))
        if len({step.rows for step in old + new}) > 1:
            raise SystemExit(f"{name}: the versions' numbers of rows differ.")
        for label, field in (("Seconds", "seconds"), ("CPU seconds", "cpu_seconds"), ("MB", "megabytes")):
            before, after = ([getattr(step, field) for step in steps] for steps in (old, new))
            ratios = ", ".join(f"{mine / its:.2f}" for its, mine in zip(before, after, strict=True))
            medians = f"{median(before):.1f} | {median(after):.1f} | {median(after) / median(before):.2f}"
            print(f"| {name} | {new[0].rows:,} | {label} | {medians} | {ratios} |")


def compare_sizes(scale: float, times: float) -> bool:
    """Print each step's figures and how they grow with the size, and return whether all are within their bounds."""
    small, large = measure_steps(scale), measure_steps(scale * times) if times else {}
    met = {
        "Import": small["Import"].rows / small["Import"].seconds >= MIN_IMPORT_RATE,
        "Filtering": small["Filtering"].seconds <= MAX_FILTER_SECONDS * scale,
        "Freezing": small["Freezing"].seconds <= MAX_FREEZE_SECONDS * scale,
        "JSONL export": small["JSONL export"].rows / small["JSONL export"].seconds >= MIN_EXPORT_RATE,
    }
    print(table_header("Step", "Rows", "Seconds", "Rows a second", "MB", f"Time at {times:g}×", "Memory", "Met"))
    for name, one in small.items():
        slower, bigger = (large[name].seconds / one.seconds, large[name].megabytes / one.megabytes) if large else (0, 0)
        met[name] &= one.megabytes < MAX_MEGABYTES and slower <= MAX_TIME_RATIO * times and bigger <= MAX_MEMORY_RATIO
        figures = f"{one.rows:,} | {one.seconds:.1f} | {one.rows / one.seconds:,.0f} | {one.megabytes:.0f}"
        print(f"| {name} | {figures} | {slower:.1f}× | {bigger:.2f}× | {yes_or_no(met[name])} |")
    return all(met.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the size, as a share of the paper's")
    parser.add_argument("--times", type=float, default=10, help="the larger size, as a multiple of that; 0 to skip it")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare with another version, at one size")
    parser.add_argument("--rounds", type=int, default=2, help="of that comparison")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if args.against:
        compare_versions(args.against, args.scale, args.rounds)
        return 0
    return int(not compare_sizes(args.scale, args.times))


if __name__ == "__main__":
    sys.exit(main())
