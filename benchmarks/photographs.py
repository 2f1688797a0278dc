"""The trained recipes on DAQUAR's photographs: python -m benchmarks.photographs [MODEL ...]

Needs DEIXIS_SAMPLES, a folder that holds daquar/selection.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.training_runs import print_header, print_row, train_in_folder
from modeling.learn.run_files import RunFiles
from modeling.learn.settings import parse_assignment

_SMALL_BERT = {"recipe": "paper", "encoder": "google/bert_uncased_L-2_H-128_A-2"}
MODELS: dict[str, dict[str, Any]] = {
    "fast": {"recipe": "fast", "inputs": "U+I"},
    "fast-text": {"recipe": "fast", "inputs": "U"},
    "paper-text": {**_SMALL_BERT, "inputs": "U"},
    "paper-resnet": {**_SMALL_BERT, "inputs": "U+I", "image_model": "resnet50"},
    "paper-vgg": {**_SMALL_BERT, "inputs": "U+I", "image_model": "vgg16"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--set", type=parse_assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--out", type=Path, help="keep the runs and the cache of image features here")
    args = parser.parse_args()
    if not os.environ.get("DEIXIS_SAMPLES"):
        parser.error("set DEIXIS_SAMPLES")
    if unknown := [name for name in args.models if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]}")
    source = Path(os.environ["DEIXIS_SAMPLES"]) / "daquar"
    with tempfile.TemporaryDirectory() as scratch:
        out = args.out or Path(scratch)
        os.environ["DEIXIS_FEATURE_CACHE"] = str(out / "features.sqlite3")
        print_header()
        for name in args.models:
            for seed in args.seeds:
                files = RunFiles(out / f"{name}-{seed}", splits=source / "selection", media=source)
                result, seconds = train_in_folder(
                    files, {"language": "en", "seed": seed, **MODELS[name], **dict(args.set)}
                )
                print_row(f"{name}, seed {seed}", result["metrics"], result["details"]["intervals"], f"{seconds:.0f}")


if __name__ == "__main__":
    main()
