from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from crowd.models import ProjectBlock, Worker
from crowd.privacy.withdrawal import withdraw
from crowd.tasks import sweep
from crowd.workers.whitelists import add_to_whitelist, create_whitelist, remove_from_whitelist
from jobs.models import Job
from marketplaces.models import GroupMember
from marketplaces.prolific.participants import worker_for_participant
from projects.models import AuditEvent, Staff
from tests.marketplaces.prolific_server import API_TOKEN, new_id
from tests.marketplaces.support import save_token
from tests.support.console import Tab, signed_in


class Group:
    def __init__(self, lab, prolific):
        self.lab, self.whitelist, group_id = lab, create_whitelist(Staff.objects.get(), "Good"), new_id()
        self.members = prolific.groups[group_id] = set()
        body = {"project": lab.project, "whitelist": self.whitelist.pk, "group_id": group_id}
        made = lab.api.post("participant-groups/", body, 201)
        lab.wait(made)
        self.path = f"participant-groups/{made['id']}/"

    def list(self, *participants):
        workers = [worker_for_participant(one) for one in participants]
        add_to_whitelist(None, self.whitelist, workers)
        return workers

    def sync(self, state="done"):
        return self.lab.wait(self.lab.api.post(f"{self.path}sync/", expect=202), state)["result"]


@pytest.fixture
def group(lab, prolific):
    save_token(lab)
    return Group(lab, prolific)


def database():
    dump = StringIO()
    call_command("dumpdata", stdout=dump)
    return dump.getvalue()


def test_a_sync_adds_and_removes_but_leaves_others_alone(lab, group, prolific, monkeypatch):
    monkeypatch.setattr("marketplaces.prolific.client.PEOPLE_PER_REQUEST", 2)
    stays, dropped, blocked, added_on_prolific = (new_id() for _ in range(4))
    group.members.add(added_on_prolific)
    workers = group.list(stays, dropped, blocked)
    add_to_whitelist(Staff.objects.get(), group.whitelist, [lab.worker().id])
    assert group.sync() == {"added": 3, "removed": 0, "without_a_prolific_id": 1}
    assert prolific.calls["add"] == 2

    remove_from_whitelist(None, group.whitelist, [workers[1]])
    Worker.objects.filter(pk=workers[2]).update(state="blocked")
    assert lab.api.get(group.path)["due"] == {"add": 0, "remove": 2}
    group.sync()
    assert group.members == {stays, added_on_prolific}
    lab.api.call("DELETE", group.path, expect=204)
    assert group.members == {stays, added_on_prolific}


def test_the_next_sync_mends_what_a_lost_reply_left(lab, group, prolific):
    person = new_id()
    workers = group.list(person)
    prolific.faults["add"] = ["cut"] * 3
    group.sync("failed")
    remove_from_whitelist(None, group.whitelist, workers)
    prolific.faults["remove"] = ["crash"] * 3
    group.sync("failed")
    assert group.members == set()
    group.list(person)
    group.sync()
    assert group.members == {person}


def test_erasing_a_worker_leaves_no_prolific_id_here_or_in_the_group(lab, study, group):
    visitor = study.complete()
    study.run("approve")
    study.run("bonuses")
    group.list(visitor.participant)
    group.sync()
    assert withdraw(None, visitor.id).erased_at
    lab.wait(lab.api.get(group.path))
    assert group.members == set()
    assert not any(secret in database() for secret in (visitor.participant, visitor.query["SESSION_ID"]))


@pytest.fixture
def stranded(lab, group, prolific):
    """The id of an erased worker whom the sync failed to take out of the group."""
    person = new_id()
    (worker,) = group.list(person)
    group.sync()
    prolific.faults["remove"] = ["crash"] * 3
    withdraw(None, worker)
    lab.wait(lab.api.get(group.path), "failed")
    return person


def test_a_failed_removal_of_an_erased_worker_is_tried_again_later(lab, group, stranded):
    failed = lab.api.get(group.path)["job"]
    sweep()
    assert lab.api.get(group.path)["job"] == failed
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=7))
    sweep()
    sweep()
    assert Job.objects.filter(pk__gt=failed).count() == 1
    lab.wait(lab.api.get(group.path))
    assert group.members == set() and stranded not in database()


@pytest.mark.parametrize("cause", ["no token", "a week"])
def test_an_erased_id_that_cannot_be_removed_is_forgotten(lab, group, stranded, cause):
    if cause == "no token":
        lab.api.call("DELETE", f"projects/{lab.project}/prolific/", expect=204)
    else:
        GroupMember.objects.update(erased_at=timezone.now() - timedelta(days=8))
    sweep()
    assert stranded not in database() and AuditEvent.objects.get(action="prolific.left_in_group").detail["count"] == 1


def test_the_token_is_neither_returned_nor_stored_as_it_is(lab, study, settings):
    path = f"projects/{lab.project}/prolific/"
    assert save_token(lab).keys() == lab.api.get(path).keys() == {"currency", "saved_at", "etag"}
    assert API_TOKEN not in database()
    assert "never converted" in save_token(lab, currency="GBP", expect=400)["currency"][0]
    assert "two words" not in str(save_token(lab, "two words and\na line", expect=400))

    settings.SECRET_KEY = "another key"
    assert "secret key has changed" in study.run("check", "failed")
    lab.api.call("DELETE", path, expect=204)
    assert lab.api.post(f"entrances/{study.id}/check/", expect=409)["reason"] == "no_token"


def test_a_group_follows_only_a_whitelist_that_its_admin_sees(lab, group, staff_api):
    theirs = staff_api("outsider", "admin").post("whitelists/", {"name": "Of another lab"}, 201)["id"]
    body = {"project": lab.project, "whitelist": theirs, "group_id": new_id()}
    assert "No whitelist has" in lab.api.post("participant-groups/", body, 400)["whitelist"][0]
    page = Tab(signed_in(), f"/console/projects/{lab.project}/entrances/prolific/")
    assert "Of another lab" not in page.text
    assert "valid choice" in page.press("Link and sync", whitelist=theirs, group_id=new_id()).text


def test_someone_whom_the_project_has_blocked_is_left_out_of_its_group_and_approvals(lab, group, study):
    visitor = study.complete()
    group.list(visitor.participant)
    ProjectBlock.objects.create(project_id=lab.project, worker_id=visitor.id)
    assert group.sync()["added"] == 0 and study.run("approve")["approvals_sent"] == 0
