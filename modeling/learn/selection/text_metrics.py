"""Reference metrics of generated responses: sacrebleu's BLEU and chrF. Nothing is downloaded."""

import re
from collections.abc import Callable, Sequence
from itertools import zip_longest

from formats.words import has_unspaced_text, word_tokeniser
from modeling.learn.errors import RunError

NEEDS_SCORE_EXTRA = (
    "Scoring generated text needs the score extra. Install it with: pip install '/path/to/deixis[score]'"
)

_KANA, _HAN = re.compile("[\u3040-\u30ff]"), re.compile("[\u3400-\u9fff]")
_SPACE_BESIDE_JAPANESE = re.compile(r"(?<=[^\x00-\x7f])\s+|\s+(?=[^\x00-\x7f])")


class TextScorer:
    """Scores texts against references, as fractions. `responses` are a split's, and their script decides its words."""

    def __init__(self, responses: Sequence[str]) -> None:
        try:
            from sacrebleu.metrics import BLEU, CHRF

            self.tokeniser, tokenize, self._split = _tokenisation(responses)
        except ImportError as error:
            raise RunError(NEEDS_SCORE_EXTRA) from error
        # Without the effective order, a response of under four words could score only 0.
        self._bleu, self._chrf = BLEU(lowercase=True, tokenize=tokenize, effective_order=True), CHRF(lowercase=True)
        self._corpus_bleu, self._corpus_chrf = BLEU(tokenize=tokenize, force=True), CHRF()

    def bleu(self, text: str, references: Sequence[str]) -> float:
        return _fraction(self._bleu.sentence_score(self._split(text), list(map(self._split, references))).score)

    def chrf(self, text: str, references: Sequence[str]) -> float:
        return _fraction(self._chrf.sentence_score(text, references).score)

    def corpus_metrics(self, texts: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
        # sacrebleu takes every text's first reference, then every second one, with None where a text has no more.
        in_words = list(zip_longest(*(map(self._split, own) for own in references)))
        return {
            "corpus_bleu": _fraction(self._corpus_bleu.corpus_score(list(map(self._split, texts)), in_words).score),
            "corpus_chrf": _fraction(self._corpus_chrf.corpus_score(texts, list(zip_longest(*references))).score),
        }

    def signatures(self) -> dict[str, str]:
        """Return what a paper cites of the corpus metrics. They must have been computed."""
        return {
            "corpus_bleu": str(self._corpus_bleu.get_signature()),
            "corpus_chrf": str(self._corpus_chrf.get_signature()),
        }


def _tokenisation(responses: Sequence[str]) -> tuple[str, str, Callable[[str], str]]:
    """Return the tokeniser's name, sacrebleu's `tokenize`, and what to do to a text before sacrebleu reads it."""
    unspaced = list(filter(has_unspaced_text, responses))
    if len(unspaced) * 2 <= len(responses):
        return "13a", "13a", str
    if sum(bool(_KANA.search(text)) for text in unspaced) * 10 > len(unspaced):
        # This is sacrebleu's ja-mecab, which wants another binding of MeCab than the one that we have.
        name, words = word_tokeniser("ja")
        # MeCab breaks at every space, so a text that was tokenised before would otherwise have other words.
        return name, "none", lambda text: " ".join(words(_SPACE_BESIDE_JAPANESE.sub("", text)))
    name = "zh" if sum(bool(_HAN.search(text)) for text in unspaced) * 2 > len(unspaced) else "char"
    return name, name, str


def _fraction(percent: float) -> float:
    # A perfect BLEU comes out a rounding error above 100.
    return min(percent / 100, 1.0)
