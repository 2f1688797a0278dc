from playwright.sync_api import expect

from tests.frontend.browser.console import click, fill, keep_refreshing, wait_for_a_refresh

PRESS_TWICE = """button => {
    const sent = [];
    addEventListener("submit", (event) => sent.push(!event.defaultPrevented));
    button.click();
    button.click();
    return sent;
}"""


def test_a_tab_left_open_is_refused_once_and_then_saves_only_what_was_changed_in_it(page, live, server):
    batch, whitelist = live.batch(pictures=1, rate=8), live.whitelist()
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/batches/{batch}/")
    options = {"show_gaze_line": False, "require_marks": True}
    later = {"whitelist": whitelist, "rate": 20, "instructions": "New", "options": options}
    live.api.call("PATCH", f"batches/{batch}/", later)
    fill(page, {"Name": "Renamed", "Hold answers until they are reviewed": True})
    click(page, "Save settings")
    expect(page.get_by_role("alert")).to_contain_text("Pay for an answer: now $0.20")
    expect(page.get_by_label("Instructions")).to_have_value("New")
    click(page, "Save settings")
    expect(page.get_by_text("The settings are saved")).to_be_visible()
    saved, expected = live.api.get(f"batches/{batch}/"), {**later, "name": "Renamed", "hold_for_review": True}
    assert {name: saved[name] for name in expected} == expected


def test_a_form_sent_twice_in_a_row_is_sent_once(page, server):
    page.goto(server.sign_in_link())
    click(page, "Workers")
    fill(page, {"Names": "Impatient"})
    assert page.get_by_role("button", name="Make their links").evaluate(PRESS_TWICE) == [True, False]
    expect(page.locator(".secret")).to_have_count(1)


def test_a_payout_cannot_be_created_from_a_preview_that_is_out_of_date(page, live, server):
    live.worker().answer(live.batch(pictures=1, rate=8))
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/pay/payouts/new/")
    page.locator("[name=batches]").first.check()
    expect(page.get_by_role("button", name="Preview your changes first")).to_be_disabled()
    click(page, "Update the preview", "Create payout")
    expect(page.locator("h1")).to_contain_text("prepared")


def test_back_after_a_bonus_does_not_pay_it_again_unasked(page, live, server):
    worker = live.worker()
    worker.answer(live.batch(pictures=1))
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/workers/{worker.id}/")
    fill(page, {"Amount (USD)": "2"})
    click(page, "Add to the ledger")
    expect(page.get_by_text("was added")).to_be_visible()
    page.go_back()
    fill(page, {"Amount (USD)": "2"})
    click(page, "Add to the ledger")
    expect(page.get_by_role("heading", name="Add this bonus again?")).to_be_visible()
    click(page, "Cancel")
    assert live.api.get(f"projects/{live.project}/ledger/?kind=bonus")["count"] == 1


def test_what_was_unfolded_stays_so_while_a_page_refreshes_itself(page, live, server):
    page.goto(server.sign_in_link())
    keep_refreshing(page)
    page.goto(f"{server.url}/console/projects/{live.project}/filters/")
    page.locator("#rules summary").first.click()
    wait_for_a_refresh(page)
    expect(page.locator("#rules details[open]")).to_have_count(1)
