import pytest

from crowd.models import Batch
from testkit import files
from tests.support.console import Tab, signed_in
from tests.support.training import pictured_release


@pytest.fixture
def responses(lab):
    lab.import_pictures(3)
    lab.import_dialogue(files.dialogue(3))


def console(lab, path):
    return Tab(signed_in(), f"/console/projects/{lab.project}/{path}")


def follow(tab, label):
    (address,) = tab.html.xpath("//a[starts-with(., $label)]/@href", label=label)
    return Tab(tab.client, address)


def live_preview(tab, **typed):
    (address,) = tab.html.xpath("//form/@data-preview")
    values = next(values for _, values in tab.posts() if "instructions" in values)
    return tab.client.post(address, values | typed).json()


def only_batch(lab):
    return Batch.objects.get(project=lab.project, kind="judgment")


def test_a_search_leads_to_a_batch_that_keeps_every_condition(lab, responses):
    item = lab.answers("kind=response")[0]["item"]
    form = follow(console(lab, f"answers/?status=unreviewed&item={item}&text="), "Have the crowd judge")
    assert "Does it make sense here?" in live_preview(form)["page"]
    assert "Which is better?" in live_preview(form, mode="compare")["page"]
    form.press("Create draft", name="Check", sets=["sensible", "offensive"], answers_live="on")
    batch = only_batch(lab)
    search = {"kind": "response", "status": "unreviewed", "item": item, "live": True}
    assert batch.judge == {"mode": "rate", "answers": search}
    assert [question["name"] for question in batch.questions] == ["sensible", "offensive"]


def test_a_release_leads_to_a_batch_that_selects_and_previews_before_it_opens(lab):
    release = pictured_release(lab, 12, ratios=[0, 0, 1])
    form = follow(console(lab, f"releases/{release}/"), "Have the crowd judge")
    preview = form.press("Create and preview", name="People", show_picture=False, sample="4")
    batch = only_batch(lab)
    assert batch.judge == {"mode": "select", "release": release, "task": "verbal", "split": "test"}
    assert (batch.questions, batch.options["show_picture"], batch.selection["sample"]) == (None, False, 4)
    assert "Which response was really given?" in preview.text and not batch.items.exists()

    def check(answer):
        address = f"/console/projects/{lab.project}/batches/new/judgment/preview-answer/"
        return form.client.post(address, {"item": -1, "answer": answer}, content_type="application/json")

    assert list(check({"choice": None}).json()) == ["choice"] and check({"choice": 3}).status_code == 200


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ({"mode": "select"}, "its source must be “release”"),
        ({"sets": []}, "Rating needs a question"),
        ({"answers_other": "wroker = 3"}, "Unknown field"),
        ({"answers_other": "text = a"}, "has a field of its own"),
        ({"judge": "runs"}, "“runs” must list"),
        ({"judge": "release"}, "one of the project's releases"),
    ],
)
def test_a_bad_source_is_refused_by_the_form_and_by_its_preview(lab, responses, typed, reason):
    form = console(lab, "batches/new/judgment/")
    assert reason in live_preview(form, **typed)["note"]
    assert reason in form.press("Create draft", name="Bad", **typed).text
    assert not Batch.objects.filter(kind="judgment").exists()


def test_a_draft_can_change_its_mode_and_an_open_batch_only_its_other_settings(lab, responses):
    page = console(lab, "batches/new/judgment/").press("Create draft", name="Check")
    assert "Does it make sense here?" not in live_preview(page, mode="compare")["page"]
    page.press("Save settings", mode="compare")
    batch = only_batch(lab)
    assert (batch.judge["mode"], batch.questions) == ("compare", None) and "a tie" in batch.instructions
    lab.open(batch.pk)
    page = console(lab, f"batches/{batch.pk}/")
    assert "Which is better?" in live_preview(page)["page"]
    assert "The settings are saved" in page.press("Save settings", name="Renamed", mode="rate").text
    assert (only_batch(lab).name, only_batch(lab).judge) == ("Renamed", batch.judge)


def test_a_live_batch_is_previewed_before_there_is_an_answer(lab):
    reply = live_preview(console(lab, "batches/new/judgment/"), answers_live="on")
    assert "stands in" in reply["note"] and "another worker wrote" in reply["page"]


def test_staff_see_the_choice_and_its_systems_and_the_judges_record_shows_neither_systems_nor_truth(lab):
    release = pictured_release(lab, 12, ratios=[0, 0, 1])
    batch, judge = lab.batch("judgment", judge={"mode": "select", "release": release}, max_items=1), lab.worker()
    claimed = judge.claim(batch)
    answer = judge.submit(claimed["lease"], {"choice": 7})["id"]
    chosen = claimed["item"]["candidates"][7]
    grid = console(lab, f"answers/?batch={batch}")
    assert grid.html.xpath("//li[@class='chosen']/q/text()") == grid.html.xpath("//p[@class='text']/text()") == [chosen]
    assert "right" in grid.html.xpath("//ol[@class='candidates']//span/text()")
    assert len(console(lab, "items/judgment/").html.xpath("//ol[@class='candidates']/li")) == 10

    lab.api.post(f"answers/{answer}/decision/", {"verdict": "accept", "feedback": "Thanks"})
    record = Tab(signed_in(), f"{judge.link}record/")
    assert record.html.xpath("//ol[@class='candidates']/li/q/text()") == claimed["item"]["candidates"]
    assert record.html.xpath("//li[@class='chosen']/q/text()") == [chosen]
    assert record.html.xpath("//ol[@class='candidates']//span/text()") == ["Chosen"]


def test_correcting_a_judges_comment_keeps_their_choice(lab, responses):
    why = {"name": "why", "type": "text", "label": "Why?"}
    batch = lab.batch("judgment", judge={"mode": "compare", "answers": {}}, questions=[why])
    lab.worker().answer(batch, {"choice": "tie", "why": "Teh same"})
    grid = console(lab, f"answers/?batch={batch}")
    assert "Chose Neither is better" in grid.text
    follow(grid, "Correct").press("Save", **{"added-why": "The same"})
    assert lab.answers(f"batch={batch}")[0]["answer"] == {"choice": "tie", "why": "The same"}


def test_the_form_sets_the_budget_for_stopping_early(lab, responses):
    form = console(lab, "batches/new/judgment/")
    form.press("Create draft", name="Check", answers_per_item="7", stop_early="on", budget_percent="75")
    assert only_batch(lab).judge["budget_percent"] == 75
    assert console(lab, f"batches/{only_batch(lab).pk}/").html.xpath("//*[@name='budget_percent']/@value") == ["75"]
