import io
import json
import zipfile
from collections import Counter

import pytest

from formats.dialogs import check_dialog
from formats.simmc.scenes import read_scene
from testkit import dialogs, files
from testkit.dialogs import GOOD, TEMPLATES, decide, dialog, lines
from tests.support.paraphrasing import ANOTHER, box_at, filmed, import_templates, release_file, write_one
from tests.support.samples import sample

SPLITS = ("train", "validation", "test")
LABELS = ("speaker", "act", "slots", "request_slots", "objects")


def by_split(lab, release):
    return {split: lab.rows(release, "dialogs", [split]) for split in SPLITS}


def as_simmc(lab, release):
    documents = [json.loads(release_file(lab, release, f"simmc/{split}.json")) for split in SPLITS]
    return documents[0] | {"dialogue_data": [one for document in documents for one in document["dialogue_data"]]}


def labels_of(row):
    return [[turn[name] for name in LABELS] for turn in row["turns"]]


def manifest_of(lab, release):
    return lab.api.get(f"releases/{release}/")["manifest"]


def test_each_domain_is_split_70_5_25_by_flow_or_at_random(lab):
    sizes = {"fashion": 80, "furniture": 40}
    dialogs = [
        dialog(f"{name}{n}", domain=name, flow=f"f{n // 2}") for name, size in sizes.items() for n in range(size)
    ]
    lab.import_file("dialogs", lines(*dialogs))
    by_flow, at_random, again = (by_split(lab, lab.release(**how)) for how in ({}, {"split_by": "dialog"}, {}))
    for splits, flows in ((by_flow, range(60, 61)), (at_random, range(70, 121))):
        shares = [Counter(row["domain"] for row in splits[split]) for split in SPLITS]
        assert [(one["fashion"], one["furniture"]) for one in shares] == [(56, 28), (4, 2), (20, 10)]
        assert len({(row["domain"], row["flow"], split) for split in SPLITS for row in splits[split]}) in flows
    assert again == by_flow != by_split(lab, lab.release(seed=1))
    assert [len(rows) for rows in by_split(lab, lab.release(ratios=[0.5, 0, 0.5])).values()] == [60, 0, 60]


@pytest.mark.deployment
def test_workers_paraphrases_take_the_place_of_imported_text_and_change_no_label(lab):
    lab.import_file("dialogs", *filmed())
    (imported,) = lab.rows(lab.release(), "dialogs")
    batch, (one, other, careless) = lab.batch("paraphrase", answers_per_item=3), lab.workers(3)
    one.answer(batch, {"turns": GOOD, "flags": {"2": "My name is in this"}})
    other.answer(batch, {"turns": ANOTHER})
    decide(lab, careless.answer(batch, {"turns": TEMPLATES}), "reject")
    release = lab.release()
    first, second = lab.rows(release, "dialogs")
    check_dialog(first)
    assert (imported["origin"], first["id"], second["id"], second["source_id"]) == ("imported", "d1", "d1~2", "d1")
    assert [(turn["text"], turn["source_text"]) for turn in first["turns"]] == list(zip(GOOD, TEMPLATES, strict=True))
    assert labels_of(first) == labels_of(imported) and first["turns"][2]["flagged"] is True
    manifest = manifest_of(lab, release)
    assert (list(manifest["tasks"]), manifest["workers"]) == (["dialogs"], 2)
    assert manifest["tasks"]["dialogs"]["left_out"] == {"paraphrased_again": 1, "rejected": 1}
    assert len({entry["dialogue_idx"] for entry in as_simmc(lab, release)["dialogue_data"]}) == 2
    assert "no dialogs rows" in lab.api.post("runs/", {"release": release, "task": "dialogs"}, 400)["task"][0]


def test_both_forms_of_a_release_import_again_with_their_scenes(lab):
    lab.import_file("dialogs", *filmed(), text="template")
    write_one(lab)
    release = lab.release()
    (row,) = lab.rows(release, "dialogs")
    ours, theirs = lab.another_project(), lab.another_project()
    ours.import_file("dialogs", lines(row), lab.api.request("GET", f"releases/{release}/release.zip").content)
    (again,) = ours.rows(ours.release(), "dialogs")
    assert (again["turns"], again["media"], again["products"]) == (row["turns"], row["media"], row["products"])

    document, scenes = as_simmc(lab, release), release_file(lab, release, "simmc/scenes.zip")
    (entry,) = document["dialogue_data"]
    assert [(pair["transcript"], pair["system_transcript"]) for pair in entry["dialogue"]] == [
        (GOOD[0], GOOD[1]),
        ("", GOOD[2]),
        (GOOD[3], ""),
    ]
    (coat,) = read_scene(
        zipfile.ZipFile(io.BytesIO(scenes)).read(f"scenes/{entry['scene_ids']['1']}_scene.json")
    ).objects
    assert {str(coat.index): list(coat.box)} == box_at(23)
    assert theirs.import_file("simmc", json.dumps(document).encode(), scenes)["warnings"] == []
    (again,) = theirs.rows(theirs.release(), "dialogs")
    assert (labels_of(again), [turn["text"] for turn in again["turns"]]) == (labels_of(row), GOOD)
    assert again["products"]["1"]["rating"] == 4.2


def test_a_simulators_own_text_is_released_only_when_asked_for_and_called_generated(lab, simulated):
    record, table, media = simulated
    lab.import_file("dialogs", table, media)
    started = lab.api.post("releases/", {"project": lab.project, "name": "v1"}, 202)
    assert "1 not paraphrased" in lab.wait(started, "failed")["error"]
    lab.import_file("dialogs", table, media, text="finished")
    release = lab.release()
    (row,) = lab.rows(release, "dialogs")
    assert (row["turns"], row["origin"], manifest_of(lab, release)["contains_generated_text"]) == (
        record["turns"],
        "generated",
        True,
    )
    assert json.loads(release_file(lab, release, row["shop"]))["domain"] == "furniture"


def test_a_project_with_both_kinds_of_data_gives_each_its_usual_shares(lab):
    lab.import_dialogue(files.dialogue(20))
    lab.import_file("dialogs", lines(dialog()))
    manifest = manifest_of(lab, lab.release())
    assert set(manifest["tasks"]) == {"verbal", "non_verbal", "dialogs"}
    assert (manifest["ratios"]["test"], manifest["tasks"]["dialogs"]["ratios"]["test"]) == (0.1, 0.25)


def test_a_withdrawn_writers_dialog_is_left_out_and_its_earlier_release_is_named(lab):
    from crowd.privacy.withdrawal import withdraw
    from releases.contributions import contributions_of

    import_templates(lab, 2)
    batch, leaver, _ = write_one(lab)
    lab.worker().answer(batch, {"turns": GOOD})
    earlier = lab.release()
    withdraw(None, leaver.id)
    assert [row["id"] for row in lab.rows(lab.release(), "dialogs")] == ["d1"]
    assert [(one.release.pk, one.rows) for one in contributions_of(leaver.id)] == [(earlier, 1)]


@pytest.mark.parametrize("name", ["simmc2_dials_dstc10_dev.json", "simmc2.1_dials_dstc11_mini.json"])
@pytest.mark.any_deployment
def test_a_real_file_comes_back_with_every_text_and_label(lab, name, settings):
    # The test client never closes an upload that went to disk.
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 50_000_000
    folder = sample("simmc2")
    original = json.loads((folder / name).read_bytes())
    result = lab.import_file("simmc", (folder / name).read_bytes(), dialogs.real_simmc(folder)[1])
    assert (result["dialogs_added"], result["problems"]) == (len(original["dialogue_data"]), [])
    release = lab.release()
    exported = as_simmc(lab, release)
    for document in (original, exported):
        document["dialogue_data"].sort(key=lambda entry: entry["dialogue_idx"])
    assert exported == original | {"split": "train"}
    scenes = zipfile.ZipFile(io.BytesIO(release_file(lab, release, "simmc/scenes.zip")))
    assert all(
        scenes.read(one) == (folder / one).read_bytes() for one in scenes.namelist() if one.startswith("scenes/")
    )
    assert "dev" not in name or len(scenes.namelist()) > 200
