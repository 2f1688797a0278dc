"""Kills and a full disk under load, on both deployments: python -m benchmarks.faults"""

import argparse
import tempfile
from pathlib import Path

from testkit.fault_drill import FaultDrill


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgresql"], default=["sqlite", "postgresql"])
    options = parser.parse_args()
    for name in options.databases:
        with tempfile.TemporaryDirectory() as folder:
            drill = FaultDrill(Path(folder), name == "postgresql", options.seed, items=4000 * options.rounds, pause=0.1)
            drill.run(options.rounds)
        print(f"{name}: {len(drill.faults_caused)} faults of the kinds {', '.join(sorted(set(drill.faults_caused)))}")
        print(f"  {len(drill.acknowledged):,} acknowledged answers, each stored once")
        print(f"  replies: {dict(drill.statuses)}\n  jobs: {dict(drill.endings)}", flush=True)


if __name__ == "__main__":
    main()
