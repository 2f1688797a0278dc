"""`python read_with_libraries.py FOLDER`: prints what other people's libraries read from unpacked exports."""

import json
import os
import sys
from pathlib import Path

SPLITS = ("train", "validation", "test")
# Or pandas would take "NA" and "null" for gaps, and "007" for a number.
AS_TEXT = {"dtype": str, "keep_default_na": False}


def main(root):
    os.environ |= {"HF_HOME": str(root / "cache"), "HF_HUB_OFFLINE": "1", "CROISSANT_CACHE": str(root / "cache")}
    import datasets
    import mlcroissant
    import pandas

    hub = datasets.load_dataset(str(root / "huggingface"), "verbal")
    described = {
        name: mlcroissant.Dataset(root / folder / "croissant.json")
        for name, folder in (("parquet", "huggingface"), ("jsonl", "jsonl"))
    }

    def over_splits(read, column="response"):
        return sorted(text for split in SPLITS for text in read(split)[column])

    def decoded(text):
        return text.decode() if isinstance(text, bytes) else text

    def records(name, record_set):
        return list(described[name].records(record_set))

    def selection(split):
        ending = {"validation": "val", "test": "test_with_negative"}.get(split, split)
        table = pandas.read_csv(root / f"selection/verbal_{ending}.csv", **AS_TEXT)
        return {
            "response": table["ground_truth"] if split == "test" else table[table["label"] == "1"]["verbal_response"]
        }

    def turns(name):
        return [
            decoded(turn["dialogs_train/turns/text"])
            for turn in records(name, "dialogs_train")[0]["dialogs_train/turns"]
        ]

    return {
        "datasets": over_splits(hub.get),
        "parquet": over_splits(lambda split: pandas.read_parquet(root / f"huggingface/data/verbal/{split}.parquet")),
        "pandas jsonl": over_splits(
            lambda split: pandas.read_json(root / f"jsonl/verbal/{split}.jsonl", lines=True, dtype=False)
        ),
        "csv": over_splits(lambda split: pandas.read_csv(root / f"csv/verbal/{split}.csv", **AS_TEXT)),
        "vfd": sorted(pandas.read_csv(root / "vfd/vfd.tsv", sep="\t", **AS_TEXT)["verbal_response"]),
        "selection": over_splits(selection),
        **{
            f"croissant {name}": sorted(
                decoded(one[f"verbal_{split}/response"]) for split in SPLITS for one in records(name, f"verbal_{split}")
            )
            for name in described
        },
        "croissant warnings": [one for dataset in described.values() for one in dataset.metadata.issues.warnings],
        "pictures": sum((root / "huggingface" / path).is_file() for path in over_splits(hub.get, "media")),
        "dialog": {
            "datasets": [
                turn["text"]
                for turn in datasets.load_dataset(str(root / "huggingface"), "dialogs")["train"][0]["turns"]
            ],
            **{name: turns(name) for name in described},
            "csv": list(pandas.read_csv(root / "csv/dialogs/train.csv")["text"]),
        },
    }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
