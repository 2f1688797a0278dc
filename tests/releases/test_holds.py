"""A release that holds a withdrawn worker's work is marked and refused until an admin acts."""

import io
from dataclasses import replace
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from crowd.privacy.withdrawal import withdraw
from crowd.work.screening import screen_all_projects
from projects.models import AuditEvent
from releases.frozen import FrozenRelease
from releases.models import Output, Release
from releases.outputs import EXPORTS
from releases.scrubbing import without_withdrawn
from tests.annotation.gaze_marks import ANN, Marking
from tests.support.console import Tab, signed_in
from tests.support.factories import make_staff
from tests.support.paraphrasing import import_templates, write_one
from tests.support.races import at_once
from tests.support.releases import SPLITS, import_selection, report

CLAUSE = "Datasets that are <already> published may keep my answers."


def collect(lab):
    """Return a release of eight rows a task, all in test, and the writers of two and of six of its responses."""
    author, leaver, stayer = lab.workers(3)
    author.work_through(lab.batch(pictures=8))
    screen_all_projects()
    batch = lab.batch("response", answers_per_item=1)
    for number in range(2):
        leaver.answer(batch, {"verbal": f"My own words, number {number}.", "non_verbal": "x"})
    stayer.work_through(batch)
    return lab.release(ratios=[0, 0, 1]), leaver, stayer


def refusal(lab, method, path, body=None):
    return lab.api.call(method, path, body, 409)["reason"]


def recount():
    import_module("releases.migrations.0008_count_negatives_and_marks").recount_contributors(apps, None)


def test_every_row_with_a_workers_text_is_counted_and_can_be_redrawn(lab):
    release, leaver, _ = collect(lab)
    before = lab.rows(release)
    holding = [row for row in before if "My own words" in str([row["response"], *row["negatives"]])]
    assert lab.api.get(f"workers/{leaver.id}/withdrawal/")["releases"][0]["rows"] == len(holding) == 8

    counted = Release.objects.get().contributors
    Release.objects.update(contributors={str(leaver.id): 2})
    recount()
    assert Release.objects.get().contributors == counted

    withdraw(None, leaver.id)
    after = list(without_withdrawn(FrozenRelease(Release.objects.get())).rows("verbal", "test"))
    assert [row.get("gone") for row in after] == ["withdrawn"] * 2 + [None] * 6
    for old, new in zip(before[2:], after[2:], strict=True):
        assert new == old | {"negatives": ["" if "My own" in one else one for one in old["negatives"]]}


def test_every_way_to_the_material_is_refused_and_other_releases_are_not(lab):
    lab.import_dialogue([("Hello?", "a.jpg", "1", "Hi.", "Wave")])
    earlier = lab.release()
    release, leaver, _ = collect(lab)
    export = lab.api.post("exports/", {"release": release, "format": "jsonl"}, 202)
    lab.wait(export)
    reports = [report(lab, release, "leaks")["id"], report(lab, earlier, "comparison", other=release)["id"]]
    assert not lab.api.get(f"releases/{release}/")["needs_reissue"]

    withdraw(None, leaver.id)

    assert [one["needs_reissue"] for one in lab.api.get("releases/")["results"]] == [True, False]
    own = ["release.zip", "manifest.json", "files/media.jsonl", "splits/verbal/test.jsonl"]
    downloads = [*(f"releases/{release}/{one}" for one in own), f"exports/{export['id']}/export.zip"]
    downloads += [f"reports/{one}/files/report.json" for one in reports]
    assert {refusal(lab, "GET", path) for path in downloads} == {"needs_reissue"}
    assert [(one["result"], one["files"]) for one in lab.api.get("reports/")["results"]] == [(None, [])] * 2
    starts = [
        ("exports/", {"release": release, "format": "csv"}),
        ("reports/", {"release": release, "kind": "analysis"}),
        ("reports/", {"release": earlier, "kind": "comparison", "other": release}),
        ("runs/", {"release": release, "task": "verbal"}),
        ("grids/", {"release": release}),
    ]
    assert {refusal(lab, "POST", *start) for start in starts} == {"needs_reissue"}
    assert len(lab.rows(earlier)) == 1

    make_staff("reader", "researcher").projects.add(lab.project)
    pages = f"/console/projects/{lab.project}/releases/"
    assert Tab(signed_in("reader"), pages).text.count("needs reissue") == 1
    page = Tab(signed_in("reader"), f"{pages}reports/{reports[1]}/")
    assert "the work of 1 worker who withdrew" in page.text and "Keep this" not in page.text
    assert not page.html.xpath("//a[contains(@href, '/api/v1/releases/')]")


def test_keeping_needs_a_clause_and_lasts_until_the_next_withdrawal(lab):
    release, leaver, stayer = collect(lab)
    keep, page = f"releases/{release}/keep/", f"/console/projects/{lab.project}/releases/{release}/"
    assert refusal(lab, "POST", keep, {"clause": CLAUSE}) == "not_held"
    withdraw(None, leaver.id)
    lab.api.post(keep, {"clause": " "}, 400)
    stale = lab.api.get(keep)
    assert stale["workers"] == [leaver.id]

    kept = Tab(signed_in(), f"{page}keep/").press("Keep this release", clause=CLAUSE)
    assert CLAUSE in kept.text and "Download all" in kept.text and len(lab.rows(release)) == 8
    detail = AuditEvent.objects.get(action="release.keep").detail
    assert detail == {"release": release, "workers": [leaver.id], "clause": CLAUSE}

    withdraw(None, stayer.id)
    assert refusal(lab, "GET", f"releases/{release}/release.zip") == "needs_reissue"
    assert refusal(lab, "POST", keep, {"clause": CLAUSE, "etag": stale["etag"]}) == "changed"
    shown = lab.api.post(keep, {"clause": "Clause 4."})
    assert [one["workers"] for one in shown["keepings"]] == [[leaver.id], [stayer.id]] and not shown["needs_reissue"]


@pytest.mark.deployment
def test_two_admins_keep_it_once(lab, transactional_db):
    release, leaver, _ = collect(lab)
    withdraw(None, leaver.id)

    def keep(_):
        api = lab.api.as_holder_of(lab.api.token)
        return api.request("POST", f"releases/{release}/keep/", json={"clause": CLAUSE}).status_code

    assert sorted(at_once(keep, range(3))) == [200, 409, 409]


def test_an_export_that_is_under_way_cannot_finish(lab, monkeypatch):
    release, leaver, _ = collect(lab)
    real = EXPORTS["jsonl"]

    def make_then_withdraw(output):
        result = real.make(output)
        withdraw(None, leaver.id)
        return result

    monkeypatch.setitem(EXPORTS, "jsonl", replace(real, make=make_then_withdraw))
    job = lab.wait(lab.api.post("exports/", {"release": release, "format": "jsonl"}, 202), "failed")
    assert "1 worker who withdrew" in job["error"] and Output.objects.get().files == {}


def test_the_backups_since_their_first_answer_are_listed(lab, transactional_db, tmp_path):
    call_command("backup", tmp_path / "before.zip", stdout=io.StringIO())
    release, leaver, _ = collect(lab)
    call_command("backup", tmp_path / "after.zip", stdout=io.StringIO())
    withdraw(None, leaver.id)
    _, after = AuditEvent.objects.filter(action="backup.create").order_by("id")
    holds = lab.api.get(f"releases/{release}/holds/")
    assert [moment[:26] for moment in holds["backups"]] == [after.created_at.isoformat()[:26]]
    assert (holds["workers"], holds["can_be_kept"]) == ([leaver.id], True)


def test_the_upgrade_finds_the_marks_and_dialogs_that_an_early_count_missed(lab):
    marking = Marking(lab, ANN)
    marking.converse()
    import_templates(lab)
    _, writer, _ = write_one(lab)
    release = Release.objects.get(pk=lab.release())
    table = b"utterance,image_path,eye_x,eye_y,gaze_x,gaze_y,ground_truth,negative_1\nYo,a.png,0.1,0.2,,,Hey,Ho\n"
    published = import_selection(lab, {"verbal_test.csv": table})["release"]
    leavers = [marking.marks[0].worker_id, writer.id]
    for worker_id in leavers:
        withdraw(None, worker_id)
    Release.objects.filter(pk=release.pk).update(contributors={})
    Release.objects.filter(pk=published).update(contributors={str(leavers[0]): 1})

    recount()

    assert Release.objects.get(pk=release.pk).contributors == release.contributors
    assert [lab.api.get(f"releases/{one}/holds/")["workers"] for one in (release.pk, published)] == [leavers, []]
    scrubber = without_withdrawn(FrozenRelease(release))
    rows = [row for task in ("verbal", "dialogs") for split in SPLITS for row in scrubber.rows(task, split)]
    assert [row["gone"] for row in rows] == ["withdrawn"] * 2
