import json
import zipfile

from playwright.sync_api import expect

from testkit.browser import PHONE
from tests.frontend.browser.console import click, fill
from tests.support.releases import import_images


def test_a_release_is_frozen_on_its_parent_compared_analysed_and_exported(live, server, page):
    import_images(live, range(30))
    live.release(licence="CC BY 4.0")
    import_images(live, range(30, 40))
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/releases/")
    expect(page.get_by_label("Parent").locator(":checked")).to_contain_text("v1")
    fill(page, {"Or least verbal rows in validation and in test": 15})
    click(page, "Freeze release")
    expect(page.locator("#release")).to_contain_text("keeps the splits of v1")

    fill(page, {"Report": "Comparison"})
    click(page, "Make report")
    expect(page.get_by_role("row", name="verbal 90 120 30 0 0", exact=True)).to_be_visible()
    click(page, "v2", "Make report")
    expect(page.get_by_role("img", name="From raw answers to those kept")).to_be_visible()
    with page.expect_download() as started:
        click(page, "LaTeX")
    assert r"Kept & 120 & 120 \\" in started.value.path().read_text()
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    click(page, "v2")
    fill(page, {"Format": "JSONL", "Creator": "A lab"})
    click(page, "Export")
    with page.expect_download() as started:
        click(page, "JSONL")
    described = json.loads(zipfile.ZipFile(started.value.path()).read("croissant.json"))
    assert (described["license"], described["creator"]["name"]) == ("https://spdx.org/licenses/CC-BY-4.0.html", "A lab")
    page.locator("#outputs").get_by_role("button", name="Delete").first.click()
    expect(page.locator("#outputs tr")).to_have_count(2)
