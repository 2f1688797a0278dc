"""Deleting a batch, a whitelist, a release and a run."""

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from crowd.batches import deleting
from crowd.models import Batch, Item, Slot, Whitelist
from deixis.storage.inventory import stored_names
from jobs.models import Job
from marketplaces.models import ProlificParticipant
from modeling.models import Run
from modeling.training_job import checkpoint_path
from projects.models import AuditEvent
from testkit import files
from testkit.entrances import LinkEntrance
from tests.support.access import add_member, import_list, is_admitted, listed
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def delete(lab, path, expect):
    return lab.api.call("DELETE", path, expect=expect)


def why_not(lab, path):
    return delete(lab, path, 409)["detail"]


@pytest.fixture
def release(lab):
    lab.import_dialogue(files.dialogue(24))
    return lab.release()


def finished_run(lab, started):
    """Give a queued run what training would have left."""
    stored = default_storage.save(f"runs/{started['id']}/0/weights", ContentFile(b"weights"))
    Run.objects.filter(pk=started["id"]).update(files={"weights": stored})
    Job.objects.filter(pk=started["job"]).update(state="done")
    return started["id"]


def test_an_unused_batch_goes_and_its_items_are_free_again(lab):
    batch, worker = lab.batch(pictures=3), lab.worker()
    lab.api.post("entrances/", {"batch": batch, "kind": "public"})
    claimed = worker.claim(batch)
    assert "in hand" in why_not(lab, f"batches/{batch}/")
    worker.skip(claimed["lease"])
    follower = lab.draft_batch("response", name="Replies", follows=batch)["id"]
    assert "“Replies”" in why_not(lab, f"batches/{batch}/")
    assert lab.api.get(f"batches/{batch}/")["state"] == "open"
    delete(lab, f"batches/{follower}/", 204)
    Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/delete/").press("Delete")
    delete(lab, f"batches/{batch}/", 404)
    assert AuditEvent.objects.filter(action="batch.delete").count() == 2
    assert len(worker.work_through(lab.batch())) == 3


def test_a_large_batch_is_deleted_by_a_job(lab, monkeypatch):
    batch = lab.batch(pictures=5)
    monkeypatch.setattr(deleting, "CHUNK", 2)
    lab.wait(delete(lab, f"batches/{batch}/", 202))
    assert (Batch.objects.count(), Slot.objects.count(), Item.objects.filter(batches=None).count()) == (0, 0, 5)


def test_a_batch_with_answers_or_links_stays(lab):
    batch = lab.batch(pictures=2)
    LinkEntrance(lab, batch, name="Yahoo")
    lab.worker().answer(batch)
    reasons = why_not(lab, f"batches/{batch}/")
    assert "1 answer." in reasons and "“Yahoo”" in reasons
    page = Tab(signed_in(), f"/console/projects/{lab.project}/batches/{batch}/delete/")
    assert "1 answer." in page.text and "for good" not in page.text


def test_a_whitelist_goes_only_once_no_batch_uses_it(lab):
    listed_worker, outsider = lab.workers(2)
    whitelist, unused = lab.whitelist(listed_worker), lab.whitelist(listed_worker)
    batch = lab.batch(pictures=1, name="Pilot", whitelist=whitelist)
    lab.api.post(f"batches/{batch}/archive/")
    assert "“Pilot”" in why_not(lab, f"whitelists/{whitelist}/")
    assert not is_admitted(outsider, batch)
    etag = lab.api.get(f"whitelists/{unused}/deletion/")["etag"]
    lab.api.post(f"whitelists/{unused}/members/", {"workers": [outsider.id]})
    assert delete(lab, f"whitelists/{unused}/?etag={etag}", 409)["reason"] == "changed"
    Tab(signed_in(), f"/console/whitelists/{unused}/delete/").press("Delete")
    assert (listed(lab.api, "whitelists/"), len(listed(lab.api, "workers/"))) == ([whitelist], 2)


def test_prolific_ids_go_with_the_last_whitelist_that_has_them(lab):
    lists = {lab.whitelist(): "ab", lab.whitelist(): "b"}
    for whitelist, letters in lists.items():
        import_list(lab.api, whitelist, "\n".join(["prolific_id", *(letter * 24 for letter in letters)]))
    for whitelist, left in zip(lists, (["b" * 24], []), strict=True):
        delete(lab, f"whitelists/{whitelist}/", 204)
        assert list(ProlificParticipant.objects.values_list("participant_id", flat=True)) == left


def test_a_whitelist_that_is_deleted_as_a_batch_takes_it_opens_nothing(transactional_db, lab):
    whitelist = lab.whitelist()
    body = {"project": lab.project, "kind": "utterance", "name": "Pilot", "whitelist": whitelist}
    requests = [("DELETE", f"whitelists/{whitelist}/", None), ("POST", "batches/", body)]
    replies = at_once(lambda one: lab.api.request(one[0], one[1], json=one[2]).status_code, requests)
    assert replies in ([204, 400], [409, 201])
    assert list(Batch.objects.values_list("whitelist")) == list(Whitelist.objects.values_list("pk"))


def test_a_release_goes_with_its_exports_and_files_once_nothing_needs_it(lab, release):
    path = f"releases/{release}/"
    child = lab.release(name="v2", parent=release)
    export = lab.api.post("exports/", {"release": release, "format": "jsonl"})
    run = finished_run(lab, lab.api.post("runs/", {"release": release, "task": "verbal"}))
    reasons = why_not(lab, path)
    assert all(part in reasons for part in (f"v2 (#{child})", f"(number {run})", f"(job {export['job']})"))
    lab.wait(export)
    lab.wait(delete(lab, f"runs/{run}/", 202))
    lab.wait(delete(lab, f"releases/{child}/", 202))
    assert lab.rows(release)
    assert "has begun" in Tab(signed_in(), f"/console/projects/{lab.project}/{path}delete/").press("Delete").text
    lab.wait({"job": Job.objects.latest("id").pk})
    assert (list(stored_names()), listed(lab.api, "exports/"), listed(lab.api, "releases/")) == ([], [], [])


def test_a_run_stays_while_it_works_or_another_tests_its_model(lab, release, staff_api):
    started = lab.api.post("runs/", {"release": release, "task": "verbal"})
    assert "unfinished" in why_not(lab, f"runs/{started['id']}/")
    run, other = finished_run(lab, started), lab.another_project()
    other.import_dialogue(files.dialogue(24))
    test = finished_run(lab, lab.api.post(f"runs/{run}/evaluate/", {"release": other.release()}))
    assert f"(number {test})" in why_not(lab, f"runs/{run}/")
    assert f"other projects test its models (number {test})" in why_not(lab, f"projects/{lab.project}/")
    researcher = staff_api("reader", "researcher")
    add_member(other, "reader", "researcher")
    researcher.call("DELETE", f"runs/{test}/", expect=403)
    checkpoint_path(test).write_bytes(b"half trained")
    lab.wait(delete(lab, f"runs/{test}/", 202))
    assert not checkpoint_path(test).exists()
    assert list(stored_names("runs")) == [f"runs/{run}/0/weights"]


def test_a_grid_lasts_as_long_as_any_of_its_runs(lab, release):
    grid = lab.api.post("grids/", {"release": release, "recipe": "fast", "tasks": ["verbal"]})
    lab.api.post(f"grids/{grid['id']}/cancel/")
    for run in grid["runs"]:
        assert signed_in().get(f"/console/projects/{lab.project}/runs/grids/{grid['id']}/").status_code == 200
        delete(lab, f"runs/{run['id']}/", 202)
    assert listed(lab.api, "grids/") == []
