import io
import json
import zipfile
from itertools import permutations

import pytest
from PIL import Image

from formats.frame_boxes import read_boxes
from paraphrase.models import Paraphrase
from testkit import files
from testkit.dialogs import dialog, lines
from testkit.finished_simulation import finished_simulation
from tests import ROOT
from tests.support.paraphrasing import filmed, run_all_jobs, simmc_files, write_one


def listed(lab):
    return lab.api.get(f"projects/{lab.project}/dialogs/")["results"]


def file_of(lab, name):
    return lab.api.request("GET", f"items/{listed(lab)[0]['item']}/files/{name}").content


def import_simmc(lab, document, media, **fields):
    return lab.import_file("simmc", json.dumps(document).encode(), media and files.zipped(media), **fields)


@pytest.mark.deployment
def test_bad_dialogs_are_reported_by_id_and_cause_and_the_rest_import(lab):
    good, media = filmed("good")
    bad = [
        dialog("lost", media={"video": "b.mp4"}),
        dialog("long", 20, media={"video": "a.mp4"}),
        dialog("mixed", media={"video": "a.poses.json"}),
        dialog("boxed", media={"video": "a.mp4", "boxes": "a.poses.json"}),
        dialog("shopless", shop="a.poses.json"),
    ]
    result = lab.import_file("dialogs", good + lines(*bad), media)
    causes = [
        "b.mp4 is not among the media",
        "only frames 0 to 39",
        "Give an MP4",
        "a.poses.json: Line 1",
        "not a shop file",
    ]
    for problem, one, cause in zip(result["problems"], bad, causes, strict=True):
        assert problem["cause"].startswith(f"Dialog {one['id']}: ") and cause in problem["cause"]
    assert [(one["name"], one["pictures"]) for one in listed(lab)] == [("good", "video")]


def test_a_dialog_may_not_ask_for_more_frames_to_be_rendered_than_a_video_has(lab):
    poses = json.dumps({"poses": [[0, 0, 1, 0, 0]] * 54_001})
    table = lines(dialog(media={"poses": "poses.json"}))
    assert "more than 54,000 poses" in lab.import_file(
        "dialogs", table, files.zipped({"poses.json": poses}), state="failed"
    )


def test_a_file_with_no_good_dialog_fails_with_the_first_cause(lab):
    assert "Line 1: The line is not valid JSON" in lab.import_file("dialogs", b"id,text\n1,Hello\n", state="failed")


def test_importing_again_adds_only_what_was_missing(lab):
    table, media = filmed()
    first = lab.import_file("dialogs", table, text="template")
    assert (first["text_only"], first["paraphrases_added"], "no media came" in first["warnings"][0]) == (1, 0, True)
    results = [lab.import_file("dialogs", table, media) for _ in range(2)]
    assert [(one["dialogs_added"], one["paraphrases_added"], one["text_only"]) for one in results] == [
        (0, 1, 0),
        (0, 0, 0),
    ]
    other = dialog()
    other["turns"][0]["objects"] = [2]
    assert "another dialog with this id" in lab.import_file("dialogs", lines(other), state="failed")


def test_an_unknown_option_is_refused(lab):
    assert "text" in lab.upload("dialogs", lines(dialog()), text="done").json()
    assert "text" in lab.upload("vfd", b"a,b", text="finished").json()


def test_simmc_without_images_gets_its_boxes_drawn_and_later_its_images(lab):
    import_simmc(lab, *simmc_files())
    boxes = read_boxes(file_of(lab, "boxes"))
    # The file's bbox is x, y, height, width; and the second scene is found under its twin's name.
    assert [one.boxes for one in boxes.spans] == [{"4": [200, 100, 100, 300]}, {"9": [1000, 400, 250, 500]}]
    still = Image.open(io.BytesIO(file_of(lab, "still-1")))
    red, green, _ = still.getpixel((1125 * still.width // 2000, 500 * still.height // 1000))
    assert (listed(lab)[0]["pictures"], red > 180, green < 80) == ("drawn", True, True)

    import_simmc(lab, *simmc_files(images=True))
    assert listed(lab)[0]["pictures"] == "stills"
    assert Image.open(io.BytesIO(file_of(lab, "still-1"))).size == (1600, 800)
    assert read_boxes(file_of(lab, "boxes")).at(1).size == [2000, 1000]


@pytest.mark.parametrize("damage", [lambda data: data[:-80], lambda data: b"", lambda data: bytes(len(data))])
def test_a_damaged_simmc_image_has_its_boxes_drawn_until_a_whole_one_comes(lab, damage):
    document, media = simmc_files(images=True)
    name = max(one for one in media if one.endswith(".png"))
    result = import_simmc(lab, document, {**media, name: damage(media[name])})
    assert (result["dialogs_added"], result["problems"], listed(lab)[0]["pictures"]) == (1, [], "drawn")
    (warning,) = result["warnings"]
    assert "without 1 picture that could not be read" in warning and name.rpartition("/")[2] in warning
    assert (import_simmc(lab, document, media)["warnings"], listed(lab)[0]["pictures"]) == ([], "stills")


def test_simmc_files_of_one_name_must_be_equal(lab):
    document, media = simmc_files(images=True)
    name = max(one for one in media if one.endswith(".png"))
    (warning,) = import_simmc(lab, document, {**media, f"other/{name}": files.picture(1)})["warnings"]
    assert f"other/{name}" in warning and "differ" in warning and listed(lab)[0]["pictures"] == "drawn"
    assert import_simmc(lab, document, {**media, f"other/{name}": media[name]})["warnings"] == []


def test_a_simmc_scenes_picture_may_be_a_phones(lab):
    document, media = simmc_files(images=True)
    photo = (ROOT / "tests/formats/heic/phone.heic").read_bytes()
    media = {name.replace(".png", ".HEIC"): photo if ".png" in name else data for name, data in media.items()}
    import_simmc(lab, document, media)
    assert (listed(lab)[0]["pictures"], read_boxes(file_of(lab, "boxes")).at(0).size) == ("stills", [96, 128])


def test_damaged_stills_are_left_out_and_whole_ones_are_kept_over_several_imports(lab):
    record = dialog(media={"stills": ["0.png", "1.png"], "boxes": "boxes.jsonl"})
    for turn in record["turns"]:
        turn.update(frames=[0, 1], key_frame=0)
    boxes = json.dumps({"frames": [0, 1], "boxes": {"1": [2, 2, 9, 9]}})
    for whole, pictures, unread in [((), "", "2 pictures"), ((0,), "drawn", "1.png"), ((1,), "stills", "0.png")]:
        stills = {f"{at}.png": files.picture(at)[: None if at in whole else -30] for at in (0, 1)}
        result = lab.import_file("dialogs", lines(record), files.zipped({**stills, "boxes.jsonl": boxes}))
        assert (result["problems"], listed(lab)[0]["pictures"]) == ([], pictures)
        assert unread in result["warnings"][0]


def test_a_simmc_dialog_with_a_bad_scene_is_left_out_and_one_without_a_scene_is_named(lab):
    document, media = simmc_files()
    (entry,) = document["dialogue_data"]
    document["dialogue_data"] += [
        {**entry, "dialogue_idx": 78, "scene_ids": {"0": "bad"}},
        {**entry, "dialogue_idx": 79, "scene_ids": {"0": "absent"}},
        {**entry, "dialogue_idx": 80, "dialogue": []},
    ]
    result = import_simmc(lab, document, {**media, "bad_scene.json": "{}"})
    assert sorted(one["cause"][:28] for one in result["problems"]) == [
        "Dialog 78: bad_scene.json: T",
        "Dialog 80: It has no turns.",
    ]
    assert (result["dialogs_added"], "(1): 79. Import" in result["warnings"][0]) == (2, True)


def test_a_simmc_turn_is_presented_with_its_mentions_and_what_must_survive(lab):
    import_simmc(lab, *simmc_files(), text="template")
    item = lab.worker().claim(lab.batch("paraphrase"))["item"]
    asked, told = item["turns"][:2]
    assert (asked["mentions"], asked["meaning"]) == (
        [{"object": 4, "span": [14, 22], "frame": None}],
        "Asks for a product’s details",
    )
    assert [(one["name"], told["text"][slice(*one["span"])]) for one in told["keep"]] == [("price", "24.50")]
    assert item["products"]["4"]["brand"] == "Alder Row" and lab.answers() == []


@pytest.mark.renderer
def test_a_simulations_dialogs_outlive_it_and_a_scene_that_cannot_be_rendered_is_reported(lab, simulated):
    record, table, media = simulated
    with zipfile.ZipFile(io.BytesIO(media)) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    shop = json.loads(contents[record["shop"]])
    shop["objects"][0]["shape"] = "models/absent.glb"
    simulation = finished_simulation(
        lab, files={**contents, "dialogs.jsonl": table, record["shop"]: json.dumps(shop).encode()}
    )
    result = lab.wait(lab.api.post(f"projects/{lab.project}/dialogs/", {"simulation": simulation}, 202))["result"]
    assert (result["dialogs_added"], result["paraphrases_added"]) == (1, 0)
    lab.wait(lab.api.call("DELETE", f"simulations/{simulation}/files/"))
    batch = lab.batch("paraphrase", options={"require_scene": True})
    run_all_jobs()
    (job,) = [job for job in lab.api.get("jobs/")["results"] if job["type"] == "render_scenes"]
    assert (job["state"], job["result"]["failed"], record["id"] in job["result"]["warnings"][0]) == ("done", 1, True)
    assert "absent.glb" in listed(lab)[0]["scene_error"] and json.loads(file_of(lab, "map"))["outlines"]
    assert lab.worker().claim(batch)["lease"] is None
    assert lab.api.post(f"projects/{lab.project}/scenes/", expect=202)["job"] > job["id"]


@pytest.mark.parametrize("order", list(permutations(["_scene", "metadata", ".png"])))
def test_simmcs_files_can_come_one_kind_at_a_time_in_any_order(lab, order):
    document, media = simmc_files(images=True)
    for kind in (*order, "m_shop_1_scene"):
        import_simmc(lab, document, {name: data for name, data in media.items() if kind in name})
    if order.index("metadata") < order.index("_scene"):
        # A catalogue is kept only for the objects that are known by then.
        import_simmc(lab, document, {name: data for name, data in media.items() if "metadata" in name})
    whole = lab.another_project()
    import_simmc(whole, document, {**media, "metadata.json": "[]"})
    (ours,), (theirs,) = (one.rows(one.release(), "dialogs") for one in (lab, whole))
    assert (ours["media"], ours["products"]) == (theirs["media"], theirs["products"])


def test_a_later_file_corrects_the_flow_and_its_video_takes_the_place_of_dark_speech(lab):
    table, media = filmed()
    lab.import_file("dialogs", table, text="template")
    answer = write_one(lab)[2]
    Paraphrase.objects.update(speech={"timing": "speech", "files": {}}, speech_asked=True)
    lab.import_file("dialogs", lines(json.loads(table) | {"flow": "another"}), media, text="template")
    (row,) = lab.rows(lab.release(), "dialogs")
    assert (row["flow"], set(row["media"])) == ("another", {"video", "boxes", "poses"})
    assert not Paraphrase.objects.get(pk=answer).speech_asked
