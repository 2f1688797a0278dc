import json

import lxml.html
import pytest
from django.apps import apps
from django.conf import settings

from testkit import dialogs, files
from tests.support.console import Tab, signed_in
from tests.support.onboarding import RIGHT, WRONG, add_consent, add_onboarding

QUESTIONS = [
    {"name": "text", "type": "text"},
    {"name": "sure", "type": "scale", "label": "How sure?"},
    {"name": "thing", "type": "box", "label": "Box it"},
]
ANSWER = {"text": "Is that yours?", "sure": 4, "thing": [0.1, 0.2, 0.5, 0.6]}


def whole_database():
    models = apps.get_models(include_auto_created=True)
    return {model._meta.label: list(model._base_manager.order_by("pk").values_list()) for model in models}


def preview_of(html):
    return json.loads(html.get_element_by_id("config").text)["preview"]


def send(client, preview, answer, **more):
    """Send an answer to the preview's first item, as its page does."""
    body = {"batch": preview["batch"], "questions": preview["questions"], "item": preview["items"][0]["id"]}
    headers = {"X-CSRFToken": token.value} if (token := client.cookies.get(settings.CSRF_COOKIE_NAME)) else {}
    reply = client.post(preview["check"], body | {"answer": answer, **more}, "application/json", headers=headers)
    return reply.status_code, reply.json()


def walk(lab, client, batch):
    return Tab(client, f"/console/projects/{lab.project}/batches/{batch}/preview/")


def live_preview(client, address, **typed):
    page = Tab(client, address)
    form = page.html.get_element_by_id("settings")
    return client.post(form.get("data-preview"), dict(form.form_values()) | typed).json()


def choose(page, choices):
    return page.press("Send my answers", **{f"question-{number}": place for number, place in enumerate(choices)})


def test_a_draft_runs_from_consent_to_its_code_and_the_database_stays_as_it_was(lab):
    lab.import_pictures(7)
    add_consent(lab)
    batch = lab.draft_batch(questions=QUESTIONS, onboarding=add_onboarding(lab)["id"], rate=5)["id"]
    lab.api.post(
        "entrances/",
        {"batch": batch, "kind": "links", "name": "Y", "answers_per_visit": 3, "fixed_code": "DONE42"},
        201,
    )
    client = signed_in(enforce_csrf_checks=True)
    before = whole_database()

    consent = walk(lab, client, batch)
    assert "We publish your answers." in consent.text
    assert "You chose not to take part" in Tab(client, consent.html.xpath("//a[.='I do not agree']/@href")[0]).text
    second_attempt = choose(consent.press("I agree"), WRONG)
    assert "one attempt left" in second_attempt.text
    assert "did not pass" in choose(second_attempt, WRONG).text
    task = choose(second_attempt, RIGHT)

    preview = preview_of(task.html)
    assert [item["id"] for item in preview["items"]] == sorted(item["id"] for item in lab.items("utterance"))[:5]
    assert client.get(preview["items"][0]["media_url"]).status_code == 200
    status, reasons = send(client, preview, ANSWER | {"sure": 9, "thing": None})
    assert (status, reasons.keys()) == (400, {"sure", "thing"})
    assert send(client, preview, ANSWER) == (200, {"answer": ANSWER})
    assert "written this line before" in send(client, preview, ANSWER, earlier=[ANSWER])[1]["text"][0]
    assert "DONE42" in Tab(client, json.loads(task.html.get_element_by_id("config").text)["finish"]).text
    assert live_preview(client, f"/console/projects/{lab.project}/batches/{batch}/")["page"]

    assert whole_database() == before


def test_a_preview_refuses_an_answer_in_the_words_that_a_worker_gets(lab):
    batch, worker, client = lab.batch(pictures=1, questions=QUESTIONS), lab.worker(), signed_in()
    preview, lease = preview_of(walk(lab, client, batch).html), worker.claim(batch)["lease"]
    for bad in ({}, ANSWER | {"thing": [0.5, 0, 0.1, 1]}, ANSWER | {"other": 1}, "text"):
        assert send(client, preview, bad) == (400, worker.api.post(f"leases/{lease}/submit/", {"answer": bad}, 400))


def test_a_paraphrase_is_checked_against_its_dialog_and_not_stored(lab):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()))
    batch, client = lab.draft_batch("paraphrase")["id"], signed_in()
    before = whole_database()
    preview = preview_of(walk(lab, client, batch).html)
    assert send(client, preview, {"turns": dialogs.TEMPLATES}, unfinished=True)[1]["findings"]
    assert send(client, preview, {"turns": dialogs.GOOD})[0] == 200
    assert whole_database() == before


def test_a_batch_that_waits_for_its_items_shows_the_pictures_and_turns_to_come(lab):
    openings, client = lab.batch(pictures=2), signed_in()
    questions = [{"name": "verbal", "type": "text"}, QUESTIONS[2]]
    batch = lab.draft_batch("response", follows=openings, max_turns=3, questions=questions)["id"]
    preview = preview_of(walk(lab, client, batch).html)
    assert [(item["has_media"], len(item.get("history", []))) for item in preview["items"]] == [
        (True, 0),
        (True, 0),
        (True, 1),
    ]
    assert send(client, preview, {"verbal": "Yes."})[1].keys() == {"thing"}


def test_the_live_preview_shows_the_form_as_it_stands(lab):
    lab.import_pictures(1)
    address, client = f"/console/projects/{lab.project}/batches/new/utterance/", signed_in()
    typed = {"questions": json.dumps(QUESTIONS), "instructions": "Be **brief**.", "answers_per_item": "many"}
    page = live_preview(client, address, show_gaze_line="", **typed)["page"]
    assert "How sure?" in page and "<strong>brief</strong>" in page
    assert preview_of(lxml.html.fromstring(page))["items"][0]["gaze"] is None
    refused = live_preview(client, address, questions=json.dumps([QUESTIONS[1] | {"max": 1}]))
    assert [problem[:7] for problem in refused["problems"]] == ["“sure”:"]


@pytest.mark.parametrize(("kind", "has_page"), [("response", True), ("gaze", False), ("paraphrase", False)])
def test_a_project_without_items_can_still_design_its_questions(lab, kind, has_page):
    reply = live_preview(signed_in(), f"/console/projects/{lab.project}/batches/new/{kind}/")
    assert (bool(reply["page"]), "no" in reply["note"].split()) == (has_page, True)
    assert walk(lab, signed_in(), lab.draft_batch(kind)["id"]).reply.status_code == 200


def test_another_projects_item_cannot_be_checked(lab, stranger):
    stranger.import_file("photos", files.zipped({"a.png": files.picture(1)}))
    preview = {"batch": None, "questions": None, "items": stranger.items("gaze")}
    preview["check"] = f"/console/projects/{lab.project}/batches/new/gaze/preview-answer/"
    assert send(signed_in(), preview, {"eye": [0.2, 0.2], "gaze": [0.7, 0.7]})[0] == 400


def test_a_script_can_preview_too(lab):
    lab.import_pictures(2)
    address = f"batches/{lab.draft_batch(questions=QUESTIONS)['id']}/preview/"
    before = whole_database()
    first, _second = lab.api.get(address)["items"]
    assert lab.api.post(address, {"item": first["id"], "answer": ANSWER}) == {"answer": ANSWER}
    assert lab.api.post(address, {"item": first["id"], "answer": ANSWER | {"sure": 0}}, 400).keys() == {"sure"}
    assert lab.api.post(address, {"item": 10**12, "answer": ANSWER}, 400).keys() == {"item"}
    assert whole_database() == before


def test_photographs_are_previewed_for_utterances_without_being_made_items(lab):
    lab.import_photos(1)
    batch, client = lab.draft_batch()["id"], signed_in()
    before = whole_database()
    preview = preview_of(walk(lab, client, batch).html)
    assert (preview["items"][0]["has_media"], send(client, preview, {"text": "Hello."})[0]) == (True, 200)
    assert whole_database() == before
