"""Drafting, checking, publishing and pausing a study, against the stand-in."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from crowd.batches.slots import release_all_instalments
from crowd.models import Batch, Seat
from jobs.models import Job
from jobs.runner import run_job
from marketplaces.models import Entrance, Publication, Visit
from marketplaces.prolific.client import ProlificClient
from marketplaces.prolific.pausing import follow_work, retry_following
from projects.models import Project
from testkit.entrances import Visitor, new_browser
from tests.marketplaces.prolific_server import new_id
from tests.marketplaces.support import ProlificStudy, save_token
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

TEXTS = {"name": "Describe photographs", "description": "Look <closely>.\nThen write."}


@pytest.fixture
def batch(lab):
    """It wants twenty answers."""
    save_token(lab)
    return lab.batch(pictures=4, answers_per_item=5, rate=10)


@pytest.fixture
def draft(study):
    """A draft of three places at $1, which costs $4 with the stand-in's fee."""
    study.on_prolific["status"] = "UNPUBLISHED"
    return study


def check(study):
    return study.lab.api.get(f"entrances/{study.id}/study/")


def publish(study, etag=None, expect=200):
    return study.lab.api.post(f"entrances/{study.id}/publish/", {"etag": etag or check(study)["etag"]}, expect)


def settle(study, expect=200):
    return study.lab.api.post(f"entrances/{study.id}/settle-publication/", expect=expect)


def change_batch(study, change):
    """Change the batch's state, run the jobs that follow, and return the study's status."""
    started = study.lab.api.post(f"batches/{study.batch}/{change}/")
    if change == "open":
        study.lab.wait(started)
    return run_following(study)


def run_following(study):
    for job in Job.objects.filter(type="prolific_follow", state="queued").order_by("id"):
        run_job(job.pk)
    return study.on_prolific["status"]


def after_sweep(study):
    follow_work(), follow_work()
    return run_following(study)


def test_the_reward_comes_from_the_pilots_median_time(lab, batch):
    route = f"batches/{batch}/prolific-study/?answers_per_visit=6"
    assert "Run a pilot" in lab.api.get(route, expect=400)["minutes"][0]
    for seconds in (20, 50, 900):
        worker = lab.worker()
        worker.answer(batch)
        Seat.objects.filter(worker=worker.id).update(seconds=seconds)
    plan = lab.api.get(route)
    # Six answers of 50 seconds and two minutes of reading, at $12 an hour. Each item needs five people.
    assert (plan["minutes"], plan["reward"], plan["places"]) == (7, 140, 5)
    Project.objects.update(wage_floor=1500)
    assert lab.api.get(route)["reward"] == 175
    assert "at least $0.94" in lab.api.get(f"{route}&reward=93", expect=400)["reward"][0]
    assert "pilot" in lab.api.get(f"{route}&pilot={lab.batch('response')}", expect=400)


def test_a_pilots_visits_are_timed_from_arrival_to_code(lab, study):
    study.complete()
    Seat.objects.update(seconds=60)
    Visit.objects.update(started_at=F("ended_at") - timedelta(minutes=9))
    assert lab.api.get(f"batches/{study.batch}/prolific-study/?answers_per_visit=4")["minutes"] == 10


def test_from_the_batchs_page_to_a_participants_code(lab, batch, prolific):
    admin = signed_in()
    address = Tab(admin, f"/console/projects/{lab.project}/batches/{batch}/").html.xpath("//a[.='Recruit on Prolific']")
    asking = Tab(admin, address[0].get("href")).press("Work out", **TEXTS, answers_per_visit=2, minutes=3)
    assert "Reward $0.60 An hour $12.00 Places 10" in asking.text and not prolific.studies
    assert "Then write." in asking.press("Cancel").text
    page = asking.confirm()
    assert "already has: now 1" in asking.confirm().text
    (made,) = prolific.studies.values()
    assert made["description"] == "<p>Look &lt;closely&gt;.</p><p>Then write.</p>"
    assert [code["actions"] for code in made["completion_codes"]] == [[{"action": "MANUALLY_REVIEW"}]] * 3
    assert "$8.00 Price" in page.text and "match this entrance" in page.text

    asking = page.press("Publish")
    assert "Publish for $8.00?" in asking.text and not prolific.actions
    assert "for $8.00" in asking.confirm().text and made["status"] == "ACTIVE"
    assert "already been published" in asking.confirm().text and "already been published" in page.press("Publish").text
    assert prolific.actions == ["PUBLISH"]

    browser = new_browser()
    arrival = browser.get(urlsplit(made["external_study_url"]).path, prolific.start_submission(made["id"]))
    assert Visitor(lab, browser, arrival).work().finish()["Location"].endswith(made["completion_codes"][0]["code"])


@pytest.mark.parametrize(("fault", "says"), [(400, "nothing was spent."), ("cut", "delete it there.")])
def test_a_draft_that_fails_is_not_sent_again_and_makes_no_entrance(lab, batch, prolific, fault, says):
    prolific.faults["create"] = [fault]
    refusal = lab.api.post(f"batches/{batch}/prolific-study/", {**TEXTS, "answers_per_visit": 2, "minutes": 3}, 409)
    assert refusal["detail"].endswith(says) and prolific.calls["create"] == 1 and not Entrance.objects.exists()


def test_a_draft_that_is_sent_twice_at_once_leaves_one(lab, batch, prolific, transactional_db):
    route, choices = f"batches/{batch}/prolific-study/", {"answers_per_visit": 2, "minutes": 3}
    body = {**TEXTS, **choices, "etag": lab.api.get(f"{route}?answers_per_visit=2&minutes=3")["etag"]}
    statuses = at_once(lambda _: lab.api.request("POST", route, json=body).status_code, range(3))
    assert sorted(statuses) == [201, 409, 409] and list(prolific.studies) == [Entrance.objects.get().study_id]


def test_a_whitelists_group_limits_the_draft(lab, prolific):
    save_token(lab)
    whitelist, group = lab.whitelist(), new_id()
    batch = lab.batch(pictures=1, whitelist=whitelist)
    lab.api.post("participant-groups/", {"project": lab.project, "whitelist": whitelist, "group_id": group})
    made = lab.api.post(f"batches/{batch}/prolific-study/", {**TEXTS, "answers_per_visit": 1, "minutes": 3}, 201)
    assert prolific.studies[made["study_id"]]["filters"][0]["selected_values"] == [group]


def test_a_study_made_by_hand_is_checked_and_not_published_while_it_differs(draft, prolific):
    assert check(draft)["problems"] == [] and "Up to $1.50 will be owed" in check(draft)["warnings"][0]
    right = dict(draft.on_prolific)
    automatic = [*right["completion_codes"], {"code": "FREE", "actions": [{"action": "AUTOMATICALLY_APPROVE"}]}]
    for wrong, says in (
        ({"reward": 150}, "reward is $1.50, and the entrance's is $1.00"),
        ({"estimated_completion_time": 8}, "at least $1.07"),
        ({"external_study_url": "http://[elsewhere"}, "not this entrance's"),
        ({"external_study_url": draft.url.partition("&SESSION")[0]}, "does not pass on SESSION_ID"),
        ({"completion_codes": right["completion_codes"][1:]}, "no completion code DONE1"),
        ({"completion_codes": automatic}, "FREE approves by itself"),
    ):
        draft.on_prolific.update(right | wrong)
        (problem,) = check(draft)["problems"]
        assert says in problem and says in publish(draft, expect=409)["detail"]
    draft.on_prolific.update(right)
    prolific.currency = "GBP"
    assert "pays in GBP" in publish(draft, expect=409)["detail"]
    prolific.currency = "USD"
    change_batch(draft, "pause")
    assert "batch is not open" in publish(draft, expect=409)["detail"] and not prolific.actions


def test_only_the_price_that_was_confirmed_is_published(lab, draft, prolific):
    shown = check(draft)
    assert shown["price"] == 400 and "etag" in lab.api.post(f"entrances/{draft.id}/publish/", {}, 400)
    prolific.fee = 0.5
    assert "now $4.50" in publish(draft, shown["etag"], 409)["detail"]
    prolific.fee, draft.on_prolific["total_available_places"] = 1 / 3, 30
    assert "Places: now 30" in publish(draft, shown["etag"], 409)["detail"]
    prolific.faults["price"] = [lambda: (200, {"total_cost": 40.0})]
    assert "cannot be that of 30 places" in publish(draft, shown["etag"], 409)["detail"] and not prolific.actions
    draft.on_prolific["total_cost"] = 4800
    assert publish(draft)["price"] == 4800


def test_a_second_study_of_a_batch_warns_of_the_first(lab, draft, prolific):
    second = ProlificStudy(lab, prolific, draft.batch)
    second.on_prolific["status"] = "UNPUBLISHED"
    publish(draft)
    assert "already been sent out" in check(second)["warnings"][0]


def test_a_study_that_is_edited_on_prolific_as_it_is_published_is_paused(draft, prolific):
    prolific.faults["transition"] = [lambda: draft.on_prolific.update(total_available_places=300)]
    assert "has been paused" in publish(draft)["problem"] and draft.on_prolific["status"] == "PAUSED"


def test_admins_who_confirm_at_once_send_one_request(lab, draft, prolific, staff_api, transactional_db):
    second = staff_api("second", "admin")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "second", "role": "admin"})
    route, body = f"entrances/{draft.id}/publish/", {"etag": check(draft)["etag"]}
    statuses = at_once(lambda api: api.request("POST", route, json=body).status_code, [lab.api, second] * 2)
    assert sorted(statuses) == [200, 409, 409, 409] and prolific.actions == ["PUBLISH"]


@pytest.mark.parametrize("fault", ["hang", "cut", "crash"])
def test_a_request_without_a_clear_answer_is_never_sent_again(draft, prolific, settings, fault):
    etag = check(draft)["etag"]
    settings.PROLIFIC_TIMEOUT_SECONDS = 2 if fault == "hang" else 20
    # Prolific cannot be read just after the call either.
    prolific.faults["transition"], prolific.faults["study"] = [fault], [None, 503]
    assert publish(draft, etag)["state"] == "unknown"
    settings.PROLIFIC_TIMEOUT_SECONDS = 20
    publish(draft, etag, 409), publish(draft, expect=409)
    assert settle(draft)["state"] == "published" and prolific.actions == ["PUBLISH"]


def test_a_request_that_was_lost_needs_a_wait_prolifics_word_and_a_new_confirmation(lab, draft, prolific):
    prolific.faults["transition"], etag = [502], check(draft)["etag"]
    assert publish(draft, etag)["state"] == "unknown"
    assert "already been sent" in publish(draft, expect=409)["detail"] and settle(draft, 409)["reason"] == "too_soon"
    assert "study_id" in draft.change(400, study_id=new_id())
    Publication.objects.update(sent_at=F("sent_at") - timedelta(minutes=6))
    page = Tab(signed_in(), f"/console/projects/{lab.project}/entrances/{draft.id}/study/")
    assert "did not publish it" in page.press("Ask Prolific").text
    assert publish(draft, etag, 409)["reason"] == "changed" and prolific.calls["transition"] == 1
    assert publish(draft)["state"] == "published"


def test_a_refusal_uses_up_its_confirmation(draft, prolific):
    prolific.faults["transition"], etag = [lambda: (400, {"error": "Insufficient funds"})], check(draft)["etag"]
    assert "Insufficient funds" in publish(draft, etag, 409)["detail"]
    assert publish(draft, etag, 409)["reason"] == "changed" and publish(draft)["state"] == "published"


def test_a_server_that_dies_during_the_call_has_recorded_it(draft, prolific, monkeypatch, transactional_db):
    def die(self, study_id):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(ProlificClient, "publish", die)
        publish(draft)
    assert check(draft)["publication"]["state"] == "unknown" and publish(draft, expect=409) and not prolific.actions


def test_the_study_is_paused_and_resumed_with_its_batch(study, prolific):
    assert [change_batch(study, change) for change in ("pause", "open")] == ["PAUSED", "ACTIVE"]
    assert [change_batch(study, change) for change in ("pause", "close", "open")] == ["PAUSED"] * 3
    # It was not paused with the batch this time, so it is not resumed with it.
    assert [change_batch(study, change) for change in ("pause", "open")] == ["PAUSED"] * 2
    study.on_prolific["status"] = "ACTIVE"
    assert change_batch(study, "archive") == "PAUSED" and prolific.actions == ["PAUSE", "START", "PAUSE", "PAUSE"]


def test_the_study_is_paused_while_its_entrance_is_closed(study, prolific):
    assert after_sweep(study) == "ACTIVE" and not Job.objects.filter(type="prolific_follow").exists()
    study.change(is_open=False)
    assert after_sweep(study) == "PAUSED"
    study.change(is_open=True)
    assert after_sweep(study) == "ACTIVE"
    Entrance.objects.update(closes_at=timezone.now())
    assert after_sweep(study) == after_sweep(study) == "PAUSED" and prolific.actions == ["PAUSE", "START", "PAUSE"]
    assert Job.objects.filter(type="prolific_follow").count() == 3


def test_the_study_is_paused_between_instalments_and_for_good_when_the_work_is_done(lab, prolific):
    study = ProlificStudy(lab, prolific, lab.batch(pictures=4, answers_per_item=1, instalment_items=2))
    study.complete()
    assert after_sweep(study) == "PAUSED"
    Batch.objects.update(next_instalment_at=timezone.now())
    release_all_instalments()
    assert after_sweep(study) == "ACTIVE"
    study.complete()
    assert after_sweep(study) == "PAUSED" and not Entrance.objects.get().paused_with_batch
    # An admin who resumes it on Prolific is not overruled.
    study.on_prolific["status"] = "ACTIVE"
    assert after_sweep(study) == "ACTIVE"


def test_a_pause_that_fails_is_shown_and_tried_again(lab, study, prolific):
    prolific.faults["transition"] = [503]
    assert change_batch(study, "pause") == "ACTIVE"
    assert "may still be recruiting" in signed_in().get(f"/console/projects/{lab.project}/batches/{study.batch}/").text
    retry_following()
    assert run_following(study) == "ACTIVE"
    earlier = {name: F(name) - timedelta(minutes=2) for name in ("created_at", "finished_at")}
    Job.objects.filter(type="prolific_follow").update(**earlier)
    retry_following()
    assert run_following(study) == "PAUSED"


def test_a_batch_that_is_paused_while_its_study_is_being_published_pauses_it(draft, prolific, transactional_db):
    def pause():
        change_batch(draft, "pause")
        connection.close()

    prolific.faults["transition"] = [pause]
    assert publish(draft)["state"] == "published" and run_following(draft) == "PAUSED"


def test_prolifics_preview_leads_to_ours(lab, draft, staff_api):
    mock = {"PROLIFIC_PID": new_id(), "STUDY_ID": draft.study_id, "SESSION_ID": "0abcdefghij"}
    preview = f"/console/projects/{lab.project}/batches/{draft.batch}/preview/"
    assert draft.open(mock, signed_in())["Location"] == preview
    staff_api("outsider", "admin")
    for browser in (new_browser(), signed_in("outsider")):
        refusal = draft.open(mock, browser)
        assert refusal.status_code == 403 and f'href="{preview}"' in refusal.text
    assert not Visit.objects.exists()
