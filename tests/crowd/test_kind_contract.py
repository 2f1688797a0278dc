"""What every task kind must do. A new kind adds a line to SAMPLES."""

import re

import pytest
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

from crowd.kinds import KINDS, JudgingKind
from testkit import dialogs, files
from tests.support.paraphrasing import import_templates

KANA = re.compile("[ぁ-ヿ]")
STEP_NUMBER = re.compile(r"^\d+\. ", re.MULTILINE)


def scenes_with_utterances(lab):
    lab.import_pictures(2)
    lab.import_dialogue(files.dialogue(2, responses=1))


# How to give a project two items of the kind, and a good answer.
SAMPLES = {
    "utterance": (scenes_with_utterances, {"text": "Is that yours?"}),
    "response": (scenes_with_utterances, {"verbal": "It is mine.", "non_verbal": "Take it back"}),
    "gaze": (lambda lab: lab.import_photos(2), {"eye": [0.25, 0.5], "gaze": [0.75, 0.2]}),
    "paraphrase": (lambda lab: import_templates(lab, 2), {"turns": dialogs.GOOD}),
}


@pytest.fixture(params=SAMPLES)
def kind(request, lab):
    SAMPLES[request.param][0](lab)
    return KINDS[request.param]


def test_every_kind_has_a_sample():
    # A judging kind has no items until a batch names their source, so `tests/judgment` tests it.
    assert {name for name, kind in KINDS.items() if not isinstance(kind, JudgingKind)} == SAMPLES.keys()


def test_a_default_batch_asks_for_the_kinds_number_of_answers(lab, kind):
    assert lab.slots(lab.batch(kind.name))["wanted"] == 2 * kind.default_answers_per_item


def test_an_item_is_presented_answered_and_filtered(lab, kind):
    batch, worker, good = lab.batch(kind.name), lab.worker(), SAMPLES[kind.name][1]
    claimed = worker.claim(batch)
    assert worker.api.request("GET", claimed["item"]["media_url"].removeprefix("/api/v1/")).status_code == 200
    assert worker.submit(claimed["lease"], {}, expect=400).keys() == set(kind.answer_fields())
    assert list(worker.submit(claimed["lease"], "text", expect=400)) == ["answer"]
    answer = worker.submit(claimed["lease"], good)["id"]
    stored = lab.api.get(f"answers/{answer}/")["answer"]
    texts = kind.texts(stored)
    assert stored == good and texts.keys() == kind.fields.keys()
    rules = [{"name": field, "type": "exact", "value": text, "fields": [field]} for field, text in texts.items()]
    lab.rules(body={"rules": [*rules, {"name": "Numbers", "type": "contains", "value": "0.25"}]})
    hits = lab.api.get(f"answers/{answer}/")["hits"]
    assert {(hit["field"], hit["rule"]) for hit in hits} == {(field, field) for field in texts}


@pytest.mark.parametrize("route", ["submit", "check"])
def test_keys_that_the_task_lacks_are_refused_by_name(lab, kind, route):
    batch, worker, good = lab.batch(kind.name), lab.worker(), SAMPLES[kind.name][1]
    lease = worker.claim(batch)["lease"]
    refusal = worker.api.post(f"leases/{lease}/{route}/", {"answer": {**good, "mood": "glad", "\ud83d": 1}}, 400)
    assert "'mood', '\\ud83d'" in refusal["answer"][0]
    assert not worker.submit(lease, good)["duplicate"]


def test_its_items_are_listed_for_staff(lab, kind):
    batch = lab.batch(kind.name)
    assert [(one["batch"], one["item"]["has_media"]) for one in lab.items(kind.name)] == [(batch, True)] * 2


def test_its_page_and_thumbnail_exist(lab, kind, client):
    batch, worker = lab.batch(kind.name), lab.worker()
    page = client.get(f"{worker.link}batches/{batch}/").text
    assert all(f'name="{field}"' in page for field in kind.answer_fields())
    assert finders.find(kind.script) and finders.find(kind.stylesheet)
    item = worker.claim(batch)["item"]
    assert f"/items/{item['id']}/media/" in render_to_string(kind.thumbnail_template, {"item": item})


def test_its_default_instructions_follow_the_projects_language(lab, kind):
    english, japanese = (one.draft_batch(kind.name)["instructions"] for one in (lab, lab.another_project("ja-JP")))
    assert english.strip() and not KANA.search(english)
    assert all(KANA.search(line) for line in japanese.splitlines() if line.strip())
    assert STEP_NUMBER.findall(japanese) == STEP_NUMBER.findall(english)
