import json

import pytest

from crowd.kinds import KINDS
from crowd.models import Batch
from frontend.console.batch_form import BatchForm
from tests.support.console import Tab, signed_in

MOOD = {"name": "mood", "type": "choice", "label": "Their </textarea> mood?", "choices": ["Calm", "Tense"]}
TEXT = {"name": "text", "type": "text"}


def new_form(lab, kind="utterance"):
    return Tab(signed_in(), f"/console/projects/{lab.project}/batches/new/{kind}/")


def value_of(page, name):
    (field,) = page.html.xpath(f"//*[@name='{name}']")
    return field.value.strip()


@pytest.mark.parametrize("kind", ["gaze", "utterance", "response", "paraphrase"])
def test_every_setting_is_in_one_section_and_an_untouched_form_keeps_the_defaults(lab, owner, project, kind):
    form = BatchForm(owner, project, KINDS[kind])
    assert sorted(field.name for _, fields in form.sections() for field in fields) == sorted(form.fields)
    new_form(lab, kind).press("Create draft", name="Plain")
    batch = Batch.objects.get()
    assert (batch.questions, batch.selection, batch.options) == (None, {}, KINDS[kind].default_options())


def test_a_study_is_set_up_in_one_form(lab):
    typed = {"max_turns": 4, "max_branches": 1, "experiment": "Cue", "condition": "line", "sample": 7, "seed": 3}
    questions = json.dumps([{"name": "verbal", "type": "text", "label": "Say it"}, MOOD])
    page = new_form(lab, "response").press("Create draft", name="Study", questions=questions, **typed)
    batch = lab.api.get(f"batches/{Batch.objects.get().pk}/")
    assert [(one["name"], one["label"]) for one in batch["questions"]] == [
        ("verbal", "Say it"),
        ("mood", MOOD["label"]),
    ]
    assert (batch["max_turns"], batch["condition"], Batch.objects.get().selection["sample"]) == (4, "line", 7)
    assert json.loads(value_of(page, "questions")) == batch["questions"]


@pytest.mark.parametrize(
    ("questions", "reason"),
    [
        (json.dumps([TEXT, MOOD | {"choices": ["Calm"]}]), "“mood”: give at least two choices"),
        ('[{"name": "text",', "not valid JSON at line 1"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "at least one question"),
    ],
    ids=["one choice", "cut short", "deep", "none"],
)
def test_a_refused_form_says_why_and_keeps_all_that_was_typed(lab, questions, reason):
    typed = {"name": "Mine", "instructions": "Look **closely**.", "rate": "0.25", "metadata": "room = kitchen"}
    page = new_form(lab).press("Create draft", questions=questions, **typed)
    assert reason in page.html.xpath("string(//*[@role='alert'])")
    assert {name: value_of(page, name) for name in [*typed, "questions"]} == typed | {"questions": questions}
    assert not Batch.objects.exists()


def test_a_stale_form_keeps_its_own_questions_or_takes_the_newer_ones(lab):
    batch = lab.draft_batch()["id"]
    address = f"/console/projects/{lab.project}/batches/{batch}/"
    renaming, asking = Tab(signed_in(), address), Tab(signed_in(), address)
    lab.api.call("PATCH", f"batches/{batch}/", {"questions": [TEXT, MOOD]})

    renaming.press("Save settings", name="Renamed").press("Save settings")
    assert [one["name"] for one in lab.api.get(f"batches/{batch}/")["questions"]] == ["text", "mood"]
    refused = asking.press("Save settings", questions=json.dumps([MOOD]))
    assert "Questions: changed" in refused.text
    refused.press("Save settings")
    saved = lab.api.get(f"batches/{batch}/")
    assert (saved["name"], [one["name"] for one in saved["questions"]]) == ("Renamed", ["mood"])


def test_an_answered_batch_takes_new_wording_only(lab):
    batch = lab.batch(pictures=1)
    lab.worker().answer(batch)
    page = Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/")
    assert "only its wording can change" in page.text
    assert "“mood”: the batch has answers" in page.press("Save settings", questions=json.dumps([TEXT, MOOD])).text
    assert "are saved" in page.press("Save settings", questions=json.dumps([TEXT | {"label": "Quote them"}])).text
