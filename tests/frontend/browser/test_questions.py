"""A batch's own questions on the worker's page."""

import gzip

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from testkit.browser import LAPTOP, PHONE, open_studio, open_task
from tests.frontend.browser.questions import EVERY_TYPE, MOOD, SHARE, SPOT, SURE, THING, VERBAL, WHY
from tests.frontend.browser.task_page import Screen
from tests.support.paraphrasing import filmed


def open_questions(page, live, questions, picture="p/0.png"):
    live.import_pictures(1)
    live.import_dialogue([(f"Line {number}.", picture, "0", "", "") for number in range(2)])
    batch = live.batch("response", questions=questions)
    page.goto(f"{live.worker().link}batches/{batch}/")
    expect(page.locator("#questions :focus")).to_be_visible()
    return batch


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def submitted(page, live, batch):
    expect(page.locator("#tally")).to_contain_text("1 done")
    (answer,) = live.answers(f"batch={batch}")
    return answer["answer"]


def on_picture(page, x, y):
    screen = Screen(page)
    return screen.left + x * screen.width, screen.top + y * screen.height


def test_every_type_is_answered_by_keyboard_alone_and_outlasts_a_reload(page, live):
    batch = open_questions(page, live, EVERY_TYPE)
    page.keyboard.type("Hello\n3\nTired\n31\n4\n70\n")
    press(page, "ArrowLeft", "Enter", "ArrowLeft", "Enter", "ArrowRight")
    expect(page.locator("#q-thing-state")).to_have_text("✓ 48% across, 50% down – 60% across, 60% down")
    page.reload()
    expect(page.locator("#verbal")).to_be_focused()
    press(page, "Enter")
    assert submitted(page, live, batch) == {
        "verbal": "Hello",
        "mood": "Other",
        "why": "Tired",
        "cues": ["Face", "Place"],
        "sure": 4,
        "constructor": 70,
        "spot": [0.48, 0.5],
        "thing": [0.48, 0.5, 0.6, 0.6],
    }
    expect(page.locator("#verbal")).to_be_focused()
    for left_over in ("#questions :checked", ".shape:visible", "#q-why:visible"):
        expect(page.locator(left_over)).to_have_count(0)


def test_a_finger_chooses_places_a_point_and_draws_a_box_by_dragging_or_by_two_taps(browser, live):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        batch = open_questions(page, live, [MOOD, SHARE, SPOT, THING, THING | {"name": "other"}])
        page.get_by_text("<b>Cross</b>").tap()
        page.locator("[type=range]").tap()
        page.touchscreen.tap(*on_picture(page, 0.3, 0.4))
        touch = phone.new_cdp_session(page)
        for phase, points in (("touchStart", [(0.8, 0.9)]), ("touchMove", [(0.5, 0.2)]), ("touchEnd", [])):
            fingers = [dict(zip("xy", on_picture(page, *point), strict=True)) for point in points]
            touch.send("Input.dispatchTouchEvent", {"type": phase, "touchPoints": fingers})
        page.touchscreen.tap(*on_picture(page, 0.1, 0.1))
        expect(page.locator("#q-other-state")).to_contain_text("opposite corner")
        page.touchscreen.tap(*on_picture(page, 0.2, 0.7))
        page.locator("#submit").tap()
        assert submitted(page, live, batch) == {
            "mood": "<b>Cross</b>",
            "constructor": 50,
            "spot": pytest.approx([0.3, 0.4], abs=0.01),
            "thing": pytest.approx([0.5, 0.2, 0.8, 0.9], abs=0.01),
            "other": pytest.approx([0.1, 0.1, 0.2, 0.7], abs=0.01),
        }


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_conditional_question_and_errors_move_neither_picture_nor_button(page, live, size):
    page.set_viewport_size(size)
    open_questions(page, live, EVERY_TYPE)
    parts = [page.locator(part) for part in ("#picture", "#utterance", "#submit")]
    page.get_by_label("Calm").check()
    before = [part.bounding_box() for part in [*parts, page.locator("#q-mood")]]
    page.get_by_label("Other").check()
    expect(page.locator("#new-questions")).to_have_text("New question: Which?")
    assert [part.bounding_box() for part in [*parts, page.locator("#q-mood")]] == before
    page.fill("#verbal", "Hello")
    page.click("#submit")
    expect(page.locator("#q-why")).to_be_focused()
    expect(page.locator("#q-why")).to_have_accessible_description("Please answer this question.")
    for part in [*parts, page.locator("#q-why-error")]:
        expect(part).to_be_in_viewport(ratio=0.99)
    assert [part.bounding_box() for part in parts] == before[:3]
    assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    found = Axe().run(page).response["violations"]
    assert [one["id"] for one in found if one["impact"] in ("serious", "critical")] == []


def test_a_hidden_answer_stays_in_the_draft_and_is_not_submitted(page, live):
    batch = open_questions(page, live, [MOOD, WHY, SURE | {"required": False}])
    page.keyboard.type("3\n")
    ime = page.context.new_cdp_session(page)
    ime.send("Input.imeSetComposition", {"text": "ねむい", "selectionStart": 3, "selectionEnd": 3})
    ime.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    ime.send("Input.insertText", {"text": "眠い"})
    expect(page.locator("#q-why")).to_be_focused()
    page.keyboard.type("\n2")
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Calm").check()
    page.reload()
    page.get_by_label("Other").check()
    expect(page.locator("#q-why")).to_have_value("眠い")
    page.get_by_label("Calm").check()
    page.click("#submit")
    assert submitted(page, live, batch) == {"mood": "Calm", "why": None, "sure": None}


def test_the_picture_goes_from_gaze_marks_to_a_box_whose_corner_can_be_corrected(page, live):
    live.import_photos(1)
    batch = live.batch("gaze", questions=[THING, SURE])
    page.goto(f"{live.worker().link}batches/{batch}/")
    expect(page.locator(".marking")).to_be_focused()
    for point in ((0.2, 0.2), (0.6, 0.6)):
        page.mouse.click(*on_picture(page, *point))
    for start, end in (((0.6, 0.6), (0.9, 0.9)), ((0.9, 0.6), (0.8, 0.5))):
        page.mouse.move(*on_picture(page, *start))
        page.mouse.down()
        page.mouse.move(*on_picture(page, *end))
        page.mouse.up()
    page.get_by_role("button", name="Eyes").click()
    page.mouse.click(*on_picture(page, 0.3, 0.3))
    page.keyboard.type("\n5\n")
    wanted = {"eye": [0.3, 0.3], "gaze": [0.6, 0.6], "thing": [0.6, 0.5, 0.8, 0.9], "sure": 5}
    assert submitted(page, live, batch) == {name: pytest.approx(one, abs=0.01) for name, one in wanted.items()}


def test_the_studio_asks_its_questions_after_the_last_turn(page, live):
    live.import_file("dialogs", *filmed(), text="template")
    open_studio(page, live.worker(), live.batch("paraphrase", questions=[SURE]))
    page.locator(".turn textarea").last.press("Enter")
    expect(page.locator("#q-sure :focus")).to_be_in_viewport()
    press(page, "2")
    page.reload()
    expect(page.locator("#q-sure [value='2']")).to_be_checked()


def test_new_wording_reaches_an_open_page_with_the_next_item(page, live):
    batch = open_questions(page, live, [SURE])
    live.api.call("PATCH", f"batches/{batch}/", {"questions": [SURE | {"label": "How certain?"}]})
    with page.expect_request("**/submit/") as sent:
        page.keyboard.type("3\n")
    assert sent.value.post_data_json["wording"] == 1
    expect(page.get_by_role("radiogroup", name="How certain?")).to_be_visible()
    expect(page.locator("#status")).to_contain_text("questions have changed")


def test_an_item_without_a_picture_has_no_stage_and_asks_for_no_mark(page, live):
    batch = open_questions(page, live, [VERBAL, THING], picture="absent.png")
    for part in (".stage", "#q-thing"):
        expect(page.locator(part)).to_be_hidden()
    assert page.locator("#utterance").bounding_box()["width"] > LAPTOP["width"] / 2
    box = page.locator("#verbal").bounding_box()
    assert page.locator("#submit").bounding_box()["y"] > box["y"] + box["height"]
    page.keyboard.type("Hello\n")
    assert submitted(page, live, batch) == {"verbal": "Hello", "thing": None}


def test_nothing_speaks_of_a_red_dot_on_a_picture_without_marks(page, live):
    live.import_photos(1)
    open_task(page, live.worker(), live.batch())
    expect(page.locator("#text")).to_have_accessible_name("What might someone here say to you?")
    expect(page.locator("#picture")).to_have_accessible_name("The scene.")
    expect(page.locator("#eye")).to_be_hidden()
    page.click("#flag")
    expect(page.locator("#flag-dialog")).to_be_visible()
    assert "red dot" not in page.inner_text("body") and "The mark is wrong" not in page.inner_text("body")


def test_a_later_turn_shows_the_history_and_the_workers_side(page, live, responses):
    live.worker().answer(responses, {"verbal": "Yes, <i>here</i>.", "non_verbal": "Point"})
    open_task(page, live.worker(), live.batch("response", follows=responses))
    expect(page.locator("#side")).to_have_text("You speak for the person with the red dot.")
    expect(page.locator("#history li")).to_have_text(["You Look at this kettle, number 0."])
    expect(page.locator("#utterance")).to_have_text("Yes, <i>here</i>. (Point)")


@pytest.mark.parametrize("questions", [None, EVERY_TYPE], ids=["default", "every type"])
def test_scripts_and_styles_weigh_under_30_kb_gzipped(page, live, questions):
    loaded = []
    page.on("response", lambda reply: reply.request.resource_type in ("script", "stylesheet") and loaded.append(reply))
    open_questions(page, live, questions)
    weight = sum(len(gzip.compress(reply.body())) for reply in loaded)
    print(f"{len(loaded)} files, {weight} bytes gzipped")
    assert len(loaded) >= 5 and weight < 30_000
    assert any("marking" in reply.url for reply in loaded) == bool(questions)
