import pytest

from crowd.models import Answer, Batch, Item, LedgerEntry
from crowd.questions import questions_of
from crowd.work.leases import expire_leases
from crowd.work.screening import screen_all_projects
from projects.models import AuditEvent
from testkit import files
from testkit.dialogs import GOOD
from tests.crowd.questions.examples import ADDED, AREA, FULL, GIVEN, MOOD, SEEN, STORED, SURE, TEXT, WHY, change
from tests.support.leases import let_leases_run_out
from tests.support.paraphrasing import import_templates
from tests.support.races import at_once

BAD_QUESTIONS = [
    ([], "at least one"),
    ("mood", "Give a list"),
    ([TEXT, 3], "Question 2: give an object"),
    ([MOOD | {"name": "My mood"}], "“My mood”: a name has"),
    ([MOOD | {"type": ["choice"]}], "“mood”: the type must be"),
    ([MOOD | {"label": ""}], "“mood”: give it a label"),
    ([MOOD | {"label": "a\0"}], "“mood”: label must be text"),
    ([MOOD | {"choices": ["a"]}], "“mood”: give at least two"),
    ([MOOD | {"choices": ["a", "a "]}], "“mood”: the choice 'a' is given twice"),
    ([MOOD | {"choices": [1, 2]}], "“mood”: a choice must be text"),
    ([MOOD | {"min": 1}], "“mood”: a choice question has no key 'min'"),
    ([MOOD | {"required": "no"}], "“mood”: required must be true or false"),
    ([MOOD | {"max_choices": 2}], "“mood”: min_choices and max_choices need multiple"),
    ([SEEN | {"min_choices": 3}], "“seen”: min_choices is more"),
    ([SURE | {"min": 4}], "“sure”: max must be above min"),
    ([SURE | {"max": True}], "“sure”: max must be a whole number"),
    ([MOOD, WHY | {"min_length": 41}], "“why”: min_length is above"),
    ([MOOD, MOOD], "“mood”: an earlier question has the same name"),
    ([WHY, MOOD], "“why”: shown_if names 'mood'"),
    ([MOOD | {"choices": ["a", "b"]}, WHY], "“why”: shown_if needs the choice 'other'"),
    ([MOOD | {"name": "text"}], "“text”: this built-in question has the type text"),
    ([MOOD | {"name": "verbal"}], "“verbal”: Deixis uses this name"),
]

BAD_ANSWERS = [
    {"mood": None},
    {"mood": "Glad"},
    {"mood": ["glad"]},
    {"why": "It was not asked"},
    {"mood": "other", "why": " "},
    {"mood": "other", "why": "a"},
    {"mood": "other", "why": "a" * 41},
    {"mood": "other", "why": 12},
    {"seen": "cup"},
    {"seen": ["cup", "null", "犬"]},
    {"sure": 5},
    {"sure": False},
    {"sure": "1"},
    {"spot": [0.5, 1.1]},
    {"area": [0.5, 0.5, 0.5, 0.9]},
    {"area": {"left": 0}},
]


def test_bad_questions_are_refused_by_name_and_change_nothing(lab):
    batch = lab.draft_batch()
    for questions, cause in BAD_QUESTIONS:
        assert cause in str(change(lab, batch["id"], questions, 400, name="Renamed")), cause
        assert cause in str(lab.draft_batch(questions=questions, expect=400))
    assert lab.api.get("batches/")["results"] == [batch]


def test_a_name_has_one_type_in_a_project(lab):
    lab.draft_batch(questions=[MOOD])
    assert "one type" in str(lab.draft_batch("response", questions=[MOOD | {"multiple": True}], expect=400))
    lab.draft_batch("response", questions=[MOOD | {"choices": ["a", "b"]}])
    lab.another_project().draft_batch(questions=[SURE | {"name": "mood"}])


def test_built_in_labels_stay_translated_when_the_list_is_sent_back(lab):
    batch = lab.draft_batch("response")
    assert [one["label"] for one in batch["questions"]] == ["What would you say?", "What would you do?"]
    assert change(lab, batch["id"], batch["questions"])["wording"] == 0
    say, do = batch["questions"]
    change(lab, batch["id"], [say, do | {"label": "And then?"}, MOOD])
    lab.import_dialogue(files.dialogue(1, responses=1))
    lab.open(batch["id"])
    path = f"batches/{batch['id']}/claim/"
    claimed = lab.worker().api.request("POST", path, headers={"Accept-Language": "ja"}).json()
    labels = [one["label"] for one in claimed["questions"]]
    assert not labels[0].isascii() and labels[1:] == ["And then?", MOOD["label"]]


def test_each_type_is_checked_and_stored(lab):
    batch, worker = lab.batch(pictures=2, questions=[TEXT, *ADDED], rate=7), lab.worker()
    lease = worker.claim(batch)["lease"]
    for fault in BAD_ANSWERS:
        assert worker.submit(lease, {"text": "Hello", **GIVEN, **fault}, 400).keys() == {list(fault)[-1]}, fault
    assert "no field 'extra'" in str(worker.submit(lease, {"text": "Hello", **GIVEN, "extra": 1}, 400))
    assert not worker.submit(lease, {"text": "Hello", **GIVEN, "seen": []})["duplicate"]
    assert worker.submit(lease, {"text": "Hello", **STORED})["duplicate"]
    worker.submit(lease, {"text": "Hello", **GIVEN, "sure": 1}, 409)
    worker.answer(batch, {"text": "Goodbye", **FULL, "seen": ["犬", "cup"]})
    assert [one["answer"] for one in lab.answers()] == [{"text": "Hello", **STORED}, {"text": "Goodbye", **FULL}]
    assert [entry.amount for entry in LedgerEntry.objects.all()] == [7, 7]


def test_a_box_is_required_only_where_there_is_a_picture(lab):
    questions = [MOOD, AREA | {"required": True}]
    batch, worker = lab.batch(pictures=1, questions=questions), lab.worker()
    assert worker.submit(worker.claim(batch)["lease"], {"mood": "glad"}, 400).keys() == {"area"}
    lab.import_dialogue(files.dialogue(2, responses=1)[1:])
    worker.answer(lab.batch("response", questions=questions), {"mood": "glad"})
    assert lab.answers()[-1]["answer"] == {"mood": "glad", "area": None}


def test_gaze_and_paraphrase_batches_take_extra_questions(lab):
    import_templates(lab)
    assert "no single picture" in str(lab.draft_batch("paraphrase", questions=[AREA], expect=400))
    assert "always asks" in str(lab.draft_batch("paraphrase", questions=[TEXT | {"name": "turns"}], expect=400))
    batch, worker = lab.batch("paraphrase", questions=[SURE]), lab.worker()
    lease = worker.claim(batch)["lease"]
    assert worker.api.post(f"leases/{lease}/check/", {"answer": {"turns": GOOD, "sure": None}}) == {"findings": []}
    assert worker.submit(lease, {"turns": GOOD}, 400).keys() == {"sure"}
    answer = worker.submit(lease, {"turns": GOOD, "sure": 1})["id"]
    assert worker.submit(lease, {"turns": GOOD, "sure": 1})["duplicate"]
    # A revision may change nothing but an added answer.
    lab.api.post(f"answers/{answer}/decision/", {"verdict": "return", "feedback": "Are you sure?"})
    assert worker.claim(batch)["draft"] == {"turns": GOOD, "sure": 1}
    worker.submit(lease, {"turns": GOOD, "sure": 2})

    lab.import_photos(1)
    marks = {"eye": [0.2, 0.2], "gaze": [0.7, 0.7], "sure": 3}
    worker.answer(lab.batch("gaze", questions=[SURE], answers_per_item=1), marks)
    screen_all_projects()
    assert [one["answer"] for one in lab.answers()[1:]] == [{"turns": GOOD, "sure": 2}, marks]
    assert len(lab.items("utterance")) == 1


def test_an_answer_without_an_utterance_is_not_passed_on(lab):
    batch = lab.batch(pictures=2, questions=[TEXT | {"required": False}, MOOD])
    follower, worker = lab.batch("response", follows=batch), lab.worker()
    assert "“text”: the batch 'response' responds to it" in str(change(lab, batch, [MOOD], 400))
    worker.answer(batch, {"text": "", "mood": "glad"})
    spoken = worker.answer(batch, {"text": "Look at this", "mood": "glad"})
    lab.import_pictures(1, first=2)
    silent = lab.batch(questions=[MOOD])
    worker.answer(silent, {"mood": "glad"})
    screen_all_projects()
    assert [item.source_id for item in Item.objects.filter(kind="response")] == [spoken]
    assert lab.slots(follower)["wanted"] == 5
    assert "does not ask “text”" in str(lab.draft_batch("response", follows=silent, expect=400))
    assert "passed on" in str(lab.api.post(f"answers/{spoken}/correction/", {"answer": {"text": None}}, 400))


def test_only_the_wording_changes_once_answered_and_each_answer_keeps_its_own(lab):
    batch, worker = lab.batch(pictures=3, questions=[MOOD, SURE]), lab.worker()
    lease = worker.claim(batch)["lease"]
    assert "“sure”: a worker is answering now" in str(change(lab, batch, [MOOD], 400))
    reworded = [MOOD | {"label": "Their mood?", "help": "Go by the face."}, SURE]
    etag = lab.api.get(f"batches/{batch}/")["etag"]
    assert change(lab, batch, reworded, etag=etag)["wording"] == 2
    change(lab, batch, [MOOD, SURE], 409, etag=etag)
    claimed = worker.submit(lease, GIVEN, next=True)["next"]
    assert (claimed["wording"], claimed["questions"][0]["label"]) == (2, "Their mood?")
    worker.submit(claimed["lease"], GIVEN, 400, wording=3)
    # A tab that was opened earlier says which wording it shows.
    worker.submit(claimed["lease"], GIVEN, wording=1)
    lease = worker.claim(batch)["lease"]
    change(lab, batch, [MOOD | {"help": "Or guess."}, SURE])
    assert worker.claim(batch)["lease"] == lease
    worker.submit(lease, GIVEN)
    assert [one["wording"] for one in lab.answers()] == [1, 1, 3]
    for questions in (
        [SURE, MOOD],
        [MOOD | {"choices": ["glad", "sad"]}, SURE],
        [MOOD | {"required": False}, SURE],
        None,
    ):
        assert "“mood”: the batch has answers" in str(change(lab, batch, questions, 400))
    versions = lab.api.get(f"batches/{batch}/questions/")["wordings"]
    assert [(one["number"], one["questions"][0]["label"], one["answers"]) for one in versions] == [
        (1, MOOD["label"], 2),
        (3, MOOD["label"], 1),
    ]
    assert "mood" not in str(list(AuditEvent.objects.values_list("detail")))
    copy = lab.api.post(f"batches/{batch}/copy/", expect=201)
    assert copy["questions"] == versions[1]["questions"] and change(lab, copy["id"], [SURE])["wording"] == 2


@pytest.mark.parametrize("sent", [{}, {"wording": 1}])
def test_a_late_answer_to_questions_that_have_changed_is_refused(lab, sent):
    batch, worker = lab.batch(pictures=1, questions=[SURE]), lab.worker()
    lease = worker.claim(batch)["lease"]
    let_leases_run_out()
    expire_leases(batch)
    change(lab, batch, [SURE | {"max": 9}])
    assert worker.submit(lease, {"sure": 4}, 409, **sent)["reason"] == "changed"
    worker.answer(batch, {"sure": 9})


def test_a_change_of_questions_and_a_late_submit_cannot_both_succeed(lab, transactional_db):
    worker = lab.worker()
    for first in range(6):
        lab.import_pictures(1, first)
        batch = lab.batch(questions=[SURE])
        lease = worker.claim(batch)["lease"]
        let_leases_run_out()
        expire_leases(batch)
        requests = [
            (worker.api, "POST", f"leases/{lease}/submit/", {"answer": {"sure": 1}}),
            (lab.api, "PATCH", f"batches/{batch}/", {"questions": [MOOD]}),
        ]
        replies = at_once(lambda one: one[0].as_holder_of(one[0].token).request(*one[1:3], json=one[3]), requests)
        assert [reply.status_code for reply in replies] in ([200, 400], [409, 200])
        asked = {question.name for question in questions_of(Batch.objects.get(pk=batch))}
        assert all(answer.data.keys() == asked for answer in Answer.objects.filter(batch=batch))
