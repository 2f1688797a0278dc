"""Run folders that have only a test split."""

import json
import re

from tests.modeling.learn.folders import rows, train


def prompted(folder, test=None, **settings):
    """Run the recipe on these rows, and return its last event."""
    folder.mkdir(exist_ok=True)
    lines = [json.dumps({"id": at, **row}) + "\n" for at, row in enumerate(test or rows("test"))]
    (folder / "test.jsonl").write_text("".join(lines))
    (folder / "settings.json").write_text(json.dumps({"recipe": "zero-shot", **settings}))
    return train(folder)[-1]


def replies_in(folder):
    return list(map(json.loads, (folder / "output/replies.jsonl").read_bytes().splitlines()))


def letters_in(prompt):
    """Return the letter of each candidate that a prompt lists."""
    return {text: letter for letter, text in re.findall(r"^([A-Z])\. (.*)$", prompt, re.MULTILINE)}
