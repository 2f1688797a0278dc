from playwright.sync_api import expect

from testkit.polling import eventually
from tests.frontend.browser.console import click, fill
from tests.support.imports import gaze_rows, images


def import_table(page, path, table):
    path.write_bytes(table)
    page.get_by_label("Format").select_option("gazefollow")
    page.get_by_label("Table").set_input_files(path)
    click(page, "Import")


def wait_for_job(page, title):
    expect(page.locator("h1")).to_contain_text(title)
    expect(page.locator("h1 .badge")).to_have_text("done", timeout=60_000)


def test_an_admin_repairs_a_wrong_import_a_typo_and_a_wrong_rate(page, live, server, tmp_path):
    console = f"{server.url}/console/projects/{live.project}"
    live.import_file("gazefollow", gaze_rows(("p/0.png", 0, 0.1, 0.1), ("p/1.png", 1, 0.1, 0.1)), images(2))
    batch, worker = live.batch(rate=1), live.worker()
    worker.answer(batch, {"text": "That is the wrong picture."})
    # Screening makes an item of the answer, which must not come between the preview and the undo.
    eventually(lambda: live.items("response"))

    # The wrong photographs are undone, and the right ones take their paths.
    page.goto(server.sign_in_link())
    page.goto(f"{console}/data/")
    click(page, "Undo")
    expect(page.get_by_role("row", name="Items to delete")).to_contain_text("1")
    expect(page.get_by_role("row", name="Paid answers that are left out")).to_contain_text("1")
    click(page, "Undo")
    wait_for_job(page, "Undo")
    click(page, "See the data")
    expect(page.locator("#imports .badge")).to_have_text("undone")
    (tmp_path / "right.zip").write_bytes(images(2, first=5))
    page.get_by_label("Images, as a zip").set_input_files(tmp_path / "right.zip")
    import_table(page, tmp_path / "right.csv", gaze_rows(("p/0.png", 0, 0.3, 0.3), ("p/1.png", 1, 0.4, 0.4)))
    wait_for_job(page, "Import right.csv")

    # One point of the right file is still wrong.
    page.goto(f"{console}/data/")
    fill(page, {"This is a corrected file": True})
    import_table(page, tmp_path / "better.csv", gaze_rows(("p/0.png", 0, 0.6, 0.3), ("p/1.png", 1, 0.4, 0.4)))
    expect(page.get_by_role("row", name="p/0.png")).to_contain_text("eye (0.6, 0.5)", timeout=60_000)
    click(page, "Replace")
    wait_for_job(page, "Replace from better.csv")
    live.open(batch)
    claimed = worker.claim(batch)
    assert (claimed["item"]["image"], claimed["item"]["eye"]) == ("p/0.png", [0.6, 0.5])
    answer = worker.submit(claimed["lease"], {"text": "Is that ketle hot?"})["id"]
    live.worker().answer(live.batch("response", follows=batch))

    page.goto(f"{console}/answers/?text=ketle")
    click(page, "Correct")
    fill(page, {"Utterance": "Is that kettle hot?"})
    click(page, "Save the correction")
    expect(page.get_by_text(f"Answer {answer} is corrected.")).to_be_visible()

    page.goto(f"{console}/batches/{batch}/")
    click(page, "Reprice past answers")
    fill(page, {"Correct pay for an answer (USD)": "0.10"})
    click(page, "Preview", "Reprice")
    wait_for_job(page, "Reprice")

    (row,) = live.rows(live.release())
    assert (row["utterance"], row["image"], row["eye"]) == ("Is that kettle hot?", "p/0.png", [0.6, 0.5])
    entries = live.api.get(f"projects/{live.project}/ledger/?worker={worker.id}")["results"]
    assert sum(entry["amount"] for entry in entries) == 20
