"""How long the admin's pages take in a small project and in a large one: python -m benchmarks.review"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import requests

from benchmarks.handout import cpu_seconds, deployment, open_batch
from tests.support.lab import Lab
from tests.support.server import Server

ROUNDS = 7
ANSWERS_AN_ITEM = 5
ANSWERS_A_WORKER = 206

PAGES = {
    "Grid": "answers/",
    "Grid, last page": "answers/?page=999999",
    "Grid, by text": "answers/?text=closer+look+before",
    "Grid, by worker": "answers/?worker=7",
    "Grid, unreviewed in a batch": "answers/?batch=1&status=unreviewed",
    "Grid, kept": "answers/?status=kept",
    "Queue, opening": "review/",
    "Queue, next 20 answers": "review/cards/?of=7",
    "Worker by worker": "review/workers/",
    "Decisions": "decisions/",
    "Batch dashboard": "batches/1/",
    "A worker's page": "workers/7/",
    "Pay": "pay/",
}


def wait_until_idle(roots: list[int]) -> None:
    """The sweep has to screen and rank all the new answers first."""
    while True:
        before = cpu_seconds(roots)
        time.sleep(10)
        if cpu_seconds(roots) - before < 1:
            return


def filled_project(server: Server, roots: list[int], answers: int) -> dict[str, Callable[[], object]]:
    lab = Lab(server.admin)
    batch = open_batch(lab, answers // ANSWERS_AN_ITEM, [])
    lab.api.call("PATCH", f"batches/{batch}/", {"rate": 8})
    script = f"from benchmarks.filled_batch import fill; fill({batch}, {max(answers // ANSWERS_A_WORKER, 10)})"
    # The scheduler is held meanwhile: on SQLite its sweeps would time out behind so long a transaction.
    (scheduler,) = server.children("beat")
    scheduler.suspend()
    try:
        environment = {**server.environment, "PYTHONPATH": str(Path(__file__).parents[1])}
        subprocess.run([server.program, "shell", "-v", "0", "-c", script], env=environment, check=True)
    finally:
        scheduler.resume()
    wait_until_idle(roots)

    newest = lab.api.get(f"answers/?project={lab.project}&page_size=1")["results"][0]["id"]
    review = {"project": lab.project, "verdict": "accept"}
    half = lab.api.post("reviews/", {**review, "search": {"batch": batch, "up_to": newest - answers // 2}})
    if half["job"]:
        lab.wait(half, seconds=3600)
    wait_until_idle(roots)

    browser = requests.Session()
    browser.trust_env = False
    browser.get(server.sign_in_link()).raise_for_status()

    def visit(path: str) -> Callable[[], object]:
        return lambda: browser.get(f"{server.url}/console/projects/{lab.project}/{path}").raise_for_status()

    one_verdict = {"One verdict": lambda: lab.api.post("reviews/", {**review, "answers": [newest]})}
    return {**{name: visit(path) for name, path in PAGES.items()}, **one_verdict}


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def benchmark(database: str, sizes: list[int]) -> None:
    with ExitStack() as stack:
        small, large = (filled_project(*stack.enter_context(deployment(database)), size) for size in sizes)
        for name in small:
            # In turns, so that a slow spell of the machine falls on both alike.
            rounds = [(milliseconds(small[name]), milliseconds(large[name])) for _ in range(ROUNDS)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {database} | {name} | {few:.0f} | {many:.0f} | {many / few:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[3_300, 330_000])
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    options = parser.parse_args()
    print(
        f"| Database | Page | ms at {options.sizes[0]:,} | ms at {options.sizes[1]:,} | Ratio |\n|---|---|---|---|---|"
    )
    for name in options.databases:
        benchmark(name, options.sizes)


if __name__ == "__main__":
    main()
