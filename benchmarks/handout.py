"""CPU time per submit-and-next, by batch size, on both deployments: python -m benchmarks.handout"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support import files, services
from tests.support.lab import Lab, Worker, fresh_answer
from tests.support.server import Server

WORKERS = 32
PICTURES = 200
CYCLES = 1600
ROUNDS = 5
# The filters see the last answers a few seconds later, and that is part of the cost.
SCREENING_SECONDS = 6


def cpu_seconds(roots: Sequence[int]) -> float:
    """Of these processes and all their descendants, living or ended."""
    total = 0.0
    for root in map(psutil.Process, roots):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def deployment(name: str) -> Iterator[tuple[Server, list[int]]]:
    """A running server, and the processes to charge for its work."""
    with ExitStack() as stack:
        roots = []
        os.environ.pop("DEIXIS_TEST_DATABASE_URL", None)
        if name == "postgresql":
            os.environ["DEIXIS_TEST_DATABASE_URL"], database = stack.enter_context(services.postgresql(durable=True))
            os.environ["DEIXIS_TEST_REDIS_URL"] = stack.enter_context(services.redis())
            roots.append(database)
        server = stack.enter_context(Server(Path(stack.enter_context(tempfile.TemporaryDirectory())))).start()
        yield server, [*roots, server.process.pid]


def open_batch(lab: Lab, items: int, workers: Sequence[Worker]) -> int:
    lab.import_pictures(PICTURES)
    rows = [(f"What about thing {n}?", f"p/{n % PICTURES}.png", "", "", "") for n in range(items)]
    lab.wait(lab.upload("vfd", files.vfd_table(rows)).json(), seconds=3600)
    batch = lab.draft_batch("response", whitelist=lab.whitelist(*workers))["id"]
    lab.wait(lab.api.post(f"batches/{batch}/open/"), seconds=3600)
    return int(batch)


def cycle(worker: Worker, batch: int, times: int, with_picture: bool = False) -> list[float]:
    """The seconds that each submit-and-next took."""
    claimed, waits = worker.claim(batch), []
    for _ in range(times):
        if with_picture:
            worker.api.request("GET", f"leases/{claimed['lease']}/media/").raise_for_status()
        started = time.perf_counter()
        claimed = worker.submit(claimed["lease"], fresh_answer(claimed["item"]), next=True)["next"]
        waits.append(time.perf_counter() - started)
    return waits


@dataclass
class Case:
    name: str
    roots: Sequence[int]
    workers: Sequence[Worker]
    batch: int
    with_picture: bool = False
    cpu_ms: list[float] = field(default_factory=list)
    waits: list[float] = field(default_factory=list)

    def run(self, cycles: int) -> list[float]:
        def work(worker: Worker) -> list[float]:
            return cycle(worker, self.batch, cycles // len(self.workers), self.with_picture)

        with ThreadPoolExecutor(len(self.workers)) as pool:
            return [wait for waits in pool.map(work, self.workers) for wait in waits]

    def measure(self) -> None:
        before = cpu_seconds(self.roots)
        waits = self.run(CYCLES)
        time.sleep(SCREENING_SECONDS)
        self.cpu_ms.append((cpu_seconds(self.roots) - before) / len(waits) * 1000)
        self.waits += waits


def benchmark(database: str, sizes: Sequence[int], ahead: int) -> None:
    with ExitStack() as stack:
        cases = []
        for size in sizes:
            server, roots = stack.enter_context(deployment(database))
            lab = Lab(server.admin)
            workers = lab.workers(WORKERS + 1)
            cases.append(Case(f"{size:,} items", roots, workers[1:], open_batch(lab, size, workers)))
        largest = cases[-1]
        cases.append(Case("The same, fetching each picture too", roots, workers[1:], largest.batch, with_picture=True))
        if ahead:
            cases.append(Case(f"The same, one worker {ahead:,} items ahead", roots, workers[:1], largest.batch))
            cases[-1].run(ahead)
        for case in cases:
            case.run(10 * WORKERS)
        time.sleep(SCREENING_SECONDS)
        # In turns, so that a slow spell of the machine falls on every case alike.
        for case in cases * ROUNDS:
            case.measure()
    for case in cases:
        cpu, wait = statistics.median(case.cpu_ms), statistics.quantiles(case.waits, n=20)[-1] * 1000
        spread, ratio = f"{min(case.cpu_ms):.1f}–{max(case.cpu_ms):.1f}", cpu / statistics.median(cases[0].cpu_ms)
        print(f"| {database} | {case.name} | {cpu:.1f} ({spread}) | {ratio:.2f} | {wait:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2_000, 35_000, 300_000])
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--ahead", type=int, default=20_000, help="0 leaves this case out")
    options = parser.parse_args()
    print("| Database | Case | CPU-ms | Ratio to the first | p95 wait, ms |\n|---|---|---|---|---|")
    for name in options.databases:
        benchmark(name, options.sizes, options.ahead)


if __name__ == "__main__":
    main()
