"""Checking a dialog's paraphrases, turn by turn."""

import re
from collections.abc import Mapping, Sequence

from formats.text import normalise
from paraphrase.checking.comparison import Brief, Comparison
from paraphrase.checking.directions import check_directions
from paraphrase.checking.distance import distance, words_of
from paraphrase.checking.facts import Turn, facts_of, labelled_facts
from paraphrase.checking.findings import Finding
from paraphrase.checking.looks import check_looks
from paraphrase.checking.reading import Reading
from paraphrase.checking.values import check_values, check_worded_values
from paraphrase.checking.vocabulary import Product, Vocabulary

LEAST_DISTANCE = 0.15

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
        """In another language than English, only prices, ratings and sizes are compared."""
        self._turns, self._products, self._english = turns, products, english
        self.vocabulary = Vocabulary(products.values(), nouns)
        for turn in turns:
            for label in labelled_facts(turn):
                self.vocabulary.learn(label.name, label.value)
            for fact in turn.get("facts", ()):
                if fact["name"] in ("type", "color", "pattern", "size", "brand"):
                    self.vocabulary.learn(fact["name"], fact["value"])

    def brief(self, number: int) -> Brief:
        turn = self._turns[number]
        named = [*turn["objects"], *(mention["object"] for mention in turn.get("mentions", ()))]
        products = {one: self._products[one] for one in named if one in self._products}
        return Brief(turn["text"], facts_of(turn, self._products, self.vocabulary), products, labelled_facts(turn))

    def check(self, number: int, text: str) -> list[Finding]:
        return self.check_against(self.brief(number), text)

    def check_against(self, brief: Brief, text: str) -> list[Finding]:
        if not words_of(text) and (words_of(brief.template) or not (text.strip() and brief.template)):
            return [Finding("empty")]
        numbered = (one for one in _NUMBERED.finditer(normalise(text)) if int(one[1]) in brief.products)
        ids = (one for one in numbered if one[0] not in normalise(brief.template))
        if leftover := _LEFTOVER.search(normalise(text)) or next(ids, None):
            return [Finding("leftover", found=leftover[0].strip())]
        case = Comparison(brief, Reading(text, self.vocabulary), self._english)
        found = list(check_values(case))
        if self._english:
            found += [*check_worded_values(case), *check_looks(case), *check_directions(case)]
        if words_of(text) == words_of(brief.template):
            # The template cannot be at odds with itself, however oddly it was read.
            found = []
        if brief.template and distance(brief.template, text) < LEAST_DISTANCE:
            found.append(Finding("barely_changed"))
        return sorted(dict.fromkeys(found), key=lambda finding: not finding.blocks)
