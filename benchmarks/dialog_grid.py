"""Table 5 from one request: python -m benchmarks.dialog_grid FOLDER

FOLDER keeps the filmed dialogs between calls, and each call's server, so that its pages can be read afterwards.
"""

import argparse
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.dialog_tasks import MODELS, SMALL, import_and_release, rendered_dialogs, score_cells, scores_header
from modeling.learn.settings import DIALOG_SETTINGS_USED, parse_assignment
from testkit.lab import Lab
from testkit.server import Server

SETTINGS = {**SMALL, "minutes": 14, "precision": "bf16", "fast.minutes": 4} | {
    f"{recipe}.{name}": value
    for recipe in ("mm-dst", "video")
    for name, value in MODELS["simulated"][recipe][1].items()
    if name in DIALOG_SETTINGS_USED[recipe] and name not in SMALL
}


def print_row(run: dict[str, Any], job: dict[str, Any]) -> None:
    seconds = (datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])).total_seconds()
    name = run["recipe"]
    if run["settings"]["descriptions"] == "pixels":
        name += "-pixels"
    budget = [f"{run['settings']['minutes']:g}", f"{run['losses'][-1][0]:.1f}"] if run["losses"] else ["", ""]
    print(f"| {' | '.join([name, *score_cells(run['metrics']), *budget])} | {seconds:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", type=parse_assignment, action="append", default=[], metavar="NAME=VALUE")
    args = parser.parse_args()
    (folder := args.folder.resolve()).mkdir(parents=True, exist_ok=True)
    with Server(Path(tempfile.mkdtemp(prefix="server-", dir=folder))) as server:
        lab = Lab(server.start().admin)
        release = import_and_release(lab, "simulated", "dialogs", *rendered_dialogs(folder), text="finished")
        began = time.monotonic()
        grid = lab.api.post("grids/", {"release": release, "settings": SETTINGS | dict(args.set)})
        print(scores_header("Budget", "Epochs", "Seconds"), flush=True)
        for run in grid["runs"]:
            job = lab.wait(run, seconds=86400)
            print_row(lab.api.get(f"runs/{run['id']}/"), job)
        print(lab.api.request("GET", f"grids/{grid['id']}/table.tex").text)
        print(f"The request took {(time.monotonic() - began) / 60:.0f} minutes.")
    print(f"To read its pages: DEIXIS_DATA_DIR={server.folder / 'data'} deixis serve")


if __name__ == "__main__":
    main()
