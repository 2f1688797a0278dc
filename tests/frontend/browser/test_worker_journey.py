"""What surrounds the answering: gates, refusals, flags, typing counts, earnings, and entry from another site."""

import re
import threading
from datetime import UTC, datetime, timedelta
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from playwright.sync_api import expect

from testkit import files
from testkit.browser import open_task
from testkit.polling import eventually
from tests.frontend.browser.task_page import answer_by_keyboard
from tests.support.onboarding import EXAMPLES, add_consent, add_onboarding


@pytest.fixture(scope="module")
def other_site():
    """Gives the address of a page on another site that links to a target and frames it."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            target = escape(query.get("to", [""])[0])
            sandbox = "sandbox='allow-scripts allow-popups allow-popups-to-escape-sandbox'" if "boxed" in query else ""
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(
                f'<a href="{target}">Go</a><iframe src="{target}" width=1100 height=640 {sandbox}>'.encode()
            )

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        # Deixis is at 127.0.0.1, which browsers count as a different site from localhost.
        yield lambda target, more="": f"http://localhost:{site.server_port}/?to={quote(target)}{more}"
        site.shutdown()


def pass_the_check(view):
    view.get_by_label("The marked person").check()
    view.get_by_label("No", exact=True).check()
    view.get_by_role("button", name="Send my answers").click()


def counts(live):
    return [(answer["typed"], answer["pasted"]) for answer in live.answers() if answer["worker"]]


def test_entry_from_another_site_works_by_link_and_in_a_frame_without_storage(page_without_storage, live, other_site):
    page, worker = page_without_storage, live.worker()
    add_consent(live)
    batch = live.batch(pictures=3, onboarding=add_onboarding(live)["id"])
    page.goto(other_site(f"{worker.link}batches/{batch}/"))
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="I agree").click()
    pass_the_check(frame)
    frame.locator("#text").click()
    page.keyboard.type("From a frame.")
    inner = page.frames[1]
    assert inner.evaluate("document.cookie = 'a=b; SameSite=None; Secure'; document.cookie") == ""
    assert inner.evaluate("try { localStorage.length } catch (error) { error.name }") == "SecurityError"
    frame.locator("#text").press("Enter")
    expect(frame.locator("#tally")).to_contain_text("1 done")

    expect(frame.locator("#task")).to_have_attribute("aria-busy", "false")

    # With no storage, only the server can keep what was typed just before the frame closed.
    frame.locator("#text").fill("By a")
    page.get_by_role("link", name="Go").click()
    eventually(lambda: (worker.claim(batch)["draft"] or {}).get("text") == "By a")
    page.reload()
    expect(page.locator("#text")).to_have_value("By a")
    answer_by_keyboard(page, " link.")
    assert [answer["answer"]["text"] for answer in live.answers()] == ["From a frame.", "By a link."]


def test_a_frame_that_cannot_reach_the_server_offers_a_new_window(page_without_storage, live, other_site):
    page = page_without_storage
    page.goto(other_site(f"{live.worker().link}batches/{live.batch(pictures=1)}/", "&boxed=1"))
    with page.context.expect_page() as opened:
        page.frame_locator("iframe").get_by_role("link", name="Open in a new window").click()
    expect(opened.value.locator("#text")).to_be_focused()
    answer_by_keyboard(opened.value, "From a window.")


def test_typing_is_counted_apart_from_pasting_and_the_counts_outlast_a_reload_and_a_refusal(page, live):
    live.import_pictures(3)
    live.import_dialogue([(*row[:3], "", "") for row in files.dialogue(3, responses=1)])
    open_task(page, live.worker(), live.batch("response"))
    browser = page.context.new_cdp_session(page)
    page.keyboard.type("Hello")
    for key in ("Control+a", "Control+c", "End", "Control+v"):
        page.keyboard.press(key)
    page.reload()
    expect(page.locator("#verbal")).to_have_value("HelloHello")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#non_verbal-error")).to_contain_text("Please write something")
    for composed in ("h", "は", "はs", "はし"):
        browser.send("Input.imeSetComposition", {"text": composed, "selectionStart": 1, "selectionEnd": 1})
    answer_by_keyboard(page, "橋")

    page.get_by_role("button", name="No response").first.click()
    box = page.locator("#non_verbal").bounding_box()
    dragged = {"items": [{"mimeType": "text/plain", "data": "Wave😀"}], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 15, "data": dragged})
    expect(page.locator("#non_verbal")).to_have_value("Wave😀")
    page.locator("#non_verbal").press("End")
    answer_by_keyboard(page, "")

    page.evaluate("verbal.value = 'By a script'; verbal.dispatchEvent(new InputEvent('input', {bubbles: true}))")
    page.locator("#non_verbal").focus()
    answer_by_keyboard(page, "Dictated")
    assert counts(live) == [(7, 5), (0, 5), (8, 0)]


def test_a_flag_needs_a_reason_and_earnings_run_up_to_the_cap(page, live):
    batch = live.batch(pictures=4, rate=25, max_answers_per_worker=2)
    open_task(page, live.worker(), batch)
    expect(page.locator("#terms")).to_have_text("$0.25 each · $0.00 earned · limit 2")
    page.keyboard.type("Kept")
    page.locator("#flag").click()
    # The dialog opens only once its script has loaded.
    expect(page.locator("#flag-reason")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#flag-error")).to_contain_text("say what is wrong")
    page.keyboard.press("Escape")
    expect(page.locator("#text")).to_have_value("Kept")
    page.locator("#flag").click()
    page.get_by_role("button", name="The picture is unclear").click()
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("Reported")
    assert [one["reason"] for one in live.api.get(f"flags/?project={live.project}")["results"]] == [
        "The picture is unclear"
    ]
    for line in ("One.", "Two."):
        answer_by_keyboard(page, line)
    expect(page.locator("#waiting")).to_contain_text("as many answers as one person may in this task")
    expect(page.locator("#terms")).to_have_text("$0.25 each · $0.50 earned · limit 2")
    page.get_by_role("link", name="Your record").click()
    expect(page.locator(".sums")).to_contain_text("$0.50")


def test_the_page_says_when_to_come_back_and_carries_on_by_itself_if_that_is_soon(page, live):
    batch = live.batch(pictures=2, instalment_items=1)
    open_task(page, live.worker(), batch)
    answer_by_keyboard(page, "The first round.")
    expect(page.locator("#waiting")).to_contain_text("You can carry on from")
    soon = datetime.now(UTC) + timedelta(minutes=10)
    live.api.call("PATCH", f"batches/{batch}/", {"next_instalment_at": soon.isoformat()})
    page.clock.install()
    page.get_by_role("button", name="Check again").click()
    expect(page.locator("#waiting")).to_contain_text("will carry on by itself")
    live.api.call("PATCH", f"batches/{batch}/", {"next_instalment_at": datetime.now(UTC).isoformat()})
    page.clock.fast_forward("10:10")
    expect(page.locator("#text")).to_be_focused()


def test_a_new_consent_text_interrupts_and_a_block_leaves_the_text_on_screen(page, live):
    batch, worker = live.batch(pictures=3), live.worker()
    open_task(page, worker, batch)
    add_consent(live)
    page.keyboard.type("Before it.\n")
    page.get_by_role("button", name="I agree").click()
    expect(page.locator("#text")).to_be_focused()
    live.api.post(f"workers/{worker.id}/block/", {"reason": "SECRET"})
    page.keyboard.type("Too late.\n")
    expect(page.locator("#status")).to_contain_text("can no longer work")
    expect(page.locator("#text")).to_have_value("Too late.")
    page.get_by_role("button", name="Next item").click()
    expect(page.locator("#waiting")).to_contain_text("contact the people")
    assert len(live.answers()) == 1


def test_a_marketplaces_visitor_is_sent_to_its_exit_however_the_visit_ends(page, live):
    add_consent(live)
    batch = live.batch(pictures=4, onboarding=add_onboarding(live)["id"])
    entrance = live.api.post("entrances/", {"batch": batch, "kind": "links", "answers_per_visit": 2})["id"]
    file = live.api.post("link-files/", {"entrance": entrance, "count": 3})["id"]
    links = re.findall(r"http://[\w.:/]+", live.api.request("GET", f"link-files/{file}/download/").text)

    def arrive(choice):
        page.context.clear_cookies()
        page.goto(links.pop())
        page.get_by_role("button", name="Start").click()
        page.get_by_text(choice, exact=True).click()

    arrive("I do not agree")
    expect(page.get_by_text("no completion code")).to_be_visible()
    arrive("I agree")
    for notice in ("one attempt left", "no completion code"):
        for choice in ("You", "Yes"):
            page.get_by_label(choice, exact=True).check()
        page.get_by_role("button", name="Send my answers").click()
        expect(page.get_by_text(notice)).to_be_visible()
    arrive("I agree")
    pass_the_check(page)
    expect(page.locator("#text")).to_be_focused()
    home = page.url.partition("batches/")[0]
    answer_by_keyboard(page, "One.")
    expect(page.locator("#terms")).to_have_text("1 of 2 to finish")
    page.keyboard.type("Two.\n")
    expect(page.locator("#code")).to_be_visible()
    outcomes = [visit["outcome"] for visit in live.api.get(f"entrances/{entrance}/visits/")["results"]]
    assert sorted(outcomes) == ["completed", "failed_check", "no_consent"]
    page.goto(home)
    expect(page.get_by_role("link", name="Your record")).to_be_visible()


def test_an_admin_builds_an_onboarding_with_a_picture_and_a_worker_passes_it(page, live, server):
    live.import_pictures(2)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/onboardings/new/")
    page.get_by_label("Name").fill("Basics")
    page.get_by_role("button", name="Add an example").click()
    for place, example in enumerate(EXAMPLES):
        card = page.locator("[data-entries=examples] .entry").nth(place)
        card.get_by_label("Good" if example["good"] else "Bad").check()
        card.get_by_label("Answer", exact=True).fill(example["text"])
        card.get_by_label("Why").fill(example["reason"])
    card.get_by_role("button", name="Choose").click()
    page.locator("#pictures img").last.click()
    page.get_by_label("Question", exact=True).fill("Who is speaking?")
    for place, choice in enumerate(["You", "Nobody", "The marked person"], 1):
        page.get_by_placeholder(f"Choice {place}").fill(choice)
    page.get_by_title("Choice 3 is right").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("2 examples and 1 question")).to_be_visible()

    batch = live.batch(onboarding=int(page.url.split("/")[-2]))
    page.context.clear_cookies()
    page.goto(f"{live.worker().link}batches/{batch}/")
    page.locator(".card.bad img").scroll_into_view_if_needed()
    expect(page.locator(".card.bad img")).to_have_js_property("naturalWidth", 48)
    for choice in ("Nobody", "The marked person"):
        page.get_by_label(choice).check()
        page.get_by_role("button", name="Send my answers").click()
        expect(page.get_by_text("one attempt left") if choice == "Nobody" else page.locator("#text")).to_be_visible()
