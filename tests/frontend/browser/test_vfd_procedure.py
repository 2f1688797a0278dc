"""The collection as section 3.2 of the VFD paper describes it, played in the console and on the workers' pages."""

import csv
import io

from playwright.sync_api import expect

from tests.frontend.browser.console import click, fill, open_batch, press_in_queue
from tests.frontend.browser.task_page import answer_by_keyboard

PILOT = {
    "Careful": ["Is that pot still hot?", "I should water those today.", "Whose coat is on the chair?"],
    "Mixed": ["The shelf needs dusting.", "A photo of a room.", "A person is standing."],
}


def test_pilot_review_promotion_a_whitelisted_batch_a_cap_and_a_payout(page, live, server):
    live.import_pictures(12)
    page.on("dialog", lambda question: question.accept())
    page.goto(server.sign_in_link())
    project, work = f"{server.url}/console/projects/{live.project}/", page.context.new_page()
    click(page, "Whitelists")
    fill(page, {"Name": "Passed the pilot"})
    click(page, "Create whitelist", "Workers")
    fill(page, {"Names": "\n".join(PILOT)})
    click(page, "Make their links")
    links = dict(zip(PILOT, page.locator(".secret").all_inner_texts(), strict=True))

    # An open pilot, with consent asked first.
    page.goto(f"{project}consent/")
    page.locator("textarea").fill("Your answers will be published without your name.")
    click(page, "Add this version")
    settings = {"Name": "Pilot", "Most items": 6, "Most answers": 3, "Pay for an answer (USD)": "0.10"}
    pilot = open_batch(page, "utterance", settings)
    for name, lines in PILOT.items():
        work.goto(f"{links[name]}batches/{pilot}/")
        click(work, "I agree")
        expect(work.locator("textarea:focus")).to_be_visible()
        for line in lines:
            answer_by_keyboard(work, line)

    # Review, worker by worker.
    click(page, "Review", "By worker")
    page.locator("tr", has_text="Careful").get_by_role("link", name="Review the rest").click()
    press_in_queue(page, "a", "w")
    click(page, "See how each worker did")
    page.locator("tr", has_text="Mixed").get_by_role("link", name="Review the rest").click()
    press_in_queue(page, "a", "e", "f")
    page.keyboard.type("Write what the person says, not a caption.")
    press_in_queue(page, "Enter", "r")

    # Promotion by a rule, after its preview.
    click(page, "See how each worker did")
    rule = {"At least this many reviewed": 3, "At least this percentage of them accepted": 80}
    fill(page, {**rule, "Promote to": "Passed the pilot"})
    click(page, "Preview")
    expect(page.locator("tbody tr")).to_contain_text(["Careful"])
    click(page, "Promote them")
    expect(page.locator("tbody tr")).to_contain_text(["At least 3 reviewed and 80% accepted"])

    # The main batch refuses the outsider, and stops the member at the cap.
    page.goto(project)
    settings = {"Name": "Main", "Whitelist": "Passed the pilot", "Most answers": 2, "Pay for an answer (USD)": "0.15"}
    main = open_batch(page, "utterance", settings)
    assert work.goto(f"{links['Mixed']}batches/{main}/").status == 403
    expect(work.get_by_text("you are not on its list")).to_be_visible()
    work.goto(f"{links['Careful']}batches/{main}/")
    expect(work.locator("textarea:focus")).to_be_visible()
    for line in ("That lamp would suit the hall.", "Did the parcel come?"):
        answer_by_keyboard(work, line)
    expect(work.get_by_text("as many answers as one person may")).to_be_visible()
    assert live.slots(main)["open"] == 4

    # The payout holds every earning once, less the rejected one.
    click(page, "Pay", "Payouts", "Prepare a payout", "Create payout")
    with page.expect_download() as download:
        click(page, "Download the file")
    content = download.value.path().read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert {row["name"]: row["amount"] for row in rows} == {"Careful": "0.60", "Mixed": "0.20"}
    click(page, "Mark paid")
    expect(page.locator("h1 .badge")).to_have_text("paid")
    click(page, "Payouts", "Prepare a payout")
    expect(page.get_by_text("Nothing here is payable")).to_be_visible()

    work.goto(f"{links['Mixed']}batches/{pilot}/")
    click(work, "Your record")
    expect(work.locator(".sums div").last).to_contain_text("$0.20")
    expect(work.locator("article", has_text="A person is standing.")).to_contain_text("not a caption")
