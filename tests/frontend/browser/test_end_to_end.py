import csv
import io
import json
import statistics
import zipfile

import pytest
from PIL import Image, ImageChops, ImageStat
from playwright.sync_api import expect

from testkit import files
from testkit.browser import PHONE
from tests.frontend.browser.console import click, open_batch
from tests.frontend.browser.task_page import Screen, answer_by_keyboard
from tests.support.samples import sample
from tests.support.training import SMALL_IMAGE_ENCODER


def true_marks(table):
    """Read here, without the product's reader."""
    rows = list(csv.reader(table.read_text(encoding="utf-8-sig").splitlines()))
    means = {
        path: [statistics.mean(float(row[column]) for row in rows if row[0] == path) for column in range(6, 10)]
        for path in dict.fromkeys(row[0] for row in rows)
    }
    return {path: (mean[:2], mean[2:]) for path, mean in means.items()}


def check_screen(page, photo, eye, gaze):
    screen, original = Screen(page), Image.open(photo).convert("RGB")
    area = [round(edge) for edge in (screen.left, screen.top, screen.left + screen.width, screen.top + screen.height)]
    shown = screen.image.crop(area).resize((64, 64))
    assert max(ImageStat.Stat(ImageChops.difference(shown, original.resize((64, 64)))).mean) < 4
    assert screen.has_dot_on(eye) and screen.has_square_on(gaze)
    assert any(screen.is_red([(a + b) / 2 for a, b in zip(eye, gaze, strict=True)], dx) for dx in (-1, 0, 1))


def test_real_photographs_go_through_both_tasks_to_a_downloaded_release(page, server, tmp_path):
    photos = sample("gazefollow/photos")
    marks = true_marks(photos / "test_annotations.txt")
    (tmp_path / "photos.zip").write_bytes(files.zipped_folder(photos))

    page.goto(server.sign_in_link("photographer"))
    click(page, "Whitelists")
    page.get_by_label("Name").fill("Photo pilot")
    click(page, "Create whitelist", "Workers")
    page.get_by_label("Names").fill("\n".join(f"=髙, {number}" for number in range(6)))
    page.get_by_label("Put them on a whitelist").select_option(label="Photo pilot")
    click(page, "Make their links")
    author, *responders = page.locator(".secret").all_inner_texts()
    with page.expect_download() as saved:
        click(page, "Save as CSV")
    assert saved.value.path().read_bytes().decode().startswith(f'\ufeffname,link\r\n"\'=髙, 0","{author}"\r\n')

    click(page, "Projects")
    page.get_by_label("Name").fill("Photographs")
    page.get_by_label("Language").fill("en")
    click(page, "Create project")
    click(page, "Import data")
    page.get_by_label("Format").select_option("gazefollow")
    page.get_by_label("Table").set_input_files(photos / "test_annotations.txt")
    page.get_by_label("Images, as a zip").set_input_files(tmp_path / "photos.zip")
    click(page, "Import")
    expect(page.locator(".tiles .card", has_text="People added")).to_contain_text("4")
    open_batch(page, "utterance", {"Name": "Photo lines", "Whitelist": "Photo pilot"})
    open_batch(page, "response", {"Name": "Photo replies", "Whitelist": "Photo pilot", "Follow a batch": "Photo lines"})

    work = page.context.new_page()
    for link, batch in [(author, "Photo lines"), *((link, "Photo replies") for link in responders)]:
        work.goto(link)
        work.get_by_role("link", name=batch).click()
        for number, (path, (eye, gaze)) in enumerate(marks.items()):
            expect(work.locator("textarea:focus")).to_be_visible()
            check_screen(work, photos / path, eye, gaze)
            if link == author:
                answer_by_keyboard(work, f"Have you seen picture {number}?")
            else:
                expect(work.locator("#utterance")).to_have_text(f"Have you seen picture {number}?")
                answer_by_keyboard(
                    work, f"I have, says {responders.index(link)} of {number}.", "Nod" if number else "x"
                )
        expect(work.get_by_text("no more work")).to_be_visible()

    page.bring_to_front()
    click(page, "Releases")
    click(page, "Freeze release")
    with page.expect_download() as download:
        click(page, "Download all")
    archive = zipfile.ZipFile(download.value.path())
    splits = [
        [json.loads(line) for line in archive.open(f"verbal/{name}.jsonl")] for name in ("train", "validation", "test")
    ]
    assert [len(rows) for rows in splits] == [10, 5, 5]
    assert (
        sum(len(archive.open(name).readlines()) for name in archive.namelist() if name.startswith("non_verbal/")) == 15
    )
    assert len({row["worker"] for rows in splits for row in rows}) == 5
    for row in (row for rows in splits for row in rows):
        assert row["utterance"] == f"Have you seen picture {list(marks).index(row['image'])}?"
        assert row["eye"] + row["gaze"] == pytest.approx([*marks[row["image"]][0], *marks[row["image"]][1]], abs=1e-5)
        assert Image.open(io.BytesIO(archive.read(row["media"]))).size == Image.open(photos / row["image"]).size


def test_an_admin_filters_excludes_releases_trains_and_tries_a_model_on_a_phone(page, live, server):
    live.import_pictures(20)
    live.import_dialogue(files.dialogue(20))
    page.set_viewport_size(PHONE)
    widths = set()
    page.expose_function("noteWidth", lambda width: widths.add(width))
    page.add_init_script("addEventListener('load', () => noteWidth(document.documentElement.scrollWidth))")
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/filters/")
    page.get_by_label("Values").fill("Pick up the KETTLE")
    page.get_by_label("Name").fill("Kettles")
    click(page, "Preview its hits")
    expect(page.get_by_text("It hits 6 of 80 answers")).to_be_visible()
    click(page, "Apply")
    page.locator("tr", has_text="Kettles").get_by_role("link", name="6").click()
    expect(page.locator(".answer")).to_have_count(6)
    page.locator(".answer input").first.check()
    click(page, "Pay but exclude")
    expect(page.locator(".answer.exclude")).to_have_count(1)
    click(page, "Filters")
    click(page, "Undo last change")
    expect(page.locator("summary", has_text="Kettles")).to_have_count(0)

    click(page, "Releases")
    click(page, "Freeze release")
    expect(page.get_by_text("Left out: excluded")).to_have_count(2)
    click(page, "Train on it")
    page.get_by_label("Encoder").fill("google/bert_uncased_L-2_H-128_A-2")
    page.get_by_label("Other settings").fill(f"image_encoder={SMALL_IMAGE_ENCODER}")
    click(page, "Start training")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.locator(".tiles .card", has_text="R2@1")).to_be_visible(timeout=240_000)
    expect(page.locator(".chart")).to_have_count(2)
    try_the_model(page)
    assert widths | {page.evaluate("document.documentElement.scrollWidth")} == {PHONE["width"]}


def try_the_model(page):
    """Rank responses on the page of a run that has just finished, with an upload, one click and the keyboard."""
    candidates, stage = page.get_by_label("Candidate responses"), page.locator("try-it .stage")
    expect(page.get_by_text("Drag a point to move it.")).to_be_visible()
    assert candidates.input_value().startswith("What a fine")
    candidates.fill("<b>Mine</b>\n\nWhat a fine kettle\n")
    turned = {"name": "turned.jpg", "mimeType": "image/jpeg", "buffer": files.marked_photo(6)}
    page.get_by_label("Upload a picture").set_input_files(turned)
    expect(page.get_by_text("between the speaker’s eyes")).to_be_visible()
    assert page.locator("#picture").evaluate("picture => [picture.naturalWidth, picture.naturalHeight]") == [300, 200]
    stage.click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Utterance")).to_be_focused()
    page.keyboard.press("Enter")
    ranked = page.get_by_role("table", name="Ranked responses").locator("bdi")
    expect(ranked).to_have_count(2, timeout=240_000)
    assert sorted(ranked.all_inner_texts()) == ["<b>Mine</b>", "What a fine kettle"]
    # A model that had not been given the picture and both points would have warned.
    expect(page.locator("#try-warnings")).to_be_empty()
    click(page, "Next question")
    expect(page.get_by_text("The question has changed")).to_be_visible()


def test_the_api_docs_load_from_this_server_alone(page, server):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{server.url}/api/v1/docs/")
    expect(page.locator("[data-path='/api/v1/answers/queue/']")).to_be_visible()
    assert all(url.startswith((server.url, "data:")) for url in fetched)
