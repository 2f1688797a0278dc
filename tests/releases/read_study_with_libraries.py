"""`python read_study_with_libraries.py FOLDER`: prints the added columns that others' libraries read from exports."""

import json
import os
import re
import sys
from pathlib import Path

SPLITS = ("train", "validation", "test")


def plain(value):
    if isinstance(value, dict):
        return {name.rpartition("/")[2]: plain(member) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.decode() if isinstance(value, bytes) else value


def main(root):
    os.environ |= {"HF_HOME": str(root / "cache"), "HF_HUB_OFFLINE": "1", "CROISSANT_CACHE": str(root / "cache")}
    import mlcroissant

    read = {}
    for name in ("huggingface", "jsonl"):
        described = mlcroissant.Dataset(root / name / "croissant.json")
        read[name] = {"warnings": list(described.metadata.issues.warnings)}
        os.chdir(root / name)
        by_the_card = {}
        exec(re.search(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)[1], by_the_card)
        for task in ("verbal", "answers"):
            loaded = by_the_card[task]
            read[name][task] = {
                "types": [str(loaded[split].features["fields"]) for split in SPLITS],
                "datasets": [row for split in SPLITS for row in loaded[split]],
                "croissant": [plain(row) for split in SPLITS for row in described.records(f"{task}_{split}")],
            }
    return read


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1])), default=str))
