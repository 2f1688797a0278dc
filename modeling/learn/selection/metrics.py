"""Response selection's metrics, R10@1, R10@2, R10@5 and R2@1, and their intervals."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import NormalDist, fmean

SELECTION_METRICS = {"r10_at_1": "R10@1", "r10_at_2": "R10@2", "r10_at_5": "R10@5", "r2_at_1": "R2@1"}
# For generated responses: the means over the questions, and then the scores of all the texts as one corpus.
TEXT_METRICS = {"bleu": "BLEU", "chrf": "chrF"}
CORPUS_METRICS = {"corpus_bleu": "Corpus BLEU", "corpus_chrf": "Corpus chrF"}
_Z = NormalDist().inv_cdf(0.975)


def selection_metrics(questions: Iterable[Sequence[float]]) -> dict[str, float]:
    """Return each recall as a fraction. Each question's scores have the true response's first."""
    per_question = list(map(question_metrics, questions))
    if not per_question:
        raise ValueError("There are no questions to score.")
    return {name: fmean(metrics[name] for metrics in per_question) for name in per_question[0]}


def question_metrics(scores: Sequence[float]) -> dict[str, float]:
    rank = true_rank(scores)
    recall = {f"r10_at_{k}": float(rank <= k) for k in (1, 2, 5)}
    return {**recall, "r2_at_1": (len(scores) - rank) / (len(scores) - 1)}


def true_rank(scores: Sequence[float]) -> int:
    if len(scores) < 2:
        raise ValueError("A question needs the true response's score and at least one negative's.")
    true, *negatives = scores
    # Only a strict win counts, so a tie or a NaN on either side goes against the model.
    return len(scores) - sum(true > negative for negative in negatives)


def selection_intervals(questions: Iterable[Sequence[float]], groups: Sequence[Hashable]) -> dict[str, list[float]]:
    per_question = list(map(question_metrics, questions))
    return {name: share_interval([metrics[name] for metrics in per_question], groups) for name in per_question[0]}


def share_interval(values: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    """Return Wilson's 95% interval for a mean of values from 0 to 1, at their effective sample size."""
    mean, variance = fmean(values), variance_of_mean(values, groups)
    size = mean * (1 - mean) / variance if variance > 1e-12 else len(set(groups))
    centre = (mean + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half_width = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return [min(max(centre - half_width, 0.0), mean), max(min(centre + half_width, 1.0), mean)]


def difference_interval(differences: Sequence[float], groups: Sequence[Hashable]) -> list[float]:
    """Return the 95% interval for how much one model beats another on the same questions."""
    mean = fmean(differences)
    half_width = _Z * math.sqrt(variance_of_mean(differences, groups)) if len(set(groups)) > 1 else 2
    return [max(mean - half_width, -1.0), min(mean + half_width, 1.0)]


def variance_of_mean(values: Sequence[float], groups: Sequence[Hashable]) -> float:
    """Return the variance with groups as the draws, since questions about one picture fail together."""
    mean, excess = fmean(values), defaultdict[Hashable, float](float)
    for value, group in zip(values, groups, strict=True):
        excess[group] += value - mean
    return sum(total**2 for total in excess.values()) / len(values) ** 2 * len(excess) / max(len(excess) - 1, 1)
