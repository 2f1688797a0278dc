"""The files that a job and its torch process exchange."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from formats.json_files import json_line

SETTINGS, SCORES, RESULT, CHECKPOINT = "settings.json", "test_scores.jsonl", "result.json", "checkpoint.safetensors"
# A run on dialogs leaves every turn's predictions, and the same in SIMMC 2's two layouts.
TURNS, STATES, RESPONSES = "test_turns.jsonl", "simmc_states.json", "simmc_responses.json"
# A zero-shot run leaves each prompt with the model's reply.
REPLIES = "replies.jsonl"
# Optional: the name and hash of the release that the splits came from.
RELEASE = "release.json"
# Not model.safetensors: transformers would load that as one encoder, match no weight and only warn.
WEIGHTS = "weights.safetensors"
# A model's vocabulary: the LSTM's words, and the labels of dialogs.
WORDS, LABELS = "words.json", "labels.json"
# The files that repeat some of the release's text.
QUOTING_FILES = frozenset([SCORES, TURNS, STATES, RESPONSES, REPLIES, WORDS, LABELS])
# For a ranking: the folder of the model, and the arguments of its `rank`.
MODEL, QUESTION = "model", "question.json"
# For the topics report: a JSON string a line, and each line's cluster as an int32.
TOPIC_TEXTS, TOPIC_LABELS = "texts.jsonl", "labels"


@dataclass(frozen=True)
class RunFiles:
    """Where a run's files are. Whatever is not named lies in `folder`."""

    folder: Path
    splits: Path | None = None
    media: Path | None = None
    checkpoint: Path | None = None
    # With a trained model, the run only tests.
    model: Path | None = None

    @property
    def output(self) -> Path:
        return self.folder / "output"

    @property
    def reply_store(self) -> Path:
        """A zero-shot run's replies so far. The name starts with the checkpoint's, so that they are deleted with it."""
        return Path(f"{self.checkpoint}.replies") if self.checkpoint else self.folder / "checkpoint.replies"

    def write_settings(self, settings: Mapping[str, Any], release: Mapping[str, str] | None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(self.folder / SETTINGS, settings)
        write_json(self.folder / RELEASE, release)

    def read(self, name: str) -> Any:
        path = self.folder / name
        return json.loads(path.read_bytes()) if path.is_file() else None

    def command(self) -> list[str]:
        """Return the arguments of `python -m` that start the trainer on these files."""
        options = [f"--{name}={path}" for name, path in vars(self).items() if path and name != "folder"]
        return ["modeling.learn.train", *options, "--exit-with-stdin", "--", str(self.folder)]


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def write_json_lines(path: Path, rows: Iterable[object]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(map(json_line, rows))
