from playwright.sync_api import expect

from testkit.browser import open_task
from testkit.lab import Lab
from testkit.polling import eventually
from tests.support.overload import ONE_BUSY_PROCESS, finished_batch, flood


def test_past_capacity_the_answer_is_stored_and_the_page_carries_on_by_itself(page, own_server):
    own_server.environment |= ONE_BUSY_PROCESS
    lab = Lab(own_server.start().admin)
    batch, (worker, other) = lab.batch(pictures=50), lab.workers(2)
    finished, texts = finished_batch(own_server), []
    open_task(page, worker, batch)
    with flood(own_server):
        eventually(lambda: other.claim(finished).get("busy"), 120)
        # On a loaded machine the queue may be short for a moment.
        while page.locator("#waiting").is_hidden():
            texts.append(f"Mind gap number {len(texts)}.")
            with page.expect_response("**/submit/"):
                page.keyboard.type(f"{texts[-1]}\n")
            expect(page.locator("#task")).to_have_attribute("aria-busy", "false", timeout=60_000)
        shown = page.locator("body").inner_text()
    assert "Many people are working" in shown and "keeps checking" in shown and "· 0 left" not in shown
    assert f"{len(texts)} done" in shown
    expect(page.locator("#tally")).to_have_text(f"{len(texts)} done · {50 - len(texts)} left", timeout=60_000)
    expect(page.locator("#text")).to_be_focused()
    assert sorted(answer["answer"]["text"] for answer in lab.answers(f"batch={batch}")) == sorted(texts)
