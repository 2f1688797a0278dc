"""Small run folders, on a task that pretraining cannot know: each thing has an arbitrary right action."""

import io
import json
from dataclasses import asdict

from jobs.child_process import EventWriter
from modeling.learn.run_files import RunFiles
from modeling.learn.settings import Settings
from modeling.learn.train import train_files
from testkit import files

TINY = "google/bert_uncased_L-2_H-128_A-2"
# All the settings that runs and saved models had before there were recipes.
FIRST_SETTINGS = [
    *("encoder", "epochs", "batch_size", "learning_rate", "max_tokens", "seed", "loader_workers", "stop_drop"),
    *("pooling", "bilinear", "cosine_scale", "freeze_embeddings"),
]
THINGS = ["cup", "dog", "train", "apple", "book", "river", "chair", "cloud", "phone", "shoe"]
ACTIONS = ["wave", "nod", "clap", "sit down", "smile", "point", "run away", "bow", "laugh", "take a photo"]
OPENINGS = {
    "train": ["look at the", "i like this", "what a", "there is a", "is that a", "my", "such a nice", "see the", "a"],
    "validation": ["here is the", "oh, a"],
    "test": ["do you see that", "wow, the"],
}


def rows(split):
    return [
        {
            "utterance": f"{opening} {thing}",
            "response": ACTIONS[place],
            "negatives": [ACTIONS[(place + step) % 10] for step in ([turn + 1] if split == "train" else range(1, 10))],
            "image": "ignored.jpg",
        }
        for turn, opening in enumerate(OPENINGS[split])
        for place, thing in enumerate(THINGS)
    ]


def tiny_settings(**given):
    """The paper's model in the form that learns from a few rows."""
    form = {"bilinear": "cosine", "pooling": "mean", "freeze_embeddings": True}
    return Settings(**{"encoder": TINY, "epochs": 1, "batch_size": 32, "learning_rate": 3e-5, **form, **given})


def make_folder(folder, settings=None, **splits):
    folder.mkdir(exist_ok=True)
    for split in OPENINGS:
        lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in splits.get(split, rows(split))]
        (folder / f"{split}.jsonl").write_text("".join(lines), encoding="utf-8")
    (folder / "settings.json").write_text(json.dumps(asdict(tiny_settings(**(settings or {})))))
    return folder


def train(folder, **paths):
    """The events of a run in this process, less the progress."""
    stream = io.StringIO()
    status = train_files(RunFiles(folder, **paths), EventWriter(stream))
    events = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert (status, events[-1]["event"]) in ((0, "done"), (1, "error"))
    return [event for event in events if event["event"] != "progress"]


def saved_scores(folder):
    return [json.loads(line)["scores"] for line in (folder / "output/test_scores.jsonl").read_bytes().splitlines()]


def recipe_folder(folder, recipe, settings=None, pictures=False, **splits):
    """With `pictures`, each thing has one of its own."""
    if pictures:
        folder.mkdir(exist_ok=True)
        for place in range(len(THINGS)):
            (folder / f"{place}.png").write_bytes(files.picture(place))
        seen = [{"media": f"{place}.png", "eye": [0.2, 0.3], "gaze": [place / 10, 0.6]} for place in range(len(THINGS))]
        splits = {
            split: [row | view for row, view in zip(rows(split)[:20], seen * 2, strict=True)] for split in OPENINGS
        }
    make_folder(folder, **splits)
    given = {"recipe": recipe, "encoder": TINY, "epochs": 1, "batch_size": 16, **(settings or {})}
    (folder / "settings.json").write_text(json.dumps(given))
    return folder
