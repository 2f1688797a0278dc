"""The values that each slot could take in a turn, and their features for the recipe `fast`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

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
    """A turn's options, with a row for each slot and value."""

    values: list[tuple[str, Any]]
    texts: list[tuple[str, str]]
    slots: list[int]
    # Its place among the values known from training, or -1.
    known: list[int]
    features: NDArray[np.float32]
    # Pairs of a row and the place of a candidate object that has this value.
    held_by: list[tuple[int, int]]


def slot_options(turn: TurnContext, known: Mapping[str, Sequence[Any]], products: Mapping[int, Product]) -> SlotOptions:
    """Return the values known from training, those of the objects at hand, and products and numbers said."""
    is_user = turn.speaker == "user"
    earlier = [past.text for past in turn.earlier("user")[:_EARLIER_TURNS]] if is_user else []
    offered = next((past.text for past in turn.earlier("assistant")), "") if is_user else ""
    spoken = {name for past in turn.history for name in past.objects}
    at_hand = [
        (at, products.get(name, {}))
        for at, name in enumerate(turn.candidates)
        if is_user and (name in turn.in_view or name in spoken)
    ]
    options, features, first = SlotOptions([], [], [], [], np.zeros(0, np.float32), []), [], 0
    words = set(stemmed_words(turn.text))
    for slot, (name, values) in enumerate(known.items()):
        field, own = _FIELDS.get(name, name), {_key(value): value for value in values}
        places = {_key(value): place for place, value in enumerate(values, first)}
        held = [(at, product[field]) for at, product in at_hand if product.get(field) is not None]
        listed = {
            _key(one[field]): one[field] for one in products.values() if is_user and isinstance(one.get(field), str)
        }
        said = [value for value in listed.values() if content_words(value) <= words]
        if any(isinstance(value, int | float) for value in values):
            said += [float(one) if "." in one else int(one) for one in _NUMBER.findall(turn.text)]
        own = own | {key: value for value in [*said, *(value for _, value in held)] if (key := _key(value)) not in own}
        rows = {key: len(options.values) + place for place, key in enumerate(own)}
        options.held_by.extend((rows[_key(value)], at) for at, value in held)
        options.values.extend((name, value) for value in own.values())
        options.texts.extend((name, value_text(value)) for value in own.values())
        options.slots.extend([slot] * len(own))
        options.known.extend(places.get(key, -1) for key in own)
        texts = [" ".join(map(str, value)) if isinstance(value, list) else str(value) for value in own.values()]
        features.append(_value_features(texts, turn.text, offered, earlier, [key in places for key in own]))
        first += len(values)
    table = np.concatenate([np.zeros((0, SLOT_FEATURES)), *features], dtype=np.float32)
    return SlotOptions(options.values, options.texts, options.slots, options.known, table, options.held_by)


def _key(value: Any) -> str:
    """Return a key under which the 3 of a text equals the value 3.0."""
    if isinstance(value, int | float):
        return str(float(value))
    return value if isinstance(value, str) else value_text(value)


class _Match(NamedTuple):
    share_of_words: float = 0
    is_whole: bool = False
    is_in_order: bool = False
    is_price: bool = False
    # How far through the text it ends, if it is whole.
    place: float = 0


def _value_features(
    values: Sequence[str], text: str, offered: str, earlier: Sequence[str], is_known: Sequence[bool]
) -> NDArray[np.float32]:
    matches = np.array([_match_in_text(value, text) for value in values], dtype=np.float32)
    _, is_whole, _, _, place = matches.T
    # Two empty texts stand in for the user's last two turns, where there are none.
    in_offer, *in_earlier = (
        [_match_in_text(value, other).is_whole for value in values] for other in (offered, *earlier, "", "")
    )
    size = np.array([len(content_words(value)) for value in values])
    longest = is_whole * (size >= (size * is_whole).max())
    columns = [
        matches,
        longest,
        longest / max(longest.sum(), 1),
        (place == place.max()) * is_whole,
        in_offer,
        *in_earlier[:2],
        next((row for row in in_earlier if any(row)), in_earlier[-1]),
        is_known,
        np.full(len(values), is_whole.any()),
    ]
    return np.column_stack(columns).astype(np.float32)


@lru_cache(maxsize=1 << 18)
def _match_in_text(value: str, text: str) -> _Match:
    wanted, words = content_words(value), stemmed_words(text)
    if not (shared := wanted.intersection(words)):
        return _Match()
    ordered = [word for word in stemmed_words(value) if word in wanted]
    kept = [word for word in words if word not in (",", "and")]
    in_order = any(kept[at : at + len(ordered)] == ordered for at in range(len(kept)))
    place = max(at for at, word in enumerate(words) if word in shared) / len(words)
    is_whole = shared == wanted
    return _Match(len(shared) / len(wanted), is_whole, in_order, f"${ordered[0]}" in text, place if is_whole else 0)
