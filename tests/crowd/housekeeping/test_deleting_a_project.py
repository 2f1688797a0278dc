from datetime import timedelta

import psutil
import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from crowd import housekeeping
from crowd.models import Answer, LedgerEntry, Worker
from crowd.tasks import sweep
from crowd.workers.invitations import worker_with_token
from crowd.workers.own_record import amounts_owed
from deixis.management.commands.doctor import check_answers, check_files
from deixis.storage.inventory import stored_names
from jobs import deletion
from jobs.context import JobContext
from jobs.models import UNFINISHED, Job
from jobs.runner import claim_job, run_job
from marketplaces.models import ProlificParticipant
from projects.models import AuditEvent, Project, Staff
from testkit.entrances import EntranceClient, LinkEntrance
from testkit.full_project import fill_project
from testkit.generated_vfd import write_vfd_files
from testkit.lab import Lab, fresh_answer
from testkit.polling import eventually
from tests.support import pay
from tests.support.access import add_member, listed
from tests.support.console import Tab, signed_in
from tests.support.leases import let_leases_run_out
from tests.support.races import at_once


def delete(lab, expect=202, query=""):
    return lab.api.call("DELETE", f"projects/{lab.project}/{query}", expect=expect)


def refusal(lab):
    refused = delete(lab, 409)
    assert refused["reason"] == "in_use"
    return refused["detail"]


def mark_paid(lab, payout):
    lab.api.post(f"payouts/{payout}/paid/")


def rows_of_projects():
    """Return the ids of all rows that belong to any project, by model."""
    models = [model for model in apps.get_models(include_auto_created=True) if deletion.belongs_to_a_project(model)]
    rows = {model: model._base_manager.all() for model in models} | {Project: Project.objects.all()}
    rows |= {model: model.objects.exclude(project=None) for model in (AuditEvent, Job)}
    return {model._meta.label: set(found.values_list("pk", flat=True)) for model, found in rows.items()}


def test_nothing_of_a_full_project_remains_and_all_else_is_whole(lab, monkeypatch):
    monkeypatch.setattr(deletion, "ROWS_AT_ONCE", 20)
    other = lab.another_project()
    other_batch, worker = other.batch(pictures=2, rate=5), lab.worker()
    worker.answer(other_batch)
    others_files = set(stored_names())
    ids = fill_project(lab, "Text")
    lab.api.call("DELETE", f"projects/{lab.project}/", expect=409)
    for job in Job.objects.filter(state__in=UNFINISHED).values_list("pk", flat=True):
        lab.api.request("POST", f"jobs/{job}/cancel/")
    mark_paid(lab, ids["payouts"])
    visits = [visit["id"] for visit in lab.api.get(f"entrances/{ids['entrances']}/visits/")["results"]]
    lab.api.post(f"entrances/{ids['entrances']}/rewards/", {"visits": visits, "paid": True})
    lab.api.post(f"answers/{ids['answers']}/correction/", {"answer": {"text": "Is that yours?"}})
    picture = lab.api.get(f"projects/{lab.project}/pictures/?path=p/5.png")["results"][0]["id"]
    lab.wait(lab.api.post(f"pictures/{picture}/erase/", {"confirm": True}))
    add_member(lab, "made for it", "researcher")
    let_leases_run_out()
    sweep()
    earned = sum(LedgerEntry.objects.filter(project=lab.project).values_list("amount", flat=True))

    preview = lab.api.get(f"projects/{lab.project}/deletion/")
    assert (preview["obstacles"], preview["facts"]["Releases"]) == ([], 1)
    started = delete(lab, query=f"?etag={preview['etag']}")
    lab.api.get(f"projects/{lab.project}/", 404)
    assert lab.api.post(f"jobs/{started['job']}/cancel/", expect=409)["reason"] == "not_cancellable"
    job = lab.wait(started)

    assert (job["project"], job["result"]["earned"], job["result"]["paid"]) == (lab.project, earned, earned)
    assert AuditEvent.objects.get(action="project.delete").detail["paid"] == earned > 0
    connection.check_constraints()
    assert set(stored_names()) == others_files
    assert [result.level for result in (*check_answers(), *check_files(deep=True))] == ["ok", "ok"]
    assert Staff.objects.get(name="made for it").home is None
    assert {worker.id, ids["workers"]} <= set(listed(lab.api, "workers/"))
    assert listed(lab.api, "whitelists/") == [ids["whitelists"]]
    worker.answer(other_batch)
    assert pay.balance(other, worker) == {"earned": 10, "payable": 10}

    mark_paid(other, pay.pay_out(other)["id"])
    other.wait(delete(other))
    assert not any(rows_of_projects().values())
    assert list(stored_names()) == [] and not apps.get_model("releases.PictureSketch").objects.exists()


def test_money_stands_in_the_way_until_it_is_paid(lab):
    batch, worker = lab.batch(pictures=3, rate=25, hold_for_review=True), lab.worker()
    answer = worker.answer(batch)
    assert "$0.25 is held" in refusal(lab)
    pay.decide(lab, [answer], "accept")
    assert "owed $0.25" in refusal(lab)
    payout = pay.pay_out(lab)["id"]
    assert f"$0.25 is in payouts that are not settled (number {payout})" in refusal(lab)
    mark_paid(lab, payout)
    assert lab.api.get(f"batches/{batch}/")["state"] == "open"
    lab.wait(delete(lab))


def test_a_marketplace_visit_stands_in_the_way_until_it_is_settled(lab):
    entrance = LinkEntrance(lab, lab.batch(pictures=3), reward=80)
    visitor = entrance.enter(entrance.links[0])
    assert "under way (1), with rewards of $0.80" in refusal(lab)
    visitor.work()
    assert "$0.80 awaits a marketplace" in refusal(lab)
    entrance.settle(paid=True)
    lab.wait(delete(lab))


def test_workers_who_came_to_it_alone_lose_their_identity(lab):
    other = lab.another_project()
    here, there = (EntranceClient(one, one.batch(pictures=5), "public") for one in (lab, other))
    alone, shared, on_a_list, barred = (here.enter() for _ in range(4))
    there.enter(client=shared.browser)
    lab.whitelist(on_a_list)
    invited = lab.worker()
    Worker.objects.filter(pk=barred.id).update(state="blocked")
    ProlificParticipant.objects.create(worker_id=alone.id, participant_id="a" * 24)
    lab.api.call("PATCH", f"workers/{alone.id}/", {"name": "Ann Rivers"}, 200)
    facts = lab.api.get(f"projects/{lab.project}/deletion/")["facts"]
    assert facts["Workers whom nothing else knows, and whose identity is erased"] == 1

    lab.wait(delete(lab))
    erased = Worker.objects.exclude(erased_at=None).values_list("name", "former_names", "state")
    assert list(erased) == [(f"Withdrawn worker {alone.id}", [], "withdrawn")]
    assert worker_with_token(alone.token) is None and not ProlificParticipant.objects.exists()
    assert sorted(listed(lab.api, "workers/")) == [shared.id, on_a_list.id, invited.id]


def test_two_deletions_at_once_erase_the_worker_whom_both_knew(lab):
    other = lab.another_project()
    here, there = (EntranceClient(one, one.batch(pictures=1), "public") for one in (lab, other))
    there.enter(client=here.enter().browser)
    first, second = delete(lab), delete(other)
    housekeeping._check_again(JobContext(claim_job(first["job"])))
    lab.wait(second)
    assert Worker.objects.get().erased_at


def test_no_submit_is_taken_once_the_deletion_is_asked_for(lab, stranger):
    batch, worker = lab.batch(pictures=2, rate=10), lab.worker()
    claimed = worker.claim(batch)
    assert "in hand" in refusal(lab)
    let_leases_run_out()
    started = delete(lab)
    worker.submit(claimed["lease"], fresh_answer(claimed["item"]), 404)
    assert not LedgerEntry.objects.exists()
    stranger.api.get(f"jobs/{started['job']}/", 404)
    lab.wait(started)


def test_pay_that_arrives_after_the_request_keeps_the_project(lab, project):
    worker = lab.worker()
    started = delete(lab)
    LedgerEntry.objects.create(project=project, worker_id=worker.id, kind="bonus", amount=70, currency="USD")
    assert "owed $0.70" in lab.wait(started, "failed")["error"]
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=1))
    housekeeping.retry_deletions()
    assert lab.api.get(f"jobs/{started['job']}/")["state"] == "failed"
    assert lab.api.get(f"projects/{lab.project}/")["archived_at"]
    assert pay.balance(lab, worker)["payable"] == 70


def test_a_race_with_submits_loses_no_pay(transactional_db, lab):
    batch, workers = lab.batch(pictures=4, rate=10), lab.workers(3)

    def act(worker):
        if worker is None:
            reply = lab.api.request("DELETE", f"projects/{lab.project}/")
            return reply.status_code == 202 and run_job(reply.json()["job"])
        claimed = worker.api.request("POST", f"batches/{batch}/claim/").json()
        body = claimed.get("lease") and {"answer": fresh_answer(claimed["item"])}
        return bool(body) and worker.api.request("POST", f"leases/{claimed['lease']}/submit/", json=body).ok

    acknowledged = sum(at_once(act, [None, *workers])[1:])
    assert LedgerEntry.objects.count() == Answer.objects.count() == acknowledged
    assert lab.api.request("GET", f"projects/{lab.project}/").status_code == (200 if acknowledged else 404)


def test_a_half_deleted_project_seems_to_owe_nothing_and_does_not_fail_the_doctor(lab, monkeypatch):
    worker = lab.worker()
    worker.answer(lab.batch(pictures=1, rate=10))
    mark_paid(lab, pay.pay_out(lab)["id"])
    delete_chunk, seen = deletion.delete_chunk, set()

    def delete_and_look(model, ids):
        files = delete_chunk(model, ids)
        seen.update(amounts_owed(worker.id), (result.level for result in check_answers()))
        return files

    monkeypatch.setattr(deletion, "delete_chunk", delete_and_look)
    lab.wait(delete(lab))
    assert seen == {"ok", "warning"}


def test_files_are_freed_by_the_next_attempt_if_the_storage_fails(lab, monkeypatch):
    lab.import_pictures(2)
    started = delete(lab)
    with monkeypatch.context() as broken:
        broken.setattr("deixis.storage.disk.DiskStorage.delete", lambda *arguments: 1 / 0)
        lab.wait(started, "failed")
    assert len(list(stored_names())) == 2
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=1))
    housekeeping.retry_deletions()
    lab.wait(started)
    assert list(stored_names()) == []


def test_a_member_of_a_deleted_project_is_not_taken_for_a_new_account(lab, stranger):
    worker = lab.worker()
    lab.wait(delete(lab))
    add_member(stranger, "owner")
    assert worker.id not in listed(stranger.api, "workers/")


def test_the_console_wants_the_name_typed_and_refuses_a_stale_page(lab, project):
    settings_page = Tab(signed_in(), f"/console/projects/{lab.project}/pay/settings/")
    page = Tab(settings_page.client, settings_page.html.xpath("//a[.='Delete']/@href")[0])
    assert "not the project’s name" in page.press("Delete", name="Another").text
    lab.import_pictures(1)
    page = page.press("Delete", name=project.name)
    assert "Items: now 1" in page.text
    assert f"Delete project {lab.project}" in page.press("Delete", name=project.name).text
    run_job(Job.objects.latest("id").pk)
    assert "records and files are gone" in Tab(page.client, "/console/").text


@pytest.mark.any_deployment
def test_a_killed_deletion_goes_on(own_server, tmp_path):
    own_server.environment["DEIXIS_JOB_TIMEOUT"] = "4"
    lab = Lab(own_server.start().admin, language="ja")
    lab.import_pictures(3)
    lab.import_file("vfd", write_vfd_files(tmp_path, 0.05)[1].read_bytes())
    workers = own_server.children("worker@")
    started = delete(lab)
    eventually(lambda: lab.api.get(f"jobs/{started['job']}/")["message"])
    for process in workers:
        process.kill()
    psutil.wait_procs(workers, 5)
    assert lab.wait(started)["attempt"] == 2
    assert not list((own_server.folder / "data").glob("media/**/*.jpg"))
    assert own_server.run("doctor").returncode == 0
