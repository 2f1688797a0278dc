import numpy as np
import pytest
from nltk.metrics import AnnotationTask, binary_distance, interval_distance

from judgment.statistics.agreement import MAX_PAIRED_VALUES, Level, measure_agreement

# Krippendorff's example of four observers and twelve units, in which a dot is a missing value.
EXAMPLE = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


@pytest.mark.parametrize(("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)])
def test_alpha_of_the_textbook_example(level, alpha):
    labels = [
        (item, worker, int(value))
        for worker, row in enumerate(EXAMPLE)
        for item, value in enumerate(row)
        if value != "."
    ]
    agreement = measure_agreement(iter(labels), Level(level))
    assert agreement.alpha == pytest.approx(alpha, abs=5e-4)
    assert (agreement.items, agreement.workers, agreement.labels) == (12, 4, 41)
    assert agreement.finding == ("tentative" if level == "nominal" else "agree")


@pytest.mark.parametrize(("level", "distance"), [("nominal", binary_distance), ("interval", interval_distance)])
def test_the_shortcut_for_many_values_gives_nltks_own_alpha(level, distance):
    rng = np.random.default_rng(0)
    labels = [(i, w, int(2 * i + rng.integers(5))) for i in range(200) for w in range(6) if rng.random() < 0.5]
    assert len({value for *_, value in labels}) > 1.5 * MAX_PAIRED_VALUES
    theirs = AnnotationTask([(worker, item, value) for item, worker, value in labels], distance).alpha()
    agreement = measure_agreement(labels, Level(level))
    assert agreement.alpha == pytest.approx(theirs)
    assert agreement.summary.startswith("The raters disagree" if level == "nominal" else "The raters agree")


@pytest.mark.parametrize("level", Level)
@pytest.mark.parametrize(
    ("labels", "finding"),
    [
        ([], "unmeasured"),
        ([(1, "a", 1), (2, "a", 2), (2, "b", 3)], "unmeasured"),
        ([(1, "a", 1), (1, "b", 1), (2, "a", 1), (2, "b", 1), (3, "a", 2)], "unanimous"),
    ],
)
def test_an_undefined_alpha_is_explained(labels, finding, level):
    agreement = measure_agreement(labels, level)
    assert (agreement.alpha, agreement.finding) == (None, finding)


@pytest.mark.parametrize("level", Level)
def test_many_workers_and_values_need_no_square_table(level):
    labels = ((place // 3, place, place // 3 * 1e300) for place in range(150_000))
    assert measure_agreement(labels, level).alpha == pytest.approx(1)
