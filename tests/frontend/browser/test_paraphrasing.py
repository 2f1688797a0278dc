"""From a dialog, through the studio and review, to a download."""

import io
import json
import zipfile

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from testkit.browser import choose_turn, open_studio, turn
from testkit.dialogs import real_simmc
from testkit.polling import eventually
from tests.frontend.browser.console import click, fill
from tests.frontend.browser.studio import assert_boxed, expect_frame, scene_screenshot, write_turns
from tests.paraphrase.simulated_dialog import shortest_simulated
from tests.support.samples import sample


def reworded(turns):
    return [f"Well now, let me put it to you like this, my friend: {one['text']}" for one in turns]


def submit(page):
    page.keyboard.press("Control+Enter")
    expect(page.locator("#waiting")).to_be_visible()


def open_review(page, server, live):
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/review/")
    page.get_by_role("link", name="Review beside the scene").click()
    expect(page.locator(".studio-scene")).to_have_attribute("data-state", "ready")


def download_release(page):
    click(page, "Releases", "Freeze release")
    with page.expect_download() as started:
        click(page, "Download all")
    return zipfile.ZipFile(started.value.path())


def test_a_simulated_dialog_is_paraphrased_returned_accepted_spoken_and_downloaded(live, server, page, tmp_path):
    from simulator.pose import Pose
    from simulator.render.camera import Camera
    from simulator.shop import read_shop

    record, table, media = shortest_simulated(tmp_path)
    live.import_file("dialogs", table, media)
    batch, worker = live.batch("paraphrase", rate=300, options={"require_scene": True}), live.worker()
    eventually(lambda: worker.claim(batch)["lease"], 240)
    open_studio(page, worker, batch)

    poses = json.loads((tmp_path / record["media"]["poses"]).read_bytes())["poses"]
    seen = [
        (at, one)
        for at, one in enumerate(record["turns"])
        if one["phase"] == "static" and any(m["kind"] == "view" for m in one["mentions"])
    ]
    with Camera(read_shop(tmp_path / record["shop"])) as camera:
        for number, one in (seen[0], seen[-1]):
            choose_turn(page, number)
            expect_frame(page, one["key_frame"])
            pose = Pose(*poses[one["key_frame"]])
            shown, true = (
                np.asarray(image.resize((160, 90)), float)
                for image in (scene_screenshot(page), Image.fromarray(camera.picture(pose)))
            )
            assert np.abs(shown - true).mean() < 5
            for mention in (m for m in one["mentions"] if m["kind"] == "view"):
                assert_boxed(page, mention["object"], camera.boxes(pose)[mention["object"]], camera.size)
    texts = reworded(record["turns"])
    write_turns(page, texts)
    submit(page)

    open_review(page, server, live)
    expect(turn(page, 1).locator(".added")).to_contain_text("Well now")
    fill(page, {"Comment on turn 2": "Warmer, <i>please</i>."})
    click(page, "Return")
    expect(page.locator("h1 .badge")).to_have_text("returned")
    open_studio(page, worker, batch)
    expect(turn(page, 1).locator(".comment")).to_have_text("Warmer, <i>please</i>.")
    expect(turn(page, 1).locator("textarea:focus")).to_have_value(texts[1])
    texts[1] += " Enjoy!"
    turn(page, 1).locator("textarea").fill(texts[1])
    submit(page)

    open_review(page, server, live)
    expect(turn(page, 1)).to_contain_text("Asked for: Warmer")
    page.keyboard.press("Alt+a")
    expect(page.locator("h1 .badge").first).to_have_text("accepted")
    eventually(lambda: live.api.get(f"answers/{live.answers()[-1]['id']}/speech/")["timing"], 240)
    page.reload()
    page.wait_for_function(f"() => document.querySelector('.spoken video').textTracks[0].cues?.length === {len(texts)}")

    archive = download_release(page)
    row = json.loads(archive.read("dialogs/train.jsonl"))
    assert [one["text"] for one in row["turns"]] == texts and row["speech"]["timing"] == "speech"
    for name in ("act", "slots", "objects", "facts"):
        assert [one[name] for one in row["turns"]] == [one[name] for one in record["turns"]]
    spoken = json.loads(archive.read(row["media"]["poses"].removeprefix("../")))["poses"]
    assert [spoken[one["key_frame"]] for one in row["turns"]] == [poses[one["key_frame"]] for one in record["turns"]]
    assert {path.removeprefix("../") for path in (*row["media"].values(), row["shop"])} <= set(archive.namelist())


def test_a_real_simmc_dialog_is_imported_paraphrased_accepted_and_downloaded(live, server, page, tmp_path):
    folder = sample("simmc2")
    document, media = real_simmc(folder)
    original = document["dialogue_data"][0]
    (tmp_path / "one.json").write_text(json.dumps(document | {"dialogue_data": [original]}))
    (tmp_path / "scenes.zip").write_bytes(media)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/data/")
    fill(page, {"Format": "simmc: SIMMC 2.0 or 2.1 dialogs", "The dialogs’ text": "Is only to be paraphrased"})
    page.locator("[name=file]").set_input_files(tmp_path / "one.json")
    page.locator("[name=archive]").set_input_files(tmp_path / "scenes.zip")
    click(page, "Import", "See the dialogs")
    batch, worker = live.batch("paraphrase"), live.worker()
    open_studio(page, worker, batch)

    sizes = json.loads((folder / "image_sizes.json").read_bytes())
    pictures = []
    for still, (start, name) in enumerate(original["scene_ids"].items()):
        objects = json.loads((folder / f"scenes/{name}_scene.json").read_bytes())["scenes"][0]["objects"]
        boxes = {one["index"]: one["bbox"] for one in objects}
        number, index = next(
            (2 * at + side, index)
            for at, pair in list(enumerate(original["dialogue"]))[int(start) :]
            for side, key in enumerate(("transcript_annotated", "system_transcript_annotated"))
            for index in pair[key]["act_attributes"]["objects"]
            if index in boxes
        )
        choose_turn(page, number)
        expect_frame(page, still)
        x, y, height, width = boxes[index]
        assert_boxed(page, index, (x, y, width, height), sizes[name])
        pictures.append(scene_screenshot(page))
    assert pictures[0] != pictures[1]
    texts = reworded(worker.claim(batch)["item"]["turns"])
    write_turns(page, texts)
    submit(page)

    open_review(page, server, live)
    click(page, "Accept")
    archive = download_release(page)
    for pair in original["dialogue"]:
        pair["transcript"], pair["system_transcript"] = texts.pop(0), texts.pop(0)
    assert json.loads(archive.read("simmc/train.json"))["dialogue_data"] == [original]
    assert f"scenes/{name}_scene.json" in zipfile.ZipFile(io.BytesIO(archive.read("simmc/scenes.zip"))).namelist()

    # Accepting it starts its speech, which the test above checks, and which would slow the tests that follow.
    jobs = f"jobs/?project={live.project}"
    [speaking] = eventually(lambda: [one for one in live.api.get(jobs)["results"] if "Speak" in one["title"]])
    live.api.request("POST", f"jobs/{speaking['id']}/cancel/")
