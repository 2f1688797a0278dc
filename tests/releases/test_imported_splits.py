"""A row keeps the split that its table gave it, and whatever two splits then share is reported."""

import pytest

from annotation.models import Picture
from tests.releases.studies import answer_all, import_rows
from tests.releases.test_near_duplicates import jpeg, scene
from tests.support.releases import card_of, manifest_of, splits_by_value

DISJOINT = "No image of a response is in two splits"


def import_splits(lab, *places, pictures=None, first=0):
    """Import a response for each pair of an image and a split."""
    rows = [
        {"id": str(n), "image": image, "utterance": f"Line {n}?", "verbal": f"Reply {n}.", "split": split}
        for n, (image, split) in enumerate(places, first)
    ]
    import_rows(lab, rows, pictures)


def warnings_of(lab, release):
    return " ".join(manifest_of(lab, release)["warnings"])


def test_collected_answers_and_rows_without_a_split_follow_their_picture(lab):
    import_splits(lab, ("a.jpg", "test"), ("b.jpg", "test"), ("c.jpg", "train"), ("a.jpg", ""))
    lab.worker().work_through(lab.batch("response", answers_per_item=1))
    release = lab.release()
    assert len(lab.rows(release)) == 8
    assert splits_by_value(lab, release) == {"a.jpg": {"test"}, "b.jpg": {"test"}, "c.jpg": {"train"}}
    assert "verbal/validation is empty: rows keep their imported splits" in warnings_of(lab, release)
    assert DISJOINT in card_of(lab, release)


def test_a_picture_in_two_splits_is_reported_until_it_is_erased(lab):
    import_splits(lab, ("a.jpg", "train"), ("a.jpg", "test"), ("b.jpg", "train"))
    release = lab.release()
    assert splits_by_value(lab, release, key="source_id") == {"0": {"train"}, "1": {"test"}, "2": {"train"}}
    assert "1 picture is in more than one split" in warnings_of(lab, release)
    assert "The splits are not disjoint." in (card := card_of(lab, release)) and DISJOINT not in card

    lab.wait(lab.api.post(f"pictures/{Picture.objects.get(path='a.jpg').pk}/erase/", {"confirm": True}, 202))
    lab.wait(successor := lab.api.post(f"releases/{release}/reissue/", {}, 202))
    assert DISJOINT in (card := card_of(lab, successor["id"])) and "more than one split" not in card


@pytest.mark.parametrize(
    ("copy", "split", "warning"),
    [
        ((240, 180), "test", "1 picture is in more than one split"),
        ((150, 112), "test", "Near-duplicate pictures are in different splits, because an imported table"),
        ((150, 112), "", ""),
    ],
)
def test_a_copy_keeps_its_own_split_and_is_reported_or_else_joins_its_original(lab, copy, split, warning):
    pictures = {"a.jpg": jpeg(scene(1)), "copy.jpg": jpeg(scene(1).resize(copy)), "b.jpg": jpeg(scene(2))}
    import_splits(lab, ("a.jpg", "train"), ("copy.jpg", split), ("b.jpg", "train"), pictures=pictures)
    release = lab.release()
    assert splits_by_value(lab, release)["copy.jpg"] == {split or "train"}
    assert warning in warnings_of(lab, release)
    assert ("each within one split" in card_of(lab, release)) == (not warning)


def test_an_imported_split_overrules_a_parent_and_says_so(lab):
    lab.import_dialogue([("First line?", "a.jpg", "1", "First reply.", "x")])
    parent = lab.release(ratios=[1, 0, 0])
    import_splits(lab, ("a.jpg", "test"))
    release = lab.release(parent=parent)
    assert splits_by_value(lab, release) == {"a.jpg": {"test"}}
    assert "1 image was imported with another split" in warnings_of(lab, release)
    assert "has kept its split, except as the notes say" in card_of(lab, release)


def test_disjoint_workers_cost_rows_and_move_none(lab):
    import_splits(lab, ("a.jpg", "train"), ("b.jpg", "test"))
    lab.worker().work_through(lab.batch("response", answers_per_item=1))
    release = lab.release(worker_disjoint=True)
    assert splits_by_value(lab, release) == {"a.jpg": {"train"}, "b.jpg": {"test"}}
    assert sum(bool(row["worker"]) for row in lab.rows(release)) == 1


def test_a_dialogue_without_a_picture_stays_in_one_split_in_later_releases_too(lab):
    import_rows(lab, [{"id": str(n), "utterance": f"Line {n}?"} for n in range(10)])
    batch = lab.batch("response", answers_per_item=1)
    lab.worker().work_through(batch)
    later = lab.batch("response", follows=batch, answers_per_item=1)
    answer_all(lab.worker(), later, lambda item: {"verbal": "Thank you.", "non_verbal": None})
    splits = splits_by_value(lab, release := lab.release(), key="source_id")
    assert sorted(min(one) for one in splits.values() if len(one) == 1) == ["test", *["train"] * 8, "validation"]
    assert len(lab.rows(release)) == 20
    assert splits_by_value(lab, lab.release(parent=release, seed=5), key="source_id") == splits
