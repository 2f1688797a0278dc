"""Which workers an admin sees and acts on, and which batches admit them."""

import pytest
from django.core.management import CommandError

from crowd.models import Worker
from crowd.workers.invitations import enter_batch
from jobs.runner import run_job
from testkit.lab import Lab
from tests.support.access import add_member, invited_by, is_admitted, listed, operator, remove_member
from tests.support.console import Tab, signed_in
from tests.support.races import at_once

YES = {"confirm": True}


@pytest.fixture
def shared(lab, stranger):
    """A worker of the lab's who has also answered in the stranger's project, and a batch of each."""
    worker, ours, theirs = lab.worker("Hanako"), lab.batch(pictures=3), stranger.batch(pictures=3, rate=25)
    enter_batch(worker.id, theirs)
    worker.answer(ours)
    worker.answer(theirs)
    return worker, ours, theirs


def test_a_strangers_worker_does_not_exist(lab, stranger, staff_api):
    worker, gone = lab.worker("Hanako"), lab.worker("Taro")
    worker.answer(lab.batch(pictures=1, rate=25))
    lab.api.post(f"workers/{gone.id}/withdrawal/", YES)
    before = list(Worker.objects.order_by("id").values())
    for name, api in (("stranger", stranger.api), ("nobody", staff_api("nobody", "admin"))):
        assert listed(api, "workers/") == listed(api, "workers/withdrawn/") == []
        for act in ("link/", "block/", "block/preview/", "unblock/", "withdrawal/"):
            api.post(f"workers/{worker.id}/{act}", YES if act == "withdrawal/" else None, 404)
        api.call("DELETE", f"workers/{worker.id}/link/", expect=404)
        for page in ("", "withdrawal/"):
            api.get(f"workers/{worker.id}/{page}", 404)
        browser = signed_in(name)
        for act in ("link/", "link/revoke/", "block/", "unblock/", "withdraw/"):
            assert browser.post(f"/console/workers/{worker.id}/{act}", YES).status_code == 404
        assert "Hanako" not in browser.get("/console/workers/?name=Hana").text
        assert "Withdrawn worker" not in browser.get("/console/workers/withdrawn/").text
    assert list(Worker.objects.order_by("id").values()) == before


def test_ones_own_project_is_no_window_on_a_strangers_worker(lab, stranger):
    worker, browser = lab.worker("Hanako"), signed_in("stranger")
    api, pages = f"projects/{stranger.project}/", f"/console/projects/{stranger.project}/"
    stranger.api.get(f"{api}workers/{worker.id}/dashboard/", 404)
    assert "No worker has" in str(
        stranger.api.post(f"{api}bonuses/", {"workers": [worker.id], "amount": 1, "key": "a"}, 400)
    )
    assert browser.get(f"{pages}workers/{worker.id}/").status_code == 404
    assert browser.post(f"{pages}workers/{worker.id}/pause/").status_code == 404
    assert "Send each worker" in Tab(browser, "/console/workers/").press("Make their links", names="Hanako").text


def test_a_batch_admits_the_workers_of_its_own_projects_admins(lab, stranger, colleague):
    earlier = lab.worker()
    batch, of_a_later_project = lab.batch(pictures=1), lab.another_project().batch(pictures=1)
    theirs, colleagues = stranger.worker(), invited_by(colleague)
    assert [is_admitted(worker, batch) for worker in (earlier, colleagues, theirs)] == [True, True, False]
    assert [is_admitted(worker, of_a_later_project) for worker in (earlier, colleagues)] == [True, False]
    assert theirs.claim(batch, 403)["reason"] == "not_admitted"
    assert listed(colleague, "workers/") == [earlier.id, colleagues.id]


def test_an_admin_of_no_project_brings_their_workers_to_their_first(lab, staff_api):
    batch, worker = lab.batch(pictures=1), invited_by(staff_api("newcomer", "admin"))
    assert not is_admitted(worker, batch)
    add_member(lab, "newcomer")
    assert is_admitted(worker, batch)


def test_adding_an_admin_to_ones_project_brings_their_workers_only_if_they_choose(lab, stranger):
    earlier, batch = lab.worker(), stranger.batch(pictures=1)
    add_member(stranger, "owner")
    later = lab.worker()
    assert listed(stranger.api, "workers/") == [] and not is_admitted(earlier, batch) and not is_admitted(later, batch)
    assert lab.api.post(f"workers/{later.id}/block/", {"everywhere": False})["blocked_in"] == [lab.project]
    assert "Share my workers" not in Tab(signed_in(), "/console/workers/").press("Share my workers").text
    assert listed(stranger.api, "workers/") == [earlier.id, later.id] and is_admitted(earlier, batch)


def test_workers_stay_with_a_project_that_their_inviter_leaves(lab, colleague):
    before = invited_by(colleague, "Before")
    remove_member(lab, "colleague")
    after, batch = invited_by(colleague, "After"), lab.batch(pictures=1)
    assert (is_admitted(before, batch), is_admitted(after, batch)) == (True, False)
    colleague.post(f"workers/{before.id}/link/", expect=404)
    elsewhere = Lab(colleague, run_job).batch(pictures=1)
    assert (is_admitted(before, elsewhere), is_admitted(after, elsewhere)) == (False, True)
    assert lab.api.post(f"workers/{before.id}/link/")["token"] and listed(lab.api, "workers/") == [before.id]

    add_member(lab, "colleague")
    colleague.post(f"projects/{lab.project}/share-workers/", expect=204)
    assert is_admitted(after, batch)


def test_an_act_on_every_project_needs_membership_of_all_the_workers(lab, stranger, shared):
    worker, _, theirs = shared
    path = f"workers/{worker.id}/"
    for api in (lab.api, stranger.api):
        for act, body in (("link/", None), ("block/", None), ("withdrawal/", YES)):
            assert "deixis worker" in api.post(path + act, body, 409)["detail"]
        api.call("DELETE", f"{path}link/", expect=409)
    seen = lab.api.get(f"{path}withdrawal/")
    assert (seen["answers"], seen["owed"], seen["owed_elsewhere"]) == (1, {}, True)
    for page in ("/console/workers/", f"/console/workers/{worker.id}/withdraw/"):
        text = Tab(signed_in(), page).text
        assert "operator" in text and "Revoke link" not in text and "Withdraw this" not in text
    assert worker.claim(theirs)["lease"]

    add_member(stranger, "owner")
    assert lab.api.post(f"{path}withdrawal/", YES)["withdrawn_at"]


def test_a_new_link_is_no_way_into_a_project_where_the_worker_has_yet_to_work(lab, colleague):
    worker = lab.worker()
    assert colleague.post(f"workers/{worker.id}/link/")["shared"] is False
    lab.another_project()
    colleague.post(f"workers/{worker.id}/link/", expect=409)


def test_an_admin_keeps_a_shared_worker_out_of_their_own_projects_alone(lab, stranger, shared):
    worker, ours, theirs = shared
    worker.claim(ours)
    kept = worker.claim(theirs)["lease"]
    page = Tab(signed_in(), f"/console/workers/{worker.id}/block/")
    blocked = page.press("Block", reason="Copies captions", exclude_answers="on").confirm()
    assert "Copies captions" in blocked.text
    assert (worker.claim(ours, 403)["reason"], lab.slots(ours)["leased"]) == ("blocked", 0)
    assert not is_admitted(worker, ours) and worker.claim(theirs)["lease"] == kept
    assert [bool(one.answers()[0]["review"]) for one in (lab, stranger)] == [True, False]

    assert lab.api.get(f"workers/{worker.id}/")["blocked_in"] == [lab.project]
    seen = stranger.api.post(f"workers/{worker.id}/unblock/")
    assert (seen["state"], seen["blocked_in"]) == ("active", []) and not is_admitted(worker, ours)
    assert "Copies" not in signed_in("stranger").get("/console/workers/").text
    blocked.press("Unblock")
    assert is_admitted(worker, ours)
    assert stranger.api.post(f"workers/{worker.id}/block/", {"everywhere": False})["blocked_in"] == [stranger.project]


def test_why_a_worker_is_blocked_is_kept_from_an_admin_of_only_some_of_their_projects(lab, colleague):
    worker = lab.worker()
    lab.another_project()
    lab.api.post(f"workers/{worker.id}/block/", {"reason": "Rude in the other study"})
    assert [api.get(f"workers/{worker.id}/")["state_reason"][:4] for api in (lab.api, colleague)] == ["Rude", ""]
    for page in ("/console/workers/", f"/console/projects/{lab.project}/workers/{worker.id}/"):
        assert ["Rude" in signed_in(name).get(page).text for name in ("owner", "colleague")] == [True, False]
    colleague.post(f"workers/{worker.id}/unblock/", expect=409)


def test_the_operator_acts_on_a_worker_in_every_project(lab, shared):
    worker, ours, _ = shared
    assert operator("worker", "find", "hana").startswith(f"{worker.id}\t'Hanako'\tactive\tworked in 'Project")
    operator("worker", "block", worker.id, "--reason", "Spam")
    assert worker.claim(ours, 403)["reason"] == "blocked"
    operator("worker", "unblock", worker.id)
    renewed = lab.api.as_holder_of(operator("worker", "link", worker.id).split("/")[-2])
    worker.claim(ours, 401)
    assert renewed.post(f"batches/{ours}/claim/")["lease"]
    operator("worker", "revoke", worker.id)
    renewed.post(f"batches/{ours}/claim/", expect=401)
    with pytest.raises(CommandError, match=r"releases: 2\. Owed: \$0\.25"):
        operator("worker", "withdraw", worker.id)
    assert "kept until" in operator("worker", "withdraw", worker.id, "--yes")
    assert "erased" in operator("worker", "withdraw", worker.id, "--yes", "--erase-now")
    with pytest.raises(CommandError, match="erased"):
        operator("worker", "link", worker.id)


def test_a_page_from_before_a_new_link_or_a_block_undoes_neither(lab):
    worker, batch = lab.worker(), lab.batch(pictures=1)
    page, etag = Tab(signed_in(), "/console/workers/"), lab.api.get(f"workers/{worker.id}/")["etag"]
    renewed = lab.api.as_holder_of(page.press("New link").html.xpath("//code/text()")[0].split("/")[-2])
    for button in ("New link", "Revoke link"):
        assert "Their link: changed" in page.press(button).text
    lab.api.post(f"workers/{worker.id}/link/", {"etag": etag}, 409)
    lab.api.call("DELETE", f"workers/{worker.id}/link/?etag={etag}", expect=409)
    assert renewed.post(f"batches/{batch}/claim/")["lease"]

    form = Tab(signed_in(), f"/console/workers/{worker.id}/block/")
    etag = lab.api.post(f"workers/{worker.id}/block/", {"reason": "First"})["etag"]
    assert "Nothing was done" in form.press("Block", reason="Second").text
    lab.api.post(f"workers/{worker.id}/block/", {"reason": "Worse"})
    lab.api.post(f"workers/{worker.id}/unblock/", {"etag": etag}, 409)


def test_an_invitation_sent_twice_at_once_invites_once(lab, transactional_db):
    tabs = [Tab(signed_in(), "/console/workers/") for _ in range(4)]
    pages = at_once(lambda tab: tab.press("Make their links", names="One\r\nTwo").text, tabs)
    assert sorted("Already invited" in text for text in pages) == [False, True, True, True]
    assert Worker.objects.count() == 2


def test_an_admin_with_no_project_has_none_to_block_in(staff_api):
    api = staff_api("alone", "admin")
    worker = invited_by(api)
    assert "everywhere" in api.post(f"workers/{worker.id}/block/", {"everywhere": False}, 400)
    Lab(api)
    assert api.post(f"workers/{worker.id}/block/")["state"] == "blocked"
