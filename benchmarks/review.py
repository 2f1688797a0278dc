"""How long the admin's pages take in a small project and in a large one: python -m benchmarks.review FOLDER"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

SIZES = (3_300, 330_000)
ROUNDS = 2


def deixis(data: Path, *arguments: str) -> str:
    environment = {**os.environ, "DEIXIS_DATA_DIR": str(data), "DATABASE_URL": "", "REDIS_URL": ""}
    command = [sys.executable, str(Path(__file__).parents[1] / "manage.py"), *arguments, "--verbosity", "0"]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def call(data: Path, expression: str) -> str:
    return deixis(data, "shell", "-c", f"from benchmarks import review_project; review_project.{expression}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the two projects, so that a second run need not build them")
    folders = [parser.parse_args().folder / str(size) for size in SIZES]
    for size, data in zip(SIZES, folders, strict=True):
        deixis(data, "migrate")
        call(data, f"build({size})")
    # In turns, so that a slow spell of the machine falls on both alike.
    rounds = [[json.loads(call(data, "measure()")) for data in folders] for _ in range(ROUNDS)]
    print(f"| Page | ms at {SIZES[0]:,} | ms at {SIZES[1]:,} | Ratio |\n|---|---|---|---|")
    for name in rounds[0][0]:
        few, many = (statistics.median(ms for turn in rounds for ms in turn[index][name]) for index in (0, 1))
        print(f"| {name} | {few:.0f} | {many:.0f} | {many / few:.1f} |")


if __name__ == "__main__":
    main()
