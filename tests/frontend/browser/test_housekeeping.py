from playwright.sync_api import expect

from testkit.polling import eventually
from tests.frontend.browser.console import click, fill


def test_a_project_is_copied_archived_and_deleted_once_its_workers_are_paid(page, server, live):
    live.worker().answer(live.batch(pictures=2, rate=25))
    # Screening makes an item of the answer, and a deletion is refused if the items change after its page is shown.
    eventually(lambda: live.items("response"))
    name = live.api.get(f"projects/{live.project}/")["name"]
    settings = f"/console/projects/{live.project}/pay/settings/"
    page.goto(server.sign_in_link())
    page.goto(server.url + settings)
    click(page, "Change the language")
    fill(page, {"Language": "de"})
    click(page, "Show what changes")
    click(page, "Change it to de", "Copy the set-up")
    click(page, "Make the copy")
    expect(page.locator("header.project")).to_contain_text(f"Copy of {name} de")

    page.goto(server.url + settings)
    click(page, "Archive")
    page.get_by_role("button", name="Archive").click()
    click(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("Workers are owed $0.25")
    live.api.post(f"payouts/{live.api.post('payouts/', {'project': live.project})['id']}/paid/")
    for job in live.api.get(f"jobs/?project={live.project}")["results"]:
        live.wait({"job": job["id"]})
    page.reload()
    fill(page, {"Type the project’s name": name})
    click(page, "Delete the project for good")
    expect(page.locator("#deletions")).to_contain_text(f"Delete project {live.project}: done")
    live.api.get(f"projects/{live.project}/", 404)
