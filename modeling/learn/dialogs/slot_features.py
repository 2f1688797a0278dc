"""The values that each slot could take in a turn, tagged with where they are said. No torch here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modeling.learn.dialogs.examples import TurnContext
from modeling.learn.dialogs.phrases import content_words, stemmed_words
from modeling.learn.dialogs.scenes import Product
from modeling.learn.dialogs.state_metrics import value_text

SLOT_FEATURES = 14
_FIELDS = {"customerReview": "rating", "customerRating": "rating"}
_NUMBER = re.compile(r"(?<![\d.])\d{1,9}(?:\.\d{1,9})?(?!\d)")
_EARLIER_TURNS = 6


@dataclass(frozen=True)
class SlotOptions:
    """A row for each slot and value."""

    values: list[tuple[str, Any]]
    texts: list[tuple[str, str]]
    slots: list[int]
    # Its place among the values known from training, or -1.
    known: list[int]
    features: NDArray[np.float32]
    # Pairs of a row and the place of a candidate object that has this value.
    held_by: list[tuple[int, int]]


def slot_options(cue: TurnContext, known: Mapping[str, Sequence[Any]], products: Mapping[int, Product]) -> SlotOptions:
    """Beside the known values: those of the objects at hand, the catalogue's that are said, and numbers."""
    is_user = cue.speaker == "user"
    earlier = [said.text for said in cue.earlier("user")[:_EARLIER_TURNS]] if is_user else []
    offered = next((said.text for said in cue.earlier("assistant")), "") if is_user else ""
    spoken = {name for said in cue.history for name in said.objects}
    at_hand = [
        (at, products.get(name, {}))
        for at, name in enumerate(cue.candidates)
        if is_user and (name in cue.in_view or name in spoken)
    ]
    options, features, first = SlotOptions([], [], [], [], np.zeros(0, np.float32), []), [], 0
    words = set(stemmed_words(cue.text))
    for slot, (name, values) in enumerate(known.items()):
        field, own = _FIELDS.get(name, name), {_key(value): value for value in values}
        places = {_key(value): place for place, value in enumerate(values, first)}
        held = [(at, product[field]) for at, product in at_hand if product.get(field) is not None]
        listed = {
            _key(one[field]): one[field] for one in products.values() if is_user and isinstance(one.get(field), str)
        }
        said = [value for value in listed.values() if content_words(value) <= words]
        if any(isinstance(value, int | float) for value in values):
            said += [float(one) if "." in one else int(one) for one in _NUMBER.findall(cue.text)]
        own = own | {key: value for value in [*said, *(value for _, value in held)] if (key := _key(value)) not in own}
        rows = {key: len(options.values) + place for place, key in enumerate(own)}
        options.held_by.extend((rows[_key(value)], at) for at, value in held)
        options.values.extend((name, value) for value in own.values())
        options.texts.extend((name, value_text(value)) for value in own.values())
        options.slots.extend([slot] * len(own))
        options.known.extend(places.get(key, -1) for key in own)
        features.append(
            _value_features(
                [" ".join(map(str, one)) if isinstance(one, list) else str(one) for one in own.values()],
                cue.text,
                offered,
                earlier,
                [key in places for key in own],
            )
        )
        first += len(values)
    table = np.concatenate([np.zeros((0, SLOT_FEATURES)), *features], dtype=np.float32)
    return SlotOptions(options.values, options.texts, options.slots, options.known, table, options.held_by)


def _key(value: Any) -> str:
    """3 in a text is the value 3.0."""
    return (
        str(float(value)) if isinstance(value, int | float) else value if isinstance(value, str) else value_text(value)
    )


def _value_features(
    values: Sequence[str], text: str, offered: str, earlier: Sequence[str], is_known: Sequence[bool]
) -> NDArray[np.float32]:
    now, before = (
        np.array([_match_in_text(value, text) for value in values], dtype=np.float32),
        [[_match_in_text(value, one)[1] for value in values] for one in (offered, *earlier, "", "")],
    )
    size = np.array([len(content_words(value)) for value in values])
    longest = now[:, 1] * (size >= (size * now[:, 1]).max())
    latest = next((row for row in before[1:] if any(row)), before[-1])
    last_said = (now[:, 4] == now[:, 4].max()) * now[:, 1]
    columns = [
        now,
        longest,
        longest / max(longest.sum(), 1),
        last_said,
        *before[:3],
        latest,
        is_known,
        np.full(len(values), now[:, 1].any()),
    ]
    return np.column_stack(columns).astype(np.float32)


@lru_cache(maxsize=1 << 18)
def _match_in_text(value: str, text: str) -> tuple[float, bool, bool, bool, float]:
    """The share of its words that are said, whether all are, whether in their order, whether as a price, and where."""
    wanted, words = content_words(value), stemmed_words(text)
    if not (shared := wanted.intersection(words)):
        return 0, False, False, False, 0
    ordered, kept = (
        [one for one in stemmed_words(value) if one in wanted],
        [one for one in words if one not in (",", "and")],
    )
    in_order = any(kept[at : at + len(ordered)] == ordered for at in range(len(kept)))
    place = max(at for at, word in enumerate(words) if word in shared) / len(words)
    return len(shared) / len(wanted), shared == wanted, in_order, f"${ordered[0]}" in text, place * (shared == wanted)
