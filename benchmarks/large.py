"""A project of the VFD dataset's size: its pages, and its whole crowd at work. python -m benchmarks.large FOLDER"""

import argparse
import json
import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

import requests

from benchmarks.deployments import cpu_seconds, unstarted_server
from benchmarks.steady_crowd import run_crowd
from testkit.server import Server

ANSWERS, CROWD = 330_000, 1600
PAGE_BUDGET_MS = 300


def run_command(server: Server, *arguments: str) -> str:
    environment = server.environment | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [server.program, *arguments, "--verbosity", "0"]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def call_large_project(server: Server, expression: str) -> str:
    return run_command(server, "shell", "-c", f"from benchmarks import large_project; large_project.{expression}")


def time_command(label: str, server: Server, *arguments: str) -> None:
    started = time.perf_counter()
    print(f"{label}: {run_command(server, *arguments).strip()} {time.perf_counter() - started:.0f} s", flush=True)


def page_milliseconds(session: requests.Session, url: str) -> float | None:
    """Return the median time of three requests after a warm-up, or None for a download or a missing page."""
    with session.get(url, stream=True) as reply:
        assert reply.status_code < 500, url
        if reply.status_code != 200 or "attachment" in reply.headers.get("Content-Disposition", ""):
            return None
    return statistics.median(session.get(url).elapsed.total_seconds() * 1000 for _ in range(3))


def measure_pages(server: Server, pages: list[str]) -> None:
    session = requests.Session()
    session.get(server.sign_in_link())
    times = {page: ms for page in pages if (ms := page_milliseconds(session, server.url + page)) is not None}
    over, median = sum(ms > PAGE_BUDGET_MS for ms in times.values()), statistics.median(times.values())
    print(f"{len(times)} pages: median {median:.0f} ms, {over} over {PAGE_BUDGET_MS} ms. The slowest:")
    for page in sorted(times, key=times.__getitem__, reverse=True)[: over + 8]:
        print(f"  {times[page]:5.0f}  {page}", flush=True)


def measure_crowd(server: Server, roots: list[int], facts: dict[str, Any], pace: float, seconds: float) -> None:
    tokens, before, started = [f"dxw_{number}" for number in range(CROWD)], cpu_seconds(roots), time.monotonic()
    outcome = run_crowd(server.port, tokens, facts["open_batch"], pace, round(seconds / pace))
    cores = (cpu_seconds(roots) - before) / (time.monotonic() - started)
    print(f"{CROWD:,} workers, every {pace:g} s: {outcome.errors} errors, {outcome.paused} paused, {cores:.2f} cores")
    for name, waits in (("submits", outcome.submits), ("pictures", outcome.pictures)):
        p50, p95, p99 = (statistics.quantiles(waits, n=100)[at - 1] * 1000 for at in (50, 95, 99))
        print(f"  {len(waits):,} {name}: median {p50:.0f} ms, p95 {p95:.0f}, p99 {p99:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the project's backup, so that a second run need not build it")
    parser.add_argument("--databases", nargs="*", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--paces", type=float, nargs="*", default=[20, 10], help="seconds between a worker's answers")
    parser.add_argument("--seconds", type=float, default=60, help="at each pace")
    options = parser.parse_args()
    backup, facts = (options.folder.resolve() / name for name in ("backup.zip", "facts.json"))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    if not backup.exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        with unstarted_server("sqlite") as (server, _):
            run_command(server, "migrate")
            call_large_project(server, f"build({ANSWERS}, {str(facts)!r})")
            time_command("sqlite", server, "backup", str(backup))
    for name in options.databases:
        with unstarted_server(name) as (server, roots):
            time_command(name, server, "restore", str(backup))
            pages = json.loads(call_large_project(server, f"print_pages({str(facts)!r})"))
            measure_pages(server.start(), pages)
            for pace in options.paces:
                known = json.loads(facts.read_text())
                measure_crowd(server, [*roots, server.process.pid], known, pace, options.seconds)


if __name__ == "__main__":
    main()
