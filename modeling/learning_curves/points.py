"""A learning curve's trainings: reading each one's test, and what they say together."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modeling.learn.selection.metrics import true_rank
from modeling.learning_curves.shares import ShareSize, picture_of

# The forecasts are for this many times the training rows. The intervals were checked no further.
TIMES = (2, 4)
MIN_TEST_PICTURES = 10
# A gain in R10@1 that is surely below this is too little to buy.
_LITTLE = 0.01
_STEPS_IN_A_DOUBLING = 4


@dataclass(frozen=True)
class Tested:
    """For each test picture, in the split's order, its number of questions and how many of them were got right."""

    asked: list[int]
    right: list[int]


def read_test(test_split: Path, test_scores: Path) -> Tested:
    """Count a training's results by picture. Its scores are in the split's order, less the rows without negatives."""
    asked, right = defaultdict[str, int](int), defaultdict[str, int](int)
    with test_split.open("rb") as rows, test_scores.open("rb") as lines:
        questions = (row for row in map(json.loads, rows) if row.get("negatives"))
        for row, scored in zip(questions, map(json.loads, lines), strict=True):
            asked[picture := picture_of(row)] += 1
            right[picture] += true_rank(scored["scores"]) == 1
    return Tested(list(asked.values()), list(right.values()))


def conclude(points: Sequence[Mapping[str, Any]], tests: Sequence[Tested]) -> dict[str, Any]:
    """Return a curve's `verdict` and `summary` and, if the trainings can bear them, its `forecasts` and `fit`."""
    # scipy takes a moment to import, which the web process should not spend.
    from modeling.learning_curves.forecast import forecast

    rows, asked = [point["rows"] for point in points], tests[0].asked
    result: dict[str, Any] = {"test_questions": sum(asked), "test_pictures": len(asked), "forecasts": [], "fit": []}
    result["warnings"] = next(point["warnings"] for point in points if point["share"] == 1)
    if obstacle := _why_no_forecast(points, len(asked)):
        return result | {"verdict": "cannot_tell", "summary": f"This curve cannot tell. {obstacle}"}
    present, sizes = max(rows), _sizes_to_draw(min(rows), max(rows))
    made = dict(zip(sizes, forecast(rows, [test.right for test in tests], asked, sizes), strict=True))
    forecasts = []
    for times in TIMES:
        score, gain = made[times * present]
        forecasts.append(
            {"times": times, "rows": times * present, "more_rows": (times - 1) * present}
            | {
                "r10_at_1": score.value,
                "interval": list(score[1:]),
                "gain": gain.value,
                "gain_interval": list(gain[1:]),
            }
        )
    fit = [{"rows": size, "r10_at_1": score.value, "interval": list(score[1:])} for size, (score, _) in made.items()]
    return result | _verdict(*made[2 * present].gain) | {"forecasts": forecasts, "fit": fit}


def _why_no_forecast(points: Sequence[Mapping[str, Any]], test_pictures: int) -> str:
    if test_pictures < MIN_TEST_PICTURES:
        return (
            f"A forecast needs a test split of {MIN_TEST_PICTURES} pictures or more, and this one has {test_pictures}. "
            "Make a release with a larger test share."
        )
    if any(point["out_of_time"] for point in points):
        return (
            "Some of the trainings ran out of time, so their scores show the time limit and not the data. Start a "
            "curve with more minutes, or with fewer epochs."
        )
    if any(point["at_chance"] for point in points if point["share"] == 1):
        return (
            "With all the training rows, the model still cannot be told from chance, and nothing shows when it would "
            "begin to learn. Try the recipe fast, other settings, or a larger test split."
        )
    return ""


def _sizes_to_draw(least: int, present: int) -> list[int]:
    """Return numbers of rows from the smallest share's to the largest forecast's, among them each forecast's."""
    sizes, step = {least, *(times * present for times in TIMES)}, 0
    while (size := round(max(TIMES) * present * 2 ** (-step / _STEPS_IN_A_DOUBLING))) > least:
        sizes.add(size)
        step += 1
    return sorted(sizes)


def _verdict(gain: float, low: float, high: float) -> dict[str, str]:
    change = f"by {gain * 100:+z.1f} points (95% interval {low * 100:+z.1f} to {high * 100:+z.1f})"
    expected = f"Twice the training rows should change R10@1 {change}."
    if high < _LITTLE:
        return {"verdict": "levelled_off", "summary": f"More data would gain less than a point. {expected}"}
    if low > 0:
        return {"verdict": "helps", "summary": f"More data would help. {expected}"}
    advice = "A larger test split, or more repeats, would narrow that."
    return {"verdict": "cannot_tell", "summary": f"This curve cannot tell whether more data helps. {expected} {advice}"}


def point_of(share: float, size: ShareSize, settings: Mapping[str, Any], done: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record of one training, from its share's pictures and rows and the trainer's last event."""
    details = done["details"]
    return {
        **{"share": share, "seed": settings["seed"], **size._asdict(), "metrics": done["metrics"]},
        "interval": details["intervals"]["r10_at_1"],
        "at_chance": bool(details["at_chance"]),
        # The seconds are rounded to a tenth.
        "out_of_time": 0 < settings["minutes"] * 60 <= details["training_seconds"] + 0.05,
        "warnings": details["warnings"],
    }
