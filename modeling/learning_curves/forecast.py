"""Forecasting a score from trainings on shares of the data.

The log-odds of the score follow a power law in the rows, from whose slope they may drift. Three things are unknown
besides its level and slope: its exponent, the size of that drift, and the noise of a training. Each combination of the
three is fitted by generalised least squares, and the forecast averages them by how well they explain the scores.
docs/reference/benchmarks.md compares this with simpler fits.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit, exprel, logit, ndtri, softmax, stdtrit

Array = NDArray[np.float64]

# The slope falls as the rows to the power of minus this. At 0 every doubling gains as much as the last.
_EXPONENTS = (-0.2, 0, 0.15, 0.35, 0.6)
# How far the slope drifts in one doubling, as a share of the slope that was measured.
_DRIFTS = (0.12, 0.25, 0.55)
# The standard deviation of a training on all the rows, in log-odds. Near 50%, 0.04 is one point.
_NOISES = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
# A training on a sixteenth of the rows is taken to be twice as noisy as one on all of them.
_NOISE_EXPONENT = 0.25
# Even a curve that looks flat may drift as one with this slope would, in log-odds for each doubling.
_LEAST_SLOPE = 0.03
# In judging how steep it has lately been, a score counts this many times as much as one on half the rows.
_RECENCY = 2.0
# Standard deviations of the level and the slope before any score is seen, in log-odds.
_LEVEL_PRIOR, _SLOPE_PRIOR = 5.0, 0.5
# Of a score's variance, this over the number of test pictures is added as its own, shared with no other score.
_SHRINKAGE = 1.5
_DRAWS = 8000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Forecast(NamedTuple):
    # What one training would score on questions like the test's.
    score: Estimate
    # By how much the mean score of trainings would exceed that on all the present rows.
    gain: Estimate


def forecast(
    rows: Sequence[int], right: Sequence[Sequence[int]], asked: Sequence[int], wanted: Sequence[float]
) -> list[Forecast]:
    """Return a forecast with 95% intervals for each `wanted` number of rows.

    Training i had `rows[i]` rows, and got `right[i][p]` of the `asked[p]` test questions about picture p right.
    """
    scores, sampling = _log_odds(np.array(right, float), np.array(asked, float))
    # Sizes are counted in doublings from the present one, which comes first among those that are predicted.
    sizes, seen = np.log2(np.array([*rows, max(rows), *wanted]) / max(rows)), len(rows)
    noisiness, drifting = 2 ** (-_NOISE_EXPONENT * np.minimum(sizes, 0)), _drift_covariance(sizes, scores)
    fits, noises = [], []
    for exponent, drift in product(_EXPONENTS, _DRIFTS):
        prior = _LEVEL_PRIOR**2 + _power_law_covariance(sizes, exponent, seen) + drift**2 * drifting
        for noise in _NOISES:
            fits.append(_fit(prior, scores, sampling + np.diag((noise * noisiness[:seen]) ** 2)))
            noises.append(noise)

    rng = np.random.default_rng(0)
    counts = rng.multinomial(_DRAWS, softmax([fit.log_evidence for fit in fits]))
    curves = np.concatenate(
        [
            rng.multivariate_normal(fit.mean, fit.covariance, count, check_valid="ignore", method="eigh")
            for fit, count in zip(fits, counts, strict=True)
            if count
        ]
    )
    present, means = curves[:, :1], curves[:, 1:]
    trained = means + rng.normal(size=means.shape) * np.outer(np.repeat(noises, counts), noisiness[seen + 1 :])
    gains = expit(means) - expit(present)
    return list(map(Forecast, _estimates(expit(trained)), _estimates(gains)))


def _log_odds(right: Array, asked: Array) -> tuple[Array, Array]:
    """Return the scores in log-odds, and the covariance that they have from sharing one sample of test pictures."""
    questions, pictures = asked.sum(), len(asked)
    # Half a question each way keeps a score of 0 or 1 finite.
    scores = (right.sum(1) + 0.5) / (questions + 1)
    spread = scores * (1 - scores)
    excess = (right - np.outer(right.sum(1) / questions, asked)) / questions / spread[:, None]
    freedom = max(pictures - 1, 1)
    # Few pictures measure their own variance badly, so Student's t widens it.
    covariance = excess @ excess.T * pictures / freedom * (stdtrit(freedom, 0.975) / ndtri(0.975)) ** 2
    # They also make some trainings agree more closely than they would on other pictures.
    covariance += np.diag(covariance.diagonal()) * _SHRINKAGE / pictures
    # Trainings that all get the same questions right would otherwise seem to be known exactly.
    unseen = 0.5 / questions / spread
    return logit(scores), covariance + np.outer(unseen, unseen) + np.diag(unseen**2)


def _power_law_covariance(sizes: Array, exponent: float, seen: int) -> Array:
    """Return the covariance of a power law whose mean slope over the first `seen` sizes is unknown."""
    power_law = sizes * exprel(-exponent * np.log(2) * sizes)
    scaled = power_law * _SLOPE_PRIOR * np.ptp(sizes[:seen]) / np.ptp(power_law[:seen])
    return np.outer(scaled, scaled)


def _drift_covariance(sizes: Array, scores: Array) -> Array:
    """Return the covariance of a curve whose slope takes a random walk, each way from the present size.

    A steep curve has more room to drift. Ahead, what counts is how steep it has lately been.
    """
    seen = sizes[: len(scores)]
    overall, lately = (abs(np.polyfit(seen, scores, 1, w=weights)[0]) for weights in (None, _RECENCY**seen))
    steepness = np.maximum(np.where(sizes > 0, lately, overall), _LEAST_SLOPE)
    nearer, further = np.minimum.outer(abs(sizes), abs(sizes)), np.maximum.outer(abs(sizes), abs(sizes))
    walk = np.where(np.outer(sizes, sizes) > 0, nearer**2 * (3 * further - nearer) / 6, 0)
    return walk * np.outer(steepness, steepness)


class _Fit(NamedTuple):
    log_evidence: float
    mean: Array
    covariance: Array


def _fit(prior: Array, scores: Array, errors: Array) -> _Fit:
    """Condition a Gaussian prior over the curve on the scores, which are at the first of its sizes."""
    seen = len(scores)
    factor = cho_factor(prior[:seen, :seen] + errors, check_finite=False)
    solved = cho_solve(factor, np.column_stack([scores, prior[:seen, seen:]]), check_finite=False)
    log_evidence = -scores @ solved[:, 0] / 2 - np.log(factor[0].diagonal()).sum()
    across = prior[seen:, :seen]
    return _Fit(log_evidence, across @ solved[:, 0], prior[seen:, seen:] - across @ solved[:, 1:])


def _estimates(draws: Array) -> list[Estimate]:
    return [Estimate(*column) for column in np.quantile(draws, [0.5, 0.025, 0.975], axis=0).T.tolist()]
