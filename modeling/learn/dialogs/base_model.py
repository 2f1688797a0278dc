"""What the models of dialogs share: pretrained parts, the interface of the four tasks, and a turn encoder."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.dialogs.evaluation import Predictions
from modeling.learn.dialogs.examples import Example, LabelledDialog, LabelSet, TurnContext, examples_in
from modeling.learn.dialogs.scenes import DialogScene
from modeling.learn.dialogs.state_metrics import State
from modeling.learn.errors import RunError
from modeling.learn.image_features import FrozenImageEncoder, OnProgress
from modeling.learn.pretrained import (
    load_image_encoder,
    load_text_encoder,
    load_tokenizer,
    load_weights,
    untrained_model,
)
from modeling.learn.run_files import LABELS, SETTINGS, WEIGHTS
from modeling.learn.settings import DialogSettings
from modeling.learn.weights_file import save_weights

TEXT, PIXELS, CATALOGUE, BOXES, POSES = "text", "pixels", "catalogue attributes", "true boxes", "poses"

Item = TypeVar("Item")
_TURNS_OF_CONTEXT, _GROUP = 2, 8


class PretrainedParts:
    """Loads pretrained models by name, or untrained from a saved model's folder, to receive its weights."""

    def __init__(self, settings: DialogSettings, saved: Path | None = None) -> None:
        self._settings, self._saved, self._loaded = settings, saved, dict[str, Sequence[Any]]()

    def encoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("encoder", AutoModel, load_text_encoder)

    def decoder(self) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        return self._text("decoder", AutoModelForCausalLM, _load_decoder)

    def image_encoder(self) -> FrozenImageEncoder:
        model = (
            untrained_model(self._saved / "eyes") if self._saved else load_image_encoder(self._settings.image_encoder)
        )
        self._loaded["eyes"] = [model.config]
        return FrozenImageEncoder(model)

    def save(self, folder: Path) -> None:
        for name, pieces in self._loaded.items():
            for piece in pieces:
                piece.save_pretrained(folder / name)

    def _text(
        self, name: str, kind: Any, load: Callable[[str], Any]
    ) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
        if self._saved:
            tokenizer = AutoTokenizer.from_pretrained(self._saved / name, trust_remote_code=False)
            return untrained_model(self._saved / name, kind), tokenizer
        model, tokenizer = load(getattr(self._settings, name))
        model.get_input_embeddings().requires_grad_(False)
        self._loaded[name] = [model.config, tokenizer]
        return model, tokenizer


def _load_decoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    model, tokenizer = load_weights(name, AutoModelForCausalLM), load_tokenizer(name)
    if tokenizer.eos_token_id is None:
        raise RunError(f"{name} is not a model that writes text. Choose one like GPT-2.")
    return model, tokenizer


class DialogModel(nn.Module):
    """A model of dialogs. It predicts from contexts, which hold no label of their own turn.

    Saved weights are keyed by the names of a model's attributes, such as `eyes`, `reader` and `writer`.
    """

    only_objects = False

    def __init__(self, settings: DialogSettings, labels: LabelSet, parts: PretrainedParts) -> None:
        super().__init__()
        self.settings, self.labels, self.parts = settings, labels, parts

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def inputs(self) -> dict[str, list[str]]:
        """Return what the model reads at test time, for each task that it does."""
        raise NotImplementedError

    def prepare_pictures(self, scenes: Sequence[DialogScene], on_progress: OnProgress) -> None:
        """Do the work on pictures that is needed only once."""

    def training_examples(self, train: Sequence[LabelledDialog]) -> Sequence[Any]:
        """Return what the training loop trains on, if anything. Small parts are fitted here first."""
        return ()

    def make_batch(self, examples: Sequence[Any], rng: random.Random) -> Any:
        raise NotImplementedError

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def calibrate(self, validation: Sequence[LabelledDialog]) -> None:
        """Make the choices that must wait until the weights are final."""

    def predict_states(self, turns: Sequence[TurnContext]) -> Sequence[State]:
        """Return each user turn's state. The turns of a dialog come in its order."""
        raise NotImplementedError

    def predict_failures(self, turns: Sequence[TurnContext]) -> Sequence[bool]:
        raise NotImplementedError

    def generate_replies(self, turns: Sequence[TurnContext], states: Sequence[State]) -> Sequence[str]:
        """Return the assistant's replies. This is the one task that is given the user's true state."""
        raise NotImplementedError

    @torch.no_grad()
    def predict(self, dialogs: Sequence[LabelledDialog], with_replies: bool = True) -> Predictions:
        self.eval()
        examples, tasks = examples_in(dialogs), self.inputs()
        tracked = [example.turn for example in examples if example.is_tracked]
        states = dict(zip(tracked, self.predict_states(tracked), strict=True))
        failures, replies = {}, {}
        instructions = [example.turn for example in examples if example.failed is not None]
        if instructions and "failure" in tasks:
            failures = dict(zip(instructions, self.predict_failures(instructions), strict=True))
        true_states = {example.turn: example.state for example in examples if example.reply}
        if true_states and with_replies and "generation" in tasks:
            generated = self.generate_replies(list(true_states), list(true_states.values()))
            replies = dict(zip(true_states, generated, strict=True))
        return Predictions(states, failures, replies, self.only_objects)

    def save(self, folder: Path) -> None:
        save_weights(self, folder / WEIGHTS)
        self.parts.save(folder)
        for name, content in ((SETTINGS, asdict(self.settings)), (LABELS, asdict(self.labels))):
            (folder / name).write_text(json.dumps(content) + "\n", encoding="utf-8")


def in_batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def tracked_examples(dialogs: Sequence[LabelledDialog]) -> list[Example]:
    return [example for example in examples_in(dialogs) if example.is_tracked]


def require_pictures(scenes: Sequence[DialogScene], needed_by: str) -> None:
    if not any(scene.has_pictures for scene in scenes):
        raise RunError(f"{needed_by} needs video or stills, and these dialogs have none.")


def fit_small_module(
    module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, decay: float = 0.01
) -> None:
    """Train a small module on frozen features, then freeze it so that the main loop leaves it alone."""
    optimiser = torch.optim.AdamW(module.requires_grad_(True).parameters(), lr=rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, steps)
    for _ in range(steps):
        loss().backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    module.requires_grad_(False)


def pad_and_stack(rows: Sequence[Tensor], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the rows padded to one length of at least 1, and the mask of what is not padding."""
    longest = max(*map(len, rows), 1)
    padded = torch.stack([torch.cat([row, row.new_zeros(longest - len(row), *row.shape[1:])]) for row in rows])
    mask = torch.arange(longest) < torch.tensor([len(row) for row in rows])[:, None]
    return padded.to(device), mask.to(device)


class TurnEncoder(nn.Module):
    def __init__(self, encoder: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, max_tokens: int) -> None:
        super().__init__()
        self.encoder, self._tokenizer = encoder, tokenizer
        self._max_tokens, self.width = min(max_tokens, tokenizer.model_max_length), int(encoder.config.hidden_size)

    def forward(self, turns: Sequence[TurnContext]) -> tuple[Tensor, Tensor]:
        """Return the states of each turn's own tokens, (turns, tokens, width), and their mask."""
        own = [len(ids) for ids in self._tokenizer([turn.text for turn in turns])["input_ids"]]
        pairs = [self._tokenised(turn) for turn in turns]
        states: dict[int, Tensor] = {}
        # Turns are encoded in small groups of like length, since a whole batch would be mostly padding.
        for some in in_batches(sorted(range(len(turns)), key=lambda at: len(pairs[at]["input_ids"])), _GROUP):
            padded = self._tokenizer.pad([pairs[at] for at in some], return_tensors="pt").to(self.encoder.device)
            states |= dict(zip(some, self.encoder(**padded).last_hidden_state, strict=True))
        rows = [states[at][: min(own[at], len(pairs[at]["input_ids"]))] for at in range(len(turns))]
        return pad_and_stack(rows, self.encoder.device)

    def _tokenised(self, turn: TurnContext) -> dict[str, list[int]]:
        # The latest turn comes first, so that the oldest is cut off. An instruction stands by itself.
        before = reversed(turn.history[-_TURNS_OF_CONTEXT:]) if turn.speaker == "user" else ()
        history = " ".join(f"{past.speaker}: {past.text}" for past in before) or "."
        return dict(self._tokenizer(turn.text, history, truncation=True, max_length=self._max_tokens))


class IntentHeads(nn.Module):
    def __init__(self, labels: LabelSet, width: int) -> None:
        super().__init__()
        self._acts, self._requests = labels.acts, labels.requests
        self.layer = nn.Linear(width, len(labels.acts) + len(labels.requests))

    def loss(self, vectors: Tensor, states: Sequence[State]) -> Tensor:
        """Return the loss, summed over the turns."""
        acts, requests = self._logits(vectors)
        true_acts = torch.tensor([self._acts.index(state.act) for state in states], device=acts.device)
        asked = requests.new_tensor([[name in state.request_slots for name in self._requests] for state in states])
        act_loss = cross_entropy(acts, true_acts, reduction="sum")
        return act_loss + binary_cross_entropy_with_logits(requests, asked, reduction="sum")

    def read(self, vectors: Tensor) -> list[tuple[str, list[str]]]:
        acts, requests = self._logits(vectors)
        return [
            (self._acts[act], [name for name, logit in zip(self._requests, row, strict=True) if logit > 0])
            for act, row in zip(acts.argmax(1).tolist(), requests.tolist(), strict=True)
        ]

    def _logits(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.layer(vectors).float()
        return logits[:, : len(self._acts)], logits[:, len(self._acts) :] - 2
