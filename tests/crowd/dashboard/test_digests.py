"""A large batch's comparison and summary of questions are the same from its digest as from its answers."""

from datetime import timedelta
from functools import partial

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from crowd.counters import digests, recount, update_counters
from crowd.integrity import find_violations
from crowd.models import Answer, Batch, FilterHit
from crowd.models.counters import Digest, DigestChange
from crowd.tasks import sweep
from testkit import files
from tests.support.races import repeat_during

QUESTIONS = [
    {"name": "verbal", "type": "text", "label": "Say"},
    {"name": "mood", "type": "choice", "label": "Mood", "choices": ["calm", "cross"], "multiple": True},
    {"name": "sure", "type": "scale", "label": "Sure", "min": 1, "max": 3},
]


@pytest.fixture(autouse=True)
def small_digests(monkeypatch):
    monkeypatch.setattr(digests, "FEW_ANSWERS", 2)
    monkeypatch.setattr(digests, "ANSWERS_AT_ONCE", 4)
    monkeypatch.setattr(digests, "QUIET_AFTER", timedelta(0))


@pytest.fixture
def batch(lab):
    lab.import_dialogue(files.dialogue(6, responses=1))
    return lab.batch("response", answers_per_item=4, questions=QUESTIONS)


def answer(worker, batch, times=3):
    def one(number):
        text = f"Line {worker.id} {'and more ' * number}{'banana' if number == 1 else 'apple'}."
        return {"verbal": text, "mood": ["calm", "cross"][: number % 2 + 1], "sure": number % 3 + 1}

    return [worker.answer(batch, one(number)) for number in range(times)]


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(one) for key, one in value.items()}
    if isinstance(value, list):
        return [rounded(one) for one in value]
    return pytest.approx(value) if isinstance(value, float) else value


def pages(lab, batch):
    return [lab.api.get(f"batches/{batch}/{page}/") for page in ("questions", "comparison")]


def pages_without_digest(lab, batch):
    with transaction.atomic():
        Digest.objects.all().delete()
        shown = pages(lab, batch)
        transaction.set_rollback(True)
    return rounded(shown)


def catch_up():
    sweep()
    update_counters()


def test_every_kind_of_change_shows_at_once_and_after_the_sweep(lab, reviewer, batch):
    first, second, third = lab.workers(3)
    ids = [*answer(first, batch), *answer(second, batch), *answer(third, batch)]
    catch_up()
    assert Digest.objects.get().through == ids[-1]
    item = Answer.objects.get(pk=ids[2]).item_id
    rule = {"name": "Fruit", "type": "contains", "values": ["banana"]}
    changes = [
        lambda: answer(lab.worker(), batch),
        lambda: reviewer.decide("reject", [ids[0], ids[3], ids[6]]),
        lambda: lab.api.post(f"answers/{ids[5]}/correction/", {"answer": {"verbal": "Shorter now."}}),
        lambda: lab.rules(body={"rules": [rule]}),
        lambda: FilterHit.objects.all().delete(),
        lambda: lab.api.post(f"items/{item}/remove/"),
        lambda: lab.api.post(f"items/{item}/keep/"),
        lambda: third.api.post("me/withdrawal/", {"confirm": True}),
        lambda: Batch.objects.update(questions=Batch.objects.get().questions[::-1]),
    ]
    for change in changes:
        before = pages(lab, batch)
        change()
        assert pages(lab, batch) == pages_without_digest(lab, batch) != before
        catch_up()
        assert (pages(lab, batch), find_violations()) == (pages_without_digest(lab, batch), [])
        assert (DigestChange.objects.count(), Digest.objects.get().left_out) == (0, [])


def test_an_answer_that_is_screened_again_is_not_missed(lab, batch):
    ids = answer(lab.worker(), batch)
    catch_up()
    Answer.objects.filter(pk=ids[0]).update(screened=False)
    update_counters()
    Answer.objects.filter(pk=ids[0]).update(screened=True)
    update_counters()
    assert (pages(lab, batch), find_violations()) == (pages_without_digest(lab, batch), [])


def test_a_wrong_digest_is_found_and_a_recount_mends_it(lab, batch):
    answer(lab.worker(), batch)
    catch_up()
    Digest.objects.update(questions={})
    assert pages(lab, batch)[0]["answers"] == 0
    assert find_violations() == [f"The digests of batches {batch} differ from their answers. Run `deixis recount`."]
    recount()
    assert (pages(lab, batch)[0]["answers"], Digest.objects.count(), find_violations()) == (3, 1, [])


def test_a_batch_without_questions_gets_its_digest_once_it_is_quiet(lab, monkeypatch):
    lab.worker().work_through(lab.batch(pictures=3))
    monkeypatch.setattr(digests, "QUIET_AFTER", timedelta(hours=1))
    catch_up()
    assert not Digest.objects.exists()
    monkeypatch.setattr(digests, "QUIET_AFTER", timedelta(0))
    catch_up()
    assert Digest.objects.get().through == Answer.objects.latest("pk").pk


def test_a_second_digest_makes_no_triggers_for_writers_to_wait_behind(lab, reviewer, batch):
    answer(lab.worker(), batch)
    catch_up()
    other = lab.batch(pictures=3)
    ids = [lab.worker().answer(other) for _ in range(3)]
    with CaptureQueriesContext(connection) as statements:
        catch_up()
    assert [one["sql"] for one in statements if "TRIGGER counter_digests" in one["sql"]] == []
    assert Digest.objects.get(batch=other).through == ids[-1]
    reviewer.decide("reject", ids[:1])
    assert pages(lab, other)[0]["answers"] == 2


def test_sweeps_that_race_with_work_and_reviews_leave_a_right_digest(transactional_db, lab, reviewer, batch):
    early, found = answer(lab.worker(), batch), []
    catch_up()

    def review():
        for verdict in ("reject", "accept", "exclude"):
            reviewer.undo(reviewer.decide(verdict, early))
        reviewer.decide("reject", early[:1])

    writers = {review, *(partial(answer, worker, batch, 6) for worker in lab.workers(2))}
    repeat_during(writers, catch_up, update_counters, lambda: found.extend(digests.find_wrong_digests()))
    assert pages(lab, batch) == pages_without_digest(lab, batch)
    catch_up()
    assert (found, find_violations(), pages(lab, batch)[0]["answers"]) == ([], [], 14)
