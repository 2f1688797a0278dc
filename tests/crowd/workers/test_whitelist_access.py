"""Which whitelists an admin sees, uses and changes."""

from django.core.files.uploadedfile import SimpleUploadedFile

from crowd.models import ProjectBlock, Worker
from crowd.workers.invitations import enter_batch
from marketplaces.prolific.participants import worker_for_participant
from testkit.lab import Lab
from tests.support.access import import_list, invited_by, is_admitted, listed, remove_member
from tests.support.console import Tab, signed_in
from tests.support.reviewer import Reviewer

PROLIFIC_ID = "5f0c0ffee5f0c0ffee5f0c0f"


def test_a_strangers_whitelist_does_not_exist(lab, stranger):
    whitelist, own = lab.whitelist(lab.worker()), stranger.worker()
    path, browser = f"whitelists/{whitelist}/", signed_in("stranger")
    assert listed(stranger.api, "whitelists/") == listed(stranger.api, f"workers/?whitelist={whitelist}") == []
    for page in ("", "export/", "history/", "history/export/"):
        stranger.api.get(path + page, 404)
    for act in ("members/", "members/remove/", "promote/", "promote/preview/"):
        stranger.api.post(path + act, {"workers": [own.id]}, 404)
    assert import_list(stranger.api, whitelist, f"worker_id\n{own.id}\n").status_code == 404
    assert [browser.get(f"/console/{path}{page}").status_code for page in ("", "history/")] == [404, 404]
    assert "whitelist" in stranger.draft_batch(whitelist=whitelist, expect=400)
    name = lab.api.get(path)["name"]
    for page in ("whitelists/", "workers/", f"projects/{stranger.project}/review/workers/"):
        assert name not in browser.get(f"/console/{page}").text


def test_ones_own_whitelist_is_no_way_to_a_strangers_worker(lab, stranger):
    worker, whitelist = lab.worker("Hanako"), stranger.whitelist()
    stranger.api.post(f"whitelists/{whitelist}/members/", {"workers": [worker.id]}, 400)
    assert "Tick at least one" in Tab(signed_in("stranger"), "/console/workers/").press("Add", workers=worker.id).text
    for text in (f"worker_id\n{worker.id}\n", f"worker_id,name\n{worker.id},Guess\n", "name\nhanako\n"):
        refusal = import_list(stranger.api, whitelist, text)
        assert refusal.status_code == 400 and "No worker" in refusal.text and "Hanako" not in refusal.text
    assert listed(stranger.api, "workers/") == []


def test_a_marketplace_id_keeps_a_place_and_gives_no_power_over_the_person(lab, stranger):
    came, whitelist = worker_for_participant(PROLIFIC_ID), stranger.whitelist()
    enter_batch(came, lab.batch(pictures=1))
    lab.api.post(f"workers/{came}/block/", {"reason": "Spam"})
    assert import_list(stranger.api, whitelist, f"prolific_id\n{PROLIFIC_ID}\n{'a' * 24}\n").json()["added"] == 2
    for worker in stranger.api.get("workers/")["results"]:
        assert (worker["state_reason"], worker["shared"]) == ("", True)
        stranger.api.post(f"workers/{worker['id']}/link/", expect=409)
        stranger.api.post(f"workers/{worker['id']}/withdrawal/", {"confirm": True}, 409)


def test_the_only_admin_acts_on_someone_who_has_yet_to_come(lab):
    lab.another_project()
    import_list(lab.api, lab.whitelist(), f"prolific_id\n{PROLIFIC_ID}\n")
    worker = Worker.objects.get().pk
    assert lab.api.post(f"workers/{worker}/withdrawal/", {"confirm": True})["erased_at"]
    assert listed(lab.api, "workers/withdrawn/") == [worker]


def test_a_list_carries_over_by_its_admins_choice_and_keeps_its_history_to_them(lab, colleague):
    other, worker = lab.another_project(), lab.worker()
    whitelist = lab.whitelist()
    path = f"whitelists/{whitelist}/"
    lab.api.post(f"{path}members/", {"workers": [worker.id], "reason": "Best of the other study"})
    other.draft_batch(whitelist=whitelist)
    assert listed(colleague, "whitelists/") == []

    assert is_admitted(worker, lab.batch(pictures=1, whitelist=whitelist))
    assert colleague.get(path)["size"] == 1 and colleague.get(f"{path}history/")["count"] == 0
    browser = signed_in("colleague")
    shown = [colleague.request("GET", path + file).text for file in ("export/", "history/export/")]
    shown += [browser.get(f"/console/{path}{page}").text for page in ("", "history/")]
    assert worker.name in shown[0] and not any("Best of" in text for text in shown)
    assert "Best of" in lab.api.request("GET", f"{path}export/").text

    own = invited_by(colleague)
    for act in ("members/", "members/remove/"):
        assert colleague.post(path + act, {"workers": [worker.id, own.id]}, 409)["reason"] == "other_projects"
    assert import_list(colleague, whitelist, f"prolific_id\n{PROLIFIC_ID}\n").status_code == 409
    copy = colleague.post("whitelists/", {"name": "Copy"})["id"]
    assert import_list(colleague, copy, shown[0]).json()["added"] == 1 and Worker.objects.count() == 2


def test_colleagues_keep_a_list_together_and_one_who_borrows_it_does_not_lock_its_maker_out(lab, colleague):
    worker, whitelist = lab.worker(), lab.whitelist()
    path = f"whitelists/{whitelist}/members/"
    assert colleague.post(path, {"workers": [worker.id]})["size"] == 1
    Lab(colleague).draft_batch(whitelist=whitelist)
    assert lab.api.post(f"{path}remove/", {"workers": [worker.id]})["size"] == 0


def test_a_list_stays_with_the_project_that_uses_it_when_its_maker_leaves(lab, colleague):
    whitelist = colleague.post("whitelists/", {"name": "Pilot"})["id"]
    lab.draft_batch(whitelist=whitelist)
    remove_member(lab, "colleague")
    colleague.post(f"whitelists/{whitelist}/members/", {"workers": [invited_by(colleague).id]}, 404)
    assert lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [lab.worker().id]})["size"] == 1


def test_a_page_from_before_a_removal_does_not_put_the_worker_back(lab):
    worker, browser = lab.worker(), signed_in()
    whitelist = lab.whitelist(worker)
    path = f"whitelists/{whitelist}/"
    ticking, importing = Tab(browser, "/console/workers/"), Tab(browser, f"/console/{path}")
    etag = lab.api.get(path)["etag"]
    lab.api.call("DELETE", f"{path}members/{worker.id}/?etag={etag}", expect=204)

    def upload():
        return SimpleUploadedFile("list.csv", f"name\n{worker.name}\nNobody\n".encode())

    lab.api.post(f"{path}members/", {"workers": [worker.id], "etag": etag}, 409)
    refused = importing.press("Import", file=upload())
    assert "Nothing was done" in refused.text and "Nothing was done" in ticking.press("Add", workers=worker.id).text
    assert lab.api.get(path)["size"] == 0
    imported = refused.press("Import", file=upload())
    assert "Added 1" in imported.text and "No worker is named" in imported.text and "Read as" in imported.text
    assert "1 already on the list" in imported.press("Import", file=upload()).text


def test_a_worker_who_is_blocked_in_the_project_is_not_promoted(lab):
    batch, workers = lab.batch(pictures=2), lab.workers(2)
    Reviewer(lab).decide("accept", [worker.answer(batch) for worker in workers])
    ProjectBlock.objects.create(project_id=lab.project, worker_id=workers[0].id)
    rule = f"min_reviewed=1&min_accepted_percent=50&whitelist={(whitelist := lab.whitelist())}"
    Tab(signed_in(), f"/console/projects/{lab.project}/review/workers/?{rule}").press("Promote them")
    assert listed(lab.api, f"workers/?whitelist={whitelist}") == [workers[1].id]
