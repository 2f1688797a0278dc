"""A causal language model that continues prompts: its loss, and greedy writing."""

from collections.abc import Sequence
from inspect import signature

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import DynamicCache, PreTrainedModel, PreTrainedTokenizerBase

from modeling.learn.dialogs.base import stacked
from modeling.learn.dialogs.flattening import STATE_ENDS

_MOST_WRITTEN, _AT_ONCE = 56, 48


class Writer(nn.Module):
    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__()
        self.model, self._tokenizer = model, tokenizer
        self.width = int(model.config.hidden_size)
        self._longest_prompt = getattr(model.config, "max_position_embeddings", 1024) * 5 // 8

    def loss(self, pairs: Sequence[tuple[str, str]], prefixes: Tensor | None = None) -> Tensor:
        """Of each prompt's continuation. `prefixes` (pairs, tokens, width) go before the prompts."""
        head, states, truths = self.model.get_output_embeddings(), [], []
        # One at a time: they are long, and padding would cost more than batching saves on a CPU.
        for place, (prompt, target) in enumerate(pairs):
            truth = self._ids(target)[: 3 * _MOST_WRITTEN]
            start = self._embedded(prompt, None if prefixes is None else prefixes[place])
            whole = torch.cat([start, self.model.get_input_embeddings()(truth[:-1])])
            states.append(self.model.base_model(inputs_embeds=whole[None], use_cache=False)[0][0, len(start) - 1 :])
            truths.append(truth)
        return cross_entropy(head(torch.cat(states)).float(), torch.cat(truths))

    def write(self, prompts: Sequence[str], prefixes: Tensor | None = None) -> list[str]:
        """Each up to its first line's end."""
        order, written = sorted(range(len(prompts)), key=lambda place: len(prompts[place])), dict[int, str]()
        for start in range(0, len(order), _AT_ONCE):
            some = order[start : start + _AT_ONCE]
            starts = [self._embedded(prompts[at], None if prefixes is None else prefixes[at]) for at in some]
            written |= dict(zip(some, self._continue(starts), strict=True))
        return [written[place] for place in range(len(prompts))]

    def _continue(self, starts: list[Tensor]) -> list[str]:
        # Padded on the left, so that all end together.
        fed, mask = (one.flip(1) for one in stacked([one.flip(0) for one in starts], self.model.device))
        head, cache = self.model.get_output_embeddings(), DynamicCache(config=self.model.config)
        open_rows, written = list(range(len(starts))), dict[int, list[int]]()
        # transformers is renaming it.
        named = "cache" if "cache" in signature(self.model.base_model.forward).parameters else "past_key_values"
        for _ in range(_MOST_WRITTEN):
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
        return token == self._tokenizer.eos_token_id or STATE_ENDS in self._tokenizer.decode([token])

    def _ids(self, text: str) -> Tensor:
        return torch.tensor(self._tokenizer(text, add_special_tokens=False)["input_ids"], device=self.model.device)

    def _embedded(self, prompt: str, prefix: Tensor | None) -> Tensor:
        words = self.model.get_input_embeddings()(self._ids(prompt)[-self._longest_prompt :])
        return words if prefix is None else torch.cat([prefix.to(words.dtype), words])
