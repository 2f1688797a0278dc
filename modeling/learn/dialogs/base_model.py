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
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from modeling.learn.dialogs.evaluation import Predictions
from modeling.learn.dialogs.examples import Example, LabelledDialog, LabelSet, TurnContext, examples_in
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.errors import RunError
from modeling.learn.image_features import FrozenImageEncoder
from modeling.learn.pretrained import load_image_encoder, load_text_encoder, load_tokenizer, load_weights
from modeling.learn.run_files import SETTINGS, WEIGHTS
from modeling.learn.settings import DialogSettings

LABELS = "labels.json"
TEXT, PIXELS, CATALOGUE, BOXES, POSES = "text", "pixels", "catalogue attributes", "true boxes", "poses"

Item = TypeVar("Item")


class PretrainedParts:
    """Pretrained models by name. From a saved model's folder they come untrained, to be filled from its weights."""

    def __init__(self, settings: DialogSettings, saved: Path | None = None) -> None:
        self._settings, self._saved, self._made = settings, saved, dict[str, Sequence[Any]]()

    def encoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("encoder", AutoModel, load_text_encoder)

    def decoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("decoder", AutoModelForCausalLM, _load_decoder)

    def eyes(self) -> FrozenImageEncoder:
        model = self._untrained("eyes", AutoModel) if self._saved else load_image_encoder(self._settings.image_encoder)
        self._made["eyes"] = [model.config]
        return FrozenImageEncoder(model)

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

    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__()
        self.settings, self.labels, self.parts = settings, labels, parts

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self) -> dict[str, list[str]]:
        """What it reads at test, for each task that it does."""
        raise NotImplementedError

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: Callable[[float], None]) -> None:
        """Work on the pictures that can be done once."""

    def lessons(self, train: Sequence[LabelledDialog]) -> Sequence[Any]:
        """What the loop trains on, if anything. Small parts are fitted here, ahead of it."""
        return ()

    def make_batch(self, lessons: Sequence[Any], rng: random.Random) -> Any:
        return lessons

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def calibrate(self, validation: Sequence[LabelledDialog]) -> None:
        """Choices left until the weights are final."""

    def track(self, cues: Sequence[TurnContext]) -> Sequence[State]:
        """The cues of a dialog come in its order."""
        raise NotImplementedError

    def predict_failures(self, cues: Sequence[TurnContext]) -> Sequence[bool]:
        """Whether the user failed to follow each instruction."""
        raise NotImplementedError

    def reply(self, cues: Sequence[TurnContext], states: Sequence[State]) -> Sequence[str]:
        """The one task that is given the user's true state."""
        raise NotImplementedError

    @torch.no_grad()
    def answer(self, dialogs: Sequence[LabelledDialog], with_replies: bool = True) -> Predictions:
        self.eval()
        examples, tasks = examples_in(dialogs), self.inputs()
        tracked = [one.cue for one in examples if one.is_tracked]
        instructions = [one.cue for one in examples if one.failed is not None and "failure" in tasks]
        asked = [one for one in examples if one.reply and with_replies and "generation" in tasks]
        cues, states = [one.cue for one in asked], [one.state for one in asked]
        return Predictions(
            dict(zip(tracked, self.track(tracked), strict=True)),
            dict(zip(instructions, self.predict_failures(instructions) if instructions else (), strict=True)),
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


def tracked_examples(dialogs: Sequence[LabelledDialog]) -> list[Example]:
    return [one for one in examples_in(dialogs) if one.is_tracked]


def require_pictures(scenes: Sequence[DialogScene], needed_by: str) -> None:
    if not any(scene.has_pictures for scene in scenes):
        raise RunError(f"{needed_by} needs video or stills, and these dialogs have none.")


def fit_small_module(
    module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.01
) -> None:
    """For a small part on frozen features. It is frozen in its turn, so that the main loop leaves it alone."""
    optimiser = torch.optim.AdamW(module.requires_grad_(True).parameters(), lr=rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, steps)
    for _ in range(steps):
        loss().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    module.requires_grad_(False)


def pad_and_stack(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Padded to one length of at least 1, and the mask of what is real."""
    longest = max(*map(len, rows), 1)
    padded = torch.stack([torch.cat([one, one.new_zeros(longest - len(one), *one.shape[1:])]) for one in rows])
    mask = torch.arange(longest) < torch.tensor([len(one) for one in rows])[:, None]
    return padded.to(device), mask.to(device)


_TURNS_OF_CONTEXT, _GROUP = 2, 8


class TurnEncoder(nn.Module):
    def __init__(self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, max_tokens: int) -> None:
        super().__init__()
        self.encoder, self._tokenizer = encoder, tokenizer
        self._max_tokens, self.width = min(max_tokens, tokenizer.model_max_length), int(encoder.config.hidden_size)

    def forward(self, cues: Sequence[TurnContext]) -> tuple[Tensor, Tensor]:
        """The states of each turn's own tokens, (cues, tokens, width), and their mask."""
        own = [len(ids) for ids in self._tokenizer([cue.text for cue in cues])["input_ids"]]
        pairs = [self._tokenised(cue) for cue in cues]
        states: dict[int, Tensor] = {}
        # In small groups of like length, since a whole batch would be mostly padding.
        for some in in_batches(sorted(range(len(cues)), key=lambda at: len(pairs[at]["input_ids"])), _GROUP):
            padded = self._tokenizer.pad([pairs[at] for at in some], return_tensors="pt").to(self.encoder.device)
            states |= dict(zip(some, self.encoder(**padded).last_hidden_state, strict=True))
        rows = [states[at][: min(own[at], len(pairs[at]["input_ids"]))] for at in range(len(cues))]
        return pad_and_stack(rows, self.encoder.device)

    def _tokenised(self, cue: TurnContext) -> dict[str, list[int]]:
        # The latest first, so that what is cut off is the oldest. An instruction stands by itself.
        before = reversed(cue.history[-_TURNS_OF_CONTEXT:]) if cue.speaker == "user" else ()
        context = " ".join(f"{said.speaker}: {said.text}" for said in before) or "."
        return dict(self._tokenizer(cue.text, context, truncation=True, max_length=self._max_tokens))


class IntentHeads(nn.Module):
    def __init__(self, labels: LabelSet, width: int) -> None:
        super().__init__()
        self._acts, self._requests = labels.acts, labels.requests
        self.layer = nn.Linear(width, len(labels.acts) + len(labels.requests))

    def loss(self, vectors: Tensor, states: Sequence[State]) -> Tensor:
        """Summed over the turns."""
        acts, requests = self._logits(vectors)
        true_acts = torch.tensor([self._acts.index(state.act) for state in states], device=acts.device)
        asked = requests.new_tensor([[name in state.request_slots for name in self._requests] for state in states])
        return cross_entropy(acts, true_acts, reduction="sum") + binary_cross_entropy_with_logits(
            requests, asked, reduction="sum"
        )

    def read(self, vectors: Tensor) -> list[tuple[str, list[str]]]:
        acts, requests = self._logits(vectors)
        return [
            (self._acts[act], [name for name, logit in zip(self._requests, row, strict=True) if logit > 0])
            for act, row in zip(acts.argmax(1).tolist(), requests.tolist(), strict=True)
        ]

    def _logits(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.layer(vectors).float()
        return logits[:, : len(self._acts)], logits[:, len(self._acts) :] - 2
