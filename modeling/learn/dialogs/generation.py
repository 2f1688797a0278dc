"""A language model's prompts and targets as text, the parsing of its output, and greedy decoding."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import DynamicCache, PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.dialogs.base_model import in_batches, pad_and_stack
from modeling.learn.dialogs.examples import APPEARANCE_FIELDS, TurnContext
from modeling.learn.dialogs.scenes import Product
from modeling.learn.dialogs.state_metrics import State

_STATE_STARTS, _STATE_ENDS = "\nState:", "\n"
_REPLY_STARTS = "Assistant:"
_TURNS_OF_CONTEXT = 2
_STATE = re.compile(r" ?(\S+) \[(.*)\] \(([^()]*)\) <([\d, ]*)>")
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_LABELS = re.compile(r"\b[A-Z_]{2,}:[A-Z_]+\b|\[[^\]]*(\]|$)|<[^>]*(>|$)|\( *\)|\b\w+ = [^;\s]+|(Object )?ID:? ?\d+")
_MAX_NEW_TOKENS, _AT_ONCE = 56, 48
_MAX_PADDING_ON_CPU = 32


def state_text(state: State) -> str:
    slots = "; ".join(f"{name} = {_value_as_text(value)}" for name, value in state.slots.items())
    return f" {state.act} [{slots}] ({', '.join(state.request_slots)}) <{_ids(state.objects)}>"


def parse_state(text: str) -> State:
    """Parse a generated state. Text that cannot be read is no prediction, which counts as wrong."""
    if not (found := _STATE.fullmatch(text.partition(_STATE_ENDS)[0].rstrip())):
        return State()
    act, slots, requests, objects = found.groups()
    pairs = [part.partition(" = ") for part in slots.split("; ") if part]
    if not all(equals for _, equals, _ in pairs):
        return State()
    ids = list(dict.fromkeys(int(one) for one in re.findall(r"\d{1,9}", objects)))
    return State(act, {name: _parse_value(value) for name, _, value in pairs}, re.findall(r"[^, ]+", requests), ids)


def state_prompt(turn: TurnContext) -> str:
    lines = []
    for past in turn.history[-_TURNS_OF_CONTEXT:]:
        objects = f" <{_ids(past.objects)}>" if past.objects else ""
        lines.append(f"{past.speaker.capitalize()}: {_one_line(past.text)}{objects}")
    return "\n".join([*lines, f"User: {_one_line(turn.text)}"]) + _STATE_STARTS


def state_then_reply_text(state: State) -> str:
    return state_text(state) + _STATE_ENDS + _REPLY_STARTS


def objects_text(turn: TurnContext, products: Mapping[int, Product], most: int) -> str:
    """Describe the objects just spoken of and the largest in view, from left to right."""
    boxes = turn.in_view
    spoken = [name for past in turn.history[-_TURNS_OF_CONTEXT:] for name in past.objects]
    areas = {name: width * height for name, (_, _, width, height) in boxes.items()}
    chosen = list(dict.fromkeys([*spoken, *sorted(boxes, key=lambda name: -areas[name])]))[:most]

    def described(name: int) -> str:
        type_, color, pattern = (products.get(name, {}).get(look) for look in APPEARANCE_FIELDS)
        return " ".join(str(part) for part in (str(name), color, pattern != "plain" and pattern, type_) if part)

    lefts = {name: left for name, (left, *_) in boxes.items()}
    # Those out of view come last.
    return "In view: " + "; ".join(map(described, sorted(chosen, key=lambda name: lefts.get(name, 2))))


def reply_text(text: str) -> str:
    return f" {_one_line(text)}{_STATE_ENDS}"


def plain_reply(text: str) -> str:
    """Return a generated response without ids and labels, since it is for a person."""
    return _one_line(_LABELS.sub("", text.partition(_STATE_ENDS)[0]))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _ids(objects: Any) -> str:
    return ", ".join(map(str, objects))


def _value_as_text(value: Any) -> str:
    return _one_line(value) if isinstance(value, str) else json.dumps(value)


def _parse_value(text: str) -> Any:
    if text[:1] in "[{" or _NUMBER.fullmatch(text):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_constant=str, parse_float=_finite)
    return text


def _finite(text: str) -> float | str:
    return float(text) if _NUMBER.fullmatch(text) else text


class TextGenerator(nn.Module):
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__()
        self.model, self._tokenizer = model, tokenizer
        self.width = int(model.config.hidden_size)
        self._longest_prompt = getattr(model.config, "max_position_embeddings", 1024) * 5 // 8

    def loss(self, pairs: Sequence[tuple[str, str]], prefixes: Tensor | None = None) -> Tensor:
        """Return the loss on each prompt's continuation. `prefixes` (pairs, tokens, width) go before the prompts."""
        rows, truths = [], []
        for place, (prompt, target) in enumerate(pairs):
            truth = self._ids(target)[: 3 * _MAX_NEW_TOKENS]
            start = self._embedded(prompt, None if prefixes is None else prefixes[place])
            rows.append(torch.cat([start, self.model.get_input_embeddings()(truth[:-1])]))
            truths.append(truth)
        states: dict[int, Tensor] = {}
        for group in self._groups(list(map(len, rows))):
            # Rows are padded on the right, so each token keeps the position that it would have alone.
            fed, mask = pad_and_stack([rows[at] for at in group], self.model.device)
            output = self.model.base_model(inputs_embeds=fed, attention_mask=mask, use_cache=False)
            states |= zip(group, output[0], strict=True)
        # The output layer is as wide as the vocabulary, so it reads only the states that predict a target.
        predicting = [states[at][len(row) - len(truths[at]) : len(row)] for at, row in enumerate(rows)]
        return cross_entropy(self.model.get_output_embeddings()(torch.cat(predicting)).float(), torch.cat(truths))

    def write(self, prompts: Sequence[str], prefixes: Tensor | None = None) -> list[str]:
        order, written = sorted(range(len(prompts)), key=lambda place: len(prompts[place])), dict[int, str]()
        for some in in_batches(order, _AT_ONCE):
            starts = [self._embedded(prompts[at], None if prefixes is None else prefixes[at]) for at in some]
            written |= dict(zip(some, self._continue(starts), strict=True))
        return [written[place] for place in range(len(prompts))]

    def _groups(self, lengths: list[int]) -> list[list[int]]:
        """Return the rows of each pass. A GPU takes all at once, but on a CPU long padding costs more than a pass."""
        most_padding = _MAX_PADDING_ON_CPU if self.model.device.type == "cpu" else max(lengths)
        groups: list[list[int]] = []
        for at in sorted(range(len(lengths)), key=lengths.__getitem__):
            if not groups or lengths[at] - lengths[groups[-1][0]] > most_padding:
                groups.append([])
            groups[-1].append(at)
        return groups

    def _continue(self, starts: list[Tensor]) -> list[str]:
        # Prompts are padded on the left, so that all end together.
        fed, mask = (one.flip(1) for one in pad_and_stack([one.flip(0) for one in starts], self.model.device))
        head, cache = self.model.get_output_embeddings(), DynamicCache(config=self.model.config)
        open_rows, written = list(range(len(starts))), dict[int, list[int]]()
        # The cache's argument has either name, depending on the version of transformers.
        named = "cache" if "cache" in signature(self.model.base_model.forward).parameters else "past_key_values"
        for _ in range(_MAX_NEW_TOKENS):
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -fed.shape[1] :]
            output = self.model.base_model(
                inputs_embeds=fed, attention_mask=mask, position_ids=positions, use_cache=True, **{named: cache}
            )
            chosen = head(output[0][:, -1]).argmax(1)
            for row, token in zip(open_rows, chosen.tolist(), strict=True):
                written[row] = [*written.get(row, ()), token]
            going = [at for at, token in enumerate(chosen.tolist()) if not self._ends(token)]
            if not going:
                break
            if len(going) < len(open_rows):
                cache.batch_select_indices(torch.tensor(going, device=chosen.device))
            open_rows, fed = [open_rows[at] for at in going], self.model.get_input_embeddings()(chosen[going, None])
            mask = nn.functional.pad(mask[going], (0, 1), value=True)
        return [str(self._tokenizer.decode(written[row], skip_special_tokens=True)) for row in range(len(starts))]

    def _ends(self, token: int) -> bool:
        return token == self._tokenizer.eos_token_id or _STATE_ENDS in self._tokenizer.decode([token])

    def _ids(self, text: str) -> Tensor:
        return torch.tensor(self._tokenizer(text, add_special_tokens=False)["input_ids"], device=self.model.device)

    def _embedded(self, prompt: str, prefix: Tensor | None) -> Tensor:
        words = self.model.get_input_embeddings()(self._ids(prompt)[-self._longest_prompt :])
        return words if prefix is None else torch.cat([prefix.to(words.dtype), words])
