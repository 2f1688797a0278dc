"""What workers do, in Firefox and in WebKitGTK. It is one file so that one process starts each browser once."""

import io
import re
from urllib.parse import urlencode

import pytest
from selenium.webdriver import Keys

from testkit import dialogs, files
from testkit.dialogs import GOOD
from testkit.entrances import EntranceClient, LinkEntrance
from testkit.polling import eventually
from tests.frontend.browser.questions import EVERY_TYPE
from tests.frontend.browser.studio import import_heavy_video
from tests.marketplaces.support import ProlificStudy
from tests.support.judging import import_responses, judging, release_to_test
from tests.support.onboarding import add_consent, add_onboarding
from tests.support.paraphrasing import BOX_SIZE, box_at, filmed, write_one
from tests.support.videos import number_on, numbered_picture

# Selenium's own driver for WebKitGTK causes this warning.
pytestmark = pytest.mark.filterwarnings("ignore:setting remote_server_addr")

# The middles of the blue and the green square of `marked_photo`.
EYE, GAZE = [0.25, 0.3], [0.8, 0.7]
READY = "#task[aria-busy=false]"


def start(page, live, batch):
    """Open the batch for a new worker, and return the worker."""
    worker = live.worker()
    page.open(f"{worker.link}batches/{batch}/")
    page.see(f"{READY} :focus")
    return worker


def wait_until_done(page, count):
    page.see("#tally", f"{count} done")
    page.until(lambda: page.evaluate(f"document.querySelector('{READY}') !== null"), "the next item")


def write(page, text):
    page.see(f"{READY} textarea:focus")
    page.type(text + Keys.ENTER)


def stored(live, batch):
    return [answer["answer"] for answer in live.answers(f"batch={batch}")]


def near(*fractions):
    return pytest.approx(list(fractions), abs=0.01)


def import_utterances(live, count):
    live.import_pictures(count)
    live.import_dialogue([(*row[:3], "", "") for row in files.dialogue(count, responses=1)])


def see_small_dot(page, picture):
    """Wait for the red dot on the eyes that `import_pictures` marks, and check that it covers little around them."""

    def is_red(pixels_left):
        shown = page.screenshot(page.picture_box(picture))
        return shown.getpixel((shown.width / 4 - pixels_left, shown.height / 2)) == (255, 0, 0)

    page.until(lambda: is_red(0), "a red dot")
    assert not is_red(12)


def test_a_script_error_is_noticed(page, live, proxy):
    page.open(live.worker().link)
    page.evaluate("void document.head.append(Object.assign(document.createElement('script'), { text: '1' }))")
    page.evaluate("void dispatchEvent(new ErrorEvent('error', { message: 'On purpose' }))")
    eventually(lambda: "script-src" in str(proxy.faults) and "On purpose" in str(proxy.faults))
    proxy.faults.clear()


def test_an_invited_worker_consents_passes_the_check_and_writes_an_utterance(page, live):
    add_consent(live)
    batch = live.batch(pictures=2, rate=25, onboarding=add_onboarding(live)["id"])
    # With only one task on offer, the link would lead straight to it.
    live.another_project().batch(pictures=1)
    worker = live.worker()
    page.open(worker.link)
    page.click(f"a[href$='/batches/{batch}/']")
    page.click("button", "I agree")
    for choices, next_page in (
        (("You", "Yes"), ("main", "one attempt left")),
        (("The marked", "No"), (READY + " #text",)),
    ):
        for choice in choices:
            page.click("label", choice)
        page.click("button", "Send my answers")
        page.see(*next_page)
    see_small_dot(page, "#picture")
    write(page, "Shall I carry that?")
    wait_until_done(page, 1)
    assert [(one["worker"], one["answer"]) for one in live.answers()] == [(worker.id, {"text": "Shall I carry that?"})]
    page.click("a", "Your record")
    page.see(".sums", "$0.25")


def test_a_reviewer_sees_marks_of_the_right_size(page, live, site):
    """It is the console, but workers see the same thumbnail in their record."""
    live.worker().answer(live.batch(pictures=1))
    page.open(site.sign_in_link())
    page.open(f"{site.url}/console/projects/{live.project}/answers/")
    see_small_dot(page, ".thumbnail img")


def test_a_response_outlasts_a_reload_and_an_item_is_skipped_flagged_or_left_without_words(page, live):
    import_utterances(live, 4)
    batch = live.batch("response")
    start(page, live, batch)
    page.type("First")
    page.type(Keys.ENTER, holding=Keys.SHIFT)
    page.type(f"second{Keys.ENTER}Reach")
    page.reload()
    page.see(f"{READY} #verbal", "First\nsecond")
    page.click("#non_verbal", "Reach")
    page.type(f"{Keys.END} for it{Keys.ENTER}")
    wait_until_done(page, 1)

    page.type("Never mind")
    page.click("#skip")
    page.click("#skip-anyway")
    page.see(f"{READY} #utterance", "number 2")
    page.click("#flag")
    page.click("dialog button", "The picture is unclear")
    page.type(Keys.ENTER)
    page.see(f"{READY} #utterance", "number 3")
    page.click("button", "No response")
    page.see("#non_verbal:focus")
    page.type("Shrug")
    page.click("#submit")
    page.see("#waiting", "no more work")
    assert stored(live, batch) == [
        {"verbal": "First\nsecond", "non_verbal": "Reach for it"},
        {"verbal": None, "non_verbal": "Shrug"},
    ]
    assert [one["reason"] for one in live.api.get(f"flags/?project={live.project}")["results"]] == [
        "The picture is unclear"
    ]


def test_gaze_marks_land_where_the_worker_sees_them_on_a_turned_photograph(page, live):
    live.import_file("photos", files.zipped({"a.jpg": files.marked_photo(6), "b.png": files.picture(1)}))
    batch = live.batch("gaze")
    start(page, live, batch)

    def colour_at(point):
        shown = page.screenshot(page.picture_box())
        return shown.getpixel((point[0] * shown.width, point[1] * shown.height))

    page.until(lambda: colour_at(EYE) == pytest.approx((0, 0, 255), abs=12), "the blue square")
    page.mark(EYE)
    page.mark([0.5, 0.9])
    page.see("[name=gaze].placed")
    page.reload()
    page.see(f"{READY} [name=gaze].placed")
    page.until(lambda: colour_at(EYE)[0] > 235 and colour_at(EYE)[2] < 70, "the red dot on the blue square")
    page.mark([0.5, 0.9], GAZE)
    page.type(Keys.ENTER)
    wait_until_done(page, 1)
    page.type(f"{Keys.DOWN}0{Keys.ENTER}")
    wait_until_done(page, 2)
    assert stored(live, batch) == [{"eye": near(*EYE), "gaze": near(*GAZE)}, {"eye": [0.5, 0.53], "gaze": None}]


def test_every_type_of_question_is_answered_by_keyboard_and_by_mouse(page, live):
    import_utterances(live, 2)
    batch = live.batch("response", questions=EVERY_TYPE)
    start(page, live, batch)
    page.type(Keys.ENTER.join(["Hello", "3", "Tired", "31", "4", "70", Keys.LEFT, Keys.LEFT, Keys.RIGHT]))
    page.see("#q-thing-state", "60% down")
    page.reload()
    page.see(f"{READY} #verbal:focus", "Hello")
    page.type(Keys.ENTER)
    wait_until_done(page, 1)

    page.type("Again")
    for question, choice in (("mood", "<b>Cross</b>"), ("cues", "Hands"), ("sure", "2")):
        page.click(f"#q-{question} label", choice)
    page.click("[type=range]")
    page.mark([0.3, 0.4])
    page.mark([0.8, 0.9], [0.5, 0.2])
    page.click("#submit")
    wait_until_done(page, 2)
    by_keyboard = ["Hello", "Other", "Tired", ["Face", "Place"], 4, 70, [0.48, 0.5], [0.48, 0.5, 0.6, 0.6]]
    by_mouse = ["Again", "<b>Cross</b>", None, ["Hands"], 2, 50, near(0.3, 0.4), near(0.5, 0.2, 0.8, 0.9)]
    names = [question["name"] for question in EVERY_TYPE]
    assert stored(live, batch) == [dict(zip(names, values, strict=True)) for values in (by_keyboard, by_mouse)]


def test_a_judge_rates_compares_and_selects(page, live):
    import_responses(live, pictures=12, responses=2)
    rating = judging(live, "rate", {"max_items": 1}, answers={})
    start(page, live, rating)
    page.type(f"531{Keys.ENTER}")
    wait_until_done(page, 1)
    assert stored(live, rating) == [{"sensible": 5, "specific": 3, "offensive": 1}]

    for mode, source in (("compare", {"answers": {}}), ("select", {"release": release_to_test(live)})):
        batch = judging(live, mode, {"max_items": 2}, **source)
        judge = start(page, live, batch)
        page.type(f"2{Keys.ENTER}")
        wait_until_done(page, 1)
        page.click("#candidates label")
        page.click("#submit")
        wait_until_done(page, 2)
        # The stored choice is in the item's own order. The judge's record has it in the order of their page.
        for answer in live.answers(f"batch={batch}"):
            dialogs.decide(live, answer["id"], "accept", feedback="Thanks")
        assert [one["answer"]["choice"] for one in judge.api.get("me/feedback/")["results"][::-1]] == [1, 0]


def test_a_paste_from_elsewhere_is_blocked_and_typing_is_counted_apart_from_pasting(page, live):
    batch = live.batch(pictures=2, block_pasting=True)
    start(page, live, batch)
    page.type("Mine")
    page.type("ac", holding=Keys.CONTROL)
    page.type(Keys.END)
    page.type("v", holding=Keys.CONTROL)
    page.see("#text", "MineMine")
    page.click("#instructions-title")
    page.type("ac", holding=Keys.CONTROL)
    page.click("#text")
    page.type("v", holding=Keys.CONTROL)
    page.click("#paste-dialog button", "Keep writing")
    write(page, f"{Keys.END}!")
    wait_until_done(page, 1)
    (answer,) = live.answers()
    assert [answer[name] for name in ("answer", "typed", "pasted", "pastes_blocked")] == [
        {"text": "MineMine!"},
        5,
        4,
        1,
    ]


def choose_turn(page, number):
    page.click(f".turn:nth-child({number + 1}) .speaker")


def see_number(page, selector, frame):
    page.until(lambda: number_on(page.screenshot(page.picture_box(selector))) == frame, f"frame {frame} on the screen")


def see_frame(page, frame):
    """Wait until the studio names this frame, shows it, and still names it."""
    named = f".studio-scene[data-state=ready][data-frame='{frame}']"
    page.see(named)
    see_number(page, ".picture :is(video, img)", frame)
    page.see(named)


def write_turns(page):
    choose_turn(page, 0)
    page.type(Keys.ENTER.join(GOOD))


def test_the_studio_seeks_to_exact_frames_with_their_boxes_and_loops_a_walk(page, live):
    live.import_file("dialogs", *filmed(step=20), text="template")
    batch = live.batch("paraphrase")
    start(page, live, batch)
    see_frame(page, 6)
    for number, frame in ((3, 66), (1, 26)):
        choose_turn(page, number)
        see_frame(page, frame)
    for key, frame in ((".", 27), (".", 28), (",", 27)):
        page.type(key, holding=Keys.ALT)
        see_frame(page, frame)
    left, top, width, _ = page.box_of(".picture")
    x, y, *size = (side * width / BOX_SIZE[0] for side in box_at(27, 20)["1"])
    assert page.box_of(".box[data-object='1']") == pytest.approx([left + x, top + y, *size], abs=1.5)

    page.evaluate("""void new MutationObserver(([{ target }]) => (window.seen ??= []).push(target.dataset.frame))
        .observe(document.querySelector(".studio-scene"), { attributeFilter: ["data-frame"] })""")
    choose_turn(page, 2)
    page.until(lambda: re.search(r"\b59 .*\b4\d", page.evaluate("window.seen.join(' ')")), "a walk that starts again")
    write_turns(page)
    page.type(Keys.ENTER)
    wait_until_done(page, 1)
    assert stored(live, batch) == [{"turns": GOOD}]


def test_the_studio_shows_its_first_turns_before_the_video_has_arrived(page, live, proxy):
    import_heavy_video(live)
    batch = live.batch("paraphrase")
    proxy.sends_whole_videos.clear()
    start(page, live, batch)
    see_frame(page, 6)
    choose_turn(page, 1)
    see_frame(page, 26)
    write_turns(page)
    page.see(".studio-scene[data-state=loading]")
    page.click("#submit")
    page.see("#status", "picture has not loaded")
    proxy.sends_whole_videos.set()
    see_frame(page, 66)
    # The last frame can be shown only when the download has ended.
    page.type("." * 13, holding=Keys.ALT)
    see_frame(page, 79)
    page.click("#submit")
    wait_until_done(page, 1)
    assert stored(live, batch) == [{"turns": GOOD}]


def test_a_judge_rates_the_first_turns_before_the_video_has_arrived(page, live, proxy):
    import_heavy_video(live)
    write_one(live)
    batch = judging(live, "rate", answers={"kind": "paraphrase"})
    proxy.sends_whole_videos.clear()
    start(page, live, batch)
    page.click("#play")
    for done, frame in enumerate((6, 26), 1):
        see_number(page, "video", frame)
        page.type(f"531{Keys.ENTER}")
        wait_until_done(page, done)
    page.type(f"531{Keys.ENTER}")
    page.see("#status", "picture has not loaded")
    proxy.sends_whole_videos.set()
    page.until(lambda: page.type(Keys.ENTER) or len(stored(live, batch)) == 3, "a third answer")
    see_number(page, "video", 66)


def test_the_studio_shows_stills_and_a_fault_while_it_is_typed(page, live):
    stills = {f"{number}.png": io.BytesIO() for number in range(4)}
    for number, still in enumerate(stills.values()):
        numbered_picture(number).save(still, "PNG")
    media = files.zipped({name: still.getvalue() for name, still in stills.items()})
    dialog = dialogs.dialog("d1", 1, media={"stills": list(stills)})
    live.import_file("dialogs", dialogs.lines(dialog), media, text="template")
    batch = live.batch("paraphrase")
    start(page, live, batch)
    see_frame(page, 0)
    page.type(f"{GOOD[0]}{Keys.ENTER}It is $99.")
    see_frame(page, 1)
    page.see(".turn:nth-child(2) .block", "must stay the same")
    page.type("a", holding=Keys.CONTROL)
    page.type(Keys.ENTER.join(GOOD[1:]))
    see_frame(page, 3)
    page.type(Keys.ENTER, holding=Keys.CONTROL)
    wait_until_done(page, 1)
    assert stored(live, batch) == [{"turns": GOOD}]


def test_a_prolific_participant_consents_works_and_is_sent_back_with_the_code(page, live, site, prolific):
    add_consent(live)
    study = ProlificStudy(live, prolific, live.batch(pictures=1), answers_per_visit=1)
    page.open(f"{site.url}{study.path}?{urlencode(study.submission())}")
    page.click("button", "I agree")
    write(page, "Here from Prolific.")
    back = f"{prolific.url}/submissions/complete?cc=DONE1"
    page.until(lambda: page.driver.current_url == back, "Prolific's address")
    assert study.visits("outcome", "answers") == [("completed", 1)]


def test_a_single_use_link_ends_in_a_code_that_can_be_copied_and_is_shown_again(page, live, site):
    entrance = LinkEntrance(live, live.batch(pictures=2), answers_per_visit=1)
    page.open(site.url + entrance.links[0])
    page.click("button", "Start")
    write(page, "Here by a link.")
    code = page.see("#code").text
    page.click("button", "Copy the code")
    page.see("button", "Copied")
    page.open(site.url + entrance.links[0])
    page.see("#code", code)
    page.open(site.url + entrance.links[1])
    page.click("summary")
    page.click("#personal-link")
    page.type("v", holding=Keys.CONTROL)
    page.see("#personal-link", code)
    assert entrance.visits("outcome", "answers", "code") == [("completed", 1, code)]


def test_a_public_link_recognises_the_browser_when_it_comes_back(page, live):
    entrance = EntranceClient(live, live.batch(pictures=3), "public")
    for done, button in enumerate(("Start", "Go on"), 1):
        page.open(entrance.url)
        page.click("button.primary", button)
        write(page, f"Visit number {done}.")
        wait_until_done(page, done)
    first, second = live.answers()
    assert first["worker"] == second["worker"]


def test_an_arabic_page_runs_from_the_right_and_its_picture_does_not(page, live):
    live = live.another_project("ar")
    live.import_photos(1)
    batch = live.batch("gaze", questions=[{"name": "note", "type": "text", "label": "ماذا ترى؟"}])
    start(page, live, batch)
    assert page.box_of("#submit")[0] < page.picture_box()[0]
    page.mark([0.2, 0.5])
    page.mark([0.7, 0.4])
    page.click("#q-note")
    page.type("مرحبا")
    page.see("#q-note:dir(rtl)", "مرحبا")
    page.click("#submit")
    page.see("#waiting")
    assert stored(live, batch) == [{"eye": near(0.2, 0.5), "gaze": near(0.7, 0.4), "note": "مرحبا"}]
