"""CPU time per submit-and-next, by batch size, on both deployments: python -m benchmarks.handout"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support import files, services
from tests.support.lab import Lab, Worker, fresh_answer
from tests.support.server import Server

WORKERS = 32
PICTURES = 200
CYCLES = 3200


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


def measure(
    roots: Sequence[int], workers: Sequence[Worker], batch: int, with_picture: bool = False
) -> tuple[float, float]:
    """CPU-ms a cycle, and the 95th percentile of its wait in ms."""
    before = cpu_seconds(roots)
    with ThreadPoolExecutor(len(workers)) as pool:
        runs = pool.map(lambda worker: cycle(worker, batch, CYCLES // len(workers), with_picture), workers)
        waits = [wait for run in runs for wait in run]
    # The filters see the last answers a few seconds later, and that is part of the cost.
    time.sleep(6)
    return (cpu_seconds(roots) - before) / len(waits) * 1000, statistics.quantiles(waits, n=20)[-1] * 1000


def benchmark(name: str, sizes: Sequence[int], ahead: int) -> None:
    results: list[float] = []

    def report(case: str, cpu: float, wait: float) -> None:
        results.append(cpu)
        print(f"| {name} | {case} | {cpu:.1f} | {cpu / results[0]:.2f} | {wait:.0f} |", flush=True)

    with deployment(name) as (server, roots):
        for size in sizes:
            lab = Lab(server.admin)
            workers = lab.workers(WORKERS)
            batch = open_batch(lab, size, workers)
            with ThreadPoolExecutor(WORKERS) as pool:
                list(pool.map(cycle, workers, [batch] * WORKERS, [10] * WORKERS))
            report(f"{size:,} items", *measure(roots, workers, batch))
        report("the same, also fetching each picture", *measure(roots, workers, batch, with_picture=True))
        if ahead:
            report("one worker alone", *measure(roots, workers[:1], batch))
            cycle(workers[0], batch, max(ahead - CYCLES, 0))
            report(f"that worker, {ahead:,} items ahead", *measure(roots, workers[:1], batch))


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
