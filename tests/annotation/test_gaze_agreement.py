import itertools

import pytest
from PIL import Image

from annotation.agreement import OTHER_PERSON, OTHER_TARGET, UNCONFIRMED, GazePoints, Mark, PictureSize, find_consensus
from formats.gazefollow import read_gazefollow
from tests.support.samples import sample

WIDE = PictureSize(400, 200)
ANN, ANN_ELSEWHERE, BOB = (
    GazePoints([0.2, 0.3], [0.6, 0.6]),
    GazePoints([0.2, 0.3], [0.1, 0.9]),
    GazePoints([0.8, 0.3], [0.6, 0.6]),
)


def merged(*looks, accepted=(), wanted=None, in_use=()):
    marks = [Mark(number, look, number in accepted) for number, look in enumerate(looks)]
    found, doubts = find_consensus(WIDE, marks, wanted or len(marks), in_use)
    return [one.points for one in found], doubts


def test_marks_that_agree_give_their_median_in_any_order():
    looks = [
        GazePoints([0.2, 0.3], [0.6, 0.6]),
        GazePoints([0.21, 0.34], [0.72, 0.5]),
        GazePoints([0.23, 0.31], [0.61, 0.62]),
    ]
    for order in itertools.permutations(looks):
        assert merged(*order) == ([GazePoints([0.21, 0.31], [0.61, 0.6])], {})


def test_an_outlier_is_in_doubt_and_does_not_pull_the_point():
    assert merged(ANN, ANN_ELSEWHERE, ANN) == ([ANN], {1: OTHER_TARGET})
    assert merged(BOB, ANN, ANN) == ([ANN], {0: OTHER_PERSON})


def test_without_a_majority_every_mark_is_in_doubt():
    assert merged(ANN, BOB) == ([], {0: OTHER_PERSON, 1: OTHER_PERSON})
    assert merged(ANN, ANN, ANN_ELSEWHERE, ANN_ELSEWHERE) == ([], dict.fromkeys(range(4), OTHER_TARGET))


def test_one_mark_is_enough_only_where_one_was_wanted():
    assert merged(ANN) == ([ANN], {})
    assert merged(ANN, wanted=3) == ([], {0: UNCONFIRMED})


@pytest.mark.parametrize(
    "other, agrees",
    [
        (GazePoints([0.25, 0.3], [0.6, 0.6]), True),
        (GazePoints([0.26, 0.3], [0.6, 0.6]), False),
        # The picture is half as high as it is wide.
        (GazePoints([0.2, 0.4], [0.6, 0.9]), True),
        (GazePoints([0.2, 0.3], [0.76, 0.6]), False),
        (GazePoints([0.2, 0.3], None), False),
    ],
)
def test_the_tolerances_are_fractions_of_the_longer_side(other, agrees):
    assert bool(merged(ANN, other)[0]) == agrees


def test_workers_can_agree_that_the_target_is_outside():
    outside = GazePoints([0.2, 0.3], None)
    assert merged(outside, ANN, outside) == ([outside], {1: OTHER_TARGET})


def test_accepted_marks_give_one_look_a_person():
    assert merged(ANN, BOB, accepted={0, 1})[0] == [ANN, BOB]
    assert merged(ANN, ANN_ELSEWHERE, accepted={0, 1})[0] == [ANN]
    assert merged(ANN, ANN_ELSEWHERE, accepted={0, 1}, in_use=[ANN_ELSEWHERE])[0] == [ANN_ELSEWHERE]
    assert merged(ANN_ELSEWHERE, ANN, ANN, accepted={0})[0] == [ANN]


def test_most_trios_of_real_annotators_reach_a_consensus():
    folder = sample("gazefollow/photos")
    rows = [line.split(",") for line in (folder / "test_annotations.txt").read_text("utf-8-sig").splitlines()]
    with (folder / "test_annotations.txt").open("rb") as table:
        people = read_gazefollow(table).people
    outcomes = []
    for person in people:
        with Image.open(next(folder.rglob(person.image.rpartition("/")[2]))) as picture:
            frame = PictureSize(*picture.size)
        looks = [GazePoints(list(person.eye), [float(row[8]), float(row[9])]) for row in rows if row[0] == person.image]
        for trio in itertools.combinations(looks, 3):
            found, doubts = find_consensus(frame, [Mark(*pair) for pair in enumerate(trio)], wanted=3)
            outcomes.append((len(found), len(doubts)))
    assert (len(outcomes), outcomes.count((1, 0)), outcomes.count((1, 1)), outcomes.count((0, 3))) == (
        344,
        220,
        107,
        17,
    )
