import re

from playwright.sync_api import expect

from testkit import files
from tests.frontend.browser.console import keep_refreshing, wait_for_a_refresh
from tests.support.training import TINY_WITH_PICTURES, pictured_release


def test_a_runs_model_ranks_responses_for_an_uploaded_picture_and_two_clicks(live, server, page):
    body = {"release": pictured_release(live, 8, ratios=[0.5, 0, 0.5]), "task": "verbal"}
    run = live.api.post("runs/", body | {"settings": TINY_WITH_PICTURES | {"epochs": 1}}, 202)
    page.goto(server.sign_in_link())
    # A run has its model a moment before its job ends, and the page refreshes itself until then.
    keep_refreshing(page)
    page.goto(f"{server.url}/console/projects/{live.project}/runs/{run['id']}/")
    expect(page.get_by_label("Utterance")).to_have_value(re.compile("Look at this"), timeout=180_000)

    upload = page.get_by_label("Upload a picture")
    upload.set_input_files({"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"%PDF-1.4"})
    expect(page.locator("[data-error=picture]")).to_contain_text("The file is a PDF")
    upload.set_input_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": files.marked_photo(6)})
    picture = page.locator("try-it .stage img")
    expect(picture).to_have_js_property("naturalWidth", 300)
    wait_for_a_refresh(page)
    expect(picture).to_be_visible()
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    for x, y in ((0.25, 0.3), (0.8, 0.7)):
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
    page.get_by_label("Candidate responses").fill("Take a photo\n\n<b>Nod</b> \n")
    page.get_by_role("button", name="Rank the responses").dblclick()

    ranked = page.get_by_role("table", name="Ranked responses").locator("bdi")
    expect(ranked).to_have_count(2, timeout=180_000)
    assert sorted(ranked.all_inner_texts()) == ["<b>Nod</b>", "Take a photo"]
    # A missing picture or point would have brought a warning.
    expect(page.locator("#try-warnings")).to_be_empty()
    page.get_by_label("Utterance").fill("Something else")
    expect(page.get_by_text("The question has changed")).to_be_visible()
