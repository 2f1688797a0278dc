import csv
import hashlib
import io
import json
import zipfile
from collections import defaultdict

import pytest
from PIL import Image

from formats.text import comparison_key
from releases.models import SPLITS
from releases.splits import assign_splits
from testkit import files
from tests.support.samples import sample

AWKWARD = ["NA", "null", "007", "=1+1", "<b>", 'a\ttab, a "quote"', "two\nlines", "①髙〜～😀", "line\u2028break"]


def by_split(lab, release, task="verbal"):
    return {split: lab.rows(release, task, [split]) for split in SPLITS}


def assert_sound(splits):
    truths = defaultdict(set)
    for row in (row for rows in splits.values() for row in rows):
        truths[comparison_key(row["utterance"])].add(comparison_key(row["response"]))
    images = [{row["image"] for row in rows} for rows in splits.values()]
    assert sum(map(len, images)) == len(set().union(*images))
    for split, rows in splits.items():
        own = {row["response"] for row in rows}
        for row in rows:
            keys = {comparison_key(text) for text in row["negatives"]}
            assert len(keys) == len(row["negatives"]) == (1 if split == "train" else 9)
            assert not keys & truths[comparison_key(row["utterance"])]
            assert own >= set(row["negatives"])


def test_splits_follow_the_ratios_and_are_the_same_for_both_tasks(lab):
    lab.import_dialogue(files.dialogue(100))
    release = lab.release()
    verbal, non_verbal = by_split(lab, release), by_split(lab, release, "non_verbal")
    assert [len(rows) for rows in verbal.values()] == [240, 30, 30]
    assert all([row["id"] for row in verbal[split]] == [row["id"] for row in non_verbal[split]] for split in SPLITS)
    assert_sound(verbal)


def test_one_photograph_under_several_paths_stays_in_one_split(lab):
    pictures = {
        f"p/{number}.png": files.picture(number % 10, format=["PNG", "BMP"][number // 10 % 2]) for number in range(40)
    }
    lab.import_file("vfd", files.vfd_table(files.dialogue(40)), files.zipped(pictures))
    for seed in range(3):
        splits = by_split(lab, lab.release(seed=seed))
        assert [len({row["media"] for row in rows}) for rows in splits.values()] == [8, 1, 1]


def test_a_negative_is_never_a_true_response_in_another_spelling_or_on_another_picture(lab):
    rows = [
        (f"Line {number}", f"{number}.jpg", "1", text, "") for number, text in enumerate(["NOD!", "ｎｏｄ", "Nod."] * 5)
    ]
    rows += [
        ("Hello", "h1.jpg", "1", "Nod", ""),
        ("hello!", "h2.jpg", "1", "Wave", ""),
        ("Bye", "b.jpg", "1", "Bow", ""),
    ]
    lab.import_dialogue(rows)
    release = lab.release(ratios=[0, 0, 1])
    assert [row["negatives"] for row in lab.rows(release) if row["image"].startswith("h")] == [["Bow"], ["Bow"]]
    assert "fewer than 9 negatives" in lab.api.get(f"releases/{release}/")["manifest"]["warnings"][0]


def test_the_same_seed_gives_the_same_bytes_and_another_seed_does_not(lab):
    lab.import_dialogue(files.dialogue(40))
    hashes = [lab.api.get(f"releases/{lab.release(seed=seed)}/")["manifest"]["files"] for seed in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_release_does_not_change_with_the_project(lab):
    lab.import_dialogue(files.dialogue(10))
    release = lab.release()
    before = lab.rows(release)
    lab.api.post(f"answers/{before[0]['utterance_id']}/decision/", {"verdict": "exclude"})
    lab.api.post(f"answers/{before[-1]['id']}/decision/", {"verdict": "exclude"})
    assert lab.rows(release) == before
    later = lab.api.get(f"releases/{lab.release()}/")["manifest"]["tasks"]["verbal"]["left_out"]
    assert later == {"utterance_excluded": 3, "excluded": 1}


def test_the_zip_matches_its_manifest_and_names_no_worker(lab):
    utterances = lab.batch(pictures=4)
    responses, workers = lab.batch("response", follows=utterances), lab.workers(3)
    workers[0].work_through(utterances)
    for worker in workers[1:]:
        worker.work_through(responses)
    release = lab.release()
    archive = zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"releases/{release}/release.zip").content))
    manifest = json.loads(archive.read("manifest.json"))
    promised = {name: entry["sha256"] for name, entry in manifest["files"].items()}
    promised |= {entry["path"]: entry["sha256"] for entry in map(json.loads, archive.open("media.jsonl"))}
    assert promised == {
        name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist() if name != "manifest.json"
    }
    assert not any(worker.name.encode() in archive.read(name) for name in archive.namelist() for worker in workers)
    pseudonyms = {row["worker"] for row in lab.rows(release)}
    assert len(pseudonyms) == manifest["workers"] == 2
    assert pseudonyms == {row["worker"] for row in lab.rows(lab.release(seed=5))}
    assert not manifest["contains_generated_text"]


@pytest.mark.parametrize("way_in", ["import", "submit"])
def test_awkward_text_comes_out_as_it_went_in(lab, way_in):
    lab.rules(body={"rules": []}, method="PUT")
    if way_in == "import":
        table = io.StringIO()
        csv.writer(table).writerows(
            [files.VFD_HEADER.split("\t"), *([text, "a.jpg", "1", text, text] for text in AWKWARD)]
        )
        lab.import_file("vfd", table.getvalue().encode())
    else:
        utterances, (author, responder) = lab.batch(pictures=len(AWKWARD)), lab.workers(2)
        responses = lab.batch("response", follows=utterances)
        for text in AWKWARD:
            author.answer(utterances, {"text": text})
            assert responder.claim(responses)["item"]["utterance"] == text
            responder.answer(responses, {"verbal": text, "non_verbal": text})
    rows = lab.rows(lab.release(ratios=[1, 0, 0]))
    assert [(row["utterance"], row["response"]) for row in rows] == [(text, text) for text in AWKWARD]


def test_marks_land_on_the_same_spot_of_the_exported_picture_in_every_orientation(lab):
    pictures = {f"p/{number}.png": files.marked_photo(number + 1) for number in range(8)}
    table = "\n".join(["image,eye_x,eye_y,gaze_x,gaze_y", *(f"{path},0.25,0.3,0.8,0.7" for path in pictures)])
    lab.import_file("gazefollow", table.encode(), files.zipped(pictures))
    lab.import_dialogue(files.dialogue(8, responses=1))
    release = lab.release()
    archive = zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"releases/{release}/release.zip").content))
    rows = lab.rows(release)
    assert len(rows) == 8
    for row in rows:
        image = Image.open(archive.open(row["media"]))
        assert image.size == (row["width"], row["height"]) == (300, 200)
        assert not image.getexif() and b"Secret" not in archive.read(row["media"])
        for (x, y), colour in ((row["eye"], (0, 0, 255)), (row["gaze"], (0, 160, 0))):
            assert image.getpixel((x * 300, y * 200)) == pytest.approx(colour, abs=12)


def test_an_empty_project_fails_with_its_cause_and_offers_no_file(lab):
    started = lab.api.post("releases/", {"project": lab.project, "name": "v1"})
    assert "no responses" in lab.wait(started, "failed")["error"]
    assert lab.api.get(f"releases/{started['id']}/splits/verbal/test.jsonl", 409)["reason"] == "not_frozen"


@pytest.mark.parametrize("ratios", [[0.8, 0.2], [0.8, 0.8, 0.1], [1.2, -0.1, -0.1], "even", [0.5, 0.5, "nan"]])
def test_bad_ratios_are_refused(lab, ratios):
    assert list(lab.api.post("releases/", {"project": lab.project, "name": "v1", "ratios": ratios}, 400)) == ["ratios"]


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (1, ["train"]),
        (2, ["test", "train"]),
        (3, ["test", "train", "validation"]),
        (4, ["test", "train", "train", "validation"]),
    ],
)
def test_few_images_go_round_as_far_as_they_can(groups, expected):
    assert sorted(assign_splits({str(group): 5 for group in range(groups)}, (0.8, 0.1, 0.1), 0).values()) == expected


def test_the_real_answers_make_a_sound_release(lab):
    lab = lab.another_project("ja")
    lab.import_file("gazefollow", sample("vfd/train_annotations.txt").read_bytes())
    result = lab.import_file("vfd", sample("vfd/vfd.tsv").read_bytes())
    assert (result["utterances_added"], result["responses_added"], result["without_gaze"]) == (1731, 3000, 0)
    splits = by_split(lab, lab.release(), "non_verbal")
    assert sum(map(len, splits.values())) >= 0.995 * 3000
    assert [len(rows) for rows in splits.values()] == pytest.approx([2400, 300, 300], abs=15)
    assert_sound(splits)
