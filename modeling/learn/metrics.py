"""Response selection metrics. No torch here: `deixis score` and the web process use them too."""

from collections.abc import Iterable, Sequence
from statistics import fmean


def selection_metrics(questions: Iterable[Sequence[float]]) -> dict[str, float]:
    """Recall as fractions, from each question's scores with the true response's first."""
    ranks, shares_beaten = [], []
    for scores in questions:
        if len(scores) < 2:
            raise ValueError("A question needs the true response's score and at least one negative's.")
        true, *negatives = scores
        # Only a strict win counts, so a tie or a NaN on either side goes against the model.
        beaten = sum(true > negative for negative in negatives)
        ranks.append(len(scores) - beaten)
        shares_beaten.append(beaten / len(negatives))
    if not ranks:
        raise ValueError("There are no questions to score.")
    recall = {f"r10_at_{k}": fmean(rank <= k for rank in ranks) for k in (1, 2, 5)}
    return {**recall, "r2_at_1": fmean(shares_beaten)}
