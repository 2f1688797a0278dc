"""An erasure holds the releases that have its material, and takes that out of their files."""

import io
import json
import zipfile

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.erasing import erase_picture
from annotation.models import Picture
from crowd.models import Answer
from crowd.privacy.erasure import find_leftovers
from crowd.privacy.text_erasure import erase_text
from deixis.management.commands.doctor import check_files
from deixis.storage.inventory import stored_names
from jobs.models import Job
from jobs.runner import run_job
from paraphrase.erasing import erase_dialog_media
from paraphrase.models import Dialog
from projects.content_store import read_stored
from projects.models import Staff
from releases import eraser
from releases.frozen import FrozenRelease
from releases.models import Output, Release
from testkit import dialogs, files
from tests.support.paraphrasing import box_at, import_templates
from tests.support.releases import export, import_images, import_selection, report
from tests.support.training import pictured_release

SECRET = "Ring Hanako on 090-1234-5678"
HEADER = "utterance,image_path,eye_x,eye_y,gaze_x,gaze_y,ground_truth,negative_1,negative_2"


def owner():
    return Staff.objects.get(name="owner")


def stored(release):
    """Return every file in a release's folder, whether or not the release names it."""
    return {name: read_stored(name) for name in stored_names(f"releases/{release}")}


def stored_rows(release, task="verbal"):
    frozen = FrozenRelease(Release.objects.get(pk=release))
    return [row for part in frozen.parts() if part[0] == task for row in frozen.rows(*part)]


def finish(lab, erasure):
    lab.wait({"job": erasure.job_id})
    assert [result.level for result in check_files(deep=True)] == ["ok"] and not list(find_leftovers())


def assert_gone(release, *texts):
    everything = b"".join(stored(release).values()) + json.dumps(Release.objects.get(pk=release).manifest).encode()
    assert [text for text in texts if text.encode() in everything] == []


@pytest.mark.deployment
def test_a_picture_holds_its_release_at_once_and_then_leaves_its_files(lab):
    import_images(lab, [100, 101])
    earlier = lab.release()
    export(lab, earlier, "csv")
    release = pictured_release(lab, 4, ratios=[0, 0, 1])
    export(lab, release, "jsonl")
    report(lab, earlier, "comparison", other=release)
    waiting = lab.api.post("exports/", {"release": release, "format": "csv"}, 202)
    untouched, before, picture = stored(earlier), stored_rows(release), Picture.objects.get(path="p/2.png")

    erasure = erase_picture(owner(), picture)

    assert [one["needs_reissue"] for one in lab.api.get("releases/")["results"]] == [True, False]
    assert "erased material (a picture)" in lab.api.get(f"releases/{release}/release.zip", 409)["detail"]
    assert lab.api.post(f"releases/{release}/keep/", {"clause": "Any."}, 409)["reason"] == "needs_reissue"
    finish(lab, erasure)
    assert_gone(release, "p/2.png", picture.sha256, "person 2 ")
    for old, new in zip(before, stored_rows(release), strict=True):
        if old["image"] == "p/2.png":
            assert (new["id"], new["gone"], "eye" in new) == (old["id"], "erased", False)
        else:
            assert new == old | {"negatives": ["" if "person 2 " in one else one for one in old["negatives"]]}
    assert stored(earlier) == untouched and len(lab.rows(earlier)) == 6
    (kept,) = Output.objects.all()
    assert list(stored_names("outputs")) == [kept.files["export.zip"]["stored"]] and kept.release_id == earlier
    assert Job.objects.get(pk=waiting["job"]).state == "failed"
    assert len(lab.rows(lab.release(parent=release))) == 15


def test_a_response_that_another_row_has_too_stays_as_a_negative(lab):
    lab.import_pictures(3)
    lab.import_dialogue(
        [(f"Line {n}?", f"p/{n}.png", str(n), reply, "x") for n, reply in enumerate(["Yes", "Yes", "No"])]
    )
    release = lab.release(ratios=[0, 0, 1])
    finish(lab, erase_picture(owner(), Picture.objects.get(path="p/0.png")))
    assert [row["negatives"] for row in stored_rows(release)] == [[], ["No"], ["Yes"]]


def test_published_splits_are_matched_by_picture_and_text_and_never_by_their_ids(lab):
    lab.import_pictures(2)
    lab.import_dialogue([("Who?", "p/0.png", "0", f"{SECRET}.", "x")])
    table = f"{HEADER}\nYo,other.png,0.1,0.2,,,Hey,{SECRET.upper()},Ho\nOi,p/1.png,0.125,0.2,,,Hm,Hey,Ho\n"
    release = import_selection(lab, {"verbal_test.csv": table.encode()})["release"]

    finish(lab, erase_picture(owner(), Picture.objects.get(path="p/0.png")))
    assert not lab.api.get(f"releases/{release}/")["needs_reissue"]
    finish(lab, erase_text(owner(), Answer.objects.get(kind="response"), "verbal", SECRET))
    assert [row["negatives"] for row in stored_rows(release)] == [["", "Ho"], ["Hey", "Ho"]]
    finish(lab, erase_picture(owner(), Picture.objects.get(path="p/1.png")))
    assert [row.get("gone") for row in stored_rows(release)] == [None, "erased"]
    assert_gone(release, "p/1.png", "0.125", "090-1234")


def test_an_early_manifest_loses_its_rules_text_and_its_release_stays_in_use(lab):
    import_images(lab, range(2))
    lab.import_dialogue([("Who?", "9.jpg", "9", SECRET, "x")])
    lab.rules(body={"rules": [{"name": "Phone", "type": "contains", "values": ["1234-5678"]}]}, method="PUT")
    release = Release.objects.get(pk=lab.release())
    release.manifest["rule_set"] = {"version": release.rule_set.version, "rules": release.rule_set.rules}
    early = default_storage.save(f"releases/{release.pk}/m.json", ContentFile(json.dumps(release.manifest).encode()))
    release.files["manifest.json"] = early
    release.save()
    export(lab, release.pk, "csv")

    finish(lab, erase_text(owner(), Answer.objects.get(data__verbal=SECRET), "verbal"))

    assert_gone(release.pk, "1234-5678")
    assert len(lab.rows(release.pk)) == 6 and not Output.objects.exists()


@pytest.mark.deployment
def test_an_erasure_that_is_cut_off_leaves_the_release_whole_and_ends_at_its_next_attempt(lab, monkeypatch):
    lab.import_dialogue(
        [(f"Line {n}?", f"{n}.jpg", str(n), reply, "x") for n, reply in enumerate([SECRET, "No", "Oh"])]
    )
    release = lab.release(ratios=[0, 0, 1])
    erasure = erase_text(owner(), Answer.objects.get(data__verbal=SECRET), "verbal")
    with monkeypatch.context() as patched:
        patched.setattr(eraser, "delete_stored_folder", lambda *arguments, **options: 1 / 0)
        run_job(erasure.job_id)
    assert SECRET.encode() in b"".join(stored(release).values()) and len(stored_rows(release)) == 3

    Job.objects.filter(pk=erasure.job_id).update(state="queued")
    finish(lab, erasure)

    assert_gone(release, "Hanako")
    assert [sorted(row["negatives"]) for row in stored_rows(release)] == [[], ["", "Oh"], ["", "No"]]


def test_a_release_that_is_frozen_after_the_request_waits_for_the_erasure(lab):
    import_images(lab, range(2))
    freezing = lab.api.post("releases/", {"project": lab.project, "name": "v1"}, 202)
    erasure = erase_picture(owner(), Picture.objects.get(path="0.jpg"))
    lab.wait(freezing)
    assert "has yet to check" in lab.api.get(f"releases/{freezing['id']}/release.zip", 409)["detail"]
    finish(lab, erasure)
    assert {row["image"] for row in lab.rows(freezing["id"])} == {"1.jpg"}


def test_a_dialog_leaves_the_simmc_files_and_the_media_index(lab):
    def add(name, number, text):
        record = dialogs.dialog(name, 1, media={"stills": ["a.png"] * 4, "boxes": "a.boxes.jsonl"})
        record["turns"][0]["text"] += f" {text}"
        boxes = dialogs.lines(*({"frame": n, "boxes": box_at(n, 1)} for n in range(4)))
        media = files.zipped({"a.png": files.picture(number), "a.boxes.jsonl": boxes})
        lab.import_file("dialogs", dialogs.lines(record), media, text="finished")

    for number, text in enumerate(["Quince.", SECRET, "Medlar."]):
        add(f"d{number}", number, text)
    release = lab.release(ratios=[0, 0, 1])
    (still,) = set(Dialog.objects.get(name="d0").stills)

    finish(lab, erase_dialog_media(owner(), Dialog.objects.get(name="d0")))
    secret = next(one for one in Answer.objects.all() if SECRET in one.data["turns"][0])
    finish(lab, erase_text(owner(), secret, passage=SECRET))

    assert_gone(release, "Quince", "Hanako", still)
    names = Release.objects.get().files
    entries = json.loads(read_stored(names["simmc/test.json"]))["dialogue_data"]
    assert [one.get("gone") for one in entries] == [row.get("gone") for row in stored_rows(release, "dialogs")]
    assert [one.get("dialogue_id") for one in entries] == [None, None, "d2"]
    scenes = zipfile.ZipFile(io.BytesIO(read_stored(names["simmc/scenes.zip"]))).namelist()
    assert {name[:9] for name in scenes if name.startswith("scenes/")} == {"scenes/d2"}


def test_a_picture_that_goes_with_a_dialogs_still_holds_the_published_splits_that_show_it(lab):
    lab.import_pictures(2)
    table = f"{HEADER}\nYo,p/0.png,0.1,0.2,,,Hey,Hm,Ho\nOi,p/1.png,0.125,0.2,,,Hm,Hey,Ho\n"
    release = import_selection(lab, {"verbal_test.csv": table.encode()})["release"]
    import_templates(lab)

    finish(lab, erase_dialog_media(owner(), Dialog.objects.get()))
    assert [row.get("gone") for row in stored_rows(release)] == [None, "erased"]
    assert_gone(release, "p/1.png")


def test_a_file_that_only_releases_still_have_stays_while_a_row_of_one_needs_it(lab):
    import_templates(lab)
    batch = lab.batch("paraphrase", answers_per_item=2)
    private = lab.worker().answer(batch, {"turns": [f"{dialogs.GOOD[0]} Ask for Hanako.", *dialogs.GOOD[1:]]})
    lab.api.post(f"answers/{private}/decision/", {"verdict": "accept"})
    lab.release()
    other = lab.worker().answer(batch, {"turns": dialogs.GOOD})
    lab.api.post(f"answers/{other}/decision/", {"verdict": "accept"})
    lab.release()
    (still,) = set(Dialog.objects.get().stills)
    # As when a later import brings the dialog's video.
    Dialog.objects.update(files={}, pictures="none")

    lab.wait({"job": erase_text(owner(), Answer.objects.get(pk=private), passage="Ask for Hanako").job_id})
    assert default_storage.exists(still)
    finish(lab, erase_text(owner(), Answer.objects.get(pk=other), passage=dialogs.GOOD[0]))
    assert not default_storage.exists(still)
