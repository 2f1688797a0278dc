"""No single click or key on the task page loses what a worker wrote or chose."""

from playwright.sync_api import expect

from testkit.browser import PHONE, open_task
from tests.frontend.browser.task_page import Screen, answer_by_keyboard
from tests.support.onboarding import add_onboarding


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_item(page, number):
    expect(page.locator("#utterance")).to_contain_text(f"number {number}")
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")


def test_skip_asks_when_there_is_text_and_can_be_undone(page, live, responses):
    open_task(page, live.worker(), responses)
    page.keyboard.insert_text("Nearly done")
    press(page, "Skip")
    expect(page.get_by_role("button", name="Keep writing")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#verbal")).to_have_value("Nearly done")
    press(page, "Skip")
    press(page, "Skip anyway")
    expect_item(page, 1)
    press(page, "Undo")
    expect_item(page, 0)
    expect(page.locator("#verbal")).to_have_value("Nearly done")
    answer_by_keyboard(page, "Nod")
    expect(page.get_by_role("button", name="Undo")).to_be_hidden()


def test_undo_outlasts_a_reload_and_asks_before_it_puts_text_aside(page, live, responses):
    open_task(page, live.worker(), responses)
    press(page, "Skip")
    expect_item(page, 1)
    page.keyboard.insert_text("For the second")
    page.reload()
    expect_item(page, 1)
    press(page, "Undo")
    press(page, "Keep writing")
    expect(page.locator("#verbal")).to_have_value("For the second")
    press(page, "Undo")
    press(page, "Back to the last item")
    expect_item(page, 0)
    page.fill("#verbal", "For the first")
    page.fill("#non_verbal", "Nod")
    page.click("#submit")
    expect_item(page, 1)
    expect(page.locator("#verbal")).to_have_value("For the second")
    page.reload()
    expect_item(page, 1)
    expect(page.get_by_role("button", name="Undo")).to_be_hidden()


def test_two_quick_taps_skip_one_item(page, live, responses):
    open_task(page, live.worker(), responses)
    page.evaluate("window.time = 0; performance.now = () => window.time")
    for time, item in ((0, 1), (400, 1), (2000, 2)):
        page.evaluate(f"window.time = {time}")
        press(page, "Skip")
        expect_item(page, item)


def test_a_flag_warns_of_the_text_and_can_be_undone(page, live, responses):
    open_task(page, live.worker(), responses)
    page.keyboard.insert_text("Nearly done")
    press(page, "Flag")
    expect(page.locator("#flag-loss")).to_be_visible()
    press(page, "The picture is unclear")
    press(page, "Flag and go on")
    expect_item(page, 1)
    press(page, "Undo")
    expect(page.locator("#verbal")).to_have_value("Nearly done")
    assert live.api.get(f"flags/?project={live.project}")["results"] == []


def test_no_response_follows_its_own_box_and_keeps_the_text_through_a_reload(page, live, responses):
    open_task(page, live.worker(), responses)
    page.keyboard.type("Hello\nWave")
    page.keyboard.press("Tab")
    button = page.get_by_role("button", name="No response (action)")
    expect(button).to_be_focused()
    page.keyboard.press("Space")
    page.reload()
    expect(button).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#verbal")).to_have_value("Hello")
    expect(page.locator("#non_verbal")).to_have_value("Wave")
    answer_by_keyboard(page, "")
    assert live.answers(f"batch={responses}")[0]["answer"] == {"verbal": "Hello", "non_verbal": None}


def test_an_ime_adds_nothing_while_an_answer_is_on_its_way(page, live):
    open_task(page, live.worker(), live.batch(pictures=2))
    held, ime = [], page.context.new_cdp_session(page)
    page.route("**/submit/", lambda route: held.append(route), times=1)
    with page.expect_request("**/submit/"):
        page.keyboard.type("First.\n")
    ime.send("Input.imeSetComposition", {"text": "はし", "selectionStart": 2, "selectionEnd": 2})
    expect(page.locator("#text")).to_have_value("First.")
    held[0].continue_()
    expect(page.locator("#status")).to_have_text("Saved.")
    expect(page.locator("#text")).to_have_value("")
    ime.send("Input.imeSetComposition", {"text": "つぎ", "selectionStart": 2, "selectionEnd": 2})
    answer_by_keyboard(page, "次")
    assert [answer["answer"]["text"] for answer in live.answers()] == ["First.", "次"]


def test_a_second_tabs_other_answer_stays_on_its_page(page, live):
    batch, worker = live.batch(pictures=2), live.worker()
    open_task(page, worker, batch)
    worker.answer(batch, {"text": "From the first tab."})
    page.route("**/draft/", lambda route: route.abort())
    page.keyboard.type("From the second.\n")
    expect(page.locator("#status")).to_contain_text("not stored")
    expect(page.locator("#text")).to_have_value("From the second.")


def test_a_picture_in_the_check_is_enlarged_with_its_marks_and_back_keeps_the_choices(page, live):
    live.import_pictures(1)
    question = {"text": "Who speaks?", "choices": ["Them", "Me"], "right": 0, "item": live.items("utterance")[0]["id"]}
    batch = live.batch(onboarding=add_onboarding(live, examples=[], questions=[question])["id"])
    page.set_viewport_size(PHONE)
    page.goto(f"{live.worker().link}batches/{batch}/")
    page.get_by_label("Them").check()
    page.locator(".thumbnail").click()
    expect(page.locator("#enlarged img")).to_have_js_property("naturalWidth", 48)
    screen = Screen(page, "#enlarged img")
    assert screen.has_dot_on((0.25, 0.5)) and screen.has_square_on((0.75, 0.2))
    page.go_back()
    expect(page.locator("#enlarged")).to_be_hidden()
    expect(page.get_by_label("Them")).to_be_checked()
    page.get_by_role("link", name="Your record").click()
    page.go_back()
    expect(page.get_by_label("Them")).to_be_checked()
