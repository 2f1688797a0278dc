"""The declaration, paste blocking and counts of leaving the tab, in the worker's browser."""

import gzip

from playwright.sync_api import expect

from testkit.browser import open_studio
from tests.frontend.browser.task_page import answer_by_keyboard
from tests.support.paraphrasing import filmed


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def copy_the_instructions(page):
    page.locator("#instructions-title").click(click_count=3)
    press(page, "Control+c")
    page.locator("#text").focus()


def leave_and_come_back(page):
    # Playwright makes every page believe that it has the focus, so the page is told otherwise.
    page.evaluate("""() => {
        document.hasFocus = () => false;
        dispatchEvent(new Event("blur"));
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
        delete document.hasFocus;
        dispatchEvent(new Event("focus"));
    }""")


def test_pasting_is_blocked_but_not_composing_dictating_or_moving_ones_own_text(page, live):
    batch = live.batch(pictures=3, ask_declaration=True, block_pasting=True, count_tab_leaves=True)
    page.goto(f"{live.worker().link}batches/{batch}/")
    expect(page.locator("main")).to_contain_text("counts how often you leave it")
    page.get_by_role("button", name="I agree").click()
    box, refusal = page.locator("#text"), page.locator("#paste-dialog")
    expect(box).to_be_focused()
    expect(page.locator("#notices")).to_contain_text("Pasting text from elsewhere is turned off")

    copy_the_instructions(page)
    press(page, "Control+v")
    expect(refusal).to_be_visible()
    press(page, "Enter")
    expect(box).to_be_focused()
    browser, place = page.context.new_cdp_session(page), box.bounding_box()
    dragged = {"items": [{"mimeType": "text/plain", "data": "From elsewhere"}], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        at = {"x": place["x"] + 20, "y": place["y"] + 15}
        browser.send("Input.dispatchDragEvent", {"type": step, **at, "data": dragged})
    page.get_by_role("button", name="Keep writing").click()
    expect(box).to_have_value("")

    page.keyboard.type("Mine")
    expect(box).to_have_value("Mine")
    press(page, "Control+a", "Control+x")
    browser.send("Input.imeSetComposition", {"text": "はし", "selectionStart": 2, "selectionEnd": 2})
    page.keyboard.insert_text("橋")
    page.keyboard.insert_text(" dictated ")
    press(page, "Control+v")
    leave_and_come_back(page)
    page.reload()
    expect(box).to_have_value("橋 dictated Mine")
    expect(box).to_be_focused()
    leave_and_come_back(page)
    answer_by_keyboard(page, "")

    copy_the_instructions(page)
    press(page, "Control+v")
    page.get_by_role("button", name="My tool needs pasting").click()
    expect(box).to_be_focused()
    press(page, "Control+v")
    answer_by_keyboard(page, "")
    first, second = live.answers()
    assert (first["typed"], first["pasted"], first["pastes_blocked"], first["tab_leaves"]) == (16, 4, 2, 2)
    assert second["answer"]["text"].strip() == "Instructions"
    assert (second["pastes_blocked"], second["tab_leaves"]) == (None, 0)


def test_the_studio_weighs_under_31_kb_gzipped_with_every_check_on(page, live):
    loaded = []
    page.on("response", lambda reply: reply.request.resource_type in ("script", "stylesheet") and loaded.append(reply))
    live.import_file("dialogs", *filmed(), text="template")
    open_studio(page, live.worker(), live.batch("paraphrase", block_pasting=True, count_tab_leaves=True))
    weight = sum(len(gzip.compress(reply.body())) for reply in loaded)
    print(f"{len(loaded)} files, {weight} bytes gzipped")
    assert any("evidence" in reply.url for reply in loaded) and weight < 31_000
