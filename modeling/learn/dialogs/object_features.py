"""The features by which the recipe `fast` scores each candidate object.

No feature names an object or a product, so new ones work alike.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from modeling.learn.dialogs.examples import TurnContext
from modeling.learn.dialogs.phrases import (
    Appearance,
    ObjectPhrase,
    contains_any,
    content_words,
    phrases_in,
    stemmed_words,
)
from modeling.learn.dialogs.scenes import Product

FeatureRows = NDArray[np.float32]  # a row for each candidate

# The number of columns in each group of features.
_FIT, _HISTORY, _VISIBILITY, _PLACE, _ECHOES = 13, 15, 10, 8, 6
OBJECT_FEATURES = 3 * _FIT + _HISTORY + _VISIBILITY + _PLACE + _ECHOES
_STOP_WORDS = {"the", "a", "on", "in", "of", "and", "to", "is", "that", "or", ",", ".", "?", "you", "it", "at", "for"}


class CandidateObjects:
    def __init__(self, turn: TurnContext, products: Mapping[int, Product]) -> None:
        self._turn, self._names = turn, turn.candidates
        self._products = [products.get(name, {}) for name in self._names]
        self._appearances = list(map(Appearance.of, self._products))
        self._is_visible = np.array([name in turn.in_view for name in self._names])
        offered = {name for past in turn.history for name in past.objects}
        self._was_offered = np.array([name in offered for name in self._names])
        self._boxes = np.array([turn.in_view.get(name, (0.5, 0.5, 0, 0)) for name in self._names], dtype=np.float32)

    def features(self) -> FeatureRows:
        if not self._names:
            return np.zeros((0, OBJECT_FEATURES), np.float32)
        before = [next((past.text for past in self._turn.earlier(speaker)), "") for speaker in ("user", "assistant")]
        own, *others = (self._phrases(text) for text in (self._turn.text, *before))
        parts = [
            *map(self._fit, (own, *others)),
            self._history(),
            self._visibility(),
            self._place(own),
            self._echoes(own),
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _phrases(self, text: str) -> list[ObjectPhrase]:
        return phrases_in(text, set(self._appearances))

    def _fits(self, phrase: ObjectPhrase) -> FeatureRows:
        fits = {appearance: phrase.fit(appearance) for appearance in set(self._appearances)}
        return np.array([fits[appearance] for appearance in self._appearances], dtype=np.float32)

    def _best(self, scores: FeatureRows, among: NDArray[np.bool_] | bool = True) -> NDArray[np.bool_]:
        return (scores >= np.where(among, scores, 0).max()) & among & (scores > 0)

    def _fit(self, phrases: Sequence[ObjectPhrase]) -> FeatureRows:
        """Return how well each candidate fits its best phrase, and whether others fit that phrase as well."""
        found, ranks = np.zeros((len(self._names), _FIT), np.float32), np.full(len(self._names), -np.inf)
        for fits in (self._fits(phrase) for phrase in phrases if not phrase.anchors):
            best = [self._best(fits[:, 0], among) for among in (True, self._is_visible, self._was_offered)]
            _, best_visible, best_offered = best
            rows = np.column_stack([fits, *(one / max(one.sum(), 1) for one in best), best_visible, best_offered])
            rank = fits[:, 0] + sum(best) - 9 * (not fits.any())
            found, ranks = np.where((rank > ranks)[:, None], rows, found), np.maximum(rank, ranks)
        return found

    def _history(self) -> FeatureRows:
        spoken = self._turn.earlier("assistant")
        lists = [past for past in spoken if past.objects]
        rows = []
        for name in self._names:
            if not (ages := [age for age, past in enumerate(lists) if name in past.objects]):
                rows.append([0.0] * _HISTORY)
                continue
            latest = list(dict.fromkeys(lists[ages[0]].objects))
            bought = [
                age for age in ages if contains_any(stemmed_words(lists[age].text), "cart", "add", "added", "basket")
            ]
            rows.append(
                [
                    *(1, name in spoken[0].objects, *(age in ages for age in range(3)), 1 / (1 + ages[0])),
                    *(math.log(len(ages)), ages[-1] == len(lists) - 1, 1 / len(latest), bool(bought), 0 in bought),
                    *(*(latest.index(name) == place for place in range(3)), name == latest[-1]),
                ]
            )
        return np.array(rows, dtype=np.float32)

    def _visibility(self) -> FeatureRows:
        turn, seen = self._turn, defaultdict(list)
        for age, moment in enumerate(reversed(turn.moments)):
            for name in turn.scene.boxes[moment]:
                seen[name].append(age)
        times = [
            [
                bool(ages),
                len(ages) / len(turn.moments),
                1 / (1 + ages[0]) if ages else 0,
                len(turn.moments) - 1 in ages,
            ]
            for ages in (seen[name] for name in self._names)
        ]
        xs, ys = self._centres().T
        size = np.sqrt(self._boxes[:, 2] * self._boxes[:, 3])
        return np.column_stack(
            [times, self._is_visible, 2 * xs - 1, 2 * ys - 1, abs(2 * xs - 1), 5 * size, size == size.max()]
        )

    def _centres(self) -> FeatureRows:
        return (self._boxes[:, :2] + self._boxes[:, 2:] / 2).astype(np.float32)

    def _place(self, phrases: Sequence[ObjectPhrase]) -> FeatureRows:
        """Return whether each lies where its phrase says: in the picture, among its likes, or by an anchor."""
        found, centres = np.zeros((len(self._names), _PLACE), np.float32), 2 * self._centres() - 1
        for phrase, following in zip(phrases, [*phrases[1:], None], strict=False):
            likes = self._best(self._fits(phrase)[:, 0], self._is_visible)
            if phrase.anchors or not likes.any():
                found[likes, 0] = 1
                continue
            if following and following.anchors:
                holds = self._related(following.anchors, self._best(self._fits(following)[:, 0], self._is_visible))
                found[likes, 1], found[likes, 2] = holds[likes], ~holds[likes] & holds[likes].any()
                continue
            near = [*phrase.before[-1:], *phrase.after[:8]]
            sides = (
                contains_any(near, "right", "rightmost") - contains_any(near, "left", "leftmost"),
                contains_any(near, "bottom", "lower", "front", "closest", "floor")
                - contains_any(near, "top", "upper", "back", "wall"),
            )
            for axis, side in enumerate(sides):
                leaning = side * centres[likes, axis]
                found[likes, 3 + 2 * axis] = leaning
                found[likes, 4 + 2 * axis] = np.where(leaning == leaning.max(), 1, -1) * abs(side) * (likes.sum() > 1)
            if contains_any(near, "middle", "center", "centre"):
                found[likes, 7] = 1 - 2 * abs(centres[likes, 0])
        return found

    def _related(self, relation: str, anchors: NDArray[np.bool_]) -> NDArray[np.bool_]:
        gaps = self._centres()[:, None] - self._centres()[None, anchors]  # (candidates, anchors, 2)
        reach = (self._boxes[:, None, 2:] + self._boxes[None, anchors, 2:]) / 2
        if relation == "near":
            return np.asarray(np.any((abs(gaps) < 2 * reach).all(2) & gaps.any(2), axis=1))
        axis, sign = {"left": (0, -1), "right": (0, 1), "above": (1, -1), "below": (1, 1)}[relation]
        return np.asarray(((sign * gaps[..., axis] > 0) & (abs(gaps) < reach)[..., 1 - axis]).any(1))

    def _echoes(self, phrases: Sequence[ObjectPhrase]) -> FeatureRows:
        """Return whether the user names each one's brand or price, or repeats the assistant's words for it."""
        words, echoes = set(stemmed_words(self._turn.text)), defaultdict[int, list[float]](lambda: [0, 0, 0, 0])
        ours = [_all_words(phrase) for phrase in phrases]
        for past in reversed([one for one in self._turn.earlier("assistant") if one.objects][:4]):
            theirs = [phrase for phrase in self._phrases(past.text) if not phrase.anchors]
            for name, phrase in zip(past.objects, _aligned(theirs, len(past.objects)), strict=False):
                told = _all_words(phrase)
                best = max((len(told & one) / len(told | one) for one in ours), default=0)
                tail = set(phrase.after[:8]) - _STOP_WORDS
                same = any(phrase.color and phrase.color == one.color for one in phrases)
                echoes[name] = [best, min(len(tail & words), 3) / 2, same, bool(phrase.type & words)]
        named = [[content_words(product.get(name)) for name in ("brand", "price")] for product in self._products]
        return np.column_stack(
            [[[bool(one) and one <= words for one in row] for row in named], [echoes[n] for n in self._names]]
        )


def _aligned(phrases: Sequence[ObjectPhrase], count: int) -> Sequence[ObjectPhrase]:
    """Return a phrase for each object, as an assistant names them in order, or none if the counts differ."""
    colored = [phrase for phrase in phrases if phrase.color]
    if len(phrases) == count:
        return phrases
    return colored if len(colored) == count else ()


def _all_words(phrase: ObjectPhrase) -> set[str]:
    return {*phrase.type, *phrase.color, *phrase.pattern, *phrase.after[:8]} - _STOP_WORDS
