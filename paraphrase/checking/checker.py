"""Checking a dialog's paraphrases, turn by turn."""

import re
from collections.abc import Iterator, Mapping, Sequence

from formats.text import normalise
from paraphrase.checking.check_descriptions import check_descriptions
from paraphrase.checking.check_directions import check_directions
from paraphrase.checking.check_prices_and_amounts import check_amounts, check_limits
from paraphrase.checking.check_sizes_and_brands import check_brands, check_sizes
from paraphrase.checking.check_swapped_values import check_swaps
from paraphrase.checking.comparison import Comparison, Requirements, TurnFinding
from paraphrase.checking.distance import distance, words_of
from paraphrase.checking.facts import Turn, facts_of, labelled_facts
from paraphrase.checking.parsed_text import ParsedText
from paraphrase.checking.vocabulary import Product, Vocabulary

MIN_DISTANCE = 0.15

_LEFTOVER = re.compile(
    r"\{[^{}]{0,60}\}|[{}]|\[?\boid\b[ :#]*\d*|[<\[]obj\w*[>\]]"
    r"|\b(?:object|obj)(?:[ _]?id\b[ :#]*\d*|[ _]?[:#]? ?\d+\b)"
)
# These are ids only with the number of one of the turn's objects.
_NUMBERED = re.compile(r"(?:#|\b(?:id|item)[ :#]*)(\d{1,9})\b(?![.,]\d)")


class Checker:
    def __init__(
        self,
        turns: Sequence[Turn],
        products: Mapping[int, Product],
        nouns: Mapping[str, str] | None = None,
        english: bool = True,
    ) -> None:
        """Prepare to check one dialog. Unless it is in English, only prices, ratings and sizes are compared."""
        self._turns, self._products, self._english = turns, products, english
        self.vocabulary = Vocabulary(products.values(), nouns)
        for turn in turns:
            for label in labelled_facts(turn):
                self.vocabulary.learn(label.name, label.value)
            for fact in turn.get("facts", ()):
                if fact["name"] in ("type", "color", "pattern", "size", "brand"):
                    self.vocabulary.learn(fact["name"], fact["value"])

    def requirements(self, number: int) -> Requirements:
        turn = self._turns[number]
        named = [*turn["objects"], *(mention["object"] for mention in turn.get("mentions", ()))]
        products = {one: self._products[one] for one in named if one in self._products}
        return Requirements(
            turn["text"], facts_of(turn, self._products, self.vocabulary), products, labelled_facts(turn)
        )

    def check(self, number: int, text: str) -> list[TurnFinding]:
        return self.check_against(self.requirements(number), text)

    def check_against(self, requirements: Requirements, text: str) -> list[TurnFinding]:
        if not words_of(text) and (words_of(requirements.template) or not (text.strip() and requirements.template)):
            return [TurnFinding("empty")]
        numbered = (match for match in _NUMBERED.finditer(normalise(text)) if int(match[1]) in requirements.products)
        ids = (match for match in numbered if match[0] not in normalise(requirements.template))
        if leftover := _LEFTOVER.search(normalise(text)) or next(ids, None):
            return [TurnFinding("leftover", found=leftover[0].strip())]
        case = Comparison(requirements, ParsedText(text, self.vocabulary), self._english)
        found = list(_check_in_any_language(case))
        if self._english:
            found += _check_in_english(case)
        if words_of(text) == words_of(requirements.template):
            # The template cannot be at odds with itself, however oddly it was read.
            found = []
        if requirements.template and distance(requirements.template, text) < MIN_DISTANCE:
            found.append(TurnFinding("barely_changed"))
        return sorted(dict.fromkeys(found), key=lambda finding: not finding.blocks)


def _check_in_any_language(case: Comparison) -> Iterator[TurnFinding]:
    yield from check_amounts(case, "price")
    yield from check_amounts(case, "rating")
    yield from check_sizes(case)
    for unit in ("price", "rating", "size"):
        yield from check_swaps(case, unit)


def _check_in_english(case: Comparison) -> Iterator[TurnFinding]:
    yield from check_amounts(case, "distance")
    yield from check_amounts(case, "quantity")
    yield from check_brands(case)
    yield from check_limits(case)
    for unit in ("brand", "distance", "quantity"):
        yield from check_swaps(case, unit)
    yield from check_descriptions(case)
    yield from check_directions(case)
