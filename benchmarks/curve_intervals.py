"""How often a learning curve's intervals hold the truth, on simulated curves: python -m benchmarks.curve_intervals

It sets the forecast of Deixis beside two simpler fits, whose intervals are those of least squares.
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from scipy.optimize import OptimizeWarning, curve_fit
from scipy.special import exprel, stdtrit

from benchmarks.tables import table_header
from modeling.learning_curves.forecast import Array, Estimate, Forecast, forecast
from modeling.learning_curves.shares import training_plan
from testkit.simulated_curves import ROWS, SHAPES, SimulatedCurve, simulate_curve

TIMES = (2, 4)
TEST_PICTURES = (12, 60, 250, 1000)
Checked = tuple[SimulatedCurve, list[Forecast]]


def line(size: Array, level: float, slope: float) -> Array:
    return level + slope * size


def power_law(size: Array, level: float, slope: float, exponent: float) -> Array:
    return np.asarray(level + slope * size * exprel(-exponent * np.log(2) * size))


def least_squares(curve: SimulatedCurve, shape: Callable[..., Array], start: list[float]) -> list[Forecast]:
    """Fit one shape, and take the intervals from its residuals by the delta method."""
    sizes, scores = np.log2(np.array(curve.rows) / ROWS), np.sum(curve.right, 1) / sum(curve.asked)
    bounds = ([-np.inf, -np.inf, 0][: len(start)], [np.inf, np.inf, 2][: len(start)])
    best, covariance = curve_fit(shape, sizes, scores, start, bounds=bounds, method="trf", max_nfev=5000)
    freedom, ahead = len(sizes) - len(best), np.log2([1, *TIMES])
    noise, values = ((scores - shape(sizes, *best)) ** 2).sum() / freedom, shape(ahead, *best)
    slopes = np.array([shape(ahead, *(best + step)) - values for step in 1e-6 * np.eye(len(best))]).T / 1e-6

    def estimate(value: float, slope: Array, extra: float) -> Estimate:
        reach = stdtrit(freedom, 0.975) * np.sqrt(slope @ covariance @ slope + extra)
        return Estimate(value, value - reach, value + reach)

    return [
        Forecast(estimate(value, slope, noise), estimate(value - values[0], slope - slopes[0], 0))
        for value, slope in zip(values[1:], slopes[1:], strict=True)
    ]


def averaged(curve: SimulatedCurve) -> list[Forecast]:
    return forecast(curve.rows, curve.right, curve.asked, [times * ROWS for times in TIMES])


def print_row(label: str, checked: Sequence[Checked]) -> None:
    cells = []
    for place, times in enumerate(TIMES):
        scores = [(curve.scores[times], made[place].score) for curve, made in checked]
        gains = [(curve.gains[times], made[place].gain) for curve, made in checked]
        for pairs in (scores, gains):
            held = fmean(one.low <= truth <= one.high for truth, one in pairs)
            cells.append(f"{held:.0%} (±{np.median([one.high - one.low for _, one in pairs]) * 50:.1f})")
    error = fmean(abs(made[0].gain.value - curve.gains[2]) for curve, made in checked)
    print(f"| {label} | {' | '.join(cells)} | {error * 100:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the method was chosen with 0")
    parser.add_argument("--curves", type=int, default=50, help="for each shape and size of test")
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", OptimizeWarning)
    rng, shares = np.random.default_rng(args.seed), [share for share, _ in training_plan(0, args.repeats)]
    cases = [(shape, pictures) for shape in SHAPES for pictures in TEST_PICTURES for _ in range(args.curves)]
    curves = [simulate_curve(shape, pictures, shares, rng) for shape, pictures in cases]
    print(table_header("Fit", "Score at 2×", "Gain at 2×", "Score at 4×", "Gain at 4×", "Error of the gain at 2×"))
    print_row("A line in the logarithm of the rows", [(one, least_squares(one, line, [0.5, 0])) for one in curves])
    print_row("One power law", [(one, least_squares(one, power_law, [0.5, 0.01, 0.3])) for one in curves])
    print_row("**Deixis**", checked := [(one, averaged(one)) for one in curves])
    for shape in SHAPES:
        print_row(f"Deixis, {shape}", [one for one, case in zip(checked, cases, strict=True) if case[0] == shape])
    for pictures in TEST_PICTURES:
        own = [one for one, case in zip(checked, cases, strict=True) if case[1] == pictures]
        print_row(f"Deixis, {pictures:,} test pictures", own)


if __name__ == "__main__":
    main()
