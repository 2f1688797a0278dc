import pytest
from playwright.sync_api import expect

from testkit import files
from testkit.browser import LAPTOP, PHONE, open_task
from testkit.polling import eventually
from tests.frontend.browser.task_page import Screen, answer_by_keyboard


def stored(live, batch):
    return [answer["answer"] for answer in live.answers(f"batch={batch}")]


@pytest.mark.parametrize("failure", ["500", "request lost", "reply lost"])
def test_after_a_failure_the_text_stays_and_a_retry_stores_it_once(page, live, failure):
    batch = live.batch(pictures=2)
    open_task(page, live.worker(), batch)

    def fail(route):
        if failure == "reply lost":
            route.fetch()
        route.fulfill(status=500, body="<h1>Oops</h1>") if failure == "500" else route.abort()

    page.route("**/submit/", fail, times=1)
    page.keyboard.type("Mind the gap.\n")
    expect(page.locator("#status")).to_contain_text("still here")
    expect(page.locator("#text")).to_have_value("Mind the gap.")
    answer_by_keyboard(page, "")
    assert stored(live, batch) == [{"text": "Mind the gap."}]


def test_a_draft_is_back_after_a_reload_and_the_box_in_focus_is_stored(page, live, responses):
    open_task(page, live.worker(), responses)
    page.get_by_role("button", name="No response").first.click()
    page.keyboard.type("Reach for")
    page.reload()
    expect(page.locator("#non_verbal")).to_have_value("Reach for")
    expect(page.get_by_role("button", name="No response").first).to_have_attribute("aria-pressed", "true")
    page.locator("#non_verbal").press("End")
    page.keyboard.type(" it")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#tally")).to_have_text("1 done · 2 left")
    assert stored(live, responses) == [{"verbal": None, "non_verbal": "Reach for it"}]


def test_the_newest_draft_follows_the_worker_between_devices(page, live, responses):
    worker = live.worker()
    open_task(page, worker, responses)
    page.keyboard.insert_text("Half a thought")
    expect(page.locator("#verbal")).to_have_value("Half a thought")
    eventually(lambda: page.evaluate("localStorage.length === 0"))
    elsewhere = worker.claim(responses)
    assert elsewhere["draft"]["verbal"] == "Half a thought"
    worker.api.post(f"leases/{elsewhere['lease']}/draft/", {"draft": {"verbal": "A whole thought"}})
    page.reload()
    expect(page.locator("#verbal")).to_have_value("A whole thought")


def test_a_second_tabs_autosave_does_not_reopen_the_answer(page, live):
    batch, worker, other_tab = live.batch(pictures=2), live.worker(), page.context.new_page()
    for tab in (other_tab, page):
        open_task(tab, worker, batch)
    answer_by_keyboard(page, "From the first tab.")
    other_tab.locator("#text").fill("From the second")
    expect(other_tab.locator("#status")).to_contain_text("another tab")
    other_tab.get_by_role("button", name="Next item").click()
    expect(other_tab.locator("#text")).to_have_value("")
    assert stored(live, batch) == [{"text": "From the first tab."}]


def test_when_the_slot_was_taken_the_text_stays_with_a_clear_message(page, live):
    batch = live.batch(pictures=1, lease_seconds=1)
    open_task(page, live.worker(), batch)
    page.keyboard.insert_text("Too slow, sorry.")
    expect(page.locator("#status")).to_contain_text("Time is up")
    rival = live.worker()
    rival.submit(eventually(lambda: rival.claim(batch)["lease"]), {"text": "Quick."})
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("not stored")
    expect(page.locator("#text")).to_have_value("Too slow, sorry.")


def test_the_enter_that_confirms_a_conversion_neither_submits_nor_jumps(page, live, responses):
    open_task(page, live.worker(), responses)
    ime = page.context.new_cdp_session(page)
    page.evaluate("window.submits = 0; addEventListener('submit', () => window.submits++)")
    for box in (page.locator("#verbal"), page.locator("#non_verbal")):
        box.focus()
        ime.send("Input.imeSetComposition", {"text": "はし", "selectionStart": 2, "selectionEnd": 2})
        ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
        ime.send("Input.insertText", {"text": "橋"})
        # As Safari sends it: after the composition has ended.
        ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
        expect(box).to_be_focused()
    assert page.evaluate("window.submits") == 0
    answer_by_keyboard(page, "")
    assert stored(live, responses) == [{"verbal": "橋", "non_verbal": "橋"}]


def test_the_keyboard_alone_answers_declines_and_skips_without_a_page_load(page, live, responses):
    open_task(page, live.worker(), responses)
    page.evaluate("window.sameDocument = true")
    expect(page.locator("#clock")).to_contain_text(":")
    page.keyboard.type("First")
    page.keyboard.press("Shift+Enter")
    answer_by_keyboard(page, "second", "x")
    for key in ["Tab"] * 5 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#utterance")).to_contain_text("number 2")
    expect(page.locator("#verbal")).to_be_focused()
    for key in ["Tab", "Space"]:
        page.keyboard.press(key)
    answer_by_keyboard(page, "Shrug")
    expect(page.get_by_text("no more work")).to_be_visible()
    assert page.evaluate("window.sameDocument")
    assert stored(live, responses) == [
        {"verbal": "First\nsecond", "non_verbal": "x"},
        {"verbal": None, "non_verbal": "Shrug"},
    ]


def test_a_repeat_is_refused_in_japanese_beside_its_box(page, live):
    lab = live.another_project("ja")
    batch, worker = lab.batch(pictures=2), lab.worker()
    worker.answer(batch, {"text": "カメラだよ。"})
    open_task(page, worker, batch)
    page.keyboard.insert_text("ｶﾒﾗだよ!")
    page.keyboard.press("Enter")
    expect(page.locator("#text-error")).to_contain_text("前に書いたセリフ")
    page.get_by_role("button", name="言語").click()
    page.locator("#languages").get_by_role("link", name="English").click()
    expect(page.get_by_label("What is the person")).to_have_value("ｶﾒﾗだよ!")


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
@pytest.mark.parametrize("language", ["en", "ja"])
def test_picture_fields_and_button_show_together_and_nothing_shifts(page, live, size, language):
    live.import_file(
        "gazefollow",
        files.gaze_table(["p/0.png", "p/1.png"]),
        files.zipped({"p/0.png": files.picture(1), "p/1.png": files.picture(2, (30, 90))}),
    )
    live.import_dialogue([("Hi.", "p/0.png", "0", "", ""), ("This one goes on and on. " * 12, "p/1.png", "1", "", "")])
    page.set_viewport_size(size)
    open_task(page, live.worker(), live.batch("response", rate=999, max_answers_per_worker=50), f"?lang={language}")
    names = ("picture", "utterance", "verbal", "non_verbal", "submit", "skip", "flag", "clock")
    parts = [page.locator(f"#{name}") for name in names]
    for part in parts:
        expect(part).to_be_in_viewport(ratio=0.99)
    before = [part.bounding_box() for part in parts]
    assert before[0]["height"] > 200
    page.keyboard.type("Hello\nWave\n")
    expect(page.locator("#utterance")).to_contain_text("on and on")
    assert [part.bounding_box() for part in parts] == before
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]


def test_with_a_phones_keyboard_open_the_whole_task_still_fits(page, live, responses):
    page.set_viewport_size({"width": 375, "height": 360})
    open_task(page, live.worker(), responses)
    page.locator("#submit").scroll_into_view_if_needed()
    for name in ("picture", "utterance", "verbal", "non_verbal", "submit"):
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=0.9)
    assert page.locator("#instructions").bounding_box()["y"] > page.locator("#submit").bounding_box()["y"] + 30


def test_a_double_click_skips_one_item(page, live, responses):
    open_task(page, live.worker(), responses)
    page.locator("#skip").click()
    expect(page.locator("#utterance")).to_contain_text("number 1")
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.locator("#task").get_attribute("aria-busy") == "false"
    expect(page.locator("#utterance")).to_contain_text("number 1")


def test_marks_sit_on_the_same_spot_in_every_exif_orientation(page, live):
    pictures = {f"{orientation}.jpg": files.marked_photo(orientation) for orientation in range(1, 9)}
    table = "\n".join(["image,eye_x,eye_y,gaze_x,gaze_y", *(f"{path},0.25,0.3,0.8,0.7" for path in pictures)])
    live.import_file("gazefollow", table.encode(), files.zipped(pictures))
    open_task(page, live.worker(), live.batch())
    for path in pictures:
        screen = Screen(page)
        assert screen.natural_size == (300, 200)
        assert screen.has_dot_on((0.25, 0.3)) and screen.has_square_on((0.8, 0.7))
        assert screen.colour_at((0.25, 0.3), dy=-25) == pytest.approx((0, 0, 255), abs=12)
        assert screen.colour_at((0.8, 0.7), dy=25) == pytest.approx((0, 160, 0), abs=12)
        answer_by_keyboard(page, f"Turned the way of {path}")


def test_a_batch_can_hide_the_line(page, live):
    open_task(page, live.worker(), live.batch(pictures=1, options={"show_gaze_line": False}))
    screen = Screen(page)
    assert screen.has_dot_on((0.25, 0.5)) and not screen.has_square_on((0.75, 0.2))


def test_a_submit_waits_for_a_picture_that_failed_to_load(page, live):
    page.route("**/media/", lambda route: route.abort(), times=1)
    open_task(page, live.worker(), live.batch(pictures=1))
    page.keyboard.type("A guess.\n")
    expect(page.locator("#status")).to_contain_text("picture has not loaded")
    assert live.answers() == []
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#picture")).to_be_visible()
    page.locator("#text").press("End")
    answer_by_keyboard(page, "")


def test_a_waiting_worker_gets_an_utterance_as_it_arrives_and_markup_stays_text(page, live):
    markup = '<b>Look</b> at <img src=x onerror="alert(1)"> this & that'
    utterances = live.batch(pictures=1)
    batch = live.batch("response", follows=utterances, name=markup, instructions=markup)
    page.goto(f"{live.worker().link}batches/{batch}/")
    expect(page.get_by_text("Try again later")).to_be_visible()
    live.worker().answer(utterances, {"text": markup})
    for part in ("#utterance", "h1", "#instructions p"):
        expect(page.locator(part)).to_have_text(markup)
