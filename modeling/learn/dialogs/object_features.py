"""What speaks for each object being meant. No feature names an object or a product, so new ones work alike."""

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

_FIT, _HISTORY, _SIGHT, _PLACE, _OTHERS = 13, 15, 10, 8, 6
OBJECT_FEATURES = 3 * _FIT + _HISTORY + _SIGHT + _PLACE + _OTHERS
_STOP_WORDS = {"the", "a", "on", "in", "of", "and", "to", "is", "that", "or", ",", ".", "?", "you", "it", "at", "for"}


class CandidateObjects:
    def __init__(self, cue: TurnContext, products: Mapping[int, Product]) -> None:
        self._cue, self._names = cue, cue.candidates
        self._products = [products.get(name, {}) for name in self._names]
        self._looks = list(map(Appearance.of, self._products))
        self._is_visible = np.array([name in cue.in_view for name in self._names])
        offered = {name for said in cue.history for name in said.objects}
        self._was_offered = np.array([name in offered for name in self._names])
        self._boxes = np.array([cue.in_view.get(name, (0.5, 0.5, 0, 0)) for name in self._names], dtype=np.float32)

    def features(self) -> FeatureRows:
        if not self._names:
            return np.zeros((0, OBJECT_FEATURES), np.float32)
        before = [next((said.text for said in self._cue.earlier(speaker)), "") for speaker in ("user", "assistant")]
        own, *others = (self._phrases(text) for text in (self._cue.text, *before))
        parts = [*map(self._fit, (own, *others)), self._history(), self._sight(), self._place(own), self._others(own)]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _phrases(self, text: str) -> list[ObjectPhrase]:
        return phrases_in(text, set(self._looks))

    def _fits(self, phrase: ObjectPhrase) -> FeatureRows:
        fits = {look: phrase.fit(look) for look in set(self._looks)}
        return np.array([fits[look] for look in self._looks], dtype=np.float32)

    def _best(self, scores: FeatureRows, among: NDArray[np.bool_] | bool = True) -> NDArray[np.bool_]:
        return (scores >= np.where(among, scores, 0).max()) & among & (scores > 0)

    def _fit(self, phrases: Sequence[ObjectPhrase]) -> FeatureRows:
        """With the phrase that suits each candidate best, and whether others suit that phrase as well."""
        found, ranks = np.zeros((len(self._names), _FIT), np.float32), np.full(len(self._names), -np.inf)
        for fits in (self._fits(phrase) for phrase in phrases if not phrase.anchors):
            best = [self._best(fits[:, 0], among) for among in (True, self._is_visible, self._was_offered)]
            rows = np.column_stack([fits, *(one / max(one.sum(), 1) for one in best), best[1], best[2]])
            rank = fits[:, 0] + sum(best) - 9 * (not fits.any())
            found, ranks = np.where((rank > ranks)[:, None], rows, found), np.maximum(rank, ranks)
        return found

    def _history(self) -> FeatureRows:
        spoken = self._cue.earlier("assistant")
        lists = [said for said in spoken if said.objects]
        rows = []
        for name in self._names:
            if not (ages := [age for age, said in enumerate(lists) if name in said.objects]):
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

    def _sight(self) -> FeatureRows:
        cue, seen = self._cue, defaultdict(list)
        for age, moment in enumerate(reversed(cue.moments)):
            for name in cue.scene.boxes[moment]:
                seen[name].append(age)
        times = [
            [bool(ages), len(ages) / len(cue.moments), 1 / (1 + ages[0]) if ages else 0, len(cue.moments) - 1 in ages]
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
        """Whether it lies where its phrase says: in the picture, among its likes, and from an anchor."""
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

    def _others(self, phrases: Sequence[ObjectPhrase]) -> FeatureRows:
        """Its brand or price is named, or the user repeats the words in which the assistant spoke of it."""
        words, echoes = set(stemmed_words(self._cue.text)), defaultdict[int, list[float]](lambda: [0, 0, 0, 0])
        ours = [_all_words(phrase) for phrase in phrases]
        for said in reversed([one for one in self._cue.earlier("assistant") if one.objects][:4]):
            theirs = [phrase for phrase in self._phrases(said.text) if not phrase.anchors]
            for name, phrase in zip(said.objects, _aligned(theirs, len(said.objects)), strict=False):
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
    """An assistant speaks of its objects in their order. If the counts differ, there is no telling which is which."""
    colored = [phrase for phrase in phrases if phrase.color]
    return phrases if len(phrases) == count else colored if len(colored) == count else ()


def _all_words(phrase: ObjectPhrase) -> set[str]:
    return {*phrase.type, *phrase.color, *phrase.pattern, *phrase.after[:8]} - _STOP_WORDS
