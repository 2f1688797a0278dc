"""The counters agree with the rows, whoever writes and whenever the totals are brought up to date."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Sum

from crowd import sql
from crowd.counters import recount, update_counters, updating
from crowd.counters.triggers import drop_triggers
from crowd.integrity import find_violations
from crowd.models import Answer, AnswerCount, HourCount, ItemCount, LedgerCount, MinuteCount, SlotCount
from crowd.models.counters import Watermark, all_counters
from crowd.tasks import sweep
from testkit.polling import eventually
from tests.support.races import repeat_during


def verdicts(lab):
    return AnswerCount.objects.filter(project=lab.project).totals_by("decided_as")


def stored_answers():
    return AnswerCount._base_manager.filter(changed_row=0).aggregate(total=Sum("count", default=0))["total"]


def noted_changes():
    return sum(counter._base_manager.filter(changed_row__gt=0).count() for counter in all_counters())


def copy_of(answer_id, **values):
    """Store an answer as an import does, for the item of another."""
    model = Answer.objects.values("project_id", "kind", "item_id", "data").get(pk=answer_id)
    return Answer.objects.create(**model, origin="imported", **values).pk


def test_totals_are_right_before_between_and_after_updates(lab, reviewer):
    batch, worker = lab.batch(pictures=4, rate=5), lab.worker()
    first, second = worker.answer(batch), worker.answer(batch)
    assert (verdicts(lab), stored_answers()) == ({"": 2}, 0)
    sweep()
    assert (verdicts(lab), stored_answers()) == ({"": 2}, 2)

    third = worker.answer(batch)
    review = reviewer.decide("reject", [first, third])
    for _ in range(2):
        assert verdicts(lab) == {"": 1, "reject": 2}
        assert AnswerCount.objects.filter(decided_as="").total("id_sum") == second
        assert LedgerCount.objects.totals_by("worker", "kind", of="amount") == {
            (worker.id, "earning"): 15,
            (worker.id, "correction"): -10,
        }
        assert SlotCount.objects.filter(batch=batch).totals_by("state") == {"answered": 3, "open": 1}
        assert find_violations() == []
        update_counters()
    assert (stored_answers(), noted_changes()) == (3, 0)

    reviewer.undo(review)
    assert (verdicts(lab), find_violations()) == ({"": 3}, [])


def test_a_claim_and_screening_note_nothing_and_a_submit_only_its_slot(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    worker.answer(batch)
    update_counters()
    worker.claim(batch)
    Answer.objects.update(screened=True, search_text="seen", decided_as="")
    assert noted_changes() == 0
    worker.answer(batch)
    assert noted_changes() == SlotCount._base_manager.filter(changed_row__gt=0).count() == 2


def test_many_rows_are_counted_in_steps(lab, monkeypatch):
    monkeypatch.setattr(updating, "ROWS_AT_ONCE", 2)
    lab.worker().work_through(lab.batch(pictures=5))
    update_counters(seconds=0)
    assert (verdicts(lab), stored_answers()) == ({"": 5}, 2)
    update_counters()
    assert (verdicts(lab), stored_answers()) == ({"": 5}, 5)


def test_deleted_rows_leave_no_total_behind(lab):
    lab.import_dialogue([("Is it yours?", "", "It is.", "Nod", "")])
    update_counters()
    assert stored_answers() == 2
    lab.wait(lab.api.call("DELETE", f"projects/{lab.project}/"))
    assert (AnswerCount.objects.total(), ItemCount.objects.total()) == (0, 0)
    update_counters()
    assert not any(counter._base_manager.exists() for counter in all_counters())


def test_the_last_instant_of_an_hour_belongs_to_it(lab):
    lab.worker().answer(lab.batch(pictures=1))
    update_counters()
    Answer.objects.update(created_at=datetime(1970, 1, 2, 0, 59, 59, 999_999, UTC))
    assert (MinuteCount.objects.totals_by("minute"), HourCount.objects.totals_by("hour")) == ({1499: 1}, {24: 1})


def test_wrong_totals_are_found_and_a_recount_mends_them(lab, reviewer):
    batch, worker = lab.batch(pictures=3), lab.worker()
    first, second = worker.answer(batch), worker.answer(batch)
    update_counters()
    drop_triggers("crowd_answer")
    reviewer.decide("accept", [first])
    assert "2 totals in counter_answers differ from their rows. Run `deixis recount`." in find_violations()
    call_command("recount")
    reviewer.decide("exclude", [second])
    assert (verdicts(lab), stored_answers(), find_violations()) == ({"accept": 1, "exclude": 1}, 2, [])


def test_a_migration_ends_counting_and_the_sweep_starts_it_again(lab, reviewer):
    answer = lab.worker().answer(lab.batch(pictures=1))
    update_counters()
    updating.stop_counting_for_migrations(plan=[])
    assert stored_answers() == 1
    updating.stop_counting_for_migrations(plan=["any"])
    reviewer.decide("accept", [answer])
    assert (verdicts(lab), stored_answers(), noted_changes()) == ({"accept": 1}, 0, 0)
    sweep()
    reviewer.decide("exclude", [answer])
    assert (verdicts(lab), stored_answers()) == ({"exclude": 1}, 1)


def test_a_payouts_preview_leaves_out_what_the_payout_does(lab, reviewer):
    batch, (paid, owed, held) = lab.batch(pictures=8, rate=5), lab.workers(3)
    overpaid = paid.answer(batch)
    lab.api.post("payouts/", {"project": lab.project})
    rejected, *_ = (owed.answer(batch) for _ in range(4))
    update_counters()
    up_to = lab.api.post("payouts/preview/", {"project": lab.project})["up_to"]
    owed.answer(batch)
    reviewer.decide("reject", [overpaid, rejected])
    lab.api.call("PATCH", f"batches/{batch}/", {"hold_for_review": True})
    held.answer(batch)
    chosen = {"project": lab.project, "up_to": up_to}
    for extra, amount in (({}, 15), ({"up_to": 2**62}, 20)):
        shown = lab.api.post("payouts/preview/", chosen | extra)
        assert [(one["worker"], one["amount"]) for one in shown["payments"]] == [(owed.id, amount)]
    assert lab.api.post("payouts/", chosen | extra | {"etag": shown["etag"]})["total"] == 20


def test_a_wrong_counter_cannot_cause_wrong_pay(lab):
    lab.worker().answer(lab.batch(pictures=1, rate=5))
    update_counters()
    LedgerCount._base_manager.update(amount=0)
    assert "Workers are owed" in lab.api.call("DELETE", f"projects/{lab.project}/", expect=409)["detail"]
    LedgerCount._base_manager.update(amount=500)
    shown = lab.api.post("payouts/preview/", {"project": lab.project})
    assert shown["total"] == 500
    lab.api.post("payouts/", {"project": lab.project, "etag": shown["etag"]}, expect=409)
    assert lab.api.post("payouts/", {"project": lab.project})["total"] == 5


@contextmanager
def uncommitted(write):
    """Make a write on another connection, and commit it when the block ends."""
    written, may_commit = threading.Event(), threading.Event()

    def run():
        try:
            with transaction.atomic():
                write()
                written.set()
                may_commit.wait()
        finally:
            written.set()
            connection.close()

    thread = threading.Thread(target=run)
    thread.start()
    written.wait()
    try:
        yield
    finally:
        may_commit.set()
        thread.join()


def test_a_row_that_commits_after_a_later_one_is_counted(on_postgresql, transactional_db, lab):
    answer = lab.worker().answer(lab.batch(pictures=1))
    update_counters()
    with uncommitted(lambda: copy_of(answer)):
        copy_of(answer)
        update_counters()
        assert (verdicts(lab), stored_answers()) == ({"": 2}, 1)
    update_counters()
    assert (verdicts(lab), stored_answers()) == ({"": 3}, 3)


def test_a_row_whose_id_was_drawn_long_before_is_counted(on_postgresql, transactional_db, lab):
    answer = lab.worker().answer(lab.batch(pictures=1))
    ((early,),) = sql.fetch_all("SELECT nextval(pg_get_serial_sequence('crowd_answer', 'id'))")
    later = copy_of(answer)
    update_counters()
    assert Watermark.objects.get(source="crowd_answer").through == later
    copy_of(answer, pk=early)
    assert verdicts(lab) == {"": 3}
    update_counters()
    assert (verdicts(lab), stored_answers()) == ({"": 3}, 3)


def test_a_change_that_commits_after_its_row_was_counted_is_not_lost(on_postgresql, transactional_db, lab, monkeypatch):
    batch, worker = lab.batch(pictures=2), lab.worker()
    worker.answer(batch)
    update_counters()
    answer = worker.answer(batch)
    # As if the change had begun just after the wait.
    monkeypatch.setattr(updating, "_await_writers", lambda source, target: True)
    with uncommitted(lambda: Answer.objects.filter(pk=answer).update(decided_as="accept")):
        update_counters()
        assert (verdicts(lab), stored_answers()) == ({"": 2}, 2)
    assert verdicts(lab) == {"": 1, "accept": 1}


def test_counting_does_not_start_behind_a_long_write(on_postgresql, transactional_db, lab):
    answer = lab.worker().answer(lab.batch(pictures=1))
    with uncommitted(lambda: copy_of(answer)):
        update_counters()
        assert (verdicts(lab), stored_answers()) == ({"": 1}, 0)
    update_counters()
    assert stored_answers() == 2


def test_waiting_for_a_vacuum_holds_up_no_writer(on_postgresql, transactional_db, lab):
    lab.worker().answer(lab.batch(pictures=1))
    waiting = "SELECT mode FROM pg_locks WHERE relation = 'crowd_answer'::regclass AND NOT granted"

    def locks_awaited():
        modes = set()
        repeat_during({update_counters}, lambda: modes.update(sql.fetch_all(waiting)))
        return modes

    # A vacuum takes this lock. It is also the strongest that writers do not queue behind.
    with uncommitted(lambda: sql.execute("LOCK TABLE crowd_answer IN SHARE UPDATE EXCLUSIVE MODE")):
        assert eventually(locks_awaited) == {("ShareUpdateExclusiveLock",)}
    update_counters()
    assert stored_answers() == 1


@pytest.mark.parametrize("upkeep", [update_counters, recount])
def test_totals_are_exact_at_every_moment_of_a_race(transactional_db, lab, reviewer, upkeep):
    batch, workers = lab.batch(pictures=8, answers_per_item=4, rate=3), lab.workers(4)
    early = [workers[0].answer(batch) for _ in range(3)]
    update_counters()
    found = []

    def review():
        for verdict in ("reject", "accept", "reject"):
            reviewer.undo(reviewer.decide(verdict, early))
        reviewer.decide("reject", early[:1])

    writers = {review, *(partial(worker.work_through, batch) for worker in workers)}
    repeat_during(writers, upkeep, update_counters, lambda: found.extend(find_violations()))
    assert found == find_violations() == []
    assert (verdicts(lab), LedgerCount.objects.total("amount")) == ({"": 31, "reject": 1}, 31 * 3)
