import pytest
from playwright.sync_api import expect

from testkit.browser import LAPTOP, PHONE
from testkit.polling import eventually
from tests.frontend.browser.console import click, press_in_queue
from tests.support.reviewer import Reviewer

IS_UNCOVERED = """text => {
    const { x, bottom } = text.getBoundingClientRect();
    return document.elementFromPoint(x + 1, bottom - 1) === text;
}"""


@pytest.fixture
def console(page, live, server):
    """Opens a page of the project, signed in."""
    page.goto(server.sign_in_link())
    return lambda path: page.goto(f"{server.url}/console/projects/{live.project}/{path}")


def test_the_queue_is_worked_by_keyboard_alone(page, live, console):
    batch, (first, second, third) = live.batch(pictures=29), live.workers(3)
    for worker, count in [(first, 4), (second, 23), (third, 2)]:
        for _ in range(count):
            worker.answer(batch)
    console("review/")
    press_in_queue(page)
    for size in (PHONE, LAPTOP):
        page.set_viewport_size(size)
        for part in (".in-view .thumbnail", "[data-key=r]", "[data-key=u]"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator(".written .text").evaluate(IS_UNCOVERED)

    press_in_queue(page, "a", "r", "u", "e", "f")
    page.keyboard.type("a real answer, please")
    press_in_queue(page, "Enter", "c", "r", "f")
    page.keyboard.type("Meant for the one that is skipped")
    press_in_queue(page, "Enter", "c", "ArrowRight")
    expect(page.locator(".written header")).to_contain_text(f"{second.name} 1 of 23")
    asked = []
    page.on("dialog", lambda question: (asked.append(question.message), question.accept()))
    press_in_queue(page, "e", "w")
    press_in_queue(page, "n")
    assert len(asked) == 1 and "Answers: 22" in asked[0]
    expect(page.get_by_text("That was the last one")).to_be_visible()
    expect(page.locator("#waiting")).to_have_text("3")
    assert Reviewer(live).verdicts() == ["accept", "exclude", "reject", None, "exclude", *["accept"] * 22, None, None]
    told = [
        (one["verdict"], one["feedback"], one["replaced"])
        for one in live.answers()
        if one["feedback"] or one["replaced"]
    ]
    assert told == [("reject", "a real answer, please", True)]
    press_in_queue(page, "u")
    expect(page.locator(".written header")).to_contain_text("2 of 23")
    assert Reviewer(live).verdicts().count(None) == 25


def test_a_verdict_that_is_not_stored_stays_on_screen_with_its_feedback(page, live, console):
    live.worker().work_through(live.batch(pictures=2))
    console("review/")
    press_in_queue(page)
    page.route("**/decision/", lambda route: route.abort())
    page.locator("#feedback").fill("Too short")
    press_in_queue(page, "Escape", "e")
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    expect(page.locator("#feedback")).to_have_value("Too short")
    page.unroute("**/decision/")
    press_in_queue(page, "e")
    assert [one["feedback"] for one in live.answers()] == ["Too short", ""]


def test_a_key_does_not_overrule_a_verdict_that_another_reviewer_gave_meanwhile(page, live, console):
    answer, reviewer = live.worker().answer(live.batch(pictures=1, rate=25)), Reviewer(live)
    console("review/")
    press_in_queue(page)
    expect(page.locator(".written header")).to_contain_text("earns $0.25")
    reviewer.decide("reject", [answer])
    press_in_queue(page, "a")
    expect(page.get_by_role("alert")).to_contain_text("marked this answer as rejected")
    assert reviewer.verdicts() == ["reject"]
    press_in_queue(page, "a")
    assert reviewer.verdicts() == ["accept"]


def test_the_grid_decides_on_all_found_undoes_and_makes_a_rule_from_selected_words(page, live, console):
    batch, worker, reviewer = live.batch(pictures=3, rate=25), live.worker(), Reviewer(live)
    for text in ("Buy cheap pills here", "Are those cheap pills?", "What a lovely day"):
        worker.answer(batch, {"text": text})
    eventually(lambda: reviewer.found("text=lovely"))
    console("answers/?text=CHEAP")
    page.get_by_label("All 2 found").check()
    click(page, "Reject")
    expect(page.locator("tr", has_text="Pay taken back")).to_contain_text("$0.50")
    click(page, "Reject 2 answers")
    expect(page.get_by_role("status")).to_contain_text("Reject: 2 answers")
    assert reviewer.verdicts() == ["reject", "reject", None]
    page.go_back()
    expect(page.get_by_label("All 2 found")).to_be_visible()
    click(page, "Decisions", "Undo")
    expect(page.locator("tr", has_text="Pay restored")).to_contain_text("$0.50")
    click(page, "Undo")
    expect(page.get_by_role("status")).to_contain_text("undone")
    console("answers/?text=CHEAP")
    assert reviewer.verdicts() == [None] * 3

    said = page.locator(".said", has_text="Buy cheap")
    said.locator(".text").evaluate("text => getSelection().setBaseAndExtent(text.firstChild, 4, text.firstChild, 15)")
    with page.context.expect_page() as opened:
        said.get_by_role("button", name="Make a rule").click()
    expect(opened.value.get_by_text("It hits 2 of 3 answers")).to_be_visible()


def test_an_audit_is_read_by_keyboard(page, live, console):
    live.worker().work_through(live.batch(pictures=4))
    console("audits/")
    page.get_by_label("Name").fill("First look")
    page.get_by_role("button", name="Draw the sample").click()
    page.get_by_role("link", name="Start reading").click()
    for number, keys in enumerate([["1", "2"], [], ["2"], []], start=1):
        expect(page.locator("h1 .badge")).to_have_text(f"{number} of 4")
        page.wait_for_load_state()
        for key in [*keys, "Enter"]:
            page.keyboard.press(key)
    expect(page.locator("tr", has_text="Any fault")).to_contain_text("50.0% 15.0% to 85.0%")
    expect(page.locator("tr", has_text="Spam").first).to_contain_text("25.0%")
