"""What the gaze adds, on synthetic scenes: python -m benchmarks.gaze"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.training_runs import METRICS, run_training
from modeling.learn.settings import ENGLISH_ENCODER
from testkit.gaze_scenes import TASK, write_release

SCENES = {"train": 400, "validation": 40, "test": 150}
MODELS: dict[str, dict[str, Any]] = {
    "U": {"inputs": "U"},
    "U+I": {"inputs": "U+I"},
    "U+I+G": {"inputs": "U+I+G"},
    "U+I+G, gaze shuffled": {"inputs": "U+I+G", "shuffle_gaze": True},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DEIXIS_FEATURE_CACHE"] = f"{scratch}/features.sqlite3"
        release = write_release(Path(scratch) / "release", SCENES)
        print("| Inputs | R10@1 | R10@2 | R10@5 | R2@1 | R10@1 by seed | Seconds by seed |\n" + "|---" * 7 + "|")
        for label, settings in MODELS.items():
            given = [{"encoder": ENGLISH_ENCODER, "seed": seed, **settings} for seed in seeds]
            runs = [run_training(f"{label} {one['seed']}", release, TASK, "fast", one) for one in given]
            cells = [f"{fmean(run.metrics[name] for run in runs) * 100:.1f}" for name in METRICS]
            cells.append(", ".join(f"{run.metrics['r10_at_1'] * 100:.1f}" for run in runs))
            cells.append(", ".join(f"{run.seconds:.0f}" for run in runs))
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
