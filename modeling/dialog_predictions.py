"""A test dialog beside what a run made of it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.files.storage import default_storage

from formats.dialogs import key_frame_of
from formats.frame_boxes import read_boxes
from modeling.learn.dialogs.state_metrics import State, f1, state_metrics
from modeling.learn.run_files import TURNS
from modeling.models import Run
from releases.frozen import FrozenRelease, Row, stored_blocks
from releases.models import DIALOGS


@dataclass(frozen=True)
class TestedDialog:
    row: Row
    # One for each of the row's turns.
    predictions: list[dict[str, Any]]
    fps: float | None

    @property
    def object_f1(self) -> float | None:
        pairs = zip(self.row["turns"], self.predictions, strict=True)
        return f1((set(turn["objects"]), set(made["objects"])) for turn, made in pairs if "objects" in made)

    def steps(self) -> Iterator[dict[str, Any]]:
        for turn, made in zip(self.row["turns"], self.predictions, strict=True):
            step = {"turn": turn, "made": made, "frame": key_frame_of(turn)}
            if "objects" in made:
                true, predicted = (State(**{name: one[name] for name in vars(State())}) for one in (turn, made))
                step["is_state_right"] = bool(state_metrics([(true, predicted)])["joint_without_objects"])
                step["objects"] = {
                    name: "both"
                    if name in true.objects and name in predicted.objects
                    else "true"
                    if name in true.objects
                    else "predicted"
                    for name in (*true.objects, *predicted.objects)
                }
            yield step


def tested_dialogs(run: Run) -> Iterator[TestedDialog]:
    with default_storage.open(run.files[TURNS]) as lines:
        for row, line in zip(FrozenRelease(run.release).rows(DIALOGS, "test"), lines, strict=True):
            made = json.loads(line)
            yield TestedDialog(row, made["turns"], made["fps"])


def scene_for_page(run: Run, row: Row, objects: set[int]) -> dict[str, Any]:
    """Its pictures' paths in the release, and the boxes of these objects in each stretch of frames."""
    media = row["media"]
    paths = {name: media[name].removeprefix("../") for name in ("video", "boxes") if name in media}
    stored = next(
        (one["storage_name"] for one in FrozenRelease(run.release).media() if one["path"] == paths.get("boxes")), ""
    )
    stretches = read_boxes(b"".join(stored_blocks(stored, "A file of boxes"))).stretches if stored else []
    return {
        "video": paths.get("video"),
        "stills": [path.removeprefix("../") for path in media.get("stills", ())],
        "stretches": [
            [one.first, one.last, one.size, {name: box for name, box in one.boxes.items() if int(name) in objects}]
            for one in stretches
        ],
    }
