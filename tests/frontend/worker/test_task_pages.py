"""What the server puts on a worker's home and task page."""

from lxml import html

from crowd.models import Batch
from projects.models import Project

WRITTEN = "# Rules\nBe *brief*: 2*3*4."


def instructions_on(client, worker, batch):
    (shown,) = html.fromstring(client.get(f"{worker.link}batches/{batch}/").text).find_class("markdown")
    return shown


def test_instructions_are_markdown(lab, client):
    shown = instructions_on(client, lab.worker(), lab.batch(pictures=1, instructions=WRITTEN))
    assert (shown.findtext("h3"), shown.findtext(".//em")) == ("Rules", "brief")


def test_plain_instructions_and_their_copies_read_as_they_did_until_they_are_changed(lab, client):
    batch, worker = lab.batch(pictures=1, instructions=WRITTEN), lab.worker()
    Batch.objects.update(plain_instructions=True)
    lab.api.call("PATCH", f"batches/{batch}/", {"instructions": WRITTEN, "rate": 5})
    assert instructions_on(client, worker, batch).text_content() == WRITTEN
    copy = lab.api.post(f"batches/{batch}/copy/", {"name": "Again"}, 201)["id"]
    assert Batch.objects.get(pk=copy).plain_instructions
    lab.api.call("PATCH", f"batches/{batch}/", {"instructions": "Be *kind*."})
    assert instructions_on(client, worker, batch).findtext(".//em") == "kind"


def test_the_home_names_each_tasks_project(lab, client):
    for one, name in ((lab, "Kitchens"), (lab.another_project("en"), "<Streets>")):
        Project.objects.filter(pk=one.project).update(name=name)
        one.batch(pictures=1)
    cards = html.fromstring(client.get(lab.worker().link).text).find_class("card")
    assert [card.findtext(".//bdi") for card in cards] == ["Kitchens", "<Streets>"]


def test_a_question_states_its_limits(lab, client):
    questions = [
        {"name": "text", "type": "text", "min_length": 5, "max_length": 80},
        {"name": "cues", "type": "choice", "label": "C", "choices": list("abc"), "multiple": True, "max_choices": 2},
        {"name": "year", "type": "scale", "label": "Y", "min": 900, "max": 1000},
    ]
    page = html.fromstring(client.get(f"{lab.worker().link}batches/{lab.batch(pictures=1, questions=questions)}/").text)
    assert page.get_element_by_id("text-help").text == "At least 5 characters. At most 80 characters."
    assert page.get_element_by_id("q-cues-help").text == "Choose at most 2."
    assert page.get_element_by_id("q-year").get("max") == "1000"
