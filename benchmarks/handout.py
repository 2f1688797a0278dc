"""CPU time per submit-and-next, by batch size and beside Potato: python -m benchmarks.handout --potato FOLDER"""

import argparse
import random
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import potato
from benchmarks.deployments import await_signals, cpu_seconds, generated_submission, open_paid_batch, running_server
from testkit import files
from testkit.lab import Lab, WorkerClient

WORKERS = 32
PICTURES = 200
CYCLES = 1600
POTATO_SECONDS = 10

# Does one cycle, and returns whether it succeeded.
Cycle = Callable[[], bool]


@dataclass
class Case:
    """One row of the results: a server, the workers who load it, and the measurements so far."""

    name: str
    roots: Sequence[int]
    # Gives a cycle for each worker of a round.
    prepare: Callable[[], Sequence[Cycle]]
    # Returns when the work that the cycles have left behind is done.
    settle: Callable[[], object] = lambda: None
    max_seconds: float = 3600
    cpu_ms: list[float] = field(default_factory=list)
    outcomes: list[bool] = field(default_factory=list)

    def run(self, workers: Sequence[Cycle], cycles: int) -> list[bool]:
        deadline = time.monotonic() + self.max_seconds

        def work(cycle: Cycle) -> list[bool]:
            return [cycle() for _ in range(cycles // len(workers)) if time.monotonic() < deadline]

        with ThreadPoolExecutor(len(workers)) as pool:
            outcomes = [outcome for own in pool.map(work, workers) for outcome in own]
        self.settle()
        return outcomes

    def measure(self) -> None:
        workers = self.prepare()
        before = cpu_seconds(self.roots)
        outcomes = self.run(workers, CYCLES)
        # Failed cycles count as done, which is in the favour of whoever has them.
        self.cpu_ms.append((cpu_seconds(self.roots) - before) / len(outcomes) * 1000)
        self.outcomes += outcomes


def submit_cycle(worker: WorkerClient, batch: int, rng: random.Random) -> Cycle:
    claimed = worker.claim(batch)

    def cycle() -> bool:
        claimed.update(worker.api.post(f"leases/{claimed['lease']}/submit/", generated_submission(rng))["next"])
        return claimed["lease"] is not None

    return cycle


class LoadedServer:
    """A running server whose project has an open batch of this many items."""

    def __init__(self, stack: ExitStack, database: str, items: int, checkout: Path | None = None) -> None:
        self.server, self.roots = stack.enter_context(running_server(database, checkout))
        self.items, self.rng = items, random.Random(items)
        self.workers = Lab(self.server.admin).workers(WORKERS + 2)
        self.open_project()

    def open_project(self) -> None:
        self.lab = Lab(self.server.admin)
        self.lab.import_pictures(PICTURES)
        rows = [(f"What about thing {n}?", f"p/{n % PICTURES}.png", "", "", "") for n in range(self.items)]
        self.lab.wait(self.lab.upload("vfd", files.vfd_table(rows)).json(), seconds=3600)
        self.batch = open_paid_batch(self.lab, self.workers)

    def case(self, name: str, workers: slice = slice(WORKERS)) -> Case:
        def prepare() -> list[Cycle]:
            if self.lab.slots(self.batch)["open"] < CYCLES + 2 * WORKERS:
                self.open_project()
            return [submit_cycle(worker, self.batch, self.rng) for worker in self.workers[workers]]

        return Case(name, self.roots, prepare, lambda: await_signals(self.server))


def potato_case(stack: ExitStack, gunicorn: Path, items: int) -> Case:
    url, root = stack.enter_context(potato.running_potato(gunicorn, items))
    cycles = [potato.Annotator(url, number).cycle for number in range(WORKERS)]
    return Case(f"Potato, {items:,} items", [root], lambda: cycles, max_seconds=POTATO_SECONDS)


def cases_on(
    stack: ExitStack, database: str, sizes: Sequence[int], ahead: int, checkout: Path | None = None
) -> list[Case]:
    sites = [LoadedServer(stack, database, size, checkout) for size in sizes]
    name = f"{checkout.name}, {database}" if checkout else database
    cases = [site.case(f"{name}, {site.items:,} items, {5 * site.items:,} slots") for site in sites]
    for case in cases:
        case.run(case.prepare(), 10 * WORKERS)
    if ahead:
        cases.append(sites[-1].case("The same, one worker alone", slice(WORKERS, WORKERS + 1)))
        cases.append(sites[-1].case(f"The same, one worker alone and {ahead:,} items ahead", slice(-1, None)))
        cases[-1].run(cases[-1].prepare(), ahead)
    return cases


def compare_versions(other: Path, database: str, size: int, rounds: int) -> None:
    """Load both versions at the same moment. In turns, the machine's drift would hide a difference of a tenth."""
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        cases = [case for checkout in (other, None) for case in cases_on(stack, database, [size], 0, checkout)]
        for _ in range(rounds):
            list(pool.map(Case.measure, cases))
    print_table(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[400, 2_000, 35_000, 300_000, 600_000])
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["postgresql"])
    parser.add_argument("--ahead", type=int, default=20_000, help="0 leaves this case out")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--potato", type=Path, metavar="FOLDER", help="install Potato here, and measure it too")
    parser.add_argument("--potato-sizes", type=int, nargs="+", default=[2_000, 35_000, 300_000])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="compare with another version, at one size")
    options = parser.parse_args()
    if options.against:
        return compare_versions(options.against, options.databases[0], options.sizes[0], options.rounds)
    with ExitStack() as stack:
        cases = [case for name in options.databases for case in cases_on(stack, name, options.sizes, options.ahead)]
        if options.potato:
            cases += [potato_case(stack, potato.install(options.potato), size) for size in options.potato_sizes]
        print("Measuring", flush=True)
        # In turns, so that a slow spell of the machine falls on every case alike.
        for case in cases * options.rounds:
            case.measure()
    print_table(cases)


def print_table(cases: Sequence[Case]) -> None:
    print("| Case | CPU-ms | Ratio to the first | Cycles | Failed |\n|---|---|---|---|---|")
    for case in cases:
        cpu, spread = statistics.median(case.cpu_ms), f"{min(case.cpu_ms):.1f}–{max(case.cpu_ms):.1f}"
        counts = f"{len(case.outcomes):,} | {case.outcomes.count(False)}"
        print(f"| {case.name} | {cpu:.1f} ({spread}) | {cpu / statistics.median(cases[0].cpu_ms):.2f} | {counts} |")


if __name__ == "__main__":
    main()
