import re

from playwright.sync_api import expect

from testkit.browser import open_task
from tests.frontend.browser.console import click
from tests.frontend.browser.task_page import answer_by_keyboard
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


def test_a_worker_who_is_writing_about_an_erased_picture_is_paid_and_goes_on(page, live):
    batch, worker = live.batch(pictures=2, rate=7), live.worker()
    open_task(page, worker, batch)
    (picture,) = live.api.get(f"projects/{live.project}/pictures/?path=p/0.png")["results"]
    live.api.post(f"pictures/{picture['id']}/erase/", {"confirm": True}, 202)
    page.keyboard.insert_text("Is that Ann Lee?")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("You are still paid for it.")
    expect(page.locator("#terms")).to_contain_text(re.compile(r"0\.07.*0\.07"))
    assert "Ann Lee" not in page.evaluate("JSON.stringify(localStorage)")
    page.locator("#move-on").click()
    expect(page.locator("#text")).to_have_value("")
    answer_by_keyboard(page, "What a fine day it is")
    expect(page.locator("#terms")).to_contain_text("0.14")
