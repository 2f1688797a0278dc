import pytest

from modeling.learn.errors import RunError
from modeling.learn.selection.questions import Question, read_splits
from tests.modeling.learn.folders import make_folder, rows


def row(*negatives, utterance="look"):
    return {"utterance": utterance, "response": "nod", "negatives": negatives}


def test_full_splits_give_no_warning(tmp_path):
    splits = read_splits(make_folder(tmp_path))
    assert (len(splits.train), len(splits.validation), len(splits.test), splits.warnings) == (90, 20, 20, [])


def test_only_a_newline_ends_a_row(tmp_path):
    splits = read_splits(make_folder(tmp_path, train=[row("bow", utterance="a\u2028b\x85c")]))
    assert splits.train == [Question("a\u2028b\x85c", ("nod", "bow"))]


def test_questions_short_of_negatives_are_counted_in_warnings(tmp_path):
    splits = read_splits(make_folder(tmp_path, train=[row(), row("bow")], test=[row(), row("bow"), *rows("test")]))
    assert (len(splits.train), len(splits.test)) == (2, 21)
    left_out, easier, positives = splits.warnings
    assert "left out: 1 of 22" in left_out
    assert "1 of 22" in easier and "easier than R10" in easier
    assert "positives only: 1 of 2" in positives


@pytest.mark.parametrize(
    ("splits", "cause"),
    [
        ({"train": []}, "train split is empty"),
        ({"test": []}, "test split is empty"),
        ({"test": [row()]}, "No test question has a negative"),
        ({"validation": [row("bow"), row(None)]}, "validation.jsonl, line 2"),
    ],
)
def test_unusable_splits_give_their_cause(tmp_path, splits, cause):
    with pytest.raises(RunError, match=cause):
        read_splits(make_folder(tmp_path, **splits))
