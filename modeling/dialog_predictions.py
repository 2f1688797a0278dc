"""A test dialog beside a run's predictions for it, turn by turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from formats.dialogs import key_frame_of
from formats.frame_boxes import read_boxes
from modeling.comparison import stored_rows
from modeling.learn.dialogs.state_metrics import State, f1, state_metrics
from modeling.learn.run_files import TURNS
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from releases.frozen import FrozenRelease, Row, stored_blocks


@dataclass(frozen=True)
class TestedDialog:
    row: Row
    # One for each of the row's turns.
    predictions: list[dict[str, Any]]
    fps: float | None

    @property
    def object_f1(self) -> float | None:
        pairs = zip(self.row["turns"], self.predictions, strict=True)
        return f1(
            (set(turn["objects"]), set(predicted["objects"])) for turn, predicted in pairs if "objects" in predicted
        )

    def steps(self) -> Iterator[dict[str, Any]]:
        for turn, prediction in zip(self.row["turns"], self.predictions, strict=True):
            step = {"turn": turn, "prediction": prediction, "frame": key_frame_of(turn)}
            if "objects" in prediction:
                true, predicted = State.of_turn(turn), State.of_turn(prediction)
                step["is_state_right"] = bool(state_metrics([(true, predicted)])["joint_without_objects"])
                objects = dict.fromkeys(true.objects, "true")
                objects |= {name: "both" if name in true.objects else "predicted" for name in predicted.objects}
                step["objects"] = objects
            yield step


def tested_dialogs(run: Run) -> Iterator[TestedDialog]:
    rows = FrozenRelease(run.release).rows(DIALOGS, "test")
    for row, predicted in zip(rows, stored_rows(run.files[TURNS]), strict=True):
        if not predicted.get("outside_sample"):
            yield TestedDialog(row, predicted["turns"], predicted["fps"])


def scene_for_page(run: Run, row: Row, objects: set[int]) -> dict[str, Any]:
    """Return the paths of a dialog's pictures in the release, and these objects' boxes in each stretch of frames."""
    media = row["media"]
    paths = {name: media[name].removeprefix("../") for name in ("video", "boxes") if name in media}
    stored = next(
        (one["storage_name"] for one in FrozenRelease(run.release).media() if one["path"] == paths.get("boxes")), ""
    )
    stretches = read_boxes(b"".join(stored_blocks(stored, "A file of boxes"))).spans if stored else []
    return {
        "video": paths.get("video"),
        "stills": [path.removeprefix("../") for path in media.get("stills", ())],
        "stretches": [
            [one.first, one.last, one.size, {name: box for name, box in one.boxes.items() if int(name) in objects}]
            for one in stretches
        ],
    }
