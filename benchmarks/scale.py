"""Import, filtering, freezing and export at the VFD paper's size and ten times that: python -m benchmarks.scale"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks.deployments import running_server
from benchmarks.tables import table_header, yes_or_no
from testkit.generated_vfd import ANSWERS, write_vfd_files
from testkit.lab import Lab
from testkit.server import Server

MIN_IMPORT_RATE, MAX_FILTER_SECONDS, MAX_FREEZE_SECONDS, MIN_EXPORT_RATE = 10_000, 20, 60, 60_000
MAX_MEGABYTES, MAX_TIME_RATIO, MAX_MEMORY_RATIO = 300, 1.2, 2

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


def measure_steps(scale: float) -> dict[str, Step]:
    with running_server("postgresql") as (server, _), tempfile.TemporaryDirectory() as folder:
        marks, table = write_vfd_files(Path(folder), scale)
        lab, steps = Lab(server.admin, language="ja"), {}
        lab.wait(lab.upload("gazefollow", marks.read_bytes()).json(), seconds=3600)
        with psycopg.connect(server.environment["DATABASE_URL"], autocommit=True) as database:
            database.execute(_GIVE_PICTURES_FILES)
            database.execute(_GIVE_PICTURES_SKETCHES)
        # So that no worker still holds the memory of that import.
        server.stop()
        server.start()
        time.sleep(3)

        def step(name: str, start: Callable[[], dict[str, Any]], rows_in: Callable[[Any], int]) -> Any:
            result, seconds, megabytes = measure_job(server, lab, start)
            steps[name] = Step(rows_in(result), seconds, megabytes)
            print(f"{scale:g}× {name}: {steps[name]}", file=sys.stderr, flush=True)
            return result

        rule = {"rules": [{"type": "pattern", "value": "^犬犬.*ましょう"}]}
        step("Import", lambda: lab.upload("vfd", table.read_bytes()).json(), lambda result: result["responses_added"])
        step(
            "Filtering", lambda: lab.api.post(f"projects/{lab.project}/rules/", rule), lambda result: result["answers"]
        )
        wish = {"project": lab.project, "name": "v1"}
        frozen = step("Freezing", lambda: lab.api.post("releases/", wish), lambda result: sum(result["rows"].values()))
        export = {"release": frozen["release"], "format": "jsonl", "media": False}
        step("JSONL export", lambda: lab.api.post("exports/", export), lambda result: result["rows"])
        return steps


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=float, default=10, help="the larger size; 0 to skip it")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    small, large = measure_steps(1), measure_steps(args.times) if args.times else {}
    met = {
        "Import": ANSWERS / small["Import"].seconds >= MIN_IMPORT_RATE,
        "Filtering": small["Filtering"].seconds <= MAX_FILTER_SECONDS,
        "Freezing": small["Freezing"].seconds <= MAX_FREEZE_SECONDS,
        "JSONL export": small["JSONL export"].rows / small["JSONL export"].seconds >= MIN_EXPORT_RATE,
    }
    print(table_header("Step", "Rows", "Seconds", "Rows a second", "MB", f"Time at {args.times:g}×", "Memory", "Met"))
    for name, one in small.items():
        slower, bigger = (large[name].seconds / one.seconds, large[name].megabytes / one.megabytes) if large else (0, 0)
        met[name] &= (
            one.megabytes < MAX_MEGABYTES and slower <= MAX_TIME_RATIO * args.times and bigger <= MAX_MEMORY_RATIO
        )
        figures = f"{one.rows:,} | {one.seconds:.1f} | {one.rows / one.seconds:,.0f} | {one.megabytes:.0f}"
        print(f"| {name} | {figures} | {slower:.1f}× | {bigger:.2f}× | {yes_or_no(met[name])} |")
    return int(not all(met.values()))


if __name__ == "__main__":
    sys.exit(main())
