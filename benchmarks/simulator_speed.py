"""How fast `deixis simulate` is, without video and with it: python -m benchmarks.simulator_speed"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.tables import yes_or_no
from simulator.pose import FPS

DOMAINS = ("fashion", "furniture")
PAPER_DIALOGS = 4075
MAX_MINUTES, MIN_SPEED_RATIO, MAX_MEGABYTES = 20, 3, 1000


class TimedRun(NamedTuple):
    seconds: float
    cpu_seconds: float
    # Of the largest process.
    megabytes: float
    statistics: dict[str, Any]


class RunFailed(Exception):
    pass


def simulate(folder: Path, domain: str, dialogs: int, seed: int, *options: str, hash_seed: int = 0) -> TimedRun:
    """Run `deixis simulate`, and measure it with its children and its start-up."""
    command = [sys.executable, str(Path(__file__).parents[1] / "manage.py"), "simulate", "--domain", domain]
    command += ["--dialogs", str(dialogs), "--seed", str(seed), "--out", str(folder), *options]
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stderr=log, env={**os.environ, "PYTHONHASHSEED": str(hash_seed)})
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RunFailed(log.read().strip())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    statistics = json.loads((folder / "manifest.json").read_bytes())["statistics"]
    return TimedRun(time.monotonic() - began, usage.ru_utime + usage.ru_stime, peak / 1e6, statistics)


def dialogs_by_domain(dialogs: int) -> dict[str, int]:
    """Give each domain half the dialogs, since the paper does not say how its own divide."""
    return dict(zip(DOMAINS, (dialogs - dialogs // 2, dialogs // 2), strict=True))


def measure_without_video(scratch: Path, dialogs: int, seed: int, processes: int) -> bool:
    print("| Without video | Dialogs | Seconds | CPU seconds | Peak MB a process |\n|---|---|---|---|---|")
    runs = []
    for domain, count in dialogs_by_domain(dialogs).items():
        runs.append(run := simulate(scratch / domain, domain, count, seed, "--no-video", f"--processes={processes}"))
        print(f"| {domain} | {count:,} | {run.seconds:.0f} | {run.cpu_seconds:.0f} | {run.megabytes:.0f} |", flush=True)
    minutes = sum(run.seconds for run in runs) / 60 * PAPER_DIALOGS / dialogs
    met = minutes <= MAX_MINUTES and max(run.megabytes for run in runs) < MAX_MEGABYTES
    how = "took" if dialogs == PAPER_DIALOGS else "would take, by extrapolation,"
    print(f"\nOn {processes} processes, {PAPER_DIALOGS:,} dialogs {how} {minutes:.1f} minutes.")
    print(f"Within {MAX_MINUTES} minutes and 1 GB a process: {yes_or_no(met)}\n")
    return met


def measure_with_video(scratch: Path, dialogs: int, seed: int) -> bool:
    print("| Renderer | Domain | Video, seconds | Seconds | CPU seconds | × real time a core | Peak MB | 3×, 1 GB |")
    print("|---" * 8 + "|")
    met: dict[str, bool] = {}
    for renderer in ("software", "opengl"):
        for domain in DOMAINS:
            options = f"--renderer={renderer}", "--processes=1"
            try:
                run = simulate(scratch / f"{renderer}-{domain}", domain, dialogs, seed, *options)
            except RunFailed as error:
                if "did not open" not in str(error):
                    raise
                print(f"| {renderer} | did not open |" + " |" * 6)
                break
            length = run.statistics["frames_per_dialog"] * dialogs / FPS
            # A driver's threads use more than one core, and a GPU makes the one core wait.
            ratio = length / max(run.seconds, run.cpu_seconds)
            good = ratio >= MIN_SPEED_RATIO and run.megabytes < MAX_MEGABYTES
            met[renderer] = met.get(renderer, True) and good
            figures = f"{length:.0f} | {run.seconds:.0f} | {run.cpu_seconds:.0f} | {ratio:.1f} | {run.megabytes:.0f}"
            print(f"| {renderer} | {domain} | {figures} | {yes_or_no(good)} |", flush=True)
    return any(met.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogs", type=int, default=PAPER_DIALOGS, help="without video, in all; 0 to skip")
    parser.add_argument("--videos", type=int, default=4, help="for each domain and renderer; 0 to skip")
    parser.add_argument("--processes", type=int, default=2, help="without video")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        if args.dialogs:
            met &= measure_without_video(Path(scratch), args.dialogs, args.seed, args.processes)
        if args.videos:
            met &= measure_with_video(Path(scratch), args.videos, args.seed)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
