from playwright.sync_api import expect

from tests.frontend.browser.console import click, fill


def test_ticked_pictures_are_removed_and_all_that_are_found_restored(page, live, server):
    live.batch(pictures=12)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/items/utterance/")
    expect(page.get_by_role("button", name="Remove")).to_be_hidden()
    page.get_by_label("p/1.png").click()
    page.get_by_label("p/3.png").click(modifiers=["Shift"])
    expect(page.locator("#ticked")).to_have_text("3 ticked")
    click(page, "Remove")
    expect(page.get_by_role("row", name="Open slots")).to_contain_text("3")
    click(page, "Remove")
    expect(page.locator("h1 .badge")).to_have_text("9")

    fill(page, {"Path or name": "p/2", "Show": "Removed"})
    click(page, "Show")
    fill(page, {"All 1 found": True})
    click(page, "Restore")
    expect(page.locator("#confirm")).to_be_visible()
    click(page, "Restore")
    expect(page.get_by_text("Restored 1 item.")).to_be_visible()
    assert len(live.items("utterance")) == 10
