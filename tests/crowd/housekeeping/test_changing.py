"""Renaming, changing a project's language, archiving and copying."""

import pytest

from crowd.models import Batch, ConsentText, PauseRule, Reading, Worker
from crowd.quality.refresh import refresh_ranking
from jobs.models import Job
from projects.models import AuditEvent, Project
from testkit import files
from testkit.finished_simulation import finished_simulation
from testkit.lab import fresh_answer
from tests.support import pay
from tests.support.access import add_member, listed, operator, staff_id
from tests.support.console import Tab, signed_in
from tests.support.races import at_once


def rename(api, path, name, expect=200, **more):
    return api.call("PATCH", path, {"name": name, **more}, expect)


def console(lab, path):
    return Tab(signed_in(), f"/console/projects/{lab.project}/{path}")


def rule_names(lab):
    return [rule["name"] for rule in lab.api.get(f"projects/{lab.project}/rules/")["rules"]]


def test_whatever_has_a_name_is_renamed_and_a_stale_rename_is_refused(lab):
    lab.import_dialogue(files.dialogue(24))
    release, own = lab.release(), f"projects/{lab.project}/"
    manifest = lab.api.request("GET", f"releases/{release}/manifest.json").content
    pages = {
        f"whitelists/{lab.whitelist()}/": "",
        f"workers/{lab.worker().id}/": "",
        f"staff/{add_member(lab, 'reader', 'researcher')['id']}/": "",
        f"releases/{release}/": own,
        f"simulations/{finished_simulation(lab, 'Shops')}/": own,
        f"audits/{lab.api.post('audits/', {'project': lab.project, 'name': 'First', 'size': 2})['id']}/": own,
    }
    for path, prefix in pages.items():
        etag, tab = lab.api.get(path)["etag"], Tab(signed_in(), f"/console/{prefix}{path}rename/")
        assert rename(lab.api, path, " <b>新しい</b> ", etag=etag)["name"] == "<b>新しい</b>"
        assert rename(lab.api, path, "Late", 409, etag=etag)["reason"] == "changed"
        assert all("name" in rename(lab.api, path, bad, 400) for bad in (" ", "x" * 201))
        refused = tab.press("Rename", name="From the console")
        assert "Name: now <b>新しい</b>" in refused.text
        refused.press("Rename")
        assert lab.api.get(path)["name"] == "From the console"
    assert lab.api.request("GET", f"releases/{release}/manifest.json").content == manifest
    assert AuditEvent.objects.filter(action__endswith=".rename").count() == 2 * len(pages)


def test_a_withdrawal_erases_a_workers_former_name_too(lab):
    worker, other = lab.worker("Hanako Tanaka"), lab.worker("Taro")
    pay.adjust(lab, "bonuses", [worker], 5, note="Thank you, Hanako Tanaka")
    assert "Another" in rename(lab.api, f"workers/{worker.id}/", other.name, 400)["name"][0]
    rename(lab.api, f"workers/{worker.id}/", "Hanako Sato")
    lab.api.post(f"workers/{worker.id}/withdrawal/", {"erase_now": True, "confirm": True})
    assert "Hanako" not in operator("dumpdata")
    assert rename(lab.api, f"workers/{worker.id}/", "Hanako", 409)["reason"] == "withdrawn"


def test_an_admin_renames_only_what_is_theirs(lab, stranger):
    worker = lab.worker()
    add_member(lab, "stranger")
    assert rename(stranger.api, f"staff/{staff_id('owner')}/", "Mine", 409)["reason"] == "not_yours"
    assert "name" in rename(lab.api, f"staff/{staff_id('owner')}/", "STRANGER", 400)
    assert rename(lab.api, f"staff/{staff_id('owner')}/", "Owner")["name"] == "Owner"
    whitelist = lab.whitelist(worker)
    lab.another_project().draft_batch(whitelist=whitelist)
    for path in (f"workers/{worker.id}/", f"whitelists/{lab.draft_batch(whitelist=whitelist)['whitelist']}/"):
        assert rename(stranger.api, path, "Mine", 409)["reason"] == "other_projects"
    assert Worker.objects.get().name == worker.name


def test_another_language_changes_the_defaults_and_keeps_what_admins_wrote(lab, client):
    lab.import_dialogue(files.dialogue(24))
    release, worker = lab.release(), lab.worker()
    usual, own = lab.batch(pictures=2), lab.draft_batch(instructions="Be brief.")["id"]
    lab.rules(body={"rules": [{"name": "Kettles", "type": "contains", "value": "kettle"}]})
    english_rules, path = rule_names(lab), f"projects/{lab.project}/language/"
    worker.answer(usual, {"text": "そのかばんは私のものですか。"})
    refresh_ranking(lab.project)
    marks = Reading.objects.get().marks

    preview = lab.api.get(f"{path}?language=DE")
    assert "Dummy: English" in preview["facts"]["Default filter rules removed"]
    assert "ja" in lab.api.post(path, {"language": "jp"}, 400)["language"][0]
    assert lab.api.post(path, {"language": "ja", "etag": preview["etag"]}, 409)["reason"] == "changed"
    assert lab.api.post(path, {"language": "de", "etag": preview["etag"]})["language"] == "de"
    assert "Kettles" in rule_names(lab) and "Dummy: English" not in rule_names(lab)

    shown = console(lab, "pay/settings/language/?language=ja")
    assert "de → ja" in shown.text and "in Japanese" in shown.text
    shown.press("Change it")
    assert sorted(rule_names(lab)) == sorted(english_rules)
    japanese = lab.another_project("ja").draft_batch()["instructions"]
    assert [Batch.objects.get(pk=pk).instructions for pk in (usual, own)] == [japanese, "Be brief."]
    assert '<html lang="ja"' in client.get(worker.link, follow=True).text
    lab.wait({"job": Job.objects.latest("id").pk})
    assert sum(marks.values()) == sum(Reading.objects.get().marks.values()) + 1
    assert lab.api.get(f"releases/{release}/")["manifest"]["language"] == "en"
    assert pay.change(lab, language="en")["language"] == "en" and Batch.objects.get(pk=usual).instructions != japanese


@pytest.mark.parametrize("kind", ["projects", "batches"])
def test_an_archived_thing_leaves_the_lists_and_hands_out_no_work(lab, kind):
    batch, worker = lab.batch(pictures=3, name="Pilot", rate=10), lab.worker()
    pk = lab.project if kind == "projects" else batch
    claimed, waiting = worker.claim(batch), lab.api.post(f"batches/{batch}/open/")
    assert lab.api.get(f"{kind}/{pk}/archive/")["facts"]["Batches that it closes"] == "Pilot"
    page = "pay/settings/" if kind == "projects" else f"batches/{batch}/"
    archived = console(lab, f"{page}archive/").press("Archive")

    assert "archived" in lab.wait(waiting, "failed")["error"]
    assert (listed(lab.api, f"{kind}/"), listed(lab.api, f"{kind}/?archived=true")) == ([], [pk])
    listing = "/console/" if kind == "projects" else f"/console/projects/{lab.project}/batches/"
    name = lab.api.get(f"{kind}/{pk}/")["name"]
    assert [name in Tab(archived.client, listing + query).text for query in ("", "?archived=true")] == [False, True]
    assert worker.submit(claimed["lease"], fresh_answer(claimed["item"]), next=True)["next"]["reason"] == "closed"
    assert lab.api.post(f"batches/{batch}/open/", expect=409)["reason"] == "archived"
    assert "$0.10" in archived.client.get(f"{worker.link}record/").text
    assert pay.amounts(pay.pay_out(lab)) == {worker.id: 10}

    archived.press("Unarchive")
    assert listed(lab.api, f"{kind}/") == [pk] and worker.claim(batch)["reason"] == "closed"
    lab.open(batch)
    assert worker.claim(batch)["lease"]


def settings_of(batch):
    return {name: value for name, value in batch.items() if name not in ("id", "name", "state", "created_at", "etag")}


def test_a_copied_batch_is_a_draft_with_the_same_settings(transactional_db, lab):
    batch = lab.draft_batch(rate=7, whitelist=lab.whitelist(), max_answers_per_day=3, instructions="Be brief.")
    path = f"batches/{batch['id']}/copy/"
    copy = lab.api.post(path, expect=201)
    assert (settings_of(copy), copy["name"], copy["state"]) == (settings_of(batch), "Copy of utterance", "draft")
    body = {"etag": lab.api.get(path)["etag"]}
    assert sorted(at_once(lambda _: lab.api.request("POST", path, json=body).status_code, range(2))) == [201, 409]
    assert "Round two draft" in console(lab, path).press("Make the copy", name="Round two").text


def test_a_copied_project_has_the_set_up_and_nothing_else(lab, colleague):
    pay.change(lab, currency="GBP", wage_floor=900, time_zone="Europe/London")
    first, whitelist = lab.batch(pictures=1, name="First"), lab.whitelist()
    example = {"good": True, "text": "Hello", "reason": "Natural", "item": lab.items("utterance")[0]["id"]}
    onboarding = lab.api.post("onboardings/", {"project": lab.project, "name": "Welcome", "examples": [example]})["id"]
    lab.draft_batch("response", name="Second", follows=first, onboarding=onboarding, whitelist=whitelist, rate=9)
    for archived in (first, lab.draft_batch(name="Old")["id"]):
        lab.api.post(f"batches/{archived}/archive/")
    lab.api.post("entrances/", {"batch": first, "kind": "public"})
    lab.rules(body={"rules": [{"name": "Kettles", "type": "contains", "value": "kettle"}]})
    for text in ("Old terms", "New terms"):
        lab.api.post(f"projects/{lab.project}/consent/", {"text": text})
    PauseRule.objects.create(project_id=lab.project, enabled=True)

    page = console(lab, "pay/settings/copy/")
    page.press("Make the copy", name="Next year")
    assert "Nothing was done" in page.press("Make the copy", name="Next year").text
    copy, original = Project.objects.get(name="Next year"), pay.project_of(lab)
    assert (copy.currency, copy.wage_floor, copy.time_zone) == ("GBP", 900, "Europe/London")
    assert [member.name for member in copy.members.all()] == ["owner"]
    assert copy.pseudonym_salt != original.pseudonym_salt
    assert copy.rule_sets.get().rules == original.rule_sets.latest("version").rules
    assert ConsentText.objects.get(project=copy).text == "New terms" and copy.pauserule.enabled
    one, two = copy.batches.order_by("id")
    assert (one.name, one.state, one.archived_at, one.entrances.count()) == ("First", "draft", None, 0)
    assert (two.follows, two.onboarding.project, two.whitelist_id, two.rate) == (one, copy, whitelist, 9)
    assert two.onboarding.examples == [example | {"item": None}] and not copy.item_set.exists()
    assert colleague.post(f"projects/{lab.project}/copy/", expect=201)["name"] == f"Copy of {original.name}"
