"""Gold items: making them, mixing them in, their cost, and what a miss does."""

import pytest

from crowd.integrity import find_violations
from crowd.models import Answer, Batch, Crosscheck, Lease, LedgerEntry, Participant
from crowd.quality.refresh import refresh_ranking
from crowd.work.leases import expire_leases
from crowd.work.screening import screen_new_answers
from judgment.consensus import compare_all_changes
from judgment.gold_requests import add_gold
from judgment.models import JudgedItem
from judgment.records import usable_judgments
from testkit import dialogs
from tests.support.console import Tab, signed_in
from tests.support.factories import make_staff
from tests.support.judging import RATING, import_responses, judge_all, judging, release_to_test
from tests.support.paraphrasing import ANOTHER, import_templates, write_one
from tests.support.races import at_once

WRONG = {"sensible": 1, "specific": 3, "offensive": 5}


def responses(lab):
    return list(Answer.objects.filter(project=lab.project, kind="response").order_by("id").values_list("pk", flat=True))


def review(lab, answers, verdict="accept"):
    return lab.api.post("reviews/", {"project": lab.project, "answers": answers, "verdict": verdict}, 201)["id"]


def settle(lab):
    screen_new_answers(lab.project)
    compare_all_changes()


def is_gold(claim):
    return Lease.objects.get(pk=claim["lease"]).item.on_demand


def written(lab, batch, count, every=2):
    lab.api.call("PUT", f"batches/{batch}/gold/frequency/", {"every": every}, 200)
    for number in range(count):
        given = {"utterance": f"Is it shut {number}?", "candidates": [f"It shuts at {number}."]}
        add_gold(make_staff(), Batch.objects.get(pk=batch), **given)


def rate_all(worker, batch, rating):
    claimed = worker.claim(batch)
    while claimed["lease"]:
        claimed = worker.submit(claimed["lease"], rating, next=True)["next"]


def test_every_judge_gets_gold_that_is_paid_within_the_cost_shown_and_in_no_result(lab):
    import_responses(lab, 9)
    batch = lab.draft_batch("judgment", judge={"mode": "rate", "answers": {}}, answers_per_item=3, rate=5)["id"]
    written(lab, batch, 4, every=4)
    opening = lab.api.get(f"batches/{batch}/open/")
    assert (opening["items"], opening["gold_answers"], opening["cost"]) == (9, 9, 36 * 5)
    lab.open(batch)

    for worker in lab.workers(3):
        claims = judge_all(worker, batch)
        gold = [is_gold(claim) for claim in claims]
        assert gold.count(False) == 9 and gold.count(True) >= 2 and not gold[-1]
        assert all(sum(gold[start : start + 4]) <= 1 for start in range(0, len(gold), 4))
        assert len({frozenset(claim["item"]) for claim in claims}) == 1

    paid = LedgerEntry.objects.filter(batch=batch)
    assert paid.count() == Answer.objects.filter(batch=batch).count() <= opening["answers"]
    assert len(list(usable_judgments(Batch.objects.get(pk=batch)))) == 27
    assert lab.worker().claim(batch)["reason"] == "no_work"
    assert find_violations() == []


def test_the_count_of_items_left_does_not_give_gold_away(lab):
    import_responses(lab, 6)
    batch, worker = judging(lab, "rate", answers={}), lab.worker()
    written(lab, batch, 3)
    seen = set()
    for _ in range(4):
        claim = worker.claim(batch)
        progress = worker.api.get(f"batches/{batch}/progress/")
        seen.add((is_gold(claim), progress["left"], progress["at_least"]))
        worker.submit(claim["lease"], RATING)
    assert seen == {(True, 1, True), (False, 1, True)}


def test_gold_that_is_skipped_or_left_joins_no_queue_and_can_be_finished_late(lab):
    import_responses(lab, 3)
    batch, worker = judging(lab, "rate", answers={}), lab.worker()
    written(lab, batch, 1)
    while not is_gold(claim := worker.claim(batch)):
        worker.submit(claim["lease"], RATING)
    worker.skip(claim["lease"])
    assert not Batch.objects.get(pk=batch).slots.filter(state="open", item__on_demand=True).exists()
    worker.api.post(f"leases/{claim['lease']}/unskip/", expect=200)
    Lease.objects.filter(pk=claim["lease"]).update(expires_at="2020-01-01T00:00Z")
    assert expire_leases(batch) == 1
    worker.submit(claim["lease"], RATING)
    assert lab.api.get(f"batches/{batch}/gold/frequency/")["judgments"] == 1
    assert find_violations() == []


def test_judges_who_claim_at_once_take_no_more_gold_than_was_costed(transactional_db, lab):
    import_responses(lab, 2)
    batch = judging(lab, "rate", {"answers_per_item": 4}, answers={})
    written(lab, batch, 3, every=3)
    at_once(lambda worker: judge_all(worker, batch), lab.workers(6))
    judged = Answer.objects.filter(batch=batch)
    assert judged.filter(item__on_demand=False).count() == 8
    assert judged.filter(item__on_demand=True).count() <= 4
    assert find_violations() == []


def test_misses_pause_a_careless_judge_and_leave_their_pay(lab):
    import_responses(lab, 10)
    batch = judging(lab, "rate", {"answers_per_item": 2, "rate": 5}, answers={})
    written(lab, batch, 10)
    lab.api.call("PATCH", f"projects/{lab.project}/pause-rule/", {"enabled": True}, 200)
    honest, careless = lab.workers(2)
    rate_all(honest, batch, RATING)
    rate_all(careless, batch, WRONG)
    settle(lab)
    refresh_ranking(lab.project)

    good, bad = (Participant.objects.get(worker=worker.id) for worker in (honest, careless))
    assert good.suspicion < 0.1 and good.paused_at is None
    assert bad.paused_at and "on gold items are wrong" in bad.reasons[0]
    assert {entry.amount for entry in LedgerEntry.objects.filter(worker=careless.id)} == {5}

    for listed in lab.api.get(f"batches/{batch}/gold/")["results"]:
        lab.api.call("DELETE", f"batches/{batch}/gold/{listed['item']}/", expect=204)
    settle(lab)
    refresh_ranking(lab.project)
    assert Participant.objects.get(worker=careless.id).suspicion < 0.1


def test_gold_that_most_judges_miss_counts_against_nobody(lab):
    import_responses(lab, 2)
    batch = judging(lab, "rate", {"answers_per_item": 5}, answers={})
    written(lab, batch, 1)
    for number, worker in enumerate(lab.workers(5), 1):
        rate_all(worker, batch, WRONG)
        settle(lab)
        assert Crosscheck.objects.filter(missed=True).count() == number % 5
    assert "Most judges miss it" in lab.api.get(f"batches/{batch}/gold/")["results"][0]["problem"]


def test_gold_from_a_reviewed_answer_lasts_as_long_as_its_verdict(lab):
    import_responses(lab, 4)
    batch, (first, second, *_) = judging(lab, "compare", answers={}), responses(lab)
    decided = review(lab, [first])
    preview = lab.api.post(f"batches/{batch}/gold/preview/", {"verdict": "accept"})
    assert preview["facts"]["Gold items to add"] == 1
    body = {"verdict": "accept", "etag": preview["etag"]}
    (gold,) = lab.api.post(f"batches/{batch}/gold/", body, 201)["results"]
    assert gold["answer"] == first and len(set(gold["candidates"])) == 2
    assert gold["candidates"][gold["right"]] == Answer.objects.get(pk=first).data["verbal"]
    lab.api.post(f"batches/{batch}/gold/", body, 400)
    assert "admin has accepted" in lab.api.post(f"batches/{batch}/gold/", {"answers": [second]}, 400)["answers"][0]

    lab.api.post(f"reviews/{decided}/undo/", expect=200)
    assert "verdict has changed" in lab.api.get(f"batches/{batch}/gold/")["results"][0]["problem"]
    assert not Batch.objects.get(pk=batch).task_kind.has_gold(batch)
    lab.api.call("DELETE", f"batches/{batch}/", expect=204)
    assert not JudgedItem.objects.exists()


def test_gold_for_select_has_ten_candidates_and_is_none_of_the_questions(lab):
    import_responses(lab, 12)
    batch = judging(lab, "select", release=release_to_test(lab))
    review(lab, responses(lab))
    assert "No further response" in lab.api.post(f"batches/{batch}/gold/", {"verdict": "accept"}, 400)["verdict"][0]
    body = {"utterance": "Is it shut?", "candidates": ["Yes, until noon."]}
    (gold,) = lab.api.post(f"batches/{batch}/gold/", body, 201)["results"]
    assert len(set(gold["candidates"])) == 10 and gold["candidates"][gold["right"]] == "Yes, until noon."
    assert not any(one["action"] for one in JudgedItem.objects.get(pk=gold["item"]).candidates)


def test_gold_on_a_dialog_looks_like_the_other_turns_and_never_goes_to_a_writer(lab):
    import_templates(lab, 2)
    writing, writer, answer = write_one(lab, answers_per_item=2)
    other = lab.worker()
    for _ in range(2):
        other.answer(writing, {"turns": ANOTHER})
    batch = judging(lab, "compare", answers={"kind": "paraphrase"})
    body = {"beside": answer, "candidates": ["A written turn."]}
    assert list(lab.api.post(f"batches/{batch}/gold/", body, 400)) == ["turn"]
    (gold,) = lab.api.post(f"batches/{batch}/gold/", body | {"turn": 3}, 201)["results"]
    assert gold["utterance"] == dialogs.TEMPLATES[1] and len(gold["candidates"]) == 2
    shown = JudgedItem.objects.get(pk=gold["item"]).shown_answers.values_list("answer__worker", flat=True)
    assert set(shown) == {writer.id, other.id}
    review(lab, [answer])
    assert lab.api.post(f"batches/{batch}/gold/", {"answers": [answer]}, 201)["results"][0]["answer"] == answer


def test_bad_gold_is_refused_by_name(lab):
    import_responses(lab, 2)
    batch, rejected = judging(lab, "rate", answers={}), responses(lab)[:1]
    review(lab, rejected, "reject")
    text = {"utterance": "Hello?", "candidates": ["Hi."]}
    for body, field in [
        ({}, "answers"),
        ({"verdict": "return"}, "verdict"),
        ({"answers": rejected}, "expected"),
        ({"candidates": ["Hi."]}, "beside"),
        (text | {"beside": 999}, "beside"),
        (text | {"candidates": ["Hi.", "Bye."]}, "candidates"),
        (text | {"expected": {"sensible": [6]}}, "expected"),
        (text | {"expected": {"sensible": [True]}}, "expected"),
        (text | {"expected": {"sensible": [1, 2, 3, 4, 5]}}, "expected"),
        (text | {"expected": {"funny": [1]}}, "expected"),
    ]:
        assert list(lab.api.post(f"batches/{batch}/gold/", body, 400)) == [field]
    assert lab.api.get(f"batches/{batch}/gold/")["results"] == []
    lab.api.post(f"batches/{batch}/gold/", {"answers": rejected, "expected": {"sensible": [1, 2]}}, 201)
    lab.api.post(f"batches/{lab.batch()}/gold/", text, 404)


def test_erasing_its_picture_takes_gold_out_of_use(lab):
    import_responses(lab, 2)
    batch = judging(lab, "rate", answers={})
    lab.api.post(f"batches/{batch}/gold/", {"beside": responses(lab)[0], "candidates": ["A secret."]}, 201)
    for picture in lab.api.get(f"projects/{lab.project}/pictures/")["results"]:
        lab.wait(lab.api.post(f"pictures/{picture['id']}/erase/", {"confirm": True}, 202))
    assert lab.api.get(f"batches/{batch}/gold/")["results"] == []
    assert JudgedItem.objects.get(is_gold=True).candidates == []


@pytest.mark.parametrize("mode", ["rate", "compare"])
def test_the_console_adds_and_retires_gold_once(lab, mode):
    import_responses(lab, 3, 2)
    batch = judging(lab, mode, {"rate": 5}, answers={})
    review(lab, responses(lab)[:2])
    page = Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/gold/")
    asked = page.press("Preview the item", utterance="<b>Shut?</b>", candidates="Yes.")
    assert "Gold items to add 1" in asked.text and "Their cost $0.05" in asked.text
    assert "<b>Shut?</b>" in asked.confirm().text
    assert "Nothing was done" in asked.confirm().text
    page = page.press("Preview").confirm().press("Show the cost", every="5").confirm().press("Retire").confirm()
    assert lab.api.get(f"batches/{batch}/gold/frequency/") == {"items": 2, "every": 5, "judgments": 0, "missed": 0}


def test_the_queries_of_the_list_and_the_page_do_not_grow(lab, django_assert_max_num_queries):
    import_responses(lab, 2)
    batch, client = judging(lab, "rate", answers={}), signed_in()
    written(lab, batch, 12)
    judge_all(lab.worker(), batch)
    api, console = f"/api/v1/batches/{batch}/", f"/console/projects/{lab.project}/batches/{batch}/"
    for address in (f"{api}gold/", f"{api}gold/frequency/", f"{console}gold/", f"{console}votes/"):
        with django_assert_max_num_queries(16):
            assert client.get(address).status_code == 200
