"""Workers' pages in other languages, in a browser."""

import gzip

import pytest
from playwright.sync_api import expect

from crowd.questions import MAX_TEXT_LENGTH
from projects.languages import LANGUAGES
from testkit.browser import open_studio, open_task
from tests.support.paraphrasing import filmed


def test_every_language_fits_the_narrowest_phone(page, live, responses):
    page.set_viewport_size({"width": 320, "height": 700})
    live.api.call("PATCH", f"batches/{responses}/", {"rate": 12345, "max_answers_per_worker": 1000})
    open_task(page, live.worker(), responses, "?lang=ko")
    for code, name in LANGUAGES.items():
        page.click(".languages")
        page.locator("#languages").get_by_role("link", name=name).click()
        expect(page.locator("html")).to_have_attribute("lang", code)
        expect(page.locator("#tally")).to_contain_text("·")
        assert page.evaluate("document.documentElement.scrollWidth") == 320, code
        for part in ("#picture", "#verbal", "#submit", "#flag"):
            expect(page.locator(part), code).to_be_in_viewport(ratio=0.99)
        for part in page.locator(".bar, .terms, .no-response").all():
            assert part.evaluate("it => it.scrollHeight <= it.clientHeight && it.scrollWidth <= it.clientWidth"), code


def test_an_arabic_page_runs_from_the_right_and_its_picture_does_not(page, live):
    live = live.another_project("ar")
    live.import_photos(1)
    page.goto(f"{live.worker().link}batches/{live.batch('gaze')}/")
    expect(page.locator("#submit")).to_be_visible()
    page.wait_for_function("() => document.querySelector('#picture').naturalWidth")
    box = page.locator("#picture").bounding_box()
    assert page.locator("#submit").bounding_box()["x"] < box["x"]
    for across in (0.4, 0.6):
        page.mouse.click(box["x"] + box["width"] * across, box["y"] + box["height"] / 2)
    dot = page.locator(".stage .dot:not(.halo)").bounding_box()
    assert dot["x"] + dot["width"] / 2 == pytest.approx(box["x"] + box["width"] * 0.4, abs=3)
    page.click("#submit")
    expect(page.locator("#waiting")).to_be_visible()
    (answer,) = live.answers()
    assert answer["answer"]["eye"][0] < 0.5 < answer["answer"]["gaze"][0]


def test_the_studio_with_its_menu_of_languages_weighs_under_30_kb_gzipped(page, live):
    live.import_file("dialogs", *filmed("d1"), text="template")
    loaded = []
    page.on("response", lambda reply: reply.request.resource_type in ("script", "stylesheet") and loaded.append(reply))
    open_studio(page, live.worker(), live.batch("paraphrase"))
    assert 20_000 < sum(len(gzip.compress(reply.body())) for reply in loaded) < 30_000


def test_scripts_show_overrides_as_text_in_the_right_plural(page, live):
    texts = {
        "{count} done": {"one": "<b>one</b> line", "other": "{count} lines"},
        "Please keep it within {limit} characters.": "<i>{limit}</i> at most",
    }
    live.api.post(f"projects/{live.project}/strings/", {"overrides": texts})
    open_task(page, live.worker(), live.batch(pictures=2))
    expect(page.locator("#tally")).to_contain_text("0 lines")
    page.fill("#text", "a" * (MAX_TEXT_LENGTH + 1))
    page.keyboard.press("Enter")
    expect(page.locator("#text-error")).to_have_text(f"<i>{MAX_TEXT_LENGTH}</i> at most")
    page.fill("#text", "Shall we go?")
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_contain_text("<b>one</b> line")
