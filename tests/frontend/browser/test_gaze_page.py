import pytest
from playwright.sync_api import expect

from testkit import files
from testkit.browser import LAPTOP, PHONE
from tests.frontend.browser.task_page import Screen

# The middles of the blue and the green square of `marked_photo`.
EYE, GAZE = [0.25, 0.3], [0.8, 0.7]


def open_gaze_task(page, live):
    live.import_file("photos", files.zipped({"a.jpg": files.marked_photo(6), "next.png": files.picture(1)}))
    page.goto(f"{live.worker().link}batches/{live.batch('gaze')}/")
    expect(page.locator(".marking:focus")).to_be_visible()


def on_screen(page, point):
    screen = Screen(page)
    return screen.left + point[0] * screen.width, screen.top + point[1] * screen.height


def stored(page, live):
    expect(page.locator("#tally")).to_contain_text("1 done")
    return live.answers()[0]["answer"]


def is_near(answer, eye, gaze):
    return answer == {"eye": pytest.approx(eye, abs=0.005), "gaze": gaze and pytest.approx(gaze, abs=0.005)}


def test_marking_by_mouse_with_a_slip_a_reload_and_a_correction(page, live):
    open_gaze_task(page, live)
    page.mouse.dblclick(*on_screen(page, EYE))
    page.click("#submit")
    expect(page.locator("#point-error")).to_contain_text("mark what they are looking at")
    page.mouse.click(*on_screen(page, [0.5, 0.9]))
    page.reload()
    expect(page.locator(".placed")).to_have_count(2)
    assert Screen(page).has_dot_on(EYE)
    page.mouse.move(*on_screen(page, [0.5, 0.9]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, GAZE))
    page.mouse.up()
    page.keyboard.press("Enter")
    assert is_near(stored(page, live), EYE, GAZE)
    expect(page.locator(".placed")).to_have_count(0)


def test_marking_by_keyboard(page, live):
    open_gaze_task(page, live)
    for key in [
        "ArrowLeft",
        "ArrowLeft",
        "ArrowUp",
        "Enter",
        "ArrowRight",
        "Shift+ArrowRight",
        "1",
        "ArrowUp",
        "Enter",
    ]:
        page.keyboard.press(key)
    assert stored(page, live) == {"eye": [0.46, 0.44], "gaze": [0.484, 0.47]}
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")
    for key in ["ArrowDown", "0", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#tally")).to_contain_text("2 done")
    assert live.answers()[1]["answer"] == {"eye": [0.5, 0.53], "gaze": None}


def test_marking_by_touch_with_everything_in_view(browser, live):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        open_gaze_task(page, live)
        for viewport in (LAPTOP, PHONE):
            page.set_viewport_size(viewport)
            for part in ("#picture", "[name=outside]", "#submit"):
                expect(page.locator(part)).to_be_in_viewport(ratio=1)
        before = page.locator("#picture").bounding_box()
        for point in (EYE, GAZE):
            page.touchscreen.tap(*on_screen(page, point))
            assert page.locator("#picture").bounding_box() == before
        # Two fingers zoom, and move no point.
        touch, fingers = phone.new_cdp_session(page), [{"x": 150, "y": 200, "id": 0}, {"x": 200, "y": 250, "id": 1}]
        for event, down in [("touchStart", 1), ("touchStart", 2), ("touchEnd", 0)]:
            touch.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": fingers[:down]})
        page.tap("#submit")
        assert is_near(stored(page, live), EYE, GAZE)
