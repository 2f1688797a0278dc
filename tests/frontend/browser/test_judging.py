import gzip
import re
import zipfile

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from testkit import files
from testkit.browser import LAPTOP
from tests import ROOT
from tests.frontend.browser.console import click, fill

PICTURES, SELECTED, COMPARED = 12, 4, 3
PHONE = {"width": 390, "height": 750}
# Preloading copies imported stylesheets into inline ones, which the page's policy refuses.
AXE_OPTIONS = {"preload": False, "resultTypes": ["violations"]}
# A finished run that is always wrong, stored without training anything.
STORE_RUN = """
import sys
sys.path.insert(0, {root!r})
from dataclasses import asdict
from modeling.learn.settings import Settings
from modeling.models import Run
from testkit.full_project import lab_in_this_process
from tests.support.judging import selection_run
run = selection_run(lab_in_this_process({token!r}), {release}, lambda number: 1)
metrics = dict(r10_at_1=0, r10_at_2=0, r10_at_5=0, r2_at_1=0)
Run.objects.filter(pk=run).update(settings=asdict(Settings(inputs="U+I+G")), metrics=metrics)
print(run)
"""


def create_and_open(page, settings):
    """Finish the form that is open, open its batch, and return the batch's id."""
    fill(page, {"Judgments per item": 1, **settings})
    click(page, "Create draft", "Open")
    expect(page.locator("h1 .badge").first).to_have_text("open")
    return int(page.url.split("/")[-2])


def start_judging(page, judge, batch):
    """Open the judge's page, and check that it is light, accessible and whole on a laptop and on a phone."""
    with page.context.new_page() as fresh:
        loaded = []
        fresh.on("response", lambda one: one.request.resource_type in ("script", "stylesheet") and loaded.append(one))
        fresh.goto(f"{judge.link}batches/{batch}/")
        expect(fresh.locator("#task")).to_have_attribute("aria-busy", "false")
        assert 10_000 < sum(len(gzip.compress(reply.body())) for reply in loaded) < 30_000
        for size in (PHONE, LAPTOP):
            fresh.set_viewport_size(size)
            for part in ("#picture", "#so-far", "#task .choices label >> nth=-1", "#submit"):
                expect(fresh.locator(part)).to_be_in_viewport(ratio=0.95)
        assert [found["id"] for found in Axe().run(fresh, options=AXE_OPTIONS).response["violations"]] == []
    page.goto(f"{judge.link}batches/{batch}/")
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")


def press_and_go_on(page, keys, done):
    for key in [*keys, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#tally")).to_contain_text(f"{done} done")
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")


def true_key(page, truth):
    """Return the key that chooses the response which was really given to the page's utterance."""
    utterance = page.locator("#so-far li > span").inner_text()
    texts = page.locator("#candidates label > span").all_inner_texts()
    (place,) = (place for place, text in enumerate(texts) if (utterance, text) in truth)
    return str((place + 1) % 10)


def test_all_three_modes_lead_to_a_promotion_a_human_row_and_a_card(page, live, server):
    live.import_pictures(PICTURES)
    live.import_dialogue(files.dialogue(PICTURES, responses=1))
    pilot, good, careless = live.batch("response", max_items=2), *live.workers(2)
    for number in range(2):
        good.answer(pilot, {"verbal": f"I like that <b>one</b> too, number {number}.", "non_verbal": "Nod"})
        careless.answer(pilot, {"verbal": f"Whatever you say, number {number}.", "non_verbal": None})
    release = live.release(ratios=[0, 0, 1])
    truth = {(row["utterance"], row["response"]) for row in live.rows(release, splits=["test"])}
    script = STORE_RUN.format(root=str(ROOT), token=server.token, release=release)
    run = int(server.output_of("shell", "-v0", "-c", script))
    trusted = live.api.post("whitelists/", {"name": f"Trusted in project {live.project}"})
    project = f"{server.url}/console/projects/{live.project}/"
    work = page.context.new_page()
    page.goto(server.sign_in_link())

    # The pilot's answers are rated, and the ratings promote their better writer.
    page.goto(f"{project}answers/?batch={pilot}")
    click(page, "Have the crowd judge them")
    rating = create_and_open(page, {"Name": "Rate the pilot"})
    start_judging(work, live.worker(), rating)
    work.evaluate("window.isSamePage = true")
    for done in range(1, 5):
        is_good = "<b>one</b>" in work.locator("#rated").inner_text()
        press_and_go_on(work, "551" if is_good else "111", done)
    assert work.evaluate("window.isSamePage")
    page.goto(f"{project}review/workers/?batch={pilot}")
    rule = {"And judged in": "Rate the pilot", "At least this many judged": 2, "Promote to": trusted["name"]}
    fill(page, {"At least this many reviewed": 0, **rule})
    click(page, "Preview", "Promote them")
    expect(page.locator("main")).to_contain_text("Promoted 1.")
    assert [one["id"] for one in live.api.get(f"workers/?whitelist={trusted['id']}")["results"]] == [good.id]

    # People take the run's own test, and are right three times in four.
    page.goto(f"{project}releases/{release}/")
    click(page, "Have the crowd judge it")
    expect(page.locator("#preview-screen iframe").last.content_frame.get_by_role("radio")).to_have_count(10)
    selecting = create_and_open(page, {"Name": "Find the response", "Most items": SELECTED + 1})
    start_judging(work, live.worker(), selecting)
    work.keyboard.press("Enter")
    expect(work.locator("#choice-error")).to_have_text("Please choose one of the responses.")
    click(work, "Skip")
    expect(work.locator("#status")).to_have_text("Skipped.")
    expect(work.locator("#task")).to_have_attribute("aria-busy", "false")
    for done in range(1, SELECTED + 1):
        right = true_key(work, truth)
        press_and_go_on(work, right if done > 1 else str((int(right) + 1) % 10), done)
    page.goto(f"{project}runs/compare/?runs={run}")
    expect(page.locator("tr.human")).to_contain_text("75.0")

    # Another judge prefers the human reference to the run, except for one tie.
    page.goto(f"{project}runs/")
    page.get_by_label(f"Compare run {run}").check()
    click(page, "Have the crowd judge them")
    comparing = create_and_open(page, {"Name": "Which is better?", "Most items": COMPARED + 1})
    start_judging(work, live.worker(), comparing)
    click(work, "Flag", "The text makes no sense", "Flag and go on")
    expect(work.locator("#status")).to_have_text("Reported. Thank you.")
    expect(work.locator("#task")).to_have_attribute("aria-busy", "false")
    work.keyboard.press("3")
    work.reload()
    expect(work.get_by_label("Neither is better")).to_be_checked()
    expect(work.locator("#task")).to_have_attribute("aria-busy", "false")
    press_and_go_on(work, "", 1)
    for done in range(2, COMPARED + 1):
        first, second = (re.findall("<[^>]*>", work.locator("#candidates label").nth(n).inner_html()) for n in (0, 1))
        assert first == second
        press_and_go_on(work, true_key(work, truth), done)
    click(page, "See answers")
    assert page.locator(".chosen .badge[title]").all_inner_texts() == ["Human"] * (COMPARED - 1)

    page.goto(f"{project}releases/{release}/")
    fill(page, {"Format": "JSONL"})
    click(page, "Export")
    with page.expect_download(timeout=240_000) as download:
        page.locator("a[href$='export.zip']").click(timeout=240_000)
    card = zipfile.ZipFile(download.value.path()).read("README.md").decode()
    for batch in (rating, selecting, comparing):
        assert f"## Judgments of batch {batch}," in card
    assert "| R10@1 with U+I+G, % | Human | 75.0 |" in card and "| Win rate, % | Human | 83.3 |" in card
