"""What the task page shows is true, and all of it can be seen."""

import re

import pytest
from playwright.sync_api import expect

from testkit import dialogs
from testkit.browser import open_studio, open_task
from tests.frontend.browser.task_page import Screen, answer_by_keyboard
from tests.support.paraphrasing import filmed

PHONE = {"width": 390, "height": 750}


def open_response(page, live, utterance, query="", **settings):
    live.import_pictures(1)
    live.import_dialogue([(utterance, "p/0.png", "0", "", "")])
    open_task(page, live.worker(), live.batch("response", **settings), query)


def overflows(page, selector):
    return page.locator(selector).evaluate("it => it.scrollHeight > it.clientHeight || it.scrollWidth > it.clientWidth")


def test_the_page_shows_the_rate_of_the_item_in_hand_and_announces_a_change(page, live):
    batch = live.batch(pictures=3, rate=100)
    open_task(page, live.worker(), batch)
    live.api.call("PATCH", f"batches/{batch}/", {"rate": 10})
    page.reload()
    expect(page.locator("#text")).to_be_focused()
    expect(page.locator("#terms")).to_have_text("$1.00 each · $0.00 earned")
    page.route("**/progress/*", lambda route: route.abort())
    answer_by_keyboard(page, "At the old rate.")
    expect(page.locator("#terms")).to_have_text("$0.10 each · $1.00 earned")
    expect(page.locator("#status")).to_have_text("The pay has changed: this item earns $0.10.")


def test_on_a_phone_the_target_differs_from_the_speaker_in_colour_and_shape(page, live):
    page.set_viewport_size(PHONE)
    open_response(page, live, "Hello.")
    screen = Screen(page)
    assert screen.is_red((0.25, 0.5)) and screen.has_square_on((0.75, 0.2), reach=2)


def test_the_time_to_come_back_is_the_servers_whatever_the_workers_clock_says(browser, live):
    live.api.call("PATCH", f"projects/{live.project}/", {"time_zone": "Asia/Tokyo"})
    batch, worker = live.batch(pictures=2, max_answers_per_day=1), live.worker()
    worker.answer(batch)
    with browser.new_context(timezone_id="Asia/Tokyo") as tokyo:
        page = tokyo.new_page()
        page.add_init_script("const now = Date.now; Date.now = () => now() - 90000")
        page.goto(f"{worker.link}batches/{batch}/")
        expect(page.locator("#waiting-advice")).to_contain_text("12:00")


def test_a_box_grows_with_its_text_also_after_a_reload(page, live):
    page.set_viewport_size(PHONE)
    open_response(page, live, "Hello.")
    page.keyboard.insert_text("そうですね、その青いかばんはとても素敵だと思います。どこで買ったの？")
    assert not overflows(page, "#verbal")
    page.reload()
    expect(page.locator("#non_verbal")).to_be_focused()
    assert not overflows(page, "#verbal")
    expect(page.locator("#submit")).to_be_in_viewport(ratio=1)


def test_on_a_phone_on_its_side_the_whole_photograph_shows_beside_the_buttons(page, live):
    live.import_photos(1)
    page.goto(f"{live.worker().link}batches/{live.batch('gaze')}/")
    for width, height in ((844, 390), (667, 375), (568, 320)):
        page.set_viewport_size({"width": width, "height": height})
        for part in ("#picture", "[name=outside]", "#submit"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator("#picture").bounding_box()["height"] > 0.8 * height


@pytest.mark.parametrize("language", ["en", "ja"])
def test_the_header_fits_the_narrowest_phone(page, live, language):
    page.set_viewport_size({"width": 320, "height": 568})
    open_response(page, live, "Hello.", f"?lang={language}", rate=12345, max_answers_per_worker=1000)
    expect(page.locator("#tally")).to_contain_text("·")
    page.locator("#tally").evaluate("it => it.textContent = it.textContent.replace('0', '999').replace('1', '500+')")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert not overflows(page, ".bar") and not overflows(page, ".terms")


def test_text_runs_in_its_own_direction_and_only_instructions_can_be_translated(page, live):
    open_response(page, live, "هل هذا Tablet قديم؟")
    page.keyboard.insert_text("نعم، هذا Tablet قديم!")
    for part in ("#utterance", "#verbal"):
        expect(page.locator(part)).to_have_css("direction", "rtl")
        expect(page.locator(part)).to_have_js_property("translate", False)
    expect(page.locator("#instructions .markdown")).to_have_css("direction", "ltr")
    expect(page.locator("#instructions .markdown")).to_have_js_property("translate", True)


def starts_on_the_right(part):
    return part.evaluate("""it => {
        const range = document.createRange();
        range.setStart(it.firstChild, 0);
        range.setEnd(it.firstChild, 1);
        const first = range.getBoundingClientRect();
        range.selectNodeContents(it);
        const all = range.getBoundingClientRect();
        return first.x > all.x + all.width / 2;
    }""")


@pytest.mark.parametrize(
    ("text", "is_arabic"), [("iPhone هذا جديد حقا وجميل جدا!", True), ("نعم is how to say yes", False)]
)
def test_text_runs_in_the_direction_of_most_of_its_letters(page, live, text, is_arabic):
    open_response(page, live, text)
    page.keyboard.insert_text(text)
    assert starts_on_the_right(page.locator("#utterance")) == is_arabic
    expect(page.locator("#verbal")).to_have_css("direction", "rtl" if is_arabic else "ltr")
    page.fill("#non_verbal", "Nod")
    page.click("#submit")
    expect(page.locator("#waiting")).to_be_visible()
    dialogs.decide(live, live.answers("kind=response")[0]["id"], "reject", feedback=text)
    page.get_by_role("link", name="Your record").click()
    for part in ("q", ".said", "blockquote"):
        assert starts_on_the_right(page.locator(f"article {part}").first) == is_arabic


def test_a_second_visit_counts_its_own_answers(page, live):
    entrance = live.api.post("entrances/", {"batch": live.batch(pictures=5), "kind": "links", "answers_per_visit": 2})
    made = live.api.post("link-files/", {"entrance": entrance["id"], "count": 2})
    for link in re.findall(r"http\S+", live.api.request("GET", f"link-files/{made['id']}/download/").text):
        page.goto(link)
        page.get_by_role("button", name="Start").click()
        for done in (0, 1):
            expect(page.locator("#tally")).to_have_text(f"{done} done · {2 - done} left")
            expect(page.locator("#terms")).to_contain_text(f"{done} of 2 to finish")
            expect(page.locator("#progress")).to_have_js_property("value", done / 2)
            expect(page.locator("#task")).to_have_attribute("aria-busy", "false")
            page.fill("#text", f"Line {done} for {link[-6:]}")
            page.click("#submit")
        expect(page.locator("#code")).to_be_visible()


@pytest.mark.parametrize("language", ["en", "ja"])
def test_undo_and_a_change_of_pay_are_in_sight_in_the_studio_on_a_small_phone(page, live, language):
    for name in ("d1", "d2"):
        live.import_file("dialogs", *filmed(name), text="template")
    batch = live.batch("paraphrase", rate=300)
    page.set_viewport_size({"width": 320, "height": 568})
    open_studio(page, live.worker(), batch)
    page.goto(f"{page.url}?lang={language}")
    expect(page.locator("textarea:focus")).to_be_visible()
    live.api.call("PATCH", f"batches/{batch}/", {"rate": 200})
    page.click("#skip")
    expect(page.locator("#status")).to_contain_text("2.00")
    for part in ("#status", "#task .undo", "textarea:focus"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
