from math import nan

import pytest

from modeling.learn.selection.metrics import selection_metrics, share_interval


def ranked(rank):
    return [0.5] + [1.0] * (rank - 1) + [0.0] * (10 - rank)


def test_recall_counts_ranks_up_to_k():
    assert selection_metrics(ranked(rank) for rank in (1, 2, 3, 5, 6)) == pytest.approx(
        {"r10_at_1": 0.2, "r10_at_2": 0.4, "r10_at_5": 0.8, "r2_at_1": (9 + 8 + 7 + 5 + 4) / 45}
    )


@pytest.mark.parametrize("scores", [[0.5] * 10, [nan] * 10, [nan] + [0.0] * 9, [1.0] + [nan] * 9])
def test_ties_and_nan_get_no_credit(scores):
    assert set(selection_metrics([scores]).values()) == {0.0}


def test_r2_weighs_questions_equally_whatever_their_negatives():
    assert selection_metrics([[1, 0], ranked(10)])["r2_at_1"] == 0.5


@pytest.mark.parametrize("questions", [[], [[1.0]]])
def test_nothing_to_compare_is_refused(questions):
    with pytest.raises(ValueError, match="question"):
        selection_metrics(questions)


def test_the_interval_is_wilsons_and_widens_when_questions_share_pictures():
    hits = [1.0] * 40 + [0.0] * 60
    assert share_interval(hits, range(100)) == pytest.approx([0.3094, 0.4980], abs=0.001)
    low, high = share_interval(hits, [place // 10 for place in range(100)])
    assert low < 0.2 and high > 0.65
    assert share_interval([1.0] * 10, range(10)) == pytest.approx([0.7225, 1], abs=0.001)
