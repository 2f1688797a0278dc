"""Importing any table: its rows, its columns, importing again, undoing, corrected files and erasure."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotation.importing import table as table_import
from annotation.importing import table_staging
from annotation.models import Photo, Picture, Speaker
from crowd.imports.replacing import discard_unconfirmed
from crowd.imports.rows import rows_of_answers, rows_of_items
from crowd.models import Answer, ImportedRow, Item
from jobs.models import Job
from testkit import files
from tests.crowd.imports.test_replacing import apply, preview
from tests.support.console import Tab, signed_in
from tests.support.imports import images, import_ids, stored_files, undo
from tests.support.races import at_once
from tests.support.samples import sample

HEADER = "id,image,eye_x,eye_y,gaze_x,gaze_y,utterance,verbal,non_verbal,split,room"
MIXED = [
    "01,p/0.png,,,,,,,,train,hall",
    "02,p/1.png,0.25,0.5,0.75,0.5,,,,dev,shop",
    "03,,,,,,Is anyone there?,,,,dark",
    "04,p/2.png,,,,,Is it ripe?,Yes it is,Nod,test,yard",
    "05,p/2.png,,,,,Is it ripe?,Yes it is,Nod,test,yard",
    "05,p/2.png,,,,,Is it ripe?,,Squeeze it,test,yard",
    "06,p/3.png,0.5,0.5,,,Hello there,,,train,hall",
]
ADDED = ("speakers_added", "utterances_added", "responses_added", "already_imported")


def table(*rows, header=HEADER):
    return "\n".join([header, *rows]).encode()


def added(result):
    return tuple(result[name] for name in ADDED)


def texts(kind):
    """Return the id, the split and the texts of each imported answer of a kind."""
    answers = Answer.objects.filter(kind=kind, worker=None).order_by("pk")
    rows = rows_of_answers([one.pk for one in answers])
    return [(rows[one.pk].source_id, rows[one.pk].split, *filter(None, one.data.values())) for one in answers]


def test_one_file_brings_pictures_points_utterances_and_responses_once(lab, monkeypatch):
    monkeypatch.setattr(table_import, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(table_staging, "ROWS_AT_ONCE", 2)
    result = lab.import_file("table", table(*MIXED), images(4))
    assert (added(result), result["bad_rows"], result["warnings"]) == ((4, 3, 3, 0), 0, [])
    assert texts("utterance") == [
        ("03", "", "Is anyone there?"),
        ("04", "test", "Is it ripe?"),
        ("06", "train", "Hello there"),
    ]
    assert [one[0] for one in texts("response")] == ["04", "05", "05"]
    speakers = {one.picture.path: one for one in Speaker.objects.all()}
    rows = rows_of_items([one.pk for one in speakers.values()])
    found = {path: (one.eye_x, rows[one.pk].source_id, rows[one.pk].split) for path, one in speakers.items() if path}
    assert found == {
        "p/0.png": (None, "01", "train"),
        "p/1.png": (0.25, "02", "validation"),
        "p/2.png": (None, "", "test"),
        "p/3.png": (0.5, "06", "train"),
    }
    assert rows[speakers["p/2.png"].pk].metadata == {"room": "yard"}
    assert Photo.objects.get().item.imported_row.source_id == "01"

    again = lab.import_file("table", table(*reversed(MIXED)), images(4))
    assert (added(again), again["warnings"]) == ((0, 0, 0, 7), [])
    undo(lab, 0)
    assert len(texts("response")) == 3
    undo(lab, 1)
    assert not any(model.objects.exists() for model in (Item, Answer, Picture, ImportedRow))


def test_equal_utterances_keep_their_own_ids_and_get_their_own_responses(lab):
    lab.import_file("table", b"id,text\n1,Hello there\n2,Hello there\n2,Hello there")
    lab.import_file("table", b"id,text\n3,Hello there")
    assert [one[0] for one in texts("utterance")] == ["1", "2", "3"]
    assert added(lab.import_file("table", b"id,text,reply\n2,Hello there,Hi\n1,Hello there,Hey")) == (0, 0, 2, 0)
    responses = Answer.objects.filter(kind="response").values_list("data__verbal", "item__imported_row__source_id")
    assert dict(responses) == {"Hi": "2", "Hey": "1"}


def test_only_a_row_with_an_earlier_id_is_taken_for_a_twin(lab):
    lab.import_file("table", b"id,image,text\n1,a.png,What is it?")
    assert "twins" not in lab.import_file("table", b"id,image,text\n2,a.png,Where is it?")
    assert lab.import_file("table", b"id,image,text\n1,a.png,What is that?")["twins"] == 1


def test_only_the_given_columns_are_mapped_and_a_bad_mapping_changes_nothing(lab, settings):
    data = b"Nr,Frage,answer\n007,Wie geht es?,Gut"
    refused = lab.upload("table", data, columns='{"question": "Frage"}')
    assert refused.status_code == 400 and "question" in refused.text
    assert lab.upload("vfd", data, columns='{"utterance": "Frage"}').status_code == 400
    assert 'no column "Satz"' in lab.import_file("table", data, state="failed", columns='{"utterance": "Satz"}')
    assert "Say which" in lab.import_file("table", data, state="failed")
    assert not Picture.objects.exists() and stored_files(settings, "uploads") == []
    lab.import_file("table", data, columns='{"id": "Nr", "utterance": "Frage"}')
    assert list(ImportedRow.objects.values_list("source_id", "metadata")) == [("007", {"answer": "Gut"})]


def test_pixels_refer_to_the_picture_as_it_was_uploaded(lab):
    media = files.zipped({"big.png": files.picture(1, (2000, 100)), "small.png": files.picture(2, (40, 20))})
    rows = ["big.png,500,25,2000,50", "small.png,10,10,,", "small.png,41,10,,", "small.png,.5,.5,,", "gone.png,9,9,,"]
    data = table(*rows, header="image,eye_x,eye_y,gaze_x,gaze_y")
    result = lab.import_file("table", data, media)
    points = [(0.25, 0.25, 1, 0.5), (0.25, 0.5, None, None)]
    assert list(Speaker.objects.order_by("pk").values_list("eye_x", "eye_y", "gaze_x", "gaze_y")) == points
    assert [problem["line"] for problem in result["problems"]] == [4, 5, 6]
    assert preview(lab, "table", data)[1] == (0, 0, 2, 0, 0)
    # An earlier version did not note the size.
    Picture.objects.update(source_width=None, source_height=None)
    assert added(lab.import_file("table", data, media)) == (0, 0, 0, 2)
    assert "read as fractions" in lab.import_file(
        "table", table(*rows[:2], header="image,eye_x,eye_y,a,b"), state="failed", points="fractions"
    )


def test_a_picture_in_two_splits_is_reported_across_files_and_names(lab):
    media = files.zipped({"a.png": files.picture(1), "copy.png": files.picture(1), "b.png": files.picture(2)})
    first = lab.import_file("table", b"image,text,split\na.png,One,train\nb.png,Two,train\nb.png,Three,test", media)
    assert first["pictures_in_several_splits"] == 1 and "b.png (test and train)" in first["warnings"][0]
    second = lab.import_file("table", b"image,text,split\ncopy.png,Four,val", media)
    assert second["pictures_in_several_splits"] == 1 and "(train and validation)" in second["warnings"][0]


def test_an_utterance_without_a_split_gets_its_pictures(lab):
    lab.import_file("table", b"id,image,text,split\n1,a.png,,test\n2,a.png,One,\n3,,Two,train\n4,,Three,")
    assert [one[1] for one in texts("utterance")] == ["test", "train", ""]


def test_undoing_a_table_takes_its_ids_from_what_stays(lab):
    lab.import_photos(2)
    lab.import_file("table", b"image,room\nown/0.png,hall")
    assert Photo.objects.get(picture__path="own/0.png").item.imported_row.metadata == {"room": "hall"}
    undo(lab)
    assert (Photo.objects.count(), Speaker.objects.count(), ImportedRow.objects.count()) == (2, 0, 0)


def test_a_corrected_table_replaces_points_texts_splits_and_metadata(lab):
    lab.import_file("table", table(*MIXED), images(4))
    assert preview(lab, "table", table(*MIXED))[1][:2] == (0, 0)
    changes = {
        "train,hall": "test,porch",
        "0.25,0.5": "0.3,0.5",
        "anyone": "someone",
        "ripe": "red",
        "Squeeze": "Smell",
    }
    corrected = table(*MIXED, "07,p/2.png,,,,,Is it red?,No,,test,yard").decode()
    for old, new in changes.items():
        corrected = corrected.replace(old, new)
    import_id, counts, result = preview(lab, "table", corrected.encode())
    assert (counts[0], counts[1], counts[3:]) == (6, 1, (0, 0)), result["differences"]
    apply(lab, import_id)
    assert texts("utterance") == [
        ("03", "", "Is someone there?"),
        ("04", "test", "Is it red?"),
        ("06", "test", "Hello there"),
    ]
    assert [one[-1] for one in texts("response")] == ["Nod", "Nod", "Smell it", "No"]
    assert Speaker.objects.get(picture__path="p/1.png").eye_x == 0.3
    assert Photo.objects.get().item.imported_row.metadata == {"room": "porch"}
    again = lab.import_file("table", corrected.encode())
    assert (added(again)[:3], again["warnings"]) == ((0, 0, 0), [])


def test_a_corrected_table_goes_by_ids_and_passes_over_what_is_in_doubt(lab):
    lab.import_file("table", b"id,text\n1,One\n2,Two\n3,Three")
    import_id, counts, _ = preview(lab, "table", b"id,text\n1,Two\n2,One\n4,Four")
    assert counts == (2, 1, 0, 1, 0)
    apply(lab, import_id)
    assert [(one[0], one[2]) for one in texts("utterance")] == [
        ("1", "Two"),
        ("2", "One"),
        ("3", "Three"),
        ("4", "Four"),
    ]
    import_id, counts, _ = preview(lab, "table", b"image,text\n,Five\n,Six\nnew.png,Seven")
    assert counts == (0, 1, 0, 4, 2)
    apply(lab, import_id)
    assert Answer.objects.count() == 5


def test_an_erased_picture_loses_its_rows_and_cannot_come_back(lab, settings):
    lab.import_file("table", table(*MIXED), images(4))
    waiting = lab.upload("table", table(*MIXED), images(4), preview="true").json()
    lab.wait(waiting)
    picture = Picture.objects.get(path="p/2.png")
    lab.wait(lab.api.post(f"pictures/{picture.pk}/erase/", {"confirm": True}, 202))
    assert not ImportedRow.objects.filter(split="test").exists()
    assert stored_files(settings, "uploads") == [] and Job.objects.get(pk=waiting["job"]).result == {}
    again = lab.import_file("table", table(*MIXED), images(4))
    assert (added(again)[:3], again["bad_rows"]) == ((0, 0, 0), 3)
    assert not ImportedRow.objects.filter(split="test").exists()


def test_an_erased_passage_goes_from_every_column_and_cannot_come_back(lab):
    secret = "hana.tanaka@example.org"
    data = f"text,speaker\nWrite to {secret},{secret}\nGood morning,{secret}".encode()
    lab.import_file("table", data)
    body = {"confirm": True, "passage": secret, "everywhere": True}
    lab.wait(lab.api.post(f"answers/{Answer.objects.earliest('pk').pk}/erase/", body, 202))
    assert "tanaka" not in str(list(ImportedRow.objects.values_list("metadata")))
    assert "erased" in lab.import_file("table", data, state="failed")


def test_a_previewed_table_is_uploaded_once_and_imported_once(lab, settings):
    started = lab.upload("table", b"Bild,question\np/0.png,What is it?", images(1), preview="true").json()
    lab.wait(started)
    path = f"imports/{started['id']}/columns/"
    assert lab.api.get(f"imports/{started['id']}/")["state"] == "awaiting_columns" and not Picture.objects.exists()
    assert lab.api.get(path) == {
        **{"header": ["Bild", "question"], "first_rows": [["p/0.png", "What is it?"]]},
        **{"columns": {"utterance": "question"}, "encoding": "utf-8"},
    }
    assert "Foto" in str(lab.api.post(path, {"columns": {"image": "Foto"}}, 400))
    body = {"columns": {"image": "Bild", "utterance": "question"}}
    job = lab.api.post(path, body, 202)
    assert lab.api.post(path, body, 409)["reason"] == "not_awaiting_columns"
    result = lab.wait(job)["result"]
    assert (result["images_added"], result["columns"]) == (1, body["columns"])
    assert import_ids(lab) == [started["id"]] and stored_files(settings, "uploads") == []
    assert undo(lab)[1]["answers_deleted"] == 1


def test_two_admins_who_choose_the_columns_at_once_start_one_import(lab, transactional_db):
    started = lab.upload("table", table(*MIXED), preview="true").json()
    lab.wait(started)
    path = f"imports/{started['id']}/columns/"
    statuses = at_once(lambda body: lab.api.request("POST", path, json=body).status_code, [{}, {}])
    assert sorted(statuses) == [202, 409] and Job.objects.filter(type="import").count() == 1


@pytest.mark.parametrize("ending", ["undone", "discarded"])
def test_a_table_whose_columns_are_never_chosen_is_deleted(lab, settings, ending):
    started = lab.upload("table", table(*MIXED), images(1), preview="true").json()
    lab.wait(started)
    if ending == "undone":
        undo(lab)
    else:
        Job.objects.update(finished_at=timezone.now() - timedelta(hours=25))
        discard_unconfirmed()
    assert lab.api.get(f"imports/{started['id']}/")["state"] == ending
    assert stored_files(settings, "uploads") == [] and Job.objects.get(pk=started["job"]).result == {}


def test_the_console_shows_the_first_rows_with_its_guesses(lab):
    def upload(data, **more):
        tab = Tab(signed_in(), f"/console/projects/{lab.project}/data/")
        tab = tab.press("Import", format="table", file=SimpleUploadedFile("ours.csv", data), **more)
        lab.wait({"job": Job.objects.latest("pk").pk})
        return Tab(tab.client, tab.address)

    choosing = upload(b"qa_id,question,answer\n00011,<b>What?</b>,desk")
    assert "00011 <b>What?</b> desk" in choosing.text
    assert "verbal also needs one for utterance" in choosing.press("Import these", utterance="", image="question").text
    choosing.press("Import these", verbal="")
    assert "already been chosen" in choosing.press("Import these").text
    lab.wait({"job": Job.objects.latest("pk").pk})
    assert ImportedRow.objects.values_list("source_id", "metadata").get() == ("00011", {"answer": "desk"})

    differences = upload(b"qa_id,question,answer\n00011,Which?,desk", replace="on").press("Compare these", verbal="")
    lab.wait({"job": Job.objects.latest("pk").pk})
    assert "Changed 1" in Tab(differences.client, differences.address).text


def test_daquar_keeps_every_id(lab):
    lines = sample("daquar/questions.csv").read_bytes().splitlines()
    columns = json.dumps({"id": "qa_id", "image": "photo", "utterance": "question", "split": "split"})
    result = lab.import_file("table", b"\n".join(lines), columns=columns)
    assert (result["bad_rows"], result["pictures_in_several_splits"]) == (0, 0)
    stored = ImportedRow.objects.exclude(answer=None).order_by("answer").values_list("source_id", flat=True)
    assert list(stored) == [line.partition(b",")[0].decode() for line in lines[1:]]
