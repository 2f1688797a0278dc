"""Putting batches in an experiment, and keeping its conditions' workers apart."""

import re
from collections import Counter

import pytest
from django.test import Client

from crowd.models import Batch, Lease, Seat
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

REUSE = {"reuse": True}


@pytest.fixture
def arms(lab):
    lab.import_pictures(3)
    return [lab.batch(experiment="tone", condition=name, answers_per_item=20) for name in ("plain", "polite")]


def change(lab, batch, expect=200, **settings):
    return lab.api.call("PATCH", f"batches/{batch}/", settings, expect)


def labels(lab, batch):
    shown = lab.api.get(f"batches/{batch}/")
    return shown["experiment"], shown["condition"]


def claim_status(worker, batch):
    return worker.api.request("POST", f"batches/{batch}/claim/").status_code


def batch_reached(address):
    page = Client().get(address, follow=True)
    assert page.status_code == 200
    found = re.search(r"/batches/(\d+)/", page.wsgi_request.path)
    return found and int(found[1])


def test_conditions_share_their_items_but_no_worker(lab, arms):
    first, second = lab.workers(2)
    assert sorted(first.work_through(arms[0])) == sorted(second.work_through(arms[1])) != []
    assert first.claim(arms[1], 403)["reason"] == second.claim(arms[0], 403)["reason"] == "not_admitted"
    first.api.get(f"batches/{arms[1]}/progress/", 403)


def test_an_experiment_of_the_same_name_in_another_project_is_another(lab, arms):
    worker, other = lab.worker(), lab.another_project()
    worker.answer(arms[0])
    assert worker.claim(other.batch(pictures=1, experiment="tone", condition="polite"))["lease"]


def test_followers_inherit_the_condition_and_its_workers(lab, arms):
    follower = lab.batch("response", follows=arms[0])
    writer, responder, stranger = lab.workers(3)
    writer.answer(arms[0])
    responder.answer(follower)
    stranger.answer(arms[1])
    assert labels(lab, follower) == ("tone", "plain")
    assert [claim_status(*pair) for pair in [(stranger, follower), (responder, arms[1]), (responder, arms[0])]] == [
        403,
        403,
        200,
    ]

    assert "plain" in str(change(lab, follower, 400, condition="other"))
    assert "tone" in str(lab.draft_batch("response", 400, follows=arms[0], experiment="length"))
    change(lab, arms[0], condition="blunt")
    assert labels(lab, follower) == ("tone", "blunt")
    change(lab, arms[0], experiment="")
    assert labels(lab, follower) == ("", "")


def test_a_draft_takes_the_condition_of_whichever_batch_it_follows(lab, arms):
    draft = lab.draft_batch("response", follows=arms[0])["id"]
    change(lab, draft, follows=arms[1])
    assert labels(lab, draft) == ("tone", "polite")
    change(lab, draft, follows=None)
    assert labels(lab, draft) == ("", "")


def test_a_batch_cannot_join_an_experiment_above_a_follower_that_has_its_own(lab):
    leader = lab.batch(pictures=1)
    follower = lab.draft_batch("response", follows=leader, experiment="tone")["id"]
    assert labels(lab, follower) == ("tone", f"batch {follower}")
    assert "its own condition" in str(change(lab, leader, 400, experiment="length"))
    assert labels(lab, leader) == ("", "")


def test_a_batch_joins_later_with_its_workers_unless_it_shares_one(lab, arms):
    clean, tainted = lab.batch(selection=REUSE), lab.batch(selection=REUSE)
    own, both = lab.workers(2)
    own.answer(clean)
    both.answer(tainted)
    both.answer(arms[0])
    assert "shares 1 worker" in str(change(lab, tainted, 400, experiment="tone"))
    assert labels(lab, tainted) == ("", "")
    change(lab, clean, experiment="tone", condition="late")
    assert (claim_status(own, arms[0]), claim_status(both, clean), claim_status(own, clean)) == (403, 403, 200)


def test_a_copy_stays_in_the_experiment_and_has_workers_of_its_own(lab, arms):
    worker = lab.worker()
    worker.answer(arms[0])
    copy = lab.api.post(f"batches/{arms[0]}/copy/", {}, 201)["id"]
    lab.open(copy)
    assert labels(lab, copy) == ("tone", "plain") and claim_status(worker, copy) == 403


def test_a_copied_project_has_arms_of_its_own(lab, arms):
    lab.batch("response", follows=arms[1])
    project = lab.api.post(f"projects/{lab.project}/copy/", {"name": "Again"}, 201)["id"]
    plain, polite, follower = Batch.objects.filter(project=project).order_by("id")
    assert [(one.condition, one.arm) for one in (plain, polite, follower)] == [
        ("plain", plain.pk),
        ("polite", polite.pk),
        ("polite", polite.pk),
    ]


def test_a_condition_is_added_to_a_running_batch_in_one_step(lab):
    batch, worker = lab.batch(pictures=3, name="Lines", rate=7), lab.worker()
    follower = lab.batch("response", follows=batch)
    done = worker.work_through(batch)
    address = f"batches/{batch}/conditions/"
    body = {"condition": "no gaze", "etag": lab.api.get(address)["etag"]}
    assert "control" in str(lab.api.post(address, {"condition": "control"}, 400)) and labels(lab, batch) == ("", "")

    added = lab.api.post(address, body, 201)
    lab.api.post(address, body, 409)
    assert (added["name"], added["rate"], added["state"]) == ("Lines", 7, "draft")
    assert labels(lab, batch) == labels(lab, follower) == ("Lines", "control")
    assert labels(lab, Batch.objects.get(follows=added["id"]).pk) == ("Lines", "no gaze")
    lab.open(added["id"])
    assert claim_status(worker, added["id"]) == 403
    assert sorted(lab.worker().work_through(added["id"])) == sorted(done)

    assert "Add the condition to that one" in str(
        lab.api.post(f"batches/{follower}/conditions/", {"condition": "x"}, 400)
    )
    assert "already the condition" in str(lab.api.post(address, {"condition": "x", "experiment": "Other"}, 400))


def test_the_console_adds_a_condition_once_however_often_its_form_is_sent(lab):
    batch = lab.batch(pictures=1)
    form = Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/conditions/")
    typed = {"experiment": "tone", "own_condition": "plain", "condition": "polite"}
    assert "This is the new condition" in form.press("Add the condition", **typed).text
    form.press("Add the condition", **typed)
    assert list(Batch.objects.order_by("id").values_list("experiment", "condition")) == [
        ("tone", "plain"),
        ("tone", "polite"),
    ]


def test_invited_workers_are_assigned_in_balance_and_never_see_the_label(lab, arms):
    workers = lab.workers(6)
    reached = [batch_reached(worker.link) for worker in workers[:4]]
    # An address that names one condition does not choose it.
    reached += [batch_reached(f"{worker.link}batches/{arms[0]}/") for worker in workers[4:]]
    assert all(sorted(reached[start : start + 2]) == arms for start in (0, 2, 4))
    for worker, own in zip(workers, reached, strict=True):
        assert {batch_reached(f"{worker.link}batches/{batch}/") for batch in arms} == {own}
    worker = workers[0]
    worker.answer(reached[0])
    lab.batch(selection=REUSE)
    change(lab, reached[0], experiment="unseen-experiment", condition="unseen-condition")
    for page in ("", f"batches/{reached[0]}/", "record/"):
        assert "unseen-" not in Client().get(worker.link + page).text


def test_nobody_is_assigned_while_no_condition_has_work(lab, arms):
    worker = lab.worker()
    for batch in arms:
        lab.api.post(f"batches/{batch}/pause/")
    assert batch_reached(worker.link) is None
    assert "Try again later" in Client().get(f"{worker.link}batches/{arms[0]}/").text
    assert not Seat.objects.exists()
    lab.open(arms[1])
    assert batch_reached(f"{worker.link}batches/{arms[0]}/") == arms[1]


def test_a_newcomer_gets_a_turn_that_awaits_screening_and_else_a_page_that_keeps_checking(lab):
    lab.import_dialogue([("Is this yours?", "p/0.png", "1", "", "")])
    arms = [lab.batch("response", experiment="tone", condition=name, answers_per_item=1, max_turns=3) for name in "ab"]
    writers, newcomer = lab.workers(2), lab.worker()
    for writer, batch in zip(writers, arms, strict=True):
        writer.claim(batch)
    page = Client().get(newcomer.link)
    assert "keeps checking" in page.text and page["Refresh"] == "30"
    for writer, batch in zip(writers, arms, strict=True):
        writer.answer(batch)
    assert batch_reached(newcomer.link) in arms
    for batch in arms:
        lab.api.post(f"batches/{batch}/close/")
    assert "Refresh" not in Client().get(lab.worker().link)


def test_two_tabs_at_once_get_a_worker_into_one_arm(transactional_db, lab, arms):
    workers = lab.workers(4)
    statuses = at_once(lambda pair: claim_status(*pair), [(worker, batch) for worker in workers for batch in arms])
    assert Counter(statuses) == {200: 4, 403: 4}
    assert Counter(Lease.objects.values_list("worker", flat=True)) == {worker.id: 1 for worker in workers}


def test_invited_workers_who_come_at_once_are_balanced(transactional_db, lab, arms):
    links = [worker.link for worker in lab.workers(4)]
    reached = at_once(batch_reached, links * 2)
    assert reached[:4] == reached[4:] and Counter(reached[:4]) == dict.fromkeys(arms, 2)


def test_a_claim_and_a_joining_at_once_never_both_succeed(transactional_db, lab, arms):
    for _ in range(3):
        late, worker = lab.batch(selection=REUSE), lab.worker()
        worker.answer(arms[0])
        steps = [
            lambda: claim_status(worker, late),  # noqa: B023
            lambda: lab.api.request("PATCH", f"batches/{late}/", json={"experiment": "tone"}).status_code,  # noqa: B023
        ]
        assert at_once(lambda step: step(), steps) in ([200, 400], [403, 200])
