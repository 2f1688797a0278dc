"""The forecast's intervals, and the verdict that is drawn from them."""

import numpy as np
import pytest

from formats.charts.forecasts import Measured, forecast_chart
from modeling.learning_curves import points
from modeling.learning_curves.forecast import forecast
from modeling.learning_curves.shares import training_plan
from testkit.simulated_curves import ROWS, SHAPES, simulate_curve

SHARES = [share for share, _ in training_plan(0, 2)]


def conclude(scores, pictures=4000, **flags):
    """Conclude from trainings with these scores, each of which gets the easiest questions right."""
    trained = [
        {"share": share, "rows": round(ROWS * share), "at_chance": False, "out_of_time": False, "warnings": []} | flags
        for share in SHARES
    ]
    rights = [[int(place < score * pictures) for place in range(pictures)] for score in scores]
    return points.conclude(trained, [points.Tested([1] * pictures, right) for right in rights])


def reach(result, name="gain_interval"):
    low, high = result["forecasts"][0][name]
    return high - low


def test_the_intervals_hold_the_truth_on_curves_of_every_shape():
    rng = np.random.default_rng(2)
    curves = [simulate_curve(shape, 250, SHARES, rng) for shape in SHAPES * 12]
    made = [forecast(one.rows, one.right, one.asked, [2 * ROWS])[0] for one in curves]
    pairs = list(zip(curves, made, strict=True))
    assert np.mean([one.score.low <= curve.scores[2] <= one.score.high for curve, one in pairs]) > 0.88
    assert np.mean([one.gain.low <= curve.gains[2] <= one.gain.high for curve, one in pairs]) > 0.88
    assert np.median([one.gain.high - one.gain.low for one in made]) < 0.08


def test_a_rising_curve_helps_and_a_flat_one_has_levelled_off():
    rising = conclude([0.40, 0.44, 0.48, 0.52, 0.56] * 2)
    twice, fourfold = rising["forecasts"]
    assert rising["verdict"] == "helps" and (twice["more_rows"], fourfold["rows"]) == (ROWS, 4 * ROWS)
    assert twice["r10_at_1"] == pytest.approx(0.6, abs=0.01) and twice["gain"] == pytest.approx(0.04, abs=0.01)
    assert fourfold["interval"][1] - fourfold["interval"][0] > reach(rising, "interval")
    assert [rising["fit"][end]["rows"] for end in (0, -1)] == [ROWS / 16, 4 * ROWS]
    assert conclude([0.56] * 10)["verdict"] == "levelled_off"


def test_noisy_trainings_and_a_small_test_each_widen_the_interval():
    steady = [0.50, 0.51, 0.52, 0.53, 0.54] * 2
    noisy = conclude([score + 0.04 * (-1) ** place for place, score in enumerate(steady)])
    small = conclude(steady, pictures=100)
    assert noisy["verdict"] == small["verdict"] == "cannot_tell" and "cannot tell" in noisy["summary"]
    assert reach(noisy) > 2 * reach(conclude(steady))
    assert reach(small, "interval") > 3 * reach(conclude(steady), "interval")


def test_no_gain_has_no_minus_sign_and_no_tick_is_above_a_full_score():
    assert "by +0.0 points" in conclude([0.561, 0.56, 0.56, 0.56, 0.56] * 2)["summary"]
    chart = forecast_chart("R10@1", [Measured(10, 59, ""), Measured(20, 100, "")], [], "%")
    assert ">90%<" in chart and ">105%<" not in chart


@pytest.mark.parametrize("score", [0, 1])
def test_scores_at_an_end_of_the_scale_give_an_interval_within_it(score):
    low, high = conclude([score] * 10, pictures=30)["forecasts"][0]["interval"]
    assert 0 <= low < low + 0.02 < high <= 1


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [({"pictures": 9}, "this one has 9"), ({"at_chance": True}, "chance"), ({"out_of_time": True}, "out of time")],
)
def test_it_gives_no_forecast_that_the_trainings_cannot_bear(flaw, cause):
    result = conclude([0.40, 0.44, 0.48, 0.52, 0.56] * 2, **flaw)
    assert (result["verdict"], result["forecasts"], result["fit"]) == ("cannot_tell", [], [])
    assert cause in result["summary"]
