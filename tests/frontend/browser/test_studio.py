import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from playwright.sync_api import expect

from testkit import dialogs
from testkit.browser import PHONE, choose_turn, open_studio, throttle, turn, wait_for_video
from testkit.dialogs import GOOD
from testkit.polling import eventually
from tests.frontend.browser.studio import assert_boxed, expect_frame, import_heavy_video, scene_screenshot, write_turns
from tests.support.paraphrasing import ANOTHER, BOX_SIZE, box_at, filmed, write_one
from tests.support.videos import number_on


def start(live, page, step=10, **clip):
    live.import_file("dialogs", *filmed(step=step, **clip), text="template")
    batch, worker = live.batch("paraphrase"), live.worker()
    open_studio(page, worker, batch)
    return worker, batch


@pytest.mark.parametrize("clip", [{"rate": 10}, {"rate": 29.97}, {"rate": 29.97, "start": 0.066, "b_frames": True}])
def test_choosing_a_turn_and_stepping_show_the_right_frame(live, page, clip):
    start(live, page, step=100, **clip)
    for number, frame in ((3, 333), (0, 33), (1, 133)):
        choose_turn(page, number)
        expect_frame(page, frame)
        assert number_on(scene_screenshot(page)) == frame
    for key, frame in (("Alt+Period", 134), ("Alt+Period", 135), ("Alt+Comma", 134)):
        page.keyboard.press(key)
        expect_frame(page, frame)
        assert number_on(scene_screenshot(page)) == frame
        assert_boxed(page, 1, box_at(frame, 100)["1"], BOX_SIZE)
    assert turn(page, 1).locator("textarea").input_value() == ""


def test_a_walk_loops_with_its_box_and_heading_following(live, page):
    start(live, page)
    page.locator(".timeline button").nth(2).click()
    seen = page.evaluate("""() => new Promise((resolve) => {
        const [scene, seen] = [document.querySelector(".studio-scene"), []];
        new MutationObserver(() => {
            const [frame, box] = [Number(scene.dataset.frame), scene.querySelector(".box")];
            const heading = scene.querySelector(".viewer").getAttribute("transform");
            if (frame >= 20) seen.push([frame, parseFloat(box.style.left), heading]);
            if (seen.some(([one], at) => at && one < seen[at - 1][0] - 2)) resolve(seen);
        }).observe(scene, { attributeFilter: ["data-frame"] });
    })""")
    assert 29 in [frame for frame, _, _ in seen] and seen[-1][0] < 27
    for frame, left, heading in seen:
        assert left == pytest.approx(box_at(frame)["2"][0] / 3.2, abs=0.01) and f"rotate(-{frame})" in heading
    page.keyboard.press("Alt+p")
    expect(page.locator("[data-part=play]")).to_have_attribute("aria-pressed", "false")
    assert page.locator("video").evaluate("video => video.paused")


def test_a_mention_and_its_box_light_each_other_and_an_earlier_object_is_one_click_away(live, page):
    start(live, page)
    mention, box = turn(page, 0).locator(".mention").first, page.locator(".box")
    mention.hover()
    expect(box).to_contain_class("lit")
    expect(page.locator(".product")).to_contain_text("$24.50")
    page.locator(".bar").hover()
    expect(mention).not_to_contain_class("lit")
    box.hover()
    expect(mention).to_contain_class("lit")

    choose_turn(page, 3)
    expect_frame(page, 33)
    expect(box).to_be_hidden()
    page.get_by_role("button", name="Show where: blue hat").click()
    expect(page.locator(".elsewhere")).to_contain_text("Seen earlier, in turn")
    expect_frame(page, 0)
    assert_boxed(page, 1, box_at(0)["1"], BOX_SIZE)
    page.keyboard.press("Alt+w")
    expect_frame(page, 33)


def test_faults_show_while_typing_and_a_warning_is_confirmed_by_keyboard(live, page):
    start(live, page)
    write_turns(page, ["How much is the green hat?", "It is $99."])
    expect(turn(page, 0).locator(".warn")).to_contain_text("“green” seems to contradict “blue”")
    expect(turn(page, 1).locator(".block")).to_contain_text("must stay the same")
    page.keyboard.press("Control+a")
    for text, key in zip(GOOD[1:], ("Enter", "Enter", "Alt+l"), strict=True):
        page.keyboard.insert_text(text)
        page.keyboard.press(key)
    page.keyboard.insert_text("<b>No hat</b>")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#turns-problem")).to_contain_text("Turn 1")
    expect(turn(page, 0).locator("textarea")).to_be_focused()
    page.keyboard.press("Alt+k")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#tally")).to_contain_text("1 done")
    assert live.answers()[0]["answer"] == {
        "turns": ["How much is the green hat?", *GOOD[1:]],
        "confirmed": [0],
        "flags": {"3": "<b>No hat</b>"},
    }


def test_a_draft_outlasts_a_reload_and_a_lost_connection_and_the_box_in_use_is_submitted(live, page):
    worker, batch = start(live, page)
    write_turns(page, GOOD[:2])
    page.reload()
    expect(turn(page, 1).locator("textarea:focus")).to_have_value(GOOD[1])
    expect(page.locator("#draft-state")).to_have_text("Draft saved")
    page.context.set_offline(True)
    page.keyboard.press("Enter")
    page.keyboard.insert_text(GOOD[2])
    expect(page.locator("#draft-state")).to_contain_text("Not sent yet")
    page.context.set_offline(False)
    assert eventually(lambda: worker.claim(batch)["draft"]["turns"] == [*GOOD[:3], ""])
    page.keyboard.press("Enter")
    page.keyboard.insert_text(GOOD[3])
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_contain_text("1 done")
    assert live.answers()[0]["answer"] == {"turns": GOOD}


def test_a_second_tabs_late_draft_does_not_reopen_the_answer(live, page):
    worker, batch = start(live, page)
    other = page.context.new_page()
    open_studio(other, worker, batch)
    write_turns(page, GOOD)
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_contain_text("1 done")
    write_turns(other, ["Something else"])
    expect(other.locator("#status")).to_contain_text("another tab")
    assert ([one["answer"] for one in live.answers()], worker.claim(batch)["lease"]) == ([{"turns": GOOD}], None)


def test_looking_through_the_turns_renews_the_lease(live, page):
    worker, batch = start(live, page)
    before = worker.claim(batch)["expires_at"]
    page.keyboard.press("Alt+ArrowDown")
    expect(page.locator("#draft-state")).to_have_text("Draft saved")
    assert worker.claim(batch)["expires_at"] > before


def test_on_a_phone_the_scene_stays_in_view_beside_the_last_turn(live, page):
    page.set_viewport_size(PHONE)
    start(live, page)
    write_turns(page, GOOD)
    scene, box = page.locator(".studio-scene").bounding_box(), turn(page, 3).locator("textarea").bounding_box()
    assert 0 <= scene["y"] < scene["y"] + scene["height"] <= box["y"] < box["y"] + box["height"] <= PHONE["height"]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_on_a_phone_the_findings_of_earlier_turns_do_not_push_the_box_in_use_out_of_view(live, page):
    page.set_viewport_size(PHONE)
    start(live, page)
    # Safari has no scroll anchoring, and Chromium's does not hold when the findings are on the screen.
    page.evaluate("document.documentElement.style.overflowAnchor = 'none'")
    write_turns(page, ["Hm.", "Oh.", "Go.", "Ah"])
    expect(turn(page, 3).locator(".findings li").first).to_be_attached()
    expect(turn(page, 3).locator("textarea")).to_be_in_viewport(ratio=0.99)


def test_a_submit_waits_for_a_scene_that_did_not_load(live, page):
    start(live, page)
    page.route("**/files/video", lambda route: route.abort())
    page.reload()
    expect(page.locator(".studio-scene")).to_have_attribute("data-state", "failed")
    write_turns(page, GOOD)
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("picture has not loaded")
    assert live.answers() == []
    page.unroute("**/files/video")
    page.get_by_role("button", name="Try again").click()
    expect_frame(page, 33)
    page.click("#submit")
    expect(page.locator("#tally")).to_contain_text("1 done")


def start_on_a_slow_line(live, page):
    import_heavy_video(live)
    set_speed = throttle(page)
    set_speed(60_000)
    open_studio(page, live.worker(), live.batch("paraphrase"))
    return set_speed


def test_turns_show_exactly_as_their_frames_arrive_and_a_submit_waits_for_the_rest(live, page):
    set_speed = start_on_a_slow_line(live, page)
    scene = page.locator(".studio-scene")
    write_turns(page, GOOD)
    for number, frame in ((0, 6), (1, 26), (0, 6)):
        choose_turn(page, number)
        expect_frame(page, frame)
        assert number_on(scene_screenshot(page)) == frame
    page.click("#submit")
    expect(page.locator("#status")).to_contain_text("picture has not loaded")
    choose_turn(page, 2)
    expect_frame(page, 40)
    assert number_on(scene_screenshot(page)) == 40
    choose_turn(page, 3)
    expect(scene).to_have_attribute("data-state", "loading")
    expect(page.locator(".picture")).to_be_hidden()
    set_speed(None)
    expect_frame(page, 66)
    assert number_on(scene_screenshot(page)) == 66
    wait_for_video(page)
    page.click("#submit")
    expect(page.locator("#tally")).to_contain_text("1 done")


def test_a_walk_starts_by_itself_once_it_has_arrived(live, page):
    set_speed = start_on_a_slow_line(live, page)
    choose_turn(page, 2)
    expect_frame(page, 40)
    set_speed(None)
    expect_frame(page, 59)


def test_boxes_are_compressed_unless_a_range_is_asked_for(live, page):
    with page.expect_response("**/files/boxes") as sent:
        start(live, page)
    whole, token = sent.value, sent.value.request.headers["authorization"]
    part = page.request.get(whole.url, headers={"Authorization": token, "Range": "bytes=0-499"})
    assert whole.headers["content-encoding"] == "gzip" and "content-encoding" not in part.headers
    assert part.body() == whole.body()[:500]


def test_a_video_that_breaks_off_after_its_first_turn_can_be_tried_again(live, page):
    import_heavy_video(live)
    cut = threading.Event()

    class HalfOfTheVideo(BaseHTTPRequestHandler):
        def do_GET(self):
            video = requests.get(address, headers={"Authorization": self.headers["Authorization"]}, timeout=30).content
            self.send_response(200)
            self.send_header("Content-Length", str(len(video)))
            self.end_headers()
            self.wfile.write(video[: len(video) // 2])
            cut.wait(60)

    def divert(route):
        nonlocal address
        address = route.request.url
        route.continue_(url=f"http://127.0.0.1:{proxy.server_port}/")

    address = None
    with HTTPServer(("127.0.0.1", 0), HalfOfTheVideo) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        page.route("**/files/video", divert, times=1)
        open_studio(page, live.worker(), live.batch("paraphrase"))
        expect_frame(page, 6)
        cut.set()
        expect(page.locator(".studio-scene")).to_have_attribute("data-state", "failed")
    choose_turn(page, 3)
    page.get_by_role("button", name="Try again").click()
    expect_frame(page, 66)
    assert number_on(scene_screenshot(page)) == 66


def test_a_browser_that_refuses_part_of_a_video_waits_for_the_whole(live, page):
    set_speed = start_on_a_slow_line(live, page)
    expect_frame(page, 6)
    page.locator("video").dispatch_event("error")
    expect(page.locator(".studio-scene")).to_have_attribute("data-state", "loading")
    set_speed(None)
    expect(page.locator(".studio-scene")).to_have_attribute("data-state", "ready")
    eventually(lambda: number_on(scene_screenshot(page)) == 6)


# Withholds a video's source until load() or play(), as iOS withholds its data, and never announces a first frame.
LIKE_IOS = """
    const source = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "src");
    Object.defineProperty(HTMLMediaElement.prototype, "src", { set(url) { this.withheld = url } });
    for (const name of ["load", "play"]) {
        const real = HTMLMediaElement.prototype[name];
        HTMLMediaElement.prototype[name] = function () {
            if (this.withheld) source.set.call(this, this.withheld);
            this.withheld = null;
            return real.call(this);
        };
    }
    addEventListener("loadeddata", (event) => event.stopPropagation(), true);
"""


def test_the_video_plays_where_nothing_is_preloaded(live, page):
    page.add_init_script(LIKE_IOS)
    start(live, page)
    expect_frame(page, 3)
    assert number_on(scene_screenshot(page)) == 3
    choose_turn(page, 2)
    expect_frame(page, 29)


def test_a_skipped_dialog_comes_back_with_every_turn(live, page):
    start(live, page)
    write_turns(page, GOOD[:3])
    page.click("#skip")
    page.get_by_role("button", name="Skip anyway").click()
    page.get_by_role("button", name="Back to the last item").click()
    expect(turn(page, 2).locator("textarea:focus")).to_have_value(GOOD[2])
    assert [turn(page, number).locator("textarea").input_value() for number in range(4)] == [*GOOD[:3], ""]


def test_a_revision_that_a_verdict_overtakes_stays_on_the_page(live, page):
    live.import_file("dialogs", *filmed(), text="template")
    batch, worker, first = write_one(live)
    dialogs.decide(live, first, "return", feedback="Again.")
    open_studio(page, worker, batch)
    dialogs.decide(live, first, "accept")
    turn(page, 3).locator("textarea").fill(ANOTHER[3])
    page.click("#submit")
    expect(page.locator("#status")).to_contain_text("no longer needs revising")
    expect(turn(page, 3).locator("textarea")).to_have_value(ANOTHER[3])
