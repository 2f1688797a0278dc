"""A project's overrides of the strings that workers see."""

import json

import lxml.html
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd import overrides
from crowd.models import Batch
from projects.languages import with_braces
from projects.models import AuditEvent, Override, Project
from testkit import files
from testkit.lab import fresh_answer
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import filmed
from tests.support.races import at_once

TOO_LONG = "Please keep it within {limit} characters."
EACH = "Each answer earns {amount}."
NEW_LINE = "Write a new line every time. A line that you have used before is not accepted."
MARKUP = '<b class="mine">100% \'d\' "q" & </script> %s %(x)d'


def override(lab, texts, expect=200, **more):
    return lab.api.post(f"projects/{lab.project}/strings/", {"overrides": texts, **more}, expect)


def strings(lab, query=""):
    return lab.api.get(f"projects/{lab.project}/strings/?page_size=1000&{query}")["results"]


def test_the_strings_that_are_kept_from_the_list_exist():
    assert set(overrides.OUTSIDE_PROJECTS) < {with_braces(message[-1]) for message in overrides.catalogue_messages()}


def test_strings_are_listed_searched_and_restored(lab):
    lab = lab.another_project("de-AT")
    (listed,) = strings(lab, "search=JEDE ANTWORT ERHALTEN SIE {")
    assert (listed["source"], listed["placeholders"], listed["override"]) == (EACH, ["amount"], None)
    assert strings(lab, "search=skip")[0]["source"] == "Skip"
    override(lab, {EACH: "Pro Satz gibt’s {amount}."})
    assert [one["source"] for one in strings(lab, "overridden=true")] == [EACH]
    assert strings(lab, "overridden=true&language=en") == []
    assert AuditEvent.objects.latest("id").detail == {"language": "de", "strings": 1}
    assert override(lab, {EACH: None})["results"] == [listed]
    assert not Project.objects.get(pk=lab.project).has_overrides
    assert "zh-hans" in override(lab, {}, 400, language="pt")["language"][0]


@pytest.mark.parametrize(
    ("source", "text", "named"),
    [
        (EACH, "It pays well.", "{amount} is missing"),
        (EACH, "%(amount)s each", "{amount} is missing"),
        (EACH, "{amount} and {bonus}", "{bonus} is not a placeholder"),
        (EACH, "{amount} {amount}", "{amount} may appear only once"),
        (EACH, "{amount} {amount.__class__}", "only around a placeholder"),
        ("Submit", "Send {name}", "{name} is not a placeholder"),
        ("Submit", " \u200b", "not empty"),
        ("Submit", {"one": "Send"}, "not empty"),
        ("Submit", "Send\0", "broken"),
        ("Submit", "a" * 1001, "1,000"),
        ("Submitt", "Send", "no string"),
        (overrides.OUTSIDE_PROJECTS[0], "Wait {seconds}", "no string"),
        (TOO_LONG, {"one": "One letter."}, "one, other"),
        (TOO_LONG, {"one": "One letter.", "other": "A few letters."}, "{limit} is missing"),
    ],
)
def test_a_bad_override_is_refused_by_name_and_changes_nothing(lab, source, text, named):
    (reason,) = override(lab, {"Skip": "Pass", source: text}, 400)["overrides"]
    assert named in reason and source[:30] in reason
    assert not Override.objects.exists()


def test_every_string_can_be_overridden_and_stays_text_in_pages_and_scripts(lab, client):
    texts = {one["source"]: MARKUP + "".join(f" {{{name}}}" for name in one["placeholders"]) for one in strings(lab)}
    override(lab, texts)
    lab.import_pictures(2)
    lab.import_dialogue(files.dialogue(1))
    lab.import_file("dialogs", *filmed("d1"), text="template")
    batches = [lab.batch(kind, rate=5) for kind in ("utterance", "response", "paraphrase")]
    worker = lab.worker()
    worker.answer(batches[0])
    assert MARKUP in worker.claim(batches[2])["item"]["turns"][0]["meaning"]
    entrance = lab.api.post("entrances/", {"batch": batches[0], "kind": "public", "name_question": "Who?"})["url"]
    pages = ("", "record/", "withdraw/", *(f"batches/{batch}/" for batch in batches))
    for address in (entrance, *(worker.link + path for path in pages)):
        page = lxml.html.fromstring(client.get(address, follow=True).text)
        assert MARKUP in page.body.text_content() and not page.xpath("//*[@class='mine']"), address
    assert page.get_element_by_id("clock").get("title") == MARKUP
    phrases = json.loads(page.get_element_by_id("config").text)["text"]
    assert (phrases["saved"], phrases["done"]["one"]) == (MARKUP, f"{MARKUP} {{count}}")
    assert f"{MARKUP} $0.05" in Tab(client, entrance).text


def test_overrides_reach_the_api_with_their_plurals_and_only_in_their_own_project(lab):
    questions = [{"name": f"q{most}", "type": "text", "label": "?", "max_length": most} for most in (1, 5)]
    labs = (lab, lab.another_project())
    texts = {"one": "One letter, 100%.", "other": "{limit} letters, 100%."}
    override(lab, {TOO_LONG: texts, "This task has not opened yet.": "Soon!"})
    refusals = []
    for one in labs:
        worker = one.worker()
        lease = worker.claim(one.batch(pictures=1, questions=questions))["lease"]
        refusals.append(worker.submit(lease, {"q1": "Too long", "q5": "Too long"}, 400))
    assert refusals[0] == {"q1": ["One letter, 100%."], "q5": ["5 letters, 100%."]}
    assert refusals[1]["q1"] == ["Please keep it within 1 character."]
    claimed = worker.api.request("POST", f"batches/{lab.draft_batch()['id']}/claim/")
    assert claimed.json()["detail"] == "Soon!"


def test_overrides_make_a_language_that_has_no_catalogue(lab, client):
    lab = lab.another_project("he")
    batch, worker = lab.batch(pictures=1, rate=5), lab.worker()
    override(lab, {"Submit": "שליחה", "Please write what this person is saying.": "נא לכתוב."})
    page = client.get(worker.link, follow=True, headers={"Accept-Language": "de"}).text
    assert '<html lang="he" dir="rtl">' in page and "שליחה" in page and ">Skip<" in page and "AI model" not in page
    assert ">עברית<" in client.get(f"{worker.link}batches/{batch}/?lang=de").text
    worker.api.session.headers["Accept-Language"] = "he"
    assert worker.submit(worker.claim(batch)["lease"], {"text": ""}, 400) == {"text": ["נא לכתוב."]}


def test_a_page_about_several_projects_has_the_overrides_that_they_share(lab, client):
    other, worker = lab.another_project(), lab.worker()
    for one, start in ((lab, "Begin"), (other, "Commence")):
        one.batch(pictures=1)
        override(one, {"All your tasks": "Our studies", "Start": start})
    text = Tab(client, worker.link).text
    assert "Our studies" in text and "Start" in text and "Begin" not in text and "Commence" not in text


def test_default_instructions_follow_overrides_and_a_copy_has_both(lab):
    usual, own = lab.draft_batch()["id"], lab.draft_batch(instructions=NEW_LINE)["id"]
    override(lab, {NEW_LINE: "Never repeat yourself."})
    assert "1. Never repeat yourself." in Batch.objects.get(pk=usual).instructions
    assert Batch.objects.get(pk=own).instructions == NEW_LINE
    assert lab.draft_batch()["instructions"] == Batch.objects.get(pk=usual).instructions

    assert lab.api.get(f"projects/{lab.project}/copy/")["facts"]["Overrides of workers’ text"] == 1
    copy = lab.api.post(f"projects/{lab.project}/copy/", {}, 201)["id"]
    override(lab, {NEW_LINE: None})
    assert f"1. {NEW_LINE}" in Batch.objects.get(pk=usual).instructions
    lab.project = copy
    assert "1. Never repeat yourself." in lab.draft_batch()["instructions"]
    lab.wait(lab.api.call("DELETE", f"projects/{copy}/", expect=202))
    assert not Override.objects.exists()


def test_an_override_with_erased_text_gives_way_to_the_standard_one(lab, client):
    batch = lab.batch(pictures=1)
    answer = lab.worker().answer(batch, {"text": "Ask Hanako Yamada."})
    override(lab, {"Submit": "Send to Hanako Yamada"})
    erasure = {"passage": "Hanako Yamada", "confirm": True}
    lab.wait(lab.api.post(f"answers/{answer}/erase/", erasure))
    assert "Hanako" not in Override.objects.get(source="Submit").text
    assert "Submit Enter" in Tab(client, f"{lab.worker().link}batches/{batch}/").text


@pytest.mark.parametrize("kind", ["utterance", "response"])
def test_submit_and_next_does_not_read_the_overrides(lab, kind):
    lab.import_pictures(3)
    lab.import_dialogue(files.dialogue(3))
    override(lab, {"Submit": "Send"})
    worker = lab.worker()
    claimed = worker.claim(lab.batch(kind))
    with CaptureQueriesContext(connection) as captured:
        assert worker.submit(claimed["lease"], fresh_answer(claimed["item"]), next=True)["next"]["lease"]
    assert captured and not any("projects_override" in str(query["sql"]) for query in captured)


def test_a_dialog_is_claimed_without_a_look_for_overrides_that_the_project_lacks(lab):
    lab.import_file("dialogs", *filmed("d1"), text="template")
    batch, worker = lab.batch("paraphrase"), lab.worker()
    with CaptureQueriesContext(connection) as captured:
        assert worker.claim(batch)["item"]["turns"][0]["meaning"]
    assert not any("projects_override" in str(query["sql"]) for query in captured)


def test_the_console_saves_keeps_a_refused_text_and_guards_a_stale_tab(lab):
    address = f"/console/projects/{lab.another_project('fr').project}/pay/settings/strings/?search=keep it within"
    tab, stale = Tab(signed_in(), address), Tab(signed_in(), address)
    assert "model-translated" in tab.text
    typed = {"text-one": "{limit} signe.", "text-other": "Trop de signes."}
    refused = tab.press("Save", **typed)
    assert "{limit} is missing" in refused.text and "Trop de signes." in refused.text
    for _ in range(2):
        saved = refused.press("Save", **{"text-other": "{limit} signes."})
        assert "is saved" in saved.text
    assert "has changed" in stale.press("Save", **{"text-one": "{limit}", "text-other": "{limit}"}).text
    assert Override.objects.get().text == {"one": "{limit} signe.", "other": "{limit} signes."}
    assert "standard text" in saved.press("Remove").text and not Override.objects.exists()


def test_of_two_admins_at_once_one_is_told(lab, transactional_db):
    (listed,) = strings(lab, "search=Skip anyway")

    def send(text):
        body = {"overrides": {"Skip anyway": text}, "etag": listed["etag"]}
        return lab.api.request("POST", f"projects/{lab.project}/strings/", json=body).status_code

    assert sorted(at_once(send, ["Pass", "Leave it"])) == [200, 409]
