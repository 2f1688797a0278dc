"""Raising the answers per item of a batch that has items."""

from collections import Counter

from django.db.models import Count

from crowd.batches import raising
from crowd.batches.editing import change_batch
from crowd.batches.opening import fill_and_open
from crowd.batches.slots import release_instalment
from crowd.integrity import find_violations
from crowd.models import Batch, Item, Slot, Worker
from jobs.context import no_progress
from jobs.models import Job
from testkit import files
from tests.crowd.work.test_races import work_through
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def raise_to(lab, batch, count, expect=200, **more):
    return lab.api.call("PATCH", f"batches/{batch}/", {"answers_per_item": count, **more}, expect)


def test_the_cost_is_shown_first_and_a_finished_batch_runs_again(lab):
    batch = lab.batch(pictures=3, rate=10)
    lab.batch("response", follows=batch, answers_per_item=2, rate=1)
    lab.worker().work_through(batch)
    shown = lab.api.get(f"batches/{batch}/raise/?answers_per_item=3")
    assert [shown[name] for name in ("items", "answers", "cost", "later_answers", "later_cost")] == [3, 6, 60, 12, 12]
    assert shown["shortage"] == "It admits 1 worker, but each item needs 3." and lab.slots(batch)["complete"]

    raise_to(lab, batch, 3, etag=shown["etag"])
    assert raise_to(lab, batch, 4, 409, etag=shown["etag"])["reason"] == "changed"
    assert "can only rise" in raise_to(lab, batch, 2, 400)["answers_per_item"][0]
    assert list(lab.api.get(f"batches/{batch}/raise/?answers_per_item=101", 400)) == ["answers_per_item"]
    assert [len(worker.work_through(batch)) for worker in lab.workers(3)] == [3, 3, 0]
    assert lab.slots(batch)["complete"] and find_violations() == []


def test_a_removed_item_gets_its_new_slots_only_when_it_is_restored(lab):
    batch = lab.batch(pictures=2)
    item = lab.items("utterance")[0]["id"]
    lab.api.post(f"items/{item}/remove/")
    assert lab.api.get(f"batches/{batch}/raise/?answers_per_item=3")["answers"] == 2
    raise_to(lab, batch, 3)
    assert lab.slots(batch)["open"] == 3
    lab.api.post(f"items/{item}/keep/")
    assert lab.slots(batch)["open"] == 6


def test_instalments_still_open_whole_items(lab):
    batch = lab.batch(pictures=5, instalment_items=2)
    raise_to(lab, batch, 3)
    for items in (2, 4, 5):
        on_offer = Counter(Slot.objects.filter(batch=batch, state="open").values_list("item", flat=True))
        assert list(on_offer.values()) == [3] * items
        Batch.objects.filter(pk=batch).update(next_instalment_at=None)
        release_instalment(batch)


def test_many_slots_are_added_by_a_job_and_opening_makes_up_for_a_cancelled_one(lab, monkeypatch):
    monkeypatch.setattr(raising, "_SLOTS_AT_ONCE", 5)
    batch = lab.batch(pictures=3)
    raise_to(lab, batch, 2)
    assert lab.wait({"job": Job.objects.latest("id").pk})["result"] == {"answers_added": 3}
    raise_to(lab, batch, 4)
    lab.api.post(f"jobs/{Job.objects.latest('id').pk}/cancel/")
    assert lab.api.get(f"batches/{batch}/open/")["answers"] == 6
    lab.open(batch)
    assert lab.slots(batch)["open"] == 12


def test_the_console_shows_the_cost_and_a_second_click_changes_nothing(lab):
    batch = lab.batch(pictures=2, rate=25)
    page = Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/raise/?answers_per_item=3")
    assert "More answers 4 Cost $1.00" in page.text and lab.slots(batch)["wanted"] == 2
    assert "Each item now gets 3 answers." in page.press("Ask for 3").text
    assert "has changed since it was shown" in page.press("Ask for 3").text and lab.slots(batch)["wanted"] == 6


def test_counts_stay_exact_while_workers_claim_and_admins_raise_and_top_up(lab, transactional_db):
    lab.import_dialogue(files.dialogue(20, responses=1))
    first = Batch.objects.get(pk=lab.batch("response", answers_per_item=1))
    second = Batch.objects.get(pk=lab.batch("response", answers_per_item=1, selection={"reuse": True}))
    workers = list(Worker.objects.filter(pk__in=[worker.id for worker in lab.workers(6)]))
    steps = [
        lambda worker=worker, n=n: work_through(worker, (first, second)[n % 2].pk) for n, worker in enumerate(workers)
    ]
    steps += [lambda: change_batch(lab.admin, first, answers_per_item=3)] * 2
    steps += [lambda: fill_and_open(Batch.objects.get(pk=first.pk), no_progress)]
    at_once(lambda step: step(), steps)

    top_ups = [lab.draft_batch("response", answers_per_item=7, items={"top_up": True})["id"] for _ in range(2)]
    steps = [lambda one=one: fill_and_open(one, no_progress) for one in Batch.objects.filter(pk__in=top_ups)]
    at_once(lambda step: step(), steps + [lambda worker=worker: work_through(worker, first.pk) for worker in workers])
    for batch in (first.pk, second.pk, *top_ups):
        for worker in lab.workers(3):
            work_through(Worker.objects.get(pk=worker.id), batch)
    counts = Item.objects.filter(kind="response").annotate(
        n=Count("answers"), by=Count("answers__worker", distinct=True)
    )
    assert Counter(counts.values_list("n", "by")) == {(7, 6): 20} and find_violations() == []
