"""A project of the VFD dataset's size: its pages, and its whole crowd at work. python -m benchmarks.large FOLDER"""

import argparse
import json
import re
import resource
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import requests

from benchmarks.deployments import cpu_seconds
from benchmarks.large_servers import THIS_CHECKOUT, KeptProject, Variant, call_large_project, server_in
from benchmarks.steady_crowd import run_crowd
from testkit.server import Server

CROWD = 1600
ROUNDS = 3
SLOWEST_SHOWN = 12


class SignedInAdmin:
    def __init__(self, server: Server) -> None:
        self.url, self.session = server.url, requests.Session()
        self.session.get(server.sign_in_link())

    def has_page(self, page: str) -> bool:
        """Return whether the address gives a page, and not a download. The request is also the warm-up."""
        with self.session.get(self.url + page, stream=True) as reply:
            assert reply.status_code < 500, page
            return reply.status_code == 200 and "attachment" not in reply.headers.get("Content-Disposition", "")

    def milliseconds(self, page: str) -> float:
        return self.session.get(self.url + page).elapsed.total_seconds() * 1000


def time_pages(project: KeptProject, folders: dict[Variant, Path], only: str) -> dict[Variant, dict[str, float]]:
    """Return each variant's median time for each page that it has. The variants are asked in turns."""
    variants = list(folders)
    times: dict[Variant, dict[str, float]] = {variant: {} for variant in variants}
    with ExitStack() as stack:
        admins, pages = {}, {}
        for variant, folder in folders.items():
            server, _ = stack.enter_context(server_in(folder, variant))
            # Without a scheduler, so that no server's sweep slows another's page.
            stack.enter_context(server.service("web"))
            admins[variant] = SignedInAdmin(server)
            if variant.checkout == THIS_CHECKOUT:
                listed = call_large_project(server, f"print_pages({str(project.facts_file)!r})")
                pages[variant.times] = json.loads(listed)
        # The lists differ only in the numbers of their middle pages.
        for addresses in zip(*(pages[variant.times] for variant in variants), strict=True):
            if not re.search(only, addresses[0]):
                continue
            asked = {one: page for one, page in zip(variants, addresses, strict=True) if admins[one].has_page(page)}
            rounds = [{one: admins[one].milliseconds(page) for one, page in asked.items()} for _ in range(ROUNDS)]
            for variant in asked:
                times[variant][addresses[0]] = statistics.median(one[variant] for one in rounds)
    return times


def print_times(times: dict[Variant, dict[str, float]], shown: int) -> None:
    first = next(iter(times.values()))
    for variant, own in times.items():
        median, slowest = statistics.median(own.values()), max(own.values())
        shared = max(ms for page, ms in own.items() if page in first)
        print(f"{variant}: {len(own)} pages, median {median:.0f} ms, slowest {slowest:.0f} ms", end="")
        print("" if own is first else f", and {shared:.0f} ms among the first's pages")
    print("The slowest pages of each, in ms:", ", ".join(map(str, times)))
    pages = {page for own in times.values() for page in sorted(own, key=own.__getitem__)[-shown:]}
    for page in sorted(pages, key=lambda page: [own.get(page, 0) for own in reversed(times.values())], reverse=True):
        print(*(f"{own[page]:7.0f}" if page in own else f"{'-':>7}" for own in times.values()), "", page, flush=True)


def measure_crowd(server: Server, roots: list[int], facts: dict[str, Any], pace: float, seconds: float) -> None:
    tokens, before, started = [f"dxw_{number}" for number in range(CROWD)], cpu_seconds(roots), time.monotonic()
    outcome = run_crowd(server.port, tokens, facts["open_batch"], pace, round(seconds / pace))
    cores = (cpu_seconds(roots) - before) / (time.monotonic() - started)
    print(f"{CROWD:,} workers, every {pace:g} s: {outcome.errors} errors, {outcome.paused} paused, {cores:.2f} cores")
    print(f"  {outcome.answers_a_second:.0f} answers a second, {outcome.turned_away:,} claims turned away")
    for name, waits in (("submits", outcome.submits), ("pictures", outcome.pictures)):
        p50, p95, p99 = (statistics.quantiles(waits, n=100)[at - 1] * 1000 for at in (50, 95, 99))
        print(f"  {len(waits):,} {name}: median {p50:.0f} ms, p95 {p95:.0f}, p99 {p99:.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the project and its databases, which are slow to make")
    parser.add_argument("--databases", nargs="*", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="an earlier version, at the first size")
    parser.add_argument("--times", type=int, nargs="+", default=[1], help="sizes of the project, on PostgreSQL")
    parser.add_argument("--pages", default="", metavar="PATTERN", help="measure only the addresses that match")
    parser.add_argument(
        "--no-pages", action="store_true", help="with no --paces either, it only prepares the databases"
    )
    parser.add_argument("--shown", type=int, default=SLOWEST_SHOWN, help="how many of the slowest pages to list")
    parser.add_argument("--paces", type=float, nargs="*", default=[20, 10], help="seconds between a worker's answers")
    parser.add_argument("--seconds", type=float, default=60, help="at each pace")
    options = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    project = KeptProject(options.folder.resolve(), options.against.resolve() if options.against else THIS_CHECKOUT)
    for database in options.databases:
        sizes = options.times if database == "postgresql" else [1]
        compared = [Variant(database, one, sizes[0]) for one in dict.fromkeys([project.builder, THIS_CHECKOUT])]
        variants = compared + [Variant(database, times=times) for times in sizes[1:]]
        folders = {variant: project.prepared(variant) for variant in variants}
        if not options.no_pages:
            print_times(time_pages(project, folders, options.pages), options.shown)
        for variant in compared if options.paces else []:
            # The crowd adds answers, which must not stay in the kept project.
            with project.throwaway_copy(folders[variant]) as folder, server_in(folder, variant) as (server, roots):
                print(f"{variant}:")
                server.start()
                for pace in options.paces:
                    measure_crowd(server, [*roots, server.process.pid], project.facts, pace, options.seconds)


if __name__ == "__main__":
    main()
