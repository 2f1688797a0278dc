import csv
import json
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from playwright.sync_api import expect

from testkit import files
from testkit.polling import eventually
from tests.frontend.browser.console import click, fill
from tests.frontend.browser.task_page import Screen
from tests.support.onboarding import add_consent
from tests.support.samples import sample

DIALOGUES, CONDITIONS, LATER_TURNS = 2, ("plain", "brief"), 3
BOX = [0.2, 0.3, 0.6, 0.7]
# In a process of its own, which spares this one the library's memory and settings.
LOAD_WITH_DATASETS = """
import json, os, sys
os.environ |= {"HF_HOME": sys.argv[1] + "-cache", "HF_HUB_OFFLINE": "1"}
import datasets
splits = datasets.load_dataset(sys.argv[1], "verbal")
schema = next(iter(splits.values())).features.arrow_schema
types = {one.name: str(one.type) for one in [*schema, *schema.field("fields").type]}
print(json.dumps([types, [row | {"in": name} for name, split in splits.items() for row in split]], default=str))
"""


def card(page, number):
    return page.get_by_role("group", name=f"Question {number}", exact=True)


def add_question(page, type, label):
    """Add a question, and return its card."""
    click(page, f"Add a {type}")
    page.keyboard.insert_text(label)
    return card(page, page.locator(".question-card").count())


def live_preview(page):
    return page.locator("#preview-screen iframe").last.content_frame


def open_this_batch(page):
    click(page, "Open")
    expect(page.locator("h1 .badge").first).to_have_text("open")


def wait_for_turn(page, depth):
    """Wait until the list of batches shows that every condition offers the turns of this depth."""

    def is_offered():
        page.reload()
        counts = page.locator("td.meter small").all_inner_texts()
        return counts == [f"{depth * DIALOGUES} of {(depth + 1) * DIALOGUES}"] * len(CONDITIONS)

    assert eventually(is_offered, 240)


def answer_item(work, line):
    work.locator("#verbal").fill(line)
    work.get_by_label("Kitchen").check()
    work.get_by_label("4", exact=True).check()
    screen = Screen(work)
    work.mouse.move(screen.left + BOX[0] * screen.width, screen.top + BOX[1] * screen.height)
    work.mouse.down()
    work.mouse.move(screen.left + BOX[2] * screen.width, screen.top + BOX[3] * screen.height, steps=3)
    work.mouse.up()
    work.locator("#submit").click()


def test_a_lab_runs_its_own_study_on_daquar_from_the_console_and_datasets_loads_the_release(page, server, tmp_path):
    table = sample("daquar/questions.csv")
    originals = {row["qa_id"]: row for row in csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())}
    (tmp_path / "photos.zip").write_bytes(files.zipped_folder(sample("daquar/images")))

    page.goto(server.sign_in_link("experimenter"))
    click(page, "Workers")
    fill(page, {"Names": "\n".join(f"Participant {number}" for number in range(len(CONDITIONS) * LATER_TURNS))})
    click(page, "Make their links")
    links = page.locator(".secret").all_inner_texts()
    click(page, "Projects")
    fill(page, {"Name": "Rooms", "Language": "en"})
    click(page, "Create project", "Import data")
    page.get_by_label("Format").select_option("table")
    page.get_by_label("Table").first.set_input_files(table)
    page.get_by_label("Images, as a zip").set_input_files(tmp_path / "photos.zip")
    click(page, "Import")
    expect(page.locator("#id_id")).to_have_value("qa_id")
    page.locator("#id_verbal").select_option("")
    click(page, "Import these columns")
    expect(page.get_by_role("link", name="Go on to batches")).to_be_visible(timeout=600_000)

    click(page, "Batches", "New response batch")
    fill(page, {"Name": "Talk about a room", "Answers per item": 1, "Random sample": DIALOGUES})
    fill(page, {"Turns in a dialogue": 1 + LATER_TURNS, "Experiment": "Length", "Condition": CONDITIONS[0]})
    card(page, 2).get_by_role("button", name="Remove").click()
    add_question(page, "choice", "Room").get_by_label("Choices, one a line").fill("Kitchen\nOffice\nOther")
    add_question(page, "scale", "Certainty")
    add_question(page, "box", "Referent")
    click(page, "Create draft", "Add a condition")
    page.locator("#id_condition").fill(CONDITIONS[1])
    click(page, "Add the condition")
    fill(page, {"Instructions": "Answer in **a few words**."})
    click(page, "Save settings")
    open_this_batch(page)
    click(page, "Batches")
    page.locator("tr", has_text=CONDITIONS[0]).get_by_role("link").click()
    open_this_batch(page)

    click(page, "Batches")
    expect(page.locator("td.meter")).to_have_count(len(CONDITIONS))
    work = page.context.new_page()
    for person, link in enumerate(links):
        if person % len(CONDITIONS) == 0:
            wait_for_turn(page, person // len(CONDITIONS))
        work.goto(link)
        for number in range(DIALOGUES):
            expect(work.locator("#tally")).to_contain_text(f"{number} done")
            expect(work.locator("#verbal:focus")).to_be_visible()
            answer_item(work, f"It is next to the chair, says person {person} of room {number}.")
        expect(work.locator("#tally")).to_contain_text(f"{DIALOGUES} done")

    page.bring_to_front()
    click(page, "Releases", "Freeze release", "Export")
    with page.expect_download(timeout=240_000) as download:
        page.locator("a[href$='export.zip']").click(timeout=240_000)
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "release")
    folder = next((tmp_path / "release").rglob("README.md")).parent
    loading = subprocess.run([sys.executable, "-c", LOAD_WITH_DATASETS, folder], capture_output=True, text=True)
    assert loading.returncode == 0, loading.stderr[-3000:]
    types, rows = json.loads(loading.stdout)

    assert [types[name] for name in ("source_id", "condition", "room", "certainty")] == ["string"] * 3 + ["int64"]
    assert (types["history"], types["referent"]) == ("list<item: string>", "list<item: double>")
    chosen = {row["source_id"] for row in rows}
    assert len(chosen) == DIALOGUES
    assert Counter((row["source_id"], row["condition"], len(row["history"])) for row in rows) == Counter(
        (source_id, condition, depth)
        for source_id in chosen
        for condition in CONDITIONS
        for depth in range(LATER_TURNS)
    )
    said = {(row["source_id"], row["condition"], len(row["history"])): row["response"] for row in rows}
    for row in rows:
        original = originals[row["source_id"]]
        earlier = [said[row["source_id"], row["condition"], depth] for depth in range(len(row["history"]))]
        assert [*row["history"], row["utterance"]] == [original["question"], *earlier]
        assert (row["image"], row["metadata"]["answer"]) == (original["photo"], original["answer"])
        assert row["in"] == original["split"]
        assert row["fields"] == {"room": "Kitchen", "certainty": 4, "referent": pytest.approx(BOX, abs=0.01)}
        assert (folder / row["media"]).is_file()
    assert (
        len({(row["worker"], row["condition"]) for row in rows}) == len({row["worker"] for row in rows}) == len(links)
    )


def test_questions_are_edited_beside_their_preview_survive_a_refusal_and_are_tried_as_a_worker(page, live, server):
    live.import_pictures(1)
    add_consent(live)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/batches/new/utterance/")
    fill(page, {"Name": "Moods"})
    add_question(page, "choice", "Are they upset?")
    why = add_question(page, "text", "Why?")
    why.get_by_text("Help, limits and when to ask").click()
    why.get_by_label("When to ask").select_option(label="If “Are they upset?” is “Yes”")
    card(page, 2).get_by_label("Column name").fill("upset")
    card(page, 2).get_by_label("Choices, one a line").fill("Very\nNo")
    card(page, 1).get_by_role("button", name="Remove").click()
    click(page, "Undo")
    card(page, 1).get_by_label("Label", exact=True).fill("Quote them")
    # This is the last edit, so the frame that shows it is not replaced again.
    expect(live_preview(page).get_by_label("Quote them")).to_be_visible()
    live_preview(page).get_by_label("Very").check()
    expect(live_preview(page).get_by_label("Why?")).to_be_visible()

    card(page, 3).get_by_role("button", name="Move up").click()
    expect(card(page, 2)).to_contain_text("not an earlier question")
    click(page, "Create draft")
    expect(page.get_by_role("alert")).to_contain_text("not an earlier question")
    expect(card(page, 2).locator(".errorlist")).to_contain_text("not an earlier question")
    card(page, 2).get_by_role("button", name="Move down").click()
    click(page, "Create and preview", "I agree")

    page.get_by_label("Quote them").fill("Leave me alone.")
    page.get_by_label("Very").check()
    page.locator("#submit").click()
    expect(page.get_by_text("Please answer this question.")).to_be_visible()
    page.get_by_label("Why?").fill("They frown.")
    page.locator("#submit").click()
    expect(page.locator("#code")).to_have_text("PREVIEW")
    (batch,) = live.api.get(f"batches/?project={live.project}")["results"]
    assert [one["name"] for one in batch["questions"]] == ["text", "upset", "why"]
    assert (batch["questions"][2]["shown_if"], live.answers()) == ({"question": "upset", "choice": "Very"}, [])
