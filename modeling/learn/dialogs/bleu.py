"""BLEU-4 as SIMMC 2 reports it, and as sacrebleu does. Neither downloads anything."""

from collections.abc import Sequence
from statistics import fmean

from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer
from nltk.translate import bleu_score

from modeling.learn.errors import RunError
from modeling.learn.selection.text_metrics import NEEDS_SCORE_EXTRA

# The trained sentence splitter is a download. This untrained one also ends a sentence at an abbreviation's full stop.
_SENTENCES, _WORDS = PunktSentenceTokenizer(), NLTKWordTokenizer()


def bleu_metrics(pairs: Sequence[tuple[str, str]]) -> dict[str, float | None]:
    """Return both scores as fractions, from pairs of a true and a generated response."""
    if not pairs:
        return {"bleu": None, "corpus_bleu": None}
    try:
        from sacrebleu.metrics import BLEU
    except ImportError as error:
        raise RunError(NEEDS_SCORE_EXTRA) from error
    true, generated = zip(*pairs, strict=True)
    corpus = BLEU(force=True).corpus_score(generated, [true]).score / 100
    return {"bleu": fmean(map(sentence_bleu, true, generated)), "corpus_bleu": corpus}


def sentence_bleu(true: str, generated: str) -> float:
    """Return BLEU with smoothing 7 of Chen and Cherry (2014), under which a perfect sentence scores above 1."""
    smoothing = bleu_score.SmoothingFunction().method7
    return float(bleu_score.sentence_bleu([_tokens(true)], _tokens(generated), smoothing_function=smoothing))


def _tokens(text: str) -> list[str]:
    return [word for sentence in _SENTENCES.tokenize(text.lower()) for word in _WORDS.tokenize(sentence)]
