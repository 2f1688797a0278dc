from playwright.sync_api import expect

from tests.frontend.browser.console import click
from tests.releases.test_near_duplicates import add, copies, originals


def test_an_admin_erases_a_picture_with_its_near_duplicate(page, live, server):
    add(live, originals(range(12)) | copies([1]))
    live.release()
    pictures = f"projects/{live.project}/pictures/?path="
    (picture,) = live.api.get(f"{pictures}1-original.jpg")["results"]
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/pictures/{picture['id']}/erase/")
    expect(page.locator("label.card img")).to_have_js_property("naturalWidth", 240)
    page.get_by_label("1-copy.jpg").check()
    page.get_by_label("I understand").check()
    click(page, "Erase for good")
    expect(page.get_by_role("row", name="Pictures")).to_contain_text("2")
    click(page, "Erase for good")
    expect(page.locator("h1 .badge")).to_have_text("done")
    click(page, "Data", "Erasures")
    expect(page.get_by_role("row", name="A picture")).to_contain_text("done")
    assert live.api.get(f"{pictures}1-copy.jpg")["count"] == 0
