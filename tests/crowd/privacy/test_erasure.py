import hashlib
import io
import os
import sqlite3
import threading
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.utils import timezone
from PIL import Image, PngImagePlugin

from annotation.importing import pictures as picture_import
from annotation.models import Picture
from crowd.integrity import find_violations
from crowd.models import Answer, Erasure, Flag, Item, Lease, LedgerEntry, Onboarding
from crowd.privacy.erasure import delete_late_uploads, retry_erasures
from crowd.privacy.purge import is_purge_due, purge_if_due
from deixis.management.commands.doctor import check_erasures
from deixis.storage.inventory import stored_names
from jobs.models import Job
from jobs.runner import run_job
from projects.models import AuditEvent
from releases import builder
from releases.models import PictureSketch
from testkit import files
from testkit.lab import fresh_answer
from tests.releases.test_near_duplicates import add, copies, originals
from tests.support.console import Tab, signed_in
from tests.support.onboarding import EXAMPLES, QUESTIONS, add_onboarding
from tests.support.races import at_once
from tests.support.releases import import_selection

REFUSED = "It was erased from this project, and cannot be imported again."


def picture_of(lab, path="p/0.png"):
    return Picture.objects.get(project=lab.project, path=path)


def ask(lab, picture, expect=202, **more):
    return lab.api.post(f"pictures/{picture.pk}/erase/", {"confirm": True, **more}, expect)


def erase(lab, picture, **more):
    return lab.wait(ask(lab, picture, **more))["result"]


def doctor():
    return [(result.level, result.text) for result in check_erasures() if "SQLite" not in result.text]


def with_comment(png):
    """Return other bytes with the same pixels."""
    info = PngImagePlugin.PngInfo()
    info.add_text("Comment", "again")
    Image.open(io.BytesIO(png)).save(out := io.BytesIO(), "PNG", pnginfo=info)
    return out.getvalue()


def test_every_copy_and_item_goes_and_the_answers_stay_paid(lab, stranger):
    lines = lab.batch(pictures=2, rate=7)
    stranger.import_pictures(1)
    picture, worker = picture_of(lab), lab.worker()
    stored = default_storage.open(picture.storage_name).read()
    twins = {"twin.png": with_comment(files.picture(0)), "exported.jpg": stored}
    lab.import_file("gazefollow", files.gaze_table(twins), files.zipped(twins))
    lab.import_photos(1)
    worker.work_through(lines)
    lab.worker().work_through(lab.batch("response", follows=lines, answers_per_item=1, rate=3))
    ledger, exported = list(LedgerEntry.objects.values()), picture_of(lab, "exported.jpg").storage_name

    preview = lab.api.get(f"pictures/{picture.pk}/erase/")
    assert {one["path"] for one in preview["pictures"]} == {"p/0.png", "own/0.png", *twins}
    assert (len(preview["items"]), preview["answers"]) == (5, 2)
    started = ask(lab, picture, etag=preview["etag"])
    assert all(lab.api.request("GET", f"items/{item}/media/").status_code == 404 for item in preview["items"])
    assert lab.api.post(f"jobs/{started['job']}/cancel/", expect=409)["reason"] == "not_cancellable"
    assert ask(lab, picture, 409)["reason"] == "already_erased"
    lab.wait(started)

    assert Picture.objects.filter(project=lab.project, path__contains=".").get().path == "p/1.png"
    assert default_storage.exists(exported) == (exported == picture.storage_name)
    assert stranger.api.request("GET", f"items/{stranger.items('utterance')[0]['id']}/media/").content == stored
    assert (list(LedgerEntry.objects.values()), Answer.objects.count()) == (ledger, 4)
    assert {row["image"] for row in lab.rows(lab.release())} == {"p/1.png"}
    lab.api.post(f"items/{preview['items'][0]}/keep/", expect=409)
    (listed,) = lab.api.get(f"erasures/?project={lab.project}")["results"]
    assert (listed["kind"], listed["items"], listed["state"]) == ("picture", 5, "done")
    assert "png" not in str([*Erasure.objects.values(), *AuditEvent.objects.filter(action="erasure.start").values()])
    assert stranger.api.get("erasures/")["count"] == 0 and not find_violations()

    erase(stranger, picture_of(stranger))
    assert not default_storage.exists(picture.storage_name)
    assert {level for level, _ in doctor()} <= {"ok"}


def test_it_needs_confirming_and_acts_only_on_what_was_shown(lab, stranger):
    batch = lab.batch(pictures=1)
    stranger.import_pictures(1)
    picture = picture_of(lab)
    etag = lab.api.get(f"pictures/{picture.pk}/erase/")["etag"]
    lab.worker().answer(batch)
    assert "Answers left out of releases, and still paid: now 1" in ask(lab, picture, 409, etag=etag)["detail"]
    assert "cannot be undone" in ask(lab, picture, 400, confirm=False)["confirm"][0]
    assert "no picture" in ask(lab, picture, 400, also=[picture_of(stranger).pk])["also"][0]
    ask(stranger, picture, 404)
    assert not Erasure.objects.exists()


def test_stale_copies_uploads_scratch_and_the_imports_record_go_too(lab, settings, tmp_path):
    settings.SCRATCH_DIR = tmp_path / "scratch"
    parts = {"file": ("Ann Lee.png", files.picture(3))}
    started = lab.api.request("POST", f"projects/{lab.project}/imports/", data={"format": "photos"}, files=parts).json()
    lab.wait(started)
    picture = picture_of(lab, "Ann Lee.png")
    # As killed processes leave them.
    default_storage.save(picture.storage_name, ContentFile(b"a copy under a longer name"))
    Path(default_storage.path(picture.storage_name)).with_name("0123.partial").write_bytes(b"half")
    default_storage.save(Job.objects.get(pk=started["job"]).parameters["file"], ContentFile(b"its upload"))
    os.utime(default_storage.path(default_storage.save("uploads/old.zip", ContentFile(b"no job"))), (0, 0))
    default_storage.save("uploads/new.zip", ContentFile(b"its job is about to be stored"))
    for name in (f"job-{started['job']}-1/copy", "tmpabc/db", "tmpabc.upload.zip"):
        (path := settings.SCRATCH_DIR / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"copy")
    for path in settings.SCRATCH_DIR.iterdir():
        os.utime(path, (0, 0))

    erase(lab, picture)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["new.zip"]
    assert "Ann Lee" not in str(list(Job.objects.values()))

    (settings.SCRATCH_DIR / "tmpdef.upload.zip").write_bytes(b"half received")
    for path in tmp_path.rglob("*.zip"):
        os.utime(path, (0, 0))
    Erasure.objects.update(finished_at=timezone.now() - timedelta(minutes=61))
    delete_late_uploads()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_format_brings_it_back_but_another_picture_may_take_its_path(lab, stranger):
    lab.import_pictures(1)
    stored = default_storage.open(picture_of(lab).storage_name).read()
    erase(lab, picture_of(lab))
    media = {"a.png": files.picture(0), "b.png": with_comment(files.picture(0)), "c.jpg": stored}
    archive, paths = files.zipped(media | {"fine.png": files.picture(9)}), [*media, "p/0.png", "fine.png"]
    rows = [("Hello", path, "", "Hi", "") for path in paths]
    results = [
        lab.import_file("gazefollow", files.gaze_table(paths), archive),
        lab.import_file("vfd", files.vfd_table(rows), archive),
        lab.import_file("photos", archive),
        lab.import_file("vfd", files.vfd_table(rows[3:])),
    ]
    table = "utterance,image_path,verbal_response,label\n" + "".join(f"Hi {path},{path},Yes,1\n" for path in paths)
    results.append(import_selection(lab, {"train.csv": table, **media, "fine.png": files.picture(9)}))
    assert [sum(REFUSED in one["cause"] for one in result["problems"]) for result in results] == [4, 4, 3, 1, 4]
    assert list(stored_names("pictures")) == [picture_of(lab, "fine.png").storage_name]

    blurred = {"p/0.png": files.picture(5)}
    assert lab.import_file("gazefollow", files.gaze_table(blurred), files.zipped(blurred))["images_added"] == 1
    assert stranger.import_pictures(1)["images_added"] == 1


def test_a_path_erased_before_its_file_came_never_gets_one(lab):
    lab.import_dialogue(files.dialogue(2))
    erase(lab, picture_of(lab))
    (problem,) = lab.import_pictures(2)["problems"]
    assert problem["cause"] == f"p/0.png: {REFUSED}"


def test_near_duplicates_are_shown_and_go_only_if_ticked(lab):
    add(lab, originals([0, 1, 2]) | copies([0, 1]))
    first, second = picture_of(lab, "0-original.jpg"), picture_of(lab, "1-original.jpg")
    preview = lab.api.get(f"pictures/{first.pk}/erase/")
    assert ([one["path"] for one in preview["near_duplicates"]], preview["not_compared"]) == (["0-copy.jpg"], 0)
    erase(lab, first)

    page = Tab(signed_in(), f"/console/projects/{lab.project}/pictures/{second.pk}/erase/")
    (mirrored,) = page.html.xpath("//input[@name='also']/@value")
    assert "tick the box" in page.press("Erase for good").text
    asking = page.press("Erase for good", confirm="on", also=mirrored)
    assert "Pictures 2" in asking.text and Erasure.objects.count() == 1
    assert "Erase a picture" in asking.confirm().text
    assert "already been erased" in asking.confirm().text
    run_job(Erasure.objects.latest("pk").job_id)
    kept = Picture.objects.filter(erased=False)
    assert {one.path for one in kept} == {"0-copy.jpg", "2-original.jpg"}
    assert set(PictureSketch.objects.values_list("pk", flat=True)) == {one.sha256 for one in kept}


def test_a_preview_says_how_many_pictures_it_had_no_time_for(lab, monkeypatch):
    add(lab, originals([0, 1]) | copies([0]))
    monkeypatch.setattr("releases.near_duplicates._SKETCHING_SECONDS", 0)
    assert lab.api.get(f"pictures/{picture_of(lab, '0-original.jpg').pk}/erase/")["not_compared"] == 2


def test_a_worker_who_has_it_in_hand_is_told_kindly_and_goes_on(lab):
    batch, worker = lab.batch("utterance", pictures=2), lab.worker()
    claimed = worker.claim(batch)
    item = claimed["item"]["id"]
    onboarding = add_onboarding(lab, examples=[EXAMPLES[0] | {"item": item}, EXAMPLES[1]])["id"]
    worker.api.post(f"leases/{claimed['lease']}/draft/", {"draft": {"text": "Is that Ann?"}})
    erase(lab, picture_of(lab, claimed["item"]["image"]))

    assert worker.api.request("GET", f"leases/{claimed['lease']}/media/").status_code == 404
    # Their page is still open, and goes on saving.
    saved = worker.api.post(f"leases/{claimed['lease']}/draft/", {"draft": {"text": "Is that Ann Lee?"}}, 409)
    assert "taken down" in saved["detail"]
    assert "You did nothing wrong" in worker.submit(claimed["lease"], {"text": "Hello"}, 409)["detail"]
    worker.api.post(f"leases/{claimed['lease']}/flag/", {"reason": "It shows Ann Lee."})
    assert len(done := worker.work_through(batch)) == 1 and done != [item] and not Flag.objects.exists()
    assert not Lease.objects.exclude(draft="").exists() and not find_violations()
    kept = Onboarding.objects.get(pk=onboarding)
    assert ([one["text"] for one in kept.examples], len(kept.questions)) == ([EXAMPLES[1]["text"]], len(QUESTIONS))
    add_onboarding(lab, 400, examples=[EXAMPLES[0] | {"item": item}])


def test_what_an_import_under_way_adds_after_the_request_goes_too(lab, monkeypatch):
    lab.import_pictures(1)
    save, started = picture_import.save_pictures, []

    def erase_then_save(*arguments):
        started.append(ask(lab, picture_of(lab)))
        save(*arguments)

    monkeypatch.setattr(picture_import, "save_pictures", erase_then_save)
    twin = {"twin.png": with_comment(files.picture(0))}
    assert lab.import_file("gazefollow", files.gaze_table(twin), files.zipped(twin))["people_added"] == 1
    assert lab.wait(started[0])["result"]["items"] == 2
    assert not Item.objects.filter(erased=False).exists() and not list(stored_names("pictures"))


def test_a_failed_job_is_tried_again_and_the_doctor_checks_its_work(lab, monkeypatch):
    lab.import_pictures(1)
    picture = picture_of(lab)
    started = ask(lab, picture)
    assert doctor()[0][0] == "warning"
    with monkeypatch.context() as patch:
        patch.setattr(default_storage, "delete", lambda name: None)
        assert "is still stored" in lab.wait(started, "failed")["error"]
    assert doctor()[0][0] == "failed"
    retry_erasures()
    assert Job.objects.get(pk=started["job"]).state == "failed"
    Job.objects.update(finished_at=timezone.now() - timedelta(minutes=2))
    retry_erasures()
    assert lab.wait(started)["attempt"] == 2 and {level for level, _ in doctor()} <= {"ok"}

    default_storage.save(picture.storage_name, ContentFile(b"restored by hand"))
    Item.objects.update(removed=False)
    assert [level for level, _ in doctor()] == ["failed"] * 2 and picture.storage_name in doctor()[1][1]


def test_a_freeze_under_way_starts_again_without_it(lab, transactional_db, monkeypatch):
    lab.import_pictures(6)
    lab.import_dialogue(files.dialogue(6))
    record, picture, started = builder.collection_record, picture_of(lab), []

    def erase_meanwhile(project):
        if not started:
            started.extend(at_once(lambda one: ask(lab, one), [picture]))
        return record(project)

    monkeypatch.setattr(builder, "collection_record", erase_meanwhile)
    release = lab.release()
    lab.wait(started[0])
    assert {row["image"] for row in lab.rows(release)} == {f"p/{number}.png" for number in range(1, 6)}


def test_racing_with_workers_and_a_second_admin_leaves_one_erasure_and_no_lease(lab, colleague, transactional_db):
    batch, workers = lab.batch(pictures=1, answers_per_item=6, rate=5), lab.workers(6)
    address, claims = f"pictures/{picture_of(lab).pk}/erase/", [worker.claim(batch) for worker in workers[:3]]

    def work(worker, claimed):
        claimed = claimed or worker.claim(batch)
        body = claimed["lease"] and {"answer": fresh_answer(claimed["item"])}
        return body and worker.api.request("POST", f"leases/{claimed['lease']}/submit/", json=body).status_code

    steps = [
        lambda api=api: api.request("POST", address, json={"confirm": True}).status_code for api in (lab.api, colleague)
    ]
    steps += [lambda pair=pair: work(*pair) for pair in zip(workers, [*claims, None, None, None], strict=True)]
    statuses = at_once(lambda step: step(), steps)
    assert sorted(statuses[:2]) == [202, 409] and set(statuses[2:]) <= {200, 409, None}
    erasure = Erasure.objects.get()
    lab.wait({"job": erasure.job_id})
    assert erasure.answers.count() == LedgerEntry.objects.filter(kind="earning").count() == statuses.count(200)
    # Whoever got the item is paid once, whether their answer or the erasure came first.
    paid = [(worker.id, 5) for worker, status in zip(workers, statuses[2:], strict=True) if status]
    assert sorted(LedgerEntry.objects.values_list("worker", "amount")) == paid
    assert not Lease.objects.filter(state="active").exists() and not find_violations()
    assert lab.worker().claim(batch)["lease"] is None


def test_racing_with_an_export_leaves_no_copy(lab, transactional_db):
    lab.import_pictures(6)
    lab.import_dialogue(files.dialogue(6))
    picture, release = picture_of(lab), lab.release()
    stored = default_storage.open(picture.storage_name).read()
    export = lab.api.post("exports/", {"release": release, "format": "jsonl"})
    at_once(lambda step: step(), [lambda: run_job(export["job"]), lambda: erase(lab, picture)])
    assert lab.api.request("GET", f"exports/{export['id']}/export.zip").status_code in (404, 409)
    assert not [name for name in stored_names() if stored in default_storage.open(name).read()]


def test_another_project_that_is_importing_the_file_keeps_it(lab, stranger, transactional_db, monkeypatch):
    lab.import_pictures(1)
    picture, store, found_it = picture_of(lab), picture_import.store_by_hash, threading.Event()
    started, deleting = ask(lab, picture), threading.Event()

    def store_and_dawdle(*arguments):
        name = store(*arguments)
        found_it.set()
        # Without the store's lock, the erasure ends within this wait, having deleted the file.
        deleting.wait(0.5)
        return name

    def erase_meanwhile():
        found_it.wait(60)
        lab.wait(started)
        deleting.set()

    monkeypatch.setattr(picture_import, "store_by_hash", store_and_dawdle)
    at_once(lambda step: step(), [lambda: stranger.import_pictures(1), erase_meanwhile])
    theirs = picture_of(stranger)
    assert hashlib.sha256(default_storage.open(theirs.storage_name).read()).hexdigest() == picture.sha256


@pytest.mark.any_deployment
def test_a_purge_outwaits_a_reader_and_leaves_no_trace_in_sqlites_files(lab, transactional_db):
    path = Path(connection.settings_dict["NAME"])
    connection.cursor().execute("PRAGMA secure_delete = OFF")
    worker = lab.worker("Philippa Quarrington " + "x" * 50)

    def traces():
        # Another process reads them, since closing the file here would drop SQLite's locks on it.
        return os.popen(f"cat {path} {path}-wal | grep -ac Quarrington").read().strip() != "0"

    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM crowd_worker").fetchall()
        assert lab.api.post(f"workers/{worker.id}/withdrawal/", {"confirm": True})["erased_at"]
        assert traces() and is_purge_due() and "SQLite" in next(check_erasures()).text
    purge_if_due()
    assert not traces() and not is_purge_due()


def test_undoing_its_import_leaves_an_erasure_complete(lab):
    media = {f"p/{number}.png": files.picture(number) for number in range(2)}
    imported = lab.upload("gazefollow", files.gaze_table(media), files.zipped(media)).json()
    lab.wait(imported)
    erase(lab, picture_of(lab))
    lab.wait(lab.api.post(f"imports/{imported['id']}/undo/", {}, 202))
    assert {level for level, _ in doctor()} <= {"ok"} and not list(stored_names("pictures"))
    assert [one["cause"] for one in lab.import_pictures(2)["problems"]] == [f"p/0.png: {REFUSED}"]
