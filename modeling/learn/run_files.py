"""Where a run's files are. The job and `deixis train` read these names without importing torch."""

from dataclasses import dataclass
from pathlib import Path

SETTINGS, SCORES, RESULT, CHECKPOINT = "settings.json", "test_scores.jsonl", "result.json", "checkpoint.safetensors"
# Not model.safetensors: transformers would load that as one encoder, match no weight and only warn.
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class RunFiles:
    """Whatever is not named lies in `folder`."""

    folder: Path
    splits: Path | None = None
    media: Path | None = None
    checkpoint: Path | None = None
    # With a trained model, the run only tests.
    model: Path | None = None

    @property
    def output(self) -> Path:
        return self.folder / "output"

    def command(self) -> list[str]:
        """The arguments of `python -m` that start the trainer on these files."""
        options = [f"--{name}={path}" for name, path in vars(self).items() if path and name != "folder"]
        return ["modeling.learn.train", *options, "--exit-with-stdin", "--", str(self.folder)]
