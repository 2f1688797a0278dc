"""The download of a project's current answers."""

import csv
import io
import re
from html import unescape

import pytest

from annotation.models import Picture
from crowd.models import Answer
from crowd.privacy.withdrawal import withdraw
from projects.models import Project
from releases import current_answers
from testkit.dialogs import GOOD
from tests.releases.studies import FIELDS, make_study
from tests.support.console import signed_in
from tests.support.paraphrasing import import_templates, write_one
from tests.support.releases import json_lines


@pytest.fixture
def study(lab):
    return make_study(lab)


def download(lab, query="", ending="jsonl"):
    reply = lab.api.request("GET", f"projects/{lab.project}/answers.{ending}?{query}")
    assert reply.status_code == 200, reply.text
    if ending == "jsonl":
        return json_lines(reply.content)
    assert reply.content.startswith(b"\xef\xbb\xbfid,")
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


@pytest.mark.deployment
def test_every_answer_comes_with_its_item_its_study_and_its_verdict(lab, study, monkeypatch):
    monkeypatch.setattr(current_answers, "_AT_ONCE", 5)
    excluded = study.answers["What is thing 0?"]
    lab.api.post(f"answers/{excluded}/decision/", {"verdict": "exclude"})
    rows, sheet = download(lab), download(lab, ending="csv")
    assert [row["id"] for row in rows] == [int(row["id"]) for row in sheet] == [one["id"] for one in lab.answers()]
    second = next(row for row in rows if row["id"] == excluded)
    third = next(row for row in rows if row["utterance_id"] == excluded)
    assert (second["verdict"], second["fields"], second["verbal"]) == ("exclude", FIELDS, "It is lamp number 0.")
    assert (third["verdict"], third["left_out"], third["condition"]) == ("accept", "utterance_excluded", "seen")
    assert (third["history"], third["image"], third["source_id"]) == (["What is thing 0?"], "0.png", "000")
    line = sheet[rows.index(second)]
    assert (line["fields.mood"], line["metadata.room.type"], line["split"]) == ("'=cross", "kitchen corner 0", "train")
    assert lab.rows(lab.release())[0]["worker"] == second["worker"] and study.first.name not in str(rows)


def test_the_console_downloads_what_its_search_found(lab, study):
    client = signed_in()
    page = client.get(f"/console/projects/{lab.project}/answers/?question=mood&value=calm&batch=&status=&page=1").text
    link = unescape(re.search('href="([^"]*answers.jsonl[^"]*)"', page)[1])
    assert [row["condition"] for row in json_lines(client.get(link).getvalue())] == ["unseen"] * 3
    assert "status" in lab.api.get(f"projects/{lab.project}/answers.csv?status=good", 400)
    assert download(lab, "text=nowhere", "csv") == []


def test_nothing_withdrawn_or_erased_is_in_it_even_before_the_job_has_run(lab, study):
    withdraw(lab.admin, study.first.id)
    assert "lamp" not in str(download(lab)) and len(download(lab)) == 6
    lab.api.post(f"pictures/{Picture.objects.get(path='1.png').pk}/erase/", {"confirm": True}, 202)
    assert {row["image"] for row in download(lab)} == {"0.png", "2.png"}


def test_a_passage_that_is_being_erased_is_masked_in_the_metadata(lab, study):
    answer = study.answers["What is thing 2?"]
    lab.api.post(f"answers/{answer}/correction/", {"answer": {"why": "See kitchen corner 1 there."}})
    lab.api.post(f"answers/{answer}/erase/", {"passage": "kitchen corner 1", "everywhere": True, "confirm": True}, 202)
    rows = download(lab)
    assert len(rows) == 10 and "kitchen corner 1" not in str(rows)


def test_it_reads_a_chunk_at_a_time_and_ends_though_answers_keep_coming(lab, study, monkeypatch):
    monkeypatch.setattr(current_answers, "_AT_ONCE", 3)
    parts = iter(current_answers.answers_download(Project.objects.get(pk=lab.project), {}, "jsonl"))
    assert len(json_lines(next(parts))) == 3
    withdraw(lab.admin, study.third.id)
    lab.import_dialogue([("A late line?", "late.jpg", "1", "A late reply.", "x")])
    assert len(json_lines(b"".join(parts))) == 6 and Answer.objects.count() == 14


def test_marks_and_paraphrases_are_in_it(lab):
    lab.import_photos(1)
    lab.worker().work_through(lab.batch("gaze"))
    import_templates(lab)
    write_one(lab)
    mark, paraphrase = download(lab)
    assert (mark["image"], mark["eye"]) == ("own/0.png", [0.25, 0.5])
    assert (paraphrase["dialog"], paraphrase["turns"]) == ("d0", GOOD)
