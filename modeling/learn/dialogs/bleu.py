"""BLEU-4 as SIMMC 2 reports it, and as sacrebleu does. Neither downloads anything."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
from sacrebleu.metrics import BLEU

_ORDERS, _K = 4, 5
# The trained sentence splitter is a download. This untrained one also ends a sentence at an abbreviation's full stop.
_SENTENCES, _WORDS = PunktSentenceTokenizer(), NLTKWordTokenizer()


def bleu_metrics(pairs: Sequence[tuple[str, str]]) -> dict[str, float | None]:
    """Return both scores as fractions, from pairs of a true and a generated response."""
    if not pairs:
        return {"bleu": None, "corpus_bleu": None}
    true, generated = zip(*pairs, strict=True)
    corpus = BLEU(force=True).corpus_score(generated, [true]).score / 100
    return {"bleu": fmean(map(sentence_bleu, true, generated)), "corpus_bleu": corpus}


def sentence_bleu(true: str, generated: str) -> float:
    """Return BLEU with smoothing 7 of Chen and Cherry (2014), under which a perfect sentence scores above 1."""
    reference, words = tokens(true), tokens(generated)
    counts = [_matches(reference, words, order) for order in range(1, _ORDERS + 2)]
    matched_words, _ = counts[0]
    if not matched_words:
        return 0.0
    precisions, misses = [], 0
    # Smoothing 4: each order without a match is credited with half as much as the one before.
    for order, (matched, total) in enumerate(counts, 1):
        is_missed = not matched and order <= _ORDERS
        misses += is_missed
        precisions.append((math.log(len(words)) / (_K * 2**misses) if is_missed else matched) / total)
    # Smoothing 5: each is averaged with its neighbours.
    smoothed = [precisions[0] + 1]
    for order in range(_ORDERS):
        smoothed.append((smoothed[-1] + precisions[order] + precisions[order + 1]) / 3)
    brevity = min(math.exp(1 - len(reference) / len(words)), 1)
    return brevity * math.exp(fmean(map(math.log, smoothed[1:])))


def tokens(text: str) -> list[str]:
    return [word for sentence in _SENTENCES.tokenize(text.lower()) for word in _WORDS.tokenize(sentence)]


def _matches(reference: list[str], words: list[str], order: int) -> tuple[int, int]:
    theirs, ours = (Counter(zip(*(one[at:] for at in range(order)), strict=False)) for one in (reference, words))
    return (theirs & ours).total(), max(ours.total(), 1)
