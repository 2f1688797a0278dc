import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from crowd.kinds import KINDS, Prepared
from crowd.models import Answer
from crowd.work.leases import expire_all_leases
from testkit import files
from testkit.lab import fresh_answer
from tests.support.leases import let_leases_run_out


def test_a_late_autosave_does_not_reopen_an_answer(lab):
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    worker.submit(lease, {"text": "Is this seat free?"})
    assert worker.api.post(f"leases/{lease}/draft/", {"draft": {"text": "Is th"}}, 409)["reason"] == "submitted"
    worker.skip(lease)
    assert [answer["answer"] for answer in lab.answers()] == [{"text": "Is this seat free?"}]
    assert lab.slots(batch)["complete"]


def test_a_draft_renews_the_lease(lab):
    batch = lab.batch(pictures=1)
    writer, other = lab.workers(2)
    lease = writer.claim(batch)["lease"]
    let_leases_run_out()
    assert writer.api.post(f"leases/{lease}/draft/", {"draft": {"text": "Still \0 here"}})["seconds_left"] > 500
    assert other.claim(batch)["lease"] is None


@pytest.mark.parametrize("swept", [False, True])
def test_a_late_submit_is_stored_if_nobody_took_the_slot(lab, swept):
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    let_leases_run_out()
    if swept:
        expire_all_leases()
    worker.submit(lease, {"text": "Sorry I am late."})
    none = dict.fromkeys(["leased", "open", "scheduled", "cancelled", "surplus"], 0)
    assert lab.slots(batch) == {"wanted": 1, "answered": 1, **none, "complete": True}


def test_a_late_submit_is_refused_clearly_if_the_slot_was_taken(lab):
    batch = lab.batch(pictures=1)
    slow, quick = lab.workers(2)
    lease = slow.claim(batch)["lease"]
    let_leases_run_out()
    taken = quick.claim(batch)["lease"]
    assert "ran out" in slow.submit(lease, {"text": "Sorry I am late."}, expect=409)["detail"]
    quick.submit(taken, {"text": "Here it is."})
    assert [answer["worker"] for answer in lab.answers()] == [quick.id]


@pytest.mark.parametrize("change", ["pause", "close"])
def test_the_item_in_hand_can_be_finished_after_the_batch_stops(lab, change):
    batch, worker = lab.batch(pictures=2), lab.worker()
    lease = worker.claim(batch)["lease"]
    lab.api.post(f"batches/{batch}/{change}/")
    assert worker.claim(batch)["lease"] == lease
    assert worker.submit(lease, {"text": "Just in time."}, next=True)["next"]["reason"] == f"{change}d"
    assert len(lab.answers()) == 1


@pytest.mark.parametrize(
    ("first", "again"),
    [
        ("Look at this!", "ＬＯＯＫ　ａｔ  this"),
        ("Look at this", "look at this?! "),
        ("これ、カメラだよ。", "これ､ｶﾒﾗだよ！！"),
        ("いいね", "いいね…\u200b"),
    ],
)
def test_a_workers_own_line_is_refused_in_any_batch_of_the_project(lab, first, again):
    one, two = lab.batch(pictures=3, max_items=1), lab.batch()
    author, other = lab.workers(2)
    author.answer(one, {"text": first})
    lease = author.claim(two)["lease"]
    assert "before" in author.submit(lease, {"text": again}, expect=400)["text"][0]
    author.submit(lease, {"text": f"Well, {again}"})
    other.answer(two, {"text": first})
    assert len(lab.answers()) == 3


@pytest.mark.parametrize("text", ["", " \u3000\u200b", None, 7, ["a"], "a" * 2001, "nul\0", "half \ud83d"], ids=repr)
def test_unusable_text_is_refused_by_field_and_the_lease_stands(lab, text):
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    assert list(worker.submit(lease, {"text": text}, expect=400)) == ["text"]
    assert worker.claim(batch)["lease"] == lease


def test_no_response_is_valid_work_but_an_empty_box_is_not(lab):
    lab.import_dialogue([(f"Line {number}", "a.jpg", "1", "", "") for number in range(3)])
    batch, worker = lab.batch("response"), lab.worker()
    assert list(worker.submit(worker.claim(batch)["lease"], {"verbal": ""}, expect=400)) == ["verbal", "non_verbal"]
    typed = [
        {"verbal": None, "non_verbal": None},
        {"verbal": "✕", "non_verbal": "特になし"},
        {"verbal": "box", "non_verbal": "Ｘ"},
    ]
    for answer in typed:
        worker.answer(batch, answer)
    assert [answer["answer"] for answer in lab.answers("kind=response")] == typed
    release = lab.release()
    assert [row["response"] for row in lab.rows(release)] == ["box"]
    assert lab.rows(release, "non_verbal") == []
    assert lab.answers("status=filtered") == []


@pytest.mark.parametrize(("kind", "expected"), [("utterance", 16), ("response", 15)])
def test_submit_and_next_makes_a_fixed_number_of_queries(lab, kind, expected, transactional_db):
    lab.import_pictures(30)
    lab.import_dialogue(files.dialogue(30, responses=1))
    worker = lab.worker()
    claimed = worker.claim(lab.batch(kind, whitelist=lab.whitelist(worker)))
    for _ in range(3):
        with CaptureQueriesContext(connection) as captured:
            claimed = worker.submit(claimed["lease"], fresh_answer(claimed["item"]), next=True)["next"]
        statements = [query["sql"] for query in captured if not query["sql"].startswith(("BEGIN", "COMMIT"))]
        assert len(statements) == expected - 4 * (connection.vendor == "postgresql"), statements


def test_only_the_same_answer_is_acknowledged_a_second_time(lab):
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    first = worker.submit(lease, {"text": "From one tab."})["id"]
    assert worker.submit(lease, {"text": "From one tab."}) == {"id": first, "duplicate": True}
    refusal = worker.submit(lease, {"text": "From another."}, expect=409)
    assert refusal["reason"] == "submitted" and "not stored" in refusal["detail"]
    assert [answer["answer"] for answer in lab.answers()] == [{"text": "From one tab."}]


@pytest.mark.parametrize("batch_holds", [False, True])
def test_a_kind_can_hold_an_answer_for_review(lab, monkeypatch, batch_holds):
    kind = KINDS["utterance"]
    monkeypatch.setattr(kind, "prepare", lambda item_id, answer: Prepared(kind.clean(answer), hold="Doubtful"))
    answer = lab.worker().answer(lab.batch(pictures=1, hold_for_review=batch_holds))
    assert Answer.objects.get(pk=answer).hold == "Doubtful"
