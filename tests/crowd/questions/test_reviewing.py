from urllib.parse import urlencode

import pytest

from crowd.models import Answer, Batch, Item, Lease
from crowd.tasks import sweep
from crowd.work.screening import screen_all_projects
from testkit import files
from testkit.dialogs import GOOD
from tests.crowd.quality.honest_crowd import HonestCrowd
from tests.crowd.questions.examples import ADDED, FULL, GIVEN, MOOD, STORED, SURE, TEXT, WHY, change
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import import_templates

NOTE = {"name": "version", "type": "text", "label": "Anything else?", "required": False}


@pytest.fixture
def study(lab):
    """A batch with questions of every type, and the ids of three answers to it."""
    batch, worker = lab.batch(pictures=4, questions=[TEXT, *ADDED]), lab.worker()
    given = [GIVEN, FULL, {"mood": "悲しい", "seen": ["null"], "sure": 3}]
    answers = [worker.answer(batch, {"text": f"Line {number}", **one}) for number, one in enumerate(given)]
    screen_all_projects()
    return batch, answers


def found(lab, **search):
    return [answer["id"] for answer in lab.answers(urlencode(search))]


def page(lab, path):
    return Tab(signed_in(), f"/console/projects/{lab.project}/{path}")


def test_answers_are_found_by_value(lab, study):
    _, (glad, other, sad) = study
    assert found(lab, question="mood", value="悲しい") == found(lab, question="seen", value="null") == [sad]
    assert found(lab, question="seen", value="犬") == found(lab, question="area") == [other]
    assert found(lab, question="why", value="tired") == found(lab, text="TIRED") == [other]
    assert found(lab, question="why", value="null") == []
    assert found(lab, question="sure", value="0") == [glad]
    assert found(lab, question="sure", value="1..9") == found(lab, question="seen") == [other, sad]
    for search in (
        "question=nope",
        "value=glad",
        "question=mood&value=x",
        "question=sure&value=x",
        "question=spot&value=1",
    ):
        lab.api.get(f"answers/?project={lab.project}&{search}", 400)
        assert page(lab, f"answers/?{search}").html.find_class("errorlist")
    grid = page(lab, "answers/?question=sure&value=3..4")
    grid.press("Pay but exclude", everything="on").confirm()
    sweep()
    assert found(lab, status="excluded") == [other, sad]


def test_an_answer_of_numbers_alone_is_kept(lab):
    answer = lab.worker().answer(lab.batch(pictures=1, questions=[SURE]), {"sure": 0})
    screen_all_projects()
    assert found(lab, status="kept") == [answer]


def test_a_card_shows_each_answer_as_it_was_asked_and_draws_on_the_picture(lab, study):
    batch, (glad, other, _) = study
    change(lab, batch, [TEXT, MOOD | {"label": "Reworded"}, *ADDED[1:]])
    grid = page(lab, "answers/").html
    full, plain = (grid.get_element_by_id(f"answer-{one}") for one in (other, glad))
    for shown in ("How do they feel?", "Tired out", "cup; 犬", "4 on 0 to 4 (Certain)"):
        assert shown in full.text_content()
    assert "Say how" not in plain.text_content() and "left empty" in plain.text_content()
    point, box = "0.5,0.25 0.5001,0.25", "0.1,0.2 0.6,0.2 0.6,0.9 0.1,0.9 0.1,0.2"
    assert set(full.xpath(".//polyline/@points")) == {point, box}
    assert not plain.xpath(".//polyline")


def test_a_paraphrase_is_reviewed_and_corrected_with_its_extra_answers(lab):
    import_templates(lab)
    answer = lab.worker().answer(lab.batch("paraphrase", questions=[MOOD]), {"turns": GOOD, "mood": "glad"})
    beside = page(lab, "answers/").html.xpath("//a[text()='Beside the scene']/@href")[0]
    assert "How do they feel? glad" in Tab(signed_in(), beside).text
    page(lab, f"answers/{answer}/text/").press("Save the correction", **{"added-mood": "other"})
    assert lab.answers()[0]["answer"] == {"turns": GOOD, "mood": "other"}


def test_the_summary_counts_usable_answers(lab, study):
    batch, _ = study
    rejected = lab.worker().answer(batch, {"text": "Junk", **GIVEN})
    lab.api.post(f"answers/{rejected}/decision/", {"verdict": "reject"})
    summary = lab.api.get(f"batches/{batch}/questions/")
    counted = {
        one["name"]: (one["shown"], one["answered"], [n["answers"] for n in one["counts"]])
        for one in summary["questions"]
    }
    assert counted == {
        "text": (3, 3, []),
        "mood": (3, 3, [1, 1, 1]),
        "why": (1, 1, []),
        "seen": (3, 2, [1, 1, 1]),
        "sure": (3, 3, [1, 0, 0, 1, 1]),
        "spot": (3, 1, []),
        "area": (3, 1, []),
    }
    shown = page(lab, f"batches/{batch}/")
    assert "in 3 usable answers" in shown.text and "The mean is 2.33" in shown.text
    assert "Line 2" in Tab(signed_in(), shown.html.xpath("//th/a[text()='悲しい']/@href")[0]).text


def test_the_summary_takes_a_typed_x_for_no_response(lab):
    lab.import_dialogue(files.dialogue(1, responses=1))
    batch = lab.batch("response")
    for verbal in ("x", None, "Hello", "Good morning to you too, and to the dog"):
        lab.worker().answer(batch, {"verbal": verbal, "non_verbal": "Nod"})
    assert [one["answered"] for one in lab.api.get(f"batches/{batch}/questions/")["questions"]] == [2, 4]


def test_rules_judge_added_texts_and_no_choices(lab):
    batch, worker = lab.batch(pictures=4, questions=[TEXT, MOOD, NOTE]), lab.worker()
    notes = ["None", "12345", "see www.spam.com", "I am glad"]
    answers = [
        worker.answer(batch, {"text": f"Line {n}", "mood": "glad", "version": one}) for n, one in enumerate(notes)
    ]
    screen_all_projects()
    assert found(lab, status="filtered") == [answers[2]]
    assert not Item.objects.filter(withdrawn=True).exists()
    released = {row["fields"]["version"] for row in lab.rows(lab.release(), "answers")}
    assert released == {"None", "12345", None, "I am glad"}
    lab.rules(body={"rules": [{"name": "Glad", "type": "contains", "value": "glad"}]})
    assert found(lab, rule="Glad") == [answers[3]]
    refused = lab.api.post(
        f"projects/{lab.project}/rules/", {"rules": [{"type": "exact", "value": "a", "fields": ["mood"]}]}, 400
    )
    assert "unknown field 'mood'" in str(refused)
    preview = lab.api.post(f"answers/{answers[0]}/rule/", {"field": "version"}, 202)
    assert lab.wait(preview)["result"]["rules"][0]["examples"][0]["text"] == "None"
    assert "None version" in page(lab, f"filters/preview/{preview['job']}/").text
    lab.rules(body={"rules": preview["rules"]})
    assert lab.answers()[0]["hits"][0]["field"] == "version"
    assert "Anything else? (version)" in page(lab, "filters/").text


def test_a_rule_on_a_question_that_was_dropped_blocks_no_other(lab):
    batch = lab.draft_batch(questions=[NOTE])["id"]
    lab.rules(body={"rules": [{"type": "exact", "value": "a", "fields": ["version"]}]})
    change(lab, batch, None)
    assert lab.rules(body={"rules": [{"type": "exact", "value": "b"}]})["version"] == 3


def test_added_answers_are_corrected_within_their_questions(lab, study):
    _, (_, other, _) = study
    path = f"answers/{other}/correction/"
    assert lab.api.post(path, {"answer": {"sure": 9}}, 400).keys() == {"sure"}
    corrected = lab.api.post(path, {"answer": {"mood": "glad"}})
    assert corrected["answer"] == {"text": "Line 1", **FULL, "mood": "glad", "why": None} and corrected["corrected"]
    assert found(lab, text="tired") == []
    assert lab.api.call("DELETE", path)["answer"] == {"text": "Line 1", **FULL}

    form = page(lab, f"answers/{other}/text/")
    assert "has this text already" in form.press("Save the correction").text
    refused = form.press("Save the correction", **{"added-why": "a"})
    assert "at least 2" in refused.html.xpath("//div[@data-field='added-why']")[0].text_content()
    form.press("Save the correction", **{"added-sure": "0", "added-seen": False})
    assert lab.answers()[1]["answer"] == {"text": "Line 1", **FULL, "sure": 0, "seen": None}


def test_erasing_an_added_text_reaches_drafts_and_leaves_the_names_of_questions(lab):
    state = NOTE | {"name": "state"}
    batch, worker = lab.batch(pictures=2, questions=[MOOD, WHY, state]), lab.worker()
    answer = worker.answer(batch, {"mood": "glad", "state": "mood"})
    worker.api.post(f"leases/{worker.claim(batch)['lease']}/draft/", {"draft": {"state": "mood"}})
    before = Batch.objects.get().questions
    lab.wait(lab.api.post(f"answers/{answer}/erase/", {"field": "state", "everywhere": True, "confirm": True}, 202))
    assert lab.answers()[0]["answer"] == {"mood": "glad", "why": None, "state": "████"}
    assert "mood" not in Lease.objects.get(state="active").draft
    assert Batch.objects.get().questions == before


def test_a_project_with_questions_is_copied_and_deleted(lab, study):
    batch, _ = study
    copy = lab.api.post(f"projects/{lab.project}/copy/", {"name": "Again"}, 201)["id"]
    (copied,) = lab.api.get(f"batches/?project={copy}")["results"]
    assert copied["questions"] == lab.api.get(f"batches/{batch}/")["questions"]
    lab.api.call("DELETE", f"batches/{copied['id']}/")
    lab.wait(lab.api.call("DELETE", f"projects/{lab.project}/"))
    assert not Batch.objects.exists()


def test_quick_and_repeated_choices_are_no_sign_of_bad_work(lab):
    crowd = HonestCrowd(lab)
    optional = {"name": "verbal", "type": "text", "required": False}
    lab.import_dialogue(files.dialogue(52, responses=1)[40:])
    batch = lab.batch("response", questions=[optional, *ADDED, NOTE])
    honest, spammer = lab.workers(2)
    for _ in range(12):
        honest.answer(batch, STORED | {"version": "Nothing to add here at all"})
        spammer.answer(batch, STORED | {"version": "see www.spam.com"})
    Answer.objects.filter(batch=batch).update(seconds=2)
    rows = {row["worker"]: row for row in crowd.ranking()}
    assert rows[honest.id]["reasons"] == [] and rows[honest.id]["suspicion"] < 0.1
    assert "hit by a filter rule" in rows[spammer.id]["reasons"][0]
