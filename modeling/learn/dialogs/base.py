"""What every model of dialogs shares: its pretrained parts, its three kinds of answer, and its folder."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import save_model
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from modeling.learn.dialogs.examples import Cue, Dialog, Example, examples_in
from modeling.learn.dialogs.judging import Answers
from modeling.learn.dialogs.labels import Labels
from modeling.learn.dialogs.scenes import Scene
from modeling.learn.dialogs.settings import DialogSettings
from modeling.learn.dialogs.states import State
from modeling.learn.errors import RunError
from modeling.learn.features import FrozenEyes
from modeling.learn.pretrained import load_image_encoder, load_pretrained, load_tokenizer, load_weights
from modeling.learn.run_files import SETTINGS, WEIGHTS

LABELS = "labels.json"
TEXT, PIXELS, CATALOGUE, BOXES, POSES = "text", "pixels", "catalogue attributes", "true boxes", "poses"

Item = TypeVar("Item")


class Parts:
    """Pretrained models by name. From a saved model's folder they come untrained, to be filled from its weights."""

    def __init__(self, settings: DialogSettings, saved: Path | None = None) -> None:
        self._settings, self._saved, self._made = settings, saved, dict[str, Sequence[Any]]()

    def encoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("encoder", AutoModel, load_pretrained)

    def decoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("decoder", AutoModelForCausalLM, _load_decoder)

    def eyes(self) -> FrozenEyes:
        model = self._untrained("eyes", AutoModel) if self._saved else load_image_encoder(self._settings.image_encoder)
        self._made["eyes"] = [model.config]
        return FrozenEyes(model)

    def save(self, folder: Path) -> None:
        for name, pieces in self._made.items():
            for piece in pieces:
                piece.save_pretrained(folder / name)

    def _text(
        self, name: str, kind: Any, load: Callable[[str], Any]
    ) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        if self._saved:
            tokenizer = AutoTokenizer.from_pretrained(self._saved / name, trust_remote_code=False)
            return self._untrained(name, kind), tokenizer
        model, tokenizer = load(getattr(self._settings, name))
        model.get_input_embeddings().requires_grad_(False)
        self._made[name] = [model.config, tokenizer]
        return model, tokenizer

    def _untrained(self, name: str, kind: Any) -> PreTrainedModel:
        assert self._saved
        config = AutoConfig.from_pretrained(self._saved / name, trust_remote_code=False)
        return kind.from_config(config, trust_remote_code=False)


def _load_decoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    model, tokenizer = load_weights(name, AutoModelForCausalLM), load_tokenizer(name)
    if tokenizer.eos_token_id is None:
        raise RunError(f"{name} is not a model that writes text. Choose one like GPT-2.")
    return model, tokenizer


class DialogModel(nn.Module):
    """It answers cues, which hold no label of their own turn. Only training sees examples."""

    only_objects = False

    def __init__(self, settings: DialogSettings, labels: Labels, parts: Parts) -> None:
        super().__init__()
        self.settings, self.labels, self.parts = settings, labels, parts

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self) -> dict[str, list[str]]:
        """What it reads at test, for each task that it does."""
        raise NotImplementedError

    def look_at(self, scenes: Sequence[Scene], on_progress: Callable[[float], None]) -> None:
        """Work on the pictures that can be done once."""

    def lessons(self, train: Sequence[Dialog]) -> Sequence[Any]:
        """What the loop trains on, if anything. Small parts are fitted here, ahead of it."""
        return ()

    def batch_of(self, lessons: Sequence[Any], rng: random.Random) -> Any:
        return lessons

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def calibrate(self, validation: Sequence[Dialog]) -> None:
        """Choices left until the weights are final."""

    def track(self, cues: Sequence[Cue]) -> Sequence[State]:
        """The cues of a dialog come in its order."""
        raise NotImplementedError

    def foresee(self, cues: Sequence[Cue]) -> Sequence[bool]:
        """Whether the user failed to follow each instruction."""
        raise NotImplementedError

    def reply(self, cues: Sequence[Cue], states: Sequence[State]) -> Sequence[str]:
        """The one task that is given the user's true state."""
        raise NotImplementedError

    @torch.no_grad()
    def answer(self, dialogs: Sequence[Dialog], with_replies: bool = True) -> Answers:
        self.eval()
        examples, tasks = examples_in(dialogs), self.inputs()
        tracked = [one.cue for one in examples if one.is_tracked]
        instructions = [one.cue for one in examples if one.failed is not None and "failure" in tasks]
        asked = [one for one in examples if one.reply and with_replies and "generation" in tasks]
        cues, states = [one.cue for one in asked], [one.state for one in asked]
        return Answers(
            dict(zip(tracked, self.track(tracked), strict=True)),
            dict(zip(instructions, self.foresee(instructions) if instructions else (), strict=True)),
            dict(zip(cues, self.reply(cues, states) if cues else (), strict=True)),
            self.only_objects,
        )

    def save(self, folder: Path) -> None:
        save_model(self, str(folder / WEIGHTS))
        self.parts.save(folder)
        for name, content in ((SETTINGS, asdict(self.settings)), (LABELS, asdict(self.labels))):
            (folder / name).write_text(json.dumps(content) + "\n", encoding="utf-8")


def in_batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def tracked_in(dialogs: Sequence[Dialog]) -> list[Example]:
    return [one for one in examples_in(dialogs) if one.is_tracked]


def require_pictures(scenes: Sequence[Scene], needed_by: str) -> None:
    if not any(scene.has_pictures for scene in scenes):
        raise RunError(f"{needed_by} needs video or stills, and these dialogs have none.")


def fit_briefly(module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.01) -> None:
    """For a small part on frozen features. It is frozen in its turn, so that the main loop leaves it alone."""
    optimiser = torch.optim.AdamW(module.requires_grad_(True).parameters(), lr=rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, steps)
    for _ in range(steps):
        loss().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    module.requires_grad_(False)


def stacked(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Padded to one length of at least 1, and the mask of what is real."""
    longest = max(*map(len, rows), 1)
    padded = torch.stack([torch.cat([one, one.new_zeros(longest - len(one), *one.shape[1:])]) for one in rows])
    mask = torch.arange(longest) < torch.tensor([len(one) for one in rows])[:, None]
    return padded.to(device), mask.to(device)
