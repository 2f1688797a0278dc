"""A text parsed for what it says about products: colours, types, patterns, sizes, brands and numbers."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from paraphrase.checking.numbers import NUMBER_WORDS, Number, read_numbers
from paraphrase.checking.vocabulary import CUES, Vocabulary, phrase_of, tokenise

_LIKENESS_OF_A_TYPO = 0.82
_SHORTEST_WITH_A_TYPO = 5


@dataclass(frozen=True)
class Term:
    kind: str
    # The values that it can mean.
    values: frozenset[str]
    first: int
    end: int
    # Only a word that can mean nothing else contradicts.
    is_sure: bool = True


class ParsedText:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary = text, vocabulary
        self._tokens = tokenise(text)
        self.words = [token.text for token in self._tokens]
        self._terms = self._find_terms()
        taken = {at for term in self._terms for at in range(term.first, term.end)}
        self.numbers = read_numbers(self.words, taken | self._pronouns_before_numbers())
        # The "m" of "3 m" is no size.
        units = {number.end for number in self.numbers if self.word(number.end) == "m"}
        self._terms = [term for term in self._terms if term.first not in units and not self._is_ending(term)]

    def _pronouns_before_numbers(self) -> set[int]:
        """Return the places of "one" as in "the blue one twenty-five", which would be read as 125."""
        after_adjectives = {term.end for term in self._terms if term.kind in ("color", "pattern")}
        after_adjectives |= {at + 1 for at, word in enumerate(self.words) if word in CUES["before_the_pronoun_one"]}
        return {at for at in after_adjectives if self.word(at) == "one" and self.word(at + 1) in NUMBER_WORDS}

    def _is_ending(self, term: Term) -> bool:
        """Whether a size's letter only ends another word, as the "s" of "1990s" and of "U.S." does."""
        before = self.text[: self._tokens[term.first].start][-2:]
        is_joined = before[-1:].isdecimal() or (before[-1:] == "." and before[:1].isupper())
        return len(self.word(term.first)) == 1 and term.kind == "size" and is_joined

    def terms(self, kind: str) -> list[Term]:
        return [term for term in self._terms if term.kind == kind]

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def span(self, first: int, end: int) -> tuple[int, int]:
        return self._tokens[first].start, self._tokens[end - 1].end

    def quote(self, part: Term | Number) -> str:
        first, end = part.extent if isinstance(part, Number) else (part.first, part.end)
        return self.text[slice(*self.span(first, end))]

    def word_at(self, offset: int) -> int:
        """Return the place of the word that holds this character of the text."""
        return bisect_right(self._tokens, offset, key=lambda token: token.end)

    def extent_at(self, at: int) -> tuple[int, int]:
        """Return the first word and the end of the number or term that starts here."""
        extents = [number.extent for number in self.numbers if number.first == at]
        extents += [(term.first, term.end) for term in self._terms if term.first == at]
        return extents[0]

    @property
    def may_reorder_steps(self) -> bool:
        """Whether a later step may be told first, as in "turn right once you have turned left"."""
        return not CUES["resequencing"].isdisjoint(self.words)

    def find(self, phrase: str) -> list[int]:
        """Return each place where the phrase starts."""
        words = list(phrase_of(phrase))
        starts = (at for at, word in enumerate(self.words) if [word] == words[:1])
        return [at for at in starts if self.words[at : at + len(words)] == words]

    def has_misspelt(self, value: str) -> bool:
        """Whether some words that mean nothing else are nearly this value."""
        wanted = "".join(filter(str.isalnum, phrase_of(value)))
        if len(wanted) < _SHORTEST_WITH_A_TYPO:
            return False
        known = {at for term in self._terms for at in range(term.first, term.end) if term.kind == "brand"}
        known |= {term.first for term in self._terms if term.end - term.first == 1 and " " not in value}
        words = [word for at, word in enumerate(self.words) if word.isalnum() and at not in known]
        runs = ("".join(words[at : at + count]) for at in range(len(words)) for count in range(1, value.count(" ") + 3))
        alike = {run for run in runs if run[0] == wanted[:1] and abs(len(run) - len(wanted)) <= 3}
        return any(SequenceMatcher(None, run, wanted).ratio() >= _LIKENESS_OF_A_TYPO for run in alike)

    def _find_terms(self) -> list[Term]:
        found: list[Term] = []
        words, at = [word.removesuffix("'s") for word in self.words], 0
        while at < len(words):
            lengths = range(min(self.vocabulary.longest, len(words) - at), 0, -1)
            end = next((at + n for n in lengths if tuple(words[at : at + n]) in self.vocabulary.phrases), None)
            if end is None:
                at += 1
                continue
            for kind, values in self.vocabulary.phrases[tuple(words[at:end])].items():
                term = Term(kind, frozenset(values), at, end, self._is_sure(kind, at, end))
                if kind == "type" and found and (found[-1].kind, found[-1].end) == (kind, at) and found[-1].is_sure:
                    # Two types in a row make one term, as in "a dress shirt".
                    term = replace(term, values=found[-1].values | term.values, first=found.pop().first, is_sure=True)
                found.append(term)
            at = end
        return found

    def _is_sure(self, kind: str, at: int, end: int) -> bool:
        phrase, before, after = " ".join(self.words[at:end]), self.word(at - 1), self.word(end)
        if kind == "size" and (before in ("size", "sized") or after in ("size", "sized")):
            return True
        if phrase in CUES["loose"]:
            return False
        if phrase in ("suit", "suits"):
            is_verb = before in CUES["before_a_verb"] or after in CUES["after_a_verb"]
            return before in ("a", "the", "any", "of") or not is_verb
        if kind == "size" and phrase in ("small", "medium", "large", "king", "queen"):
            return not after.isalpha() or after in CUES["after_a_size"]
        return True
