import csv
import io

import pytest

from formats.vfd_selection import read_selection
from testkit import files
from tests import ROOT
from tests.support.releases import SPLITS, export, import_images, import_selection, manifest_of, report, splits_by_value
from tests.support.samples import sample

ASKED = "utterance,image_path,eye_x,eye_y,gaze_x,gaze_y"
TRAIN = f"{ASKED},verbal_response,label\nHi,a.png,0.1,0.2,0.3,0.4,Bye,0\nHi,a.png,0.1,0.2,0.3,0.4, Hello ,1\n"
TEST = f"{ASKED},ground_truth,negative_1,negative_2,negative_3\nYo,a.png,0.1,0.2,,,Hey,Hey, Hello , Hello \n"


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def test_the_publishers_files_keep_their_splits_and_test_negatives_and_their_flaws_are_told(lab):
    tables = {path.name: path.read_bytes() for path in sorted(sample("vfd/selection").iterdir())}
    result = import_selection(lab, tables)
    release = result["release"]
    train, validation, test = (lab.rows(release, "non_verbal", [split]) for split in SPLITS)
    assert (len(train), len(validation), len(test), result["problems"]) == (2111, 194, 695, [])
    theirs = table(tables["non_verbal_test_with_negative.csv"])
    assert [[row["utterance"], row["image"], row["response"], *row["negatives"]] for row in test] == [
        [*list(row.values())[:2], *list(row.values())[6:]] for row in theirs
    ]
    own = {row["response"] for row in validation}
    assert all(
        len(set(row["negatives"])) == 9 and set(row["negatives"]) <= own - {row["response"]} for row in validation
    )
    assert "non_verbal/test: 23 of 695 questions have their true response among their negatives." in result["warnings"]
    assert report(lab, release, "leaks")["result"]["flaws"]["non_verbal"]["test"]["true_among_negatives"] == 23

    exported = export(lab, release, "selection")
    for name in ("non_verbal_train.csv", "non_verbal_test_with_negative.csv"):
        assert table(exported.read(name)) == table(tables[name])
    again = import_selection(lab, tables)["release"]
    assert manifest_of(lab, again)["files"] == manifest_of(lab, release)["files"]


@pytest.mark.deployment
def test_files_are_told_by_their_columns_and_take_pictures_from_the_zip(lab):
    result = import_selection(
        lab, {"upload.csv": TEST, "x/data.csv": TRAIN + "Hi,a.png,0,0,0,0,Eh,2\n", "a.png": files.picture(1)}
    )
    (train,), (test,) = (lab.rows(result["release"], splits=[split]) for split in ("train", "test"))
    assert (train["response"], train["negatives"], test["negatives"]) == (
        " Hello ",
        ["Bye"],
        ["Hey", " Hello ", " Hello "],
    )
    assert (test["gaze"], test["width"], test["media"]) == (None, 48, train["media"])
    assert [(one["line"], one["cause"][:29]) for one in result["problems"]] == [(4, 'x/data.csv: The label is "2".')]
    flaws = manifest_of(lab, result["release"])["published"]["flaws"]["verbal"]["test"]
    assert {name for name, count in flaws.items() if not count} == {"without_negatives", "another_true_among_negatives"}
    assert any("No file came for verbal/validation" in one for one in result["warnings"])


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"vfd.tsv": files.vfd_table(files.dialogue(2))}, "no selection file"),
        ({"test.csv": TEST}, "which task"),
        ({"train.csv": TRAIN, "more/train.csv": TRAIN.replace("Hi", "Ho")}, "a second file for the train split"),
    ],
)
def test_files_that_cannot_be_told_apart_are_refused_and_leave_no_release(lab, tables, cause):
    assert cause in import_selection(lab, tables, "failed")
    assert lab.api.get("releases/")["count"] == 0


def test_our_own_selection_files_come_back_and_can_be_a_parent(lab):
    import_images(lab, range(40))
    release = lab.release(seed=4)
    archive = export(lab, release, "selection")
    imported = import_selection(
        lab, {name: archive.read(name) for name in archive.namelist() if name.endswith(".csv")}
    )["release"]
    for task in ("verbal", "non_verbal"):
        ours, theirs = (
            [(row["response"], row["negatives"]) for row in lab.rows(one, task, ["train", "test"])]
            for one in (release, imported)
        )
        assert ours == theirs
    assert splits_by_value(lab, lab.release(parent=imported)) == splits_by_value(lab, release)


def test_negatives_keep_their_numbers_when_the_columns_are_moved():
    table = b"negative_10,negative_2,ground_truth,negative_1,image_path,utterance\nten,two,Wave,one,a.jpg,Hello\n"
    assert read_selection(io.BytesIO(table)).questions[0].negatives == ["one", "two", "ten"]


def test_pictures_are_taken_from_a_zip_that_holds_only_heic(lab):
    photo = (ROOT / "tests/formats/heic/phone.heic").read_bytes()
    result = import_selection(lab, {"verbal_test.csv": TEST.replace("a.png", "a.heic"), "a.heic": photo})
    assert lab.rows(result["release"], splits=["test"])[0]["media"]
