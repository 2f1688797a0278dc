"""Reads the texts of the real VFD and SIMMC samples, whose paths here are relative to DEIXIS_SAMPLES."""

import csv
import json
from pathlib import Path

VFD = "vfd/vfd.tsv"
VFD_TRAIN = "vfd/selection/non_verbal_train.csv"
SIMMC = "simmc2/simmc2_dials_dstc10_dev.json"

Row = dict[str, str]


def vfd_rows(path: Path) -> list[tuple[str, Row]]:
    """Return each row's image and its texts by field."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            (row["image_path"], {"text": row["utterance"], "non_verbal": row["non_verbal_response"]})
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        ]


def simmc_rows(path: Path) -> list[Row]:
    dialogs = json.loads(path.read_text(encoding="utf-8"))["dialogue_data"]
    return [
        {field: turn[key]}
        for dialog in dialogs
        for turn in dialog["dialogue"]
        for field, key in (("text", "transcript"), ("verbal", "system_transcript"))
    ]
