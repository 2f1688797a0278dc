"""A test dialog beside what a run made of it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.core.files.storage import default_storage

from formats.boxes import read_boxes
from formats.dialogs import key_frame_of
from formats.video import frame_rate
from modeling.learn.dialogs.states import State, f1, state_metrics
from modeling.learn.run_files import TURNS
from modeling.models import Run
from releases.frozen import Frozen, Row
from releases.models import DIALOGS


@dataclass(frozen=True)
class Tested:
    row: Row
    # One for each of the row's turns.
    predictions: list[dict[str, Any]]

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


def tested_dialogs(run: Run) -> Iterator[Tested]:
    with default_storage.open(run.files[TURNS]) as lines:
        for row, line in zip(Frozen(run.release).rows(DIALOGS, "test"), lines, strict=True):
            yield Tested(row, json.loads(line)["turns"])


def scene_of(run: Run, row: Row, objects: set[int]) -> dict[str, Any]:
    """Its pictures' paths in the release, and the boxes of these objects in each stretch of frames."""
    media = row["media"]
    paths = {name: media[name].removeprefix("../") for name in ("video", "boxes") if name in media}
    stored = {one["path"]: one["storage_name"] for one in Frozen(run.release).media() if one["path"] in paths.values()}

    def contents(name: str) -> bytes:
        with default_storage.open(stored[paths[name]]) as file:
            return bytes(file.read())

    stretches = read_boxes(contents("boxes")).stretches if "boxes" in paths else []
    return {
        "video": paths.get("video"),
        "fps": frame_rate(contents("video")) if "video" in paths else None,
        "stills": [path.removeprefix("../") for path in media.get("stills", ())],
        "stretches": [
            [one.first, one.last, one.size, {name: box for name, box in one.boxes.items() if int(name) in objects}]
            for one in stretches
        ],
    }
