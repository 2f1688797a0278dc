"""Puts a product's attributes into words."""

import random
import re
from collections.abc import Mapping, Sequence
from typing import Any

from simulator.dialogs.templates import Phrase, TemplateList, fill_template, join_phrases
from simulator.domains.domain import Domain

_AFTER_THE_NOUN = ("pattern", "brand", "size", "max_price", "min_rating")


class PhraseBuilder:
    def __init__(self, domain: Domain, choices: dict[str, TemplateList], rng: random.Random) -> None:
        self._types, self._templates, self._rng = domain.types, choices, rng

    def phrase(self, name: str, /, **gaps: Phrase) -> Phrase:
        return fill_template(self._rng.choice(self._templates[name].templates), gaps)[0]

    def join_list(self, phrases: Sequence[Phrase]) -> Phrase:
        if len(phrases) == 1:
            return phrases[0]
        leading = join_phrases(phrases[:-1], ", ")
        # Without a comma, "the hat above the coat and the scarf" could be one thing or two.
        if any(mention.get("anchor") for mention in phrases[-2].mentions):
            leading += Phrase(",")
        return join_phrases([leading, self.phrase("and"), phrases[-1]])

    def value(self, name: str, value: Any, about: int | None = None) -> Phrase:
        if name == "type" and value in self._types:
            phrase = Phrase(self._types[value].noun)
        elif name == "color":
            phrase = self.join_list([Phrase(colour.strip()) for colour in value.split(",")])
        elif name.endswith("price"):
            phrase = self.phrase("money", amount=Phrase(f"{value:.2f}".removesuffix(".00")))
        else:
            phrase = Phrase(value if isinstance(value, str) else f"{value:g}")
        return phrase.with_fact(name, value, about)

    def noun_phrase(self, attributes: Mapping[str, Any], about: int | None = None) -> Phrase:
        """Return a phrase with no article, such as "pair of blue striped jeans by Alder Row"."""
        phrase = {name: self.value(name, value, about) for name, value in attributes.items()}
        kind, pattern = self._types.get(attributes["type"]), attributes.get("pattern", "")
        before = [phrase["color"]] if "color" in phrase else []
        if pattern.endswith("ed") or pattern in self._templates["pattern_adjectives"].templates:
            before.insert(0 if pattern == "plain" else len(before), phrase.pop("pattern"))
        unit = [Phrase(kind.unit)] if kind and kind.unit else []
        following = (name for name in _AFTER_THE_NOUN if name in phrase)
        after = [self.phrase(_template_name("with", name, attributes[name]), value=phrase[name]) for name in following]
        return join_phrases([*unit, *before, phrase["type"], *after])

    def indefinite(self, thing: Phrase) -> Phrase:
        return self.phrase("indefinite_before_vowel" if thing.text[0] in "aeiouAEIOU" else "indefinite", thing=thing)

    def details(self, attributes: Mapping[str, Any], about: int) -> Phrase:
        """Return a phrase such as "costs $20 and is a size M"."""
        stated = [
            self.phrase(_template_name("is", name, value), value=self.value(name, value, about))
            for name, value in attributes.items()
        ]
        return self.join_list(stated)


def _template_name(prefix: str, name: str, value: Any) -> str:
    """Return the name of the phrases that say an attribute. "Size M" is English, and "size king" is not."""
    is_named_size = name == "size" and re.search(r"[a-z]{3}", value) and "size" not in value.lower()
    return f"{prefix}_named_size" if is_named_size else f"{prefix}_{name}"
