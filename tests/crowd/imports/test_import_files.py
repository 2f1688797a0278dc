"""Whole imports of files that are saved oddly, crowded or cancelled."""

import cProfile
import io
import json
import pstats
from itertools import count

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.importing import pictures, vfd
from annotation.importing.gazefollow import import_gazefollow
from annotation.importing.vfd_staging import StagedTable
from annotation.models import Picture, Speaker
from crowd.imports.job import IMPORT
from crowd.models import Item
from jobs.context import JobContext, JobRevoked, no_progress
from jobs.files import scratch_database
from jobs.models import Job
from projects.models import Project
from testkit import files
from tests.formats.files import workbook, zipped_with_raw_names
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import simmc_files

SAID = "Isn’t that café nice?"
MAC_TABLE = f"utterance,image_path,verbal_response\r\n{SAID},a.jpg,It’s lovely.\r\n".encode("mac-roman")


@pytest.mark.parametrize(
    ("named", "read", "text"), [("", "mac-roman", SAID), ("Windows-1252", "cp1252", "IsnÕt that cafŽ nice?")]
)
def test_an_import_says_which_encoding_it_read_and_takes_another(lab, named, read, text):
    assert lab.import_file("vfd", MAC_TABLE, encoding=named)["encoding"] == read
    assert [item["item"]["utterance"] for item in lab.items("response")] == [text]


@pytest.mark.parametrize("field", ["encoding", "name_encoding"])
def test_an_unknown_encoding_is_refused_before_a_job_starts(lab, field):
    reply = lab.upload("vfd", MAC_TABLE, **{field: "klingon"})
    assert (reply.status_code, field in reply.text, Job.objects.count()) == (400, True, 0)


def test_the_form_takes_an_encoding_and_the_jobs_page_shows_it(lab):
    client, table = signed_in(), SimpleUploadedFile("a.csv", "utterance,image\nit’s,a.jpg\n".encode("cp1252"))
    page = Tab(client, f"/console/projects/{lab.project}/data/").press(
        "Import", format="vfd", file=table, encoding="cp1252"
    )
    lab.wait({"job": Job.objects.get().pk})
    shown = Tab(client, page.address).text
    assert "The text was read as Western (Windows-1252)" in shown and "it has the characters “’”" in shown
    assert [item["item"]["utterance"] for item in lab.items("response")] == ["it’s"]


def test_pictures_are_found_under_the_names_that_western_windows_gave_them(lab):
    names = ["Küche.png", "Köln.png", "Straße.png"]
    media = zipped_with_raw_names({name.encode("cp437"): files.picture(number) for number, name in enumerate(names)})
    result = lab.import_file("gazefollow", files.gaze_table(names), media)
    assert (result["images_added"], result["encoding"], result["name_encoding"]) == (3, "utf-8", "cp850")


def test_a_zip_of_photographs_takes_the_encoding_of_its_names(lab):
    lab.import_file("photos", zipped_with_raw_names({b"caf\x82.png": files.picture(1)}), name_encoding="cp850")
    assert Picture.objects.get().path == "café.png"


def test_the_tables_paths_settle_the_encoding_of_a_zips_names(lab):
    media = zipped_with_raw_names(
        {"測試/1.png".encode("big5"): files.picture(1), "測試/2.png".encode("big5"): files.picture(2)}
    )
    result = lab.import_file("gazefollow", files.gaze_table(["1.png", "測試/2.png", "測試/3.png"]), media)
    assert (result["images_added"], result["name_encoding"]) == (2, "big5hkscs")
    assert ["測試/3.png" in warning and "name_encoding" in warning for warning in result["warnings"]] == [True]


def test_photographs_whose_names_cannot_be_told_are_refused_with_the_readings(lab):
    error = lab.import_file(
        "photos", zipped_with_raw_names({"公园.png".encode("gbk"): files.picture(1)}), state="failed"
    )
    assert "“公园” in gb18030" in error and "name_encoding" in error
    assert not Picture.objects.exists()


def test_two_pictures_of_one_name_are_a_problem(lab):
    media = files.zipped({f"IMG_{number}.png": files.picture(number) for number in (1, 2, 3)})
    media = media.replace(b"IMG_2", b"IMG_1")
    table = files.gaze_table(["IMG_1.png", "IMG_3.png"])
    for result in (lab.import_file("photos", media), lab.import_file("gazefollow", table, media)):
        assert ["IMG_1.png is the name of 2 different files" in one["cause"] for one in result["problems"]] == [True]
    assert Picture.objects.get().path == "IMG_3.png"


def test_an_utterance_of_megabytes_is_a_problem_of_its_row(lab):
    result = lab.import_dialogue([("a" * 2_000_000, "a.jpg", "1", "", ""), ("Hi", "a.jpg", "1", "", "")])
    assert (result["utterances_added"], [problem["line"] for problem in result["problems"]]) == (1, [2])


def long_simmc_file():
    document, _ = simmc_files()
    document["dialogue_data"] = [{}] * 1000 + document["dialogue_data"]
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("format", "make"),
    [
        ("gazefollow", lambda: files.gaze_table([""] * 100_000)),
        ("vfd", lambda: files.VFD_HEADER.encode() + b"\n" * 2_000_000),
        ("vfd", lambda: workbook([["utterance", "image"], ["Hi", "a.jpg"]])),
        ("vfd-selection", lambda: b"utterance,response,label\n" + b"A question,An answer,?\n" * 100_000),
        ("dialogs", lambda: (b" " * 1000 + b"\n") * 2000),
        ("simmc", long_simmc_file),
    ],
)
def test_cancel_stops_an_import_that_is_still_reading(lab, monkeypatch, format, make):
    context, asked = JobContext(Job.objects.get(pk=lab.upload(format, make()).json()["job"])), count(1)
    # A workbook is read in one block, so it is cancelled as its reading starts.
    last = 3 if make().startswith(b"PK") else 20

    def stop_if_revoked():
        if next(asked) >= last:
            raise JobRevoked

    monkeypatch.setattr(context, "stop_if_revoked", stop_if_revoked)
    with pytest.raises(JobRevoked):
        IMPORT.run(context)
    assert not Item.objects.exists() and not Picture.objects.exists()


def test_cancel_stops_the_sorting_of_a_large_table():
    def progress(fraction, message=""):
        if message.startswith("Sorting"):
            raise JobRevoked

    with scratch_database() as database, pytest.raises(JobRevoked):
        StagedTable(database, io.BytesIO(files.vfd_table(files.dialogue(2000))), "", progress)


def people_in_one_picture(project, size):
    rows = (f"a.jpg,{n},{n % 40 / 40},{n // 40 / 40},0.5,0.5" for n in range(size))
    table = "\n".join(["image,id,eye_x,eye_y,gaze_x,gaze_y", *rows]).encode()
    import_gazefollow(project, io.BytesIO(table), None, no_progress)


def rows_with_one_path(project, size):
    table = files.vfd_table([(f"Look at thing {n}", "a.jpg", str(n), "Yes", "") for n in range(size)])
    vfd.import_vfd(project, io.BytesIO(table), None, no_progress)


def people_and_their_rows(project, size):
    people_in_one_picture(project, size)
    rows_with_one_path(project, size)


@pytest.mark.parametrize("run", [people_in_one_picture, rows_with_one_path, people_and_their_rows])
def test_ten_times_the_people_in_a_picture_take_about_ten_times_the_calls(lab, monkeypatch, run):
    monkeypatch.setattr(pictures, "CHUNK", 20)
    monkeypatch.setattr(vfd, "ROWS_AT_ONCE", 20)

    def calls(size):
        project = Project.objects.get(pk=lab.another_project().project)
        with cProfile.Profile() as profile:
            run(project, size)
        assert Speaker.objects.filter(picture__project=project).count() == size
        return pstats.Stats(profile).total_calls

    calls(20)  # Whatever is loaded on first use must not count.
    assert calls(1000) < 11 * calls(100)
