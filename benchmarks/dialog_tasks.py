"""The dialog models: python -m benchmarks.dialog_tasks real|simulated FOLDER

`real` needs DEIXIS_SAMPLES, a folder that holds simmc2. FOLDER keeps the release between calls.
"""

import argparse
import hashlib
import io
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.tables import table_header
from benchmarks.training_runs import TrainingResult, run_training
from formats.frame_boxes import FrameBoxes, FrameSpan
from modeling.learn.dialogs.scenes import read_scene
from modeling.learn.settings import parse_assignment
from simulator.environment import use_one_thread
from simulator.pose import Pose
from simulator.shop import read_shop
from testkit import files
from testkit.dialogs import lines, real_simmc
from testkit.lab import Lab
from testkit.server import Server

DIALOGS, SIZE = 200, (320, 180)
COLUMNS = ("slot_f1", "act_f1", "joint_accuracy", "object_f1", "object_f1_now", "object_f1_back", "failure_f1")
SMALL = {"decoder": "distilbert/distilgpt2", "encoder": "sentence-transformers/all-MiniLM-L6-v2", "crop_side": 42}
BASELINE = {**SMALL, "learning_rate": 3e-4, "most_objects": 12}
MODELS: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "real": {"guess": ("guess", {}), "last-mentioned": ("last-mentioned", {}), "fast": ("fast", {})},
    "simulated": {
        "guess": ("guess", {}),
        "last-mentioned": ("last-mentioned", {}),
        "mm-dst": ("mm-dst", BASELINE),
        "mm-dst-pixels": ("mm-dst", {**BASELINE, "descriptions": "pixels"}),
        "video": ("video", {**BASELINE, "learning_rate": 1e-4, "batch_size": 8}),
        "fast": ("fast", SMALL),
        "fast-pixels": ("fast", {**SMALL, "descriptions": "pixels"}),
    },
}


def import_and_release(lab: Lab, name: str, format: str, table: bytes, media: bytes, **fields: str) -> int:
    lab.wait(lab.upload(format, table, media, **fields).json(), seconds=3600)
    release = lab.api.post("releases/", {"project": lab.project, "name": name, "split_by": "flow"})
    lab.wait(release, seconds=3600)
    return int(release["id"])


def download_release(root: Path, format: str, table: bytes, media: bytes, **fields: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        lab = Lab(server.start().admin)
        release = import_and_release(lab, root.name, format, table, media, **fields)
        zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"releases/{release}/release.zip").content)).extractall(root)


def make_real_release(root: Path, tuning: bool) -> None:
    """Make a release whose test split is the dialogs whose number divides by 4.

    For tuning, those are left out and part of the rest takes their place.
    """
    samples = Path(os.environ["DEIXIS_SAMPLES"]) / "simmc2"
    if not root.exists():
        document, media = real_simmc(samples)
        download_release(root, "simmc", json.dumps(document).encode(), media)
        rows = b"".join(path.read_bytes() for path in sorted((root / "dialogs").glob("*.jsonl")))
        (root / "all.jsonl").write_bytes(rows)
        (root / "simmc/test.json").unlink()
    splits: dict[str, list[bytes]] = {"train": [], "validation": [], "test": []}
    for line in (root / "all.jsonl").read_bytes().splitlines(keepends=True):
        row = json.loads(line)
        number = int(row["id"])
        has_scenes = all((samples / f"scenes/{one}_scene.json").exists() for one in row["simmc"]["scene_ids"].values())
        if has_scenes and not (tuning and number % 4 == 0):
            is_test = number % 16 in (1, 6, 11) if tuning else number % 4 == 0
            splits["test" if is_test else "train"].append(line)
    manifest = json.loads((root / "manifest.json").read_bytes())
    for split, own in splits.items():
        (root / f"dialogs/{split}.jsonl").write_bytes(data := b"".join(own))
        manifest["files"][f"dialogs/{split}.jsonl"] = {"sha256": hashlib.sha256(data).hexdigest()}
        manifest["tasks"]["dialogs"]["splits"][split] = {"rows": len(own)}
    (root / "manifest.json").write_text(json.dumps(manifest))


def make_simulated_release(root: Path) -> None:
    if not root.exists():
        download_release(root, "dialogs", *rendered_dialogs(root.parent), text="finished")


def rendered_dialogs(folder: Path) -> tuple[bytes, bytes]:
    """Return the table and media of simulated dialogs, to import. The folder keeps them between calls."""
    made = folder / "simulation"
    if not (made / "manifest.json").exists():
        command = [str(Path(sys.executable).with_name("deixis")), "simulate", "--domain=fashion", "--no-video"]
        subprocess.run([*command, f"--dialogs={DIALOGS}", "--seed=8", f"--out={made}"], check=True)
    rows = [json.loads(line) for line in (made / "dialogs.jsonl").read_bytes().splitlines()]
    with multiprocessing.get_context("spawn").Pool(initializer=use_one_thread) as pool:
        filmed = pool.map(partial(render_dialog, made), rows, chunksize=1)
    media = {path.relative_to(made).as_posix(): path.read_bytes() for path in made.glob("*/**/*.*")}
    return lines(*filmed), files.zipped(media)


def render_dialog(folder: Path, row: dict[str, Any]) -> dict[str, Any]:
    """Render a small video, and boxes for only the frames that the models read, which saves most of the work."""
    from simulator.render.camera import Camera
    from simulator.render.replay import read_poses
    from simulator.render.video import write_video

    media = row["media"] | {"video": f"media/{row['id']}.mp4", "boxes": f"media/{row['id']}.boxes.jsonl"}
    if not (folder / media["boxes"]).exists():
        poses = [Pose(*pose) for pose in read_poses(folder / media["poses"])]
        frames = {*read_scene(row, folder).boxes, *(turn["key_frame"] for turn in row["turns"])}
        with Camera(read_shop(folder / row["shop"]), SIZE, "software") as camera:
            write_video(camera, poses, folder / media["video"])
            seen = {frame: {str(one): box for one, box in camera.boxes(poses[frame]).items()} for frame in frames}
        (folder / media["boxes"]).write_bytes(
            FrameBoxes(FrameSpan(at, at, SIZE, dict(own)) for at, own in seen.items()).as_lines()
        )
    return row | {"media": media}


def scores_header(*more: str) -> str:
    return table_header("Model", *COLUMNS, "bleu", "corpus_bleu", *more)


def score_cells(metrics: dict[str, float]) -> list[str]:
    cells = [f"{metrics[name] * 100:.1f}" if metrics[name] is not None else "–" for name in COLUMNS]
    return cells + [f"{metrics[name]:.3f}" if metrics[name] is not None else "–" for name in ("bleu", "corpus_bleu")]


def print_row(run: TrainingResult) -> None:
    cells = " | ".join(score_cells(run.metrics))
    print(f"| {run.label} | {cells} | {run.seconds:.0f} |", *run.details["warnings"], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=list(MODELS))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="*", help="default: all")
    parser.add_argument("--set", type=parse_assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--tuning", action="store_true", help="for `real`: leave the test dialogs out")
    args = parser.parse_args()
    root, models = args.folder.resolve() / args.data, MODELS[args.data]
    root.parent.mkdir(parents=True, exist_ok=True)
    if args.data == "real":
        make_real_release(root, args.tuning)
    else:
        make_simulated_release(root)
    print(scores_header("Seconds"))
    for name in models if args.models is None else args.models:
        recipe, settings = models[name]
        run = run_training(name, root, "dialogs", recipe, settings | dict(args.set))
        print_row(run)
        print(run.details["tested"], file=sys.stderr)


if __name__ == "__main__":
    main()
