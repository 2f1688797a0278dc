import json
from importlib import import_module

import pytest
from django.apps import apps

from annotation.importing import pictures
from annotation.models import Picture, Speaker
from crowd.imports import undo as undoing
from crowd.integrity import find_violations
from crowd.models import Answer, Import, Item, LedgerEntry, Slot
from formats.dialogs import DialogLines
from jobs.context import JobContext, JobRevoked
from jobs.models import Job
from jobs.runner import claim_job, run_job
from paraphrase.models import Dialog
from projects.models import AuditEvent
from releases.models import Release
from testkit import files
from testkit.dialogs import dialog, lines
from testkit.finished_simulation import finished_simulation
from tests import ROOT
from tests.support.console import Tab, signed_in
from tests.support.imports import gaze_rows, images, import_ids, stored_files, undo
from tests.support.paraphrasing import import_templates, simmc_files, write_one
from tests.support.races import at_once
from tests.support.releases import import_selection

TWO_PEOPLE = gaze_rows(("p/0.png", 0, 0.25, 0.75), ("p/1.png", 1, 0.25, 0.75))


def test_an_unused_import_goes_whole_and_only_once(lab, settings):
    started = lab.upload("gazefollow", TWO_PEOPLE, images(2)).json()
    assert lab.api.post(f"imports/{started['id']}/undo/", expect=409)["reason"] == "running"
    lab.wait(started)
    batch, other = lab.batch(), lab.another_project()
    other.import_pictures(1)
    facts, result = undo(lab)
    assert (facts["Items to delete"], result["items_deleted"], result["items_left_out"]) == (2, 2, 0)
    assert not Slot.objects.exists() and lab.worker().claim(batch)["lease"] is None
    # The other project has one of the two pictures too.
    assert [one.project_id for one in Picture.objects.all()] == [other.project]
    assert len(stored_files(settings, "pictures")) == 1
    assert lab.api.get(f"imports/{started['id']}/")["state"] == "undone"
    assert lab.api.post(f"imports/{started['id']}/undo/", expect=409)["reason"] == "undone"
    assert AuditEvent.objects.filter(action="import.undo").count() == 1


def test_paid_work_is_left_out_and_the_right_file_takes_its_paths(lab):
    lab.import_file("gazefollow", gaze_rows(*((f"p/{n}.png", n, 0.1, 0.1) for n in range(3))), images(3))
    batch, worker = lab.batch(rate=7), lab.worker()
    answer = worker.answer(batch)
    lab.worker().answer(lab.batch("response", rate=3))
    in_hand = worker.claim(batch)
    facts, result = undo(lab)
    assert facts["Paid answers that are left out, and stay paid"] == result["paid_answers_left_out"] == 2
    assert (result["items_deleted"], result["items_left_out"]) == (1, 2)
    worker.submit(in_hand["lease"], {"text": "I had already begun."})
    assert sorted(LedgerEntry.objects.values_list("amount", flat=True)) == [3, 7, 7]
    assert lab.items("utterance") == lab.items("response") == []
    assert lab.api.request("GET", f"items/{Answer.objects.get(pk=answer).item_id}/media/").status_code == 200

    again = lab.import_file("gazefollow", TWO_PEOPLE, images(2, first=5))
    assert (again["people_added"], again["images_added"], again["problems"], again["warnings"]) == (2, 2, [], [])
    assert [(one["item"]["image"], one["item"]["eye"][0]) for one in lab.items("utterance")] == [
        ("p/0.png", 0.25),
        ("p/1.png", 0.25),
    ]


def test_a_preview_that_is_out_of_date_is_refused(lab):
    batch = lab.batch(pictures=1)
    path = f"imports/{import_ids(lab)[0]}/undo/"
    shown = lab.api.get(path)["etag"]
    lab.worker().answer(batch)
    assert "Items to delete: now 0" in lab.api.post(path, {"etag": shown}, 409)["detail"]


def test_rows_that_two_imports_brought_go_with_the_last_of_them(lab):
    rows = files.dialogue(3)
    lab.import_dialogue(rows[:5])
    lab.import_dialogue(rows[3:])
    facts, _ = undo(lab, 0)
    assert facts["Answers that stay in use, since another import has them too"] == 3
    assert {one.data.get("verbal") for one in Answer.objects.filter(kind="response")} == {row[3] for row in rows[3:]}
    undo(lab, 1)
    assert not (Answer.objects.exists() or Item.objects.exists() or Picture.objects.exists())


def test_points_and_files_that_a_later_import_attached_are_taken_off_again(lab, settings):
    lab.import_dialogue(files.dialogue(2, responses=1))
    batch = lab.batch("response", answers_per_item=2)
    before = lab.worker().answer(batch)
    lab.import_file("gazefollow", gaze_rows(("p/0.png", 0, 0.1, 0.1), ("p/1.png", 1, 0.1, 0.1)), images(2))
    during, late = lab.worker().answer(batch), lab.worker()
    in_hand = late.claim(batch)
    facts, result = undo(lab)
    assert (facts["Items to delete"], result["paid_answers_left_out"]) == (0, 1)
    assert [Answer.objects.get(pk=one).decided_as for one in (before, during)] == ["", "exclude"]
    late.submit(in_hand["lease"], {"verbal": "Too late.", "non_verbal": None}, expect=409)
    assert not Speaker.objects.exclude(eye_x=None).exists() and stored_files(settings, "pictures") == []

    again = lab.import_file("gazefollow", TWO_PEOPLE, images(2, first=5))
    assert (again["images_added"], again["problems"], Speaker.objects.filter(eye_x=0.25).count()) == (2, [], 2)
    assert Speaker.objects.count() == 2


@pytest.mark.parametrize(("first_path", "verdict"), [("p/0.png", "exclude"), ("another.png", "")])
def test_an_answer_from_before_the_import_goes_only_if_an_undone_one_had_the_same_points(lab, first_path, verdict):
    lab.import_dialogue(files.dialogue(1, responses=1))
    lab.import_file("gazefollow", gaze_rows((first_path, 0, 0.1, 0.1)))
    answer = lab.worker().answer(lab.batch("response"))
    lab.import_file("gazefollow", gaze_rows(("p/0.png", 0, 0.1, 0.1)))
    undo(lab, 1)
    undo(lab, 2)
    assert Answer.objects.get(pk=answer).decided_as == verdict


def test_what_a_release_holds_stays_out_of_the_next_and_keeps_its_files(lab, settings):
    lab.import_file("gazefollow", TWO_PEOPLE, images(2))
    rows = files.dialogue(2)
    lab.import_dialogue(rows)
    release = lab.release()
    facts, _ = undo(lab)
    assert (facts["Imported answers to delete"], facts["Imported answers that have to stay, and are left out"]) == (
        0,
        8,
    )
    assert len(lab.items("utterance")) == 2
    assert lab.import_dialogue(rows[:2])["responses_added"] == 2
    assert len(lab.rows(lab.release())) == 2
    undo(lab, 0)
    assert len(stored_files(settings, "pictures")) == 2
    assert lab.api.request("GET", f"releases/{release}/release.zip").status_code == 200


def test_photographs_can_be_imported_again_after_they_were_marked(lab):
    lab.import_photos(2)
    lab.worker().answer(lab.batch("gaze", answers_per_item=1))
    lab.batch()
    assert undo(lab)[1]["items_left_out"] == 1
    assert lab.items("gaze") == lab.items("utterance") == []
    assert lab.import_photos(2)["photos_added"] == 2
    lab.import_photos(1)
    assert undo(lab, 1)[1]["items_deleted"] == len(lab.items("gaze")) == 1


def test_an_item_of_an_onboarding_stays(lab):
    lab.import_pictures(1)
    example = {"good": True, "text": "Hello.", "reason": "Plain.", "item": lab.items("utterance")[0]["id"]}
    lab.api.post("onboardings/", {"project": lab.project, "name": "First", "examples": [example]}, 201)
    assert undo(lab)[1]["items_left_out"] == 1


def test_a_published_release_goes_with_its_import(lab):
    import_selection(lab, {"verbal_train.csv": b"utterance,response,label\nHello,Hi,1\nHello,No,0\n"})
    assert "is deleted" in undo(lab)[0]["Its release"]
    assert not Release.objects.exists()


def test_dialogs_free_their_ids_and_files(lab, settings):
    import_templates(lab, 2)
    write_one(lab)
    assert undo(lab)[1] | {"warnings": []} == {
        **{"items_deleted": 1, "items_left_out": 1, "paid_answers_left_out": 1},
        **{"answers_deleted": 0, "answers_left_out": 0, "warnings": []},
    }
    kept = set(Dialog.objects.get().files.values())
    assert len(stored_files(settings, "dialogs")) == len(kept)
    assert lab.import_file("dialogs", lines(dialog("d0", 2), dialog("d1", 2)))["dialogs_added"] == 2
    assert undo(lab)[1]["answers_deleted"] == 2


def test_a_scene_goes_back_to_what_it_was(lab, settings):
    document, media = simmc_files()
    table = json.dumps(document).encode()
    lab.import_file("simmc", table)
    lab.import_file("simmc", table, files.zipped(media))
    drawn = Dialog.objects.values().get()
    lab.import_file("simmc", table, files.zipped(simmc_files(images=True)[1]))
    assert Dialog.objects.get().pictures == "stills"
    undo(lab, 2)
    assert Dialog.objects.values().get() == drawn
    undo(lab, 1)
    assert (Dialog.objects.get().files, stored_files(settings, "dialogs")) == ({}, [])


def test_a_simulation_s_dialogs_are_an_import(lab):
    ((_, whole),) = DialogLines(lines(dialog()))
    simulation = finished_simulation(lab, files={"dialogs.jsonl": lines(whole)})
    lab.wait(lab.api.post(f"projects/{lab.project}/dialogs/", {"simulation": simulation}, 202))
    assert undo(lab)[1]["items_deleted"] == 1 and not Dialog.objects.exists()


def delete_project(lab):
    lab.wait(lab.api.call("DELETE", f"projects/{lab.project}/", expect=202))


@pytest.mark.parametrize("clear_away", [undo, delete_project])
def test_a_cancelled_import_leaves_no_file_behind(lab, settings, monkeypatch, clear_away):
    monkeypatch.setattr(pictures, "CHUNK", 2)
    job = lab.upload("gazefollow", files.gaze_table(f"p/{n}.png" for n in range(4)), images(4)).json()["job"]

    def progress(context, fraction, message=""):
        if message == "Picture 4 of 4":
            lab.api.post(f"jobs/{job}/cancel/")
            raise JobRevoked

    monkeypatch.setattr(JobContext, "progress", progress)
    run_job(job)
    assert (Picture.objects.count(), len(stored_files(settings, "pictures"))) == (2, 3)
    clear_away(lab)
    assert (Picture.objects.count(), stored_files(settings, "pictures")) == (0, [])


@pytest.mark.parametrize("commits", [1, 3, 5, 8])
def test_an_undo_that_was_cut_off_ends_the_same_when_run_again(lab, settings, monkeypatch, commits):
    lab.import_file("vfd", files.vfd_table(files.dialogue(3, responses=1)), images(3))
    lab.worker().answer(lab.batch("response"))
    job = lab.api.post(f"imports/{import_ids(lab)[0]}/undo/")["job"]
    context, left = JobContext(claim_job(job)), iter(range(commits))
    monkeypatch.setattr(context, "commit", lambda: (next(left), JobContext.commit(context))[1])
    with pytest.raises(RuntimeError, match="StopIteration") if commits < 8 else pytest.raises(StopIteration):
        undoing.UNDO_IMPORT.run(context)
    Job.objects.filter(pk=job).update(state="queued")
    result = lab.wait({"job": job})["result"]
    assert (result["items_deleted"], result["answers_deleted"], result["paid_answers_left_out"]) == (2, 5, 1)
    assert (Item.objects.filter(removed=False).count(), len(stored_files(settings, "pictures"))) == (0, 1)


@pytest.mark.parametrize("shared", [False, True])
def test_undoing_races_safely_with_claims_and_submits(transactional_db, lab, monkeypatch, shared):
    monkeypatch.setattr(undoing, "CHUNK", 3)
    if shared:
        lab.import_dialogue(files.dialogue(24, responses=1))
    lab.import_file("gazefollow", gaze_rows(*((f"p/{n}.png", n, 0.1, 0.1) for n in range(24))), images(24))
    batch, workers = lab.batch(rate=2, answers_per_item=2), lab.workers(3)
    job = lab.api.post(f"imports/{import_ids(lab)[-1]}/undo/")["job"]

    submitted = []

    def work(worker):
        while lease := worker.claim(batch)["lease"]:
            reply = worker.api.request("POST", f"leases/{lease}/submit/", json={"answer": {"text": f"Line {lease}."}})
            assert reply.status_code == 200 or (shared and reply.json()["reason"] == "taken_down")
            submitted.append(lease)

    at_once(lambda worker: work(worker) if worker else run_job(job), [None, *workers])
    result, paid = lab.wait({"job": job})["result"], Answer.objects.exclude(worker=None)
    assert result["items_deleted"] + result["items_left_out"] == (0 if shared else 24)
    assert not paid.filter(item__removed=False).exclude(decided_as="exclude").exists()
    assert (LedgerEntry.objects.count(), find_violations()) == (len(submitted), [])
    assert not Slot.objects.filter(state="open").exists()


def as_if_imported_by_an_earlier_version():
    Import.objects.all().delete()
    for app, name, step in [
        ("crowd", "list_earlier_imports", "list_imports"),
        ("annotation", "prove_earlier_imports", "prove_imports"),
        ("paraphrase", "prove_earlier_imports", "prove_imports"),
    ]:
        (path,) = (ROOT / app / "migrations").glob(f"*_{name}.py")
        getattr(import_module(f"{app}.migrations.{path.stem}"), step)(apps, None)


def test_earlier_imports_are_undone_where_their_records_prove_what_they_added(lab, settings):
    lab.import_file("gazefollow", TWO_PEOPLE, images(2))
    lab.import_dialogue(files.dialogue(3))
    lab.import_photos(2, first=7)
    lab.import_file("dialogs", lines(dialog("a"), dialog("b")))
    lab.import_file("dialogs", lines(dialog("c")))
    as_if_imported_by_an_earlier_version()
    results = [undo(lab, nth)[1] for nth in (3, 1, 2, 0, 4)]
    assert [(one["items_deleted"], one["answers_deleted"]) for one in results] == [
        (2, 2),
        (1, 12),
        (2, 0),
        (2, 0),
        (1, 1),
    ]
    assert not (Item.objects.exists() or Picture.objects.exists() or stored_files(settings, "pictures"))


def test_an_earlier_import_whose_rows_were_repeated_says_why_it_cannot_be_undone(lab):
    lab.import_file("gazefollow", files.gaze_table(["a.png"]))
    lab.import_file("gazefollow", files.gaze_table(["a.png", "b.png"]))
    as_if_imported_by_an_earlier_version()
    assert "do not prove" in lab.api.post(f"imports/{import_ids(lab)[0]}/undo/", expect=409)["detail"]
    assert "do not prove" in Tab(signed_in(), f"/console/projects/{lab.project}/data/").text
    undo(lab, 1)
    assert [one["item"]["image"] for one in lab.items("utterance")] == ["a.png"]
