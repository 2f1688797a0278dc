"""Simulated learning curves whose truth is known, on which a forecast's intervals can be checked."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

SHAPES = ("power law", "logarithmic", "saturating", "late start", "bent", "flat")
ROWS = 16_000
# The parts of a question's difficulty that come from its picture, from itself, from the size of the training split, and
# from the one training.
_PICTURE, _QUESTION, _SIZE, _TRAINING = np.sqrt([0.15, 0.65, 0.1, 0.1])


class SimulatedCurve(NamedTuple):
    rows: list[int]
    right: list[list[int]]
    asked: list[int]
    # By how many times the rows: one new training's score on all possible questions, and the gain in the mean score.
    scores: dict[int, float]
    gains: dict[int, float]


def true_curve(shape, rng):
    """Return the mean score as a function of the doublings from the present size."""
    now = rng.uniform(0.35, 0.8)
    rise = rng.uniform(0.1, 0.8) * (now - 0.1)
    if shape == "power law":
        exponent = rng.uniform(0.1, 0.8)
        return lambda size: now + rise * (1 - 2.0 ** (-exponent * size)) / (16**exponent - 1)
    if shape == "logarithmic":
        return lambda size: now + min(rise / 4, (0.97 - now) / 2) * size
    if shape == "saturating":
        rate = rng.uniform(1, 8)
        start, end = np.exp(-rate / 16), np.exp(-rate)
        return lambda size: now + rise * (end - np.exp(-rate * 2.0**size)) / (start - end)
    if shape == "late start":
        middle, steepness = rng.uniform(-3, 1), rng.uniform(0.7, 1.8)
        return lambda size: 0.1 + (now - 0.1) * expit(steepness * (size - middle))
    if shape == "bent":
        bend, change, slope = rng.uniform(-2, 1), rng.uniform(-1, 0.5), min(rise / 4, (0.97 - now) / 4)
        return lambda size: now + slope * (size + change * np.maximum(size - bend, 0))
    return lambda size: now + 0 * size


def simulate_curve(shape, pictures, shares, rng):
    """Return trainings on these shares, tested on the same pictures, each with one to five questions."""
    curve, noise, sizes = true_curve(shape, rng), rng.uniform(0.002, 0.015), np.log2(shares)
    asked = rng.integers(1, 6, pictures)
    picture = np.repeat(np.arange(pictures), asked)
    own, small, large = rng.normal(size=(3, len(picture)))
    by_size = np.outer(np.cos(sizes / 2), large) + np.outer(np.sin(sizes / 2), small)
    difficulty = _PICTURE * rng.normal(size=pictures)[picture] + _QUESTION * own + _SIZE * by_size
    difficulty += _TRAINING * rng.normal(size=by_size.shape)
    skill = curve(sizes) + noise * 2 ** (-rng.uniform(0, 0.5) * sizes) * rng.normal(size=len(sizes))
    is_right = difficulty < ndtri(skill.clip(0.02, 0.99))[:, None]
    return SimulatedCurve(
        rows=[round(ROWS * share) for share in shares],
        right=[np.bincount(picture, one).astype(int).tolist() for one in is_right],
        asked=asked.tolist(),
        scores={times: curve(np.log2(times)) + noise * rng.normal() for times in (2, 4)},
        gains={times: curve(np.log2(times)) - curve(0) for times in (2, 4)},
    )
