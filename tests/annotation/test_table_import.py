import io

import openpyxl
import pytest
from django.core.files.storage import default_storage

from annotation.models import Picture, Speaker
from crowd.models import Answer
from testkit import files
from tests.support.samples import sample

ANNOTATIONS = b"p/0.png,0,0,0,1,1,0.4,0.3,0.6,0.5,here,a.jpg\np/1.png,1,0,0,1,1,0.2,0.1,0.9,0.8,here,b.jpg\n"
MARKS = {"p/0.png": ([0.4, 0.3], [0.6, 0.5]), "p/1.png": ([0.2, 0.1], [0.9, 0.8])}


def test_bad_rows_are_reported_by_line_and_the_good_ones_kept(lab):
    table = files.gaze_table(["good.png", "broken.png", "absent.png"]) + b"\nodd.png,left,0.5,0.5,0.5"
    result = lab.import_file(
        "gazefollow", table, files.zipped({"deep/good.png": files.picture(1), "broken.png": b"no"})
    )
    assert (result["people_added"], result["images_added"], result["text_only"], result["bad_rows"]) == (2, 1, 1, 2)
    assert [problem["line"] for problem in result["problems"]] == [3, 5]
    assert "broken.png" in result["problems"][0]["cause"] and "left" in result["problems"][1]["cause"]


def test_importing_again_adds_nothing_but_attaches_missing_images(lab):
    assert lab.import_file("gazefollow", files.gaze_table(["p/0.png", "p/1.png"]))["text_only"] == 2
    again = [lab.import_pictures(2) for _ in range(2)]
    assert [(one["people_added"], one["images_added"], one["text_only"]) for one in again] == [(0, 2, 0), (0, 0, 0)]
    assert Speaker.objects.count() == 2


def test_equal_rows_all_count_and_a_longer_file_adds_only_its_new_rows(lab):
    row = ("Mind the step.", "a.jpg", "1", "Thanks.", "")
    added = [lab.import_dialogue([row] * count)["responses_added"] for count in (3, 3, 4)]
    assert added == [3, 0, 1]
    assert [len(lab.answers(f"kind={kind}")) for kind in ("utterance", "response")] == [1, 4]
    assert lab.another_project().import_dialogue([row])["responses_added"] == 1


@pytest.mark.parametrize(
    ("format", "table", "media"),
    [
        ("gazefollow", files.vfd_table(files.dialogue(2)), None),
        ("vfd", ANNOTATIONS, None),
        ("vfd", files.picture(1), None),
        ("gazefollow", ANNOTATIONS, b"not a zip"),
    ],
    ids=["vfd as gaze", "gaze as vfd", "image", "bad zip"],
)
def test_a_file_of_the_wrong_kind_changes_nothing(lab, format, table, media):
    assert "unexpected" not in lab.import_file(format, table, media, state="failed")
    assert Picture.objects.count() == Answer.objects.count() == 0
    assert default_storage.listdir("uploads") == ([], [])


@pytest.mark.parametrize("order", ["marks first", "dialogue first", "marks in the zip"])
def test_dialogue_finds_its_marks_in_any_order(lab, order):
    dialogue = files.vfd_table(files.dialogue(2))
    steps = {
        "marks first": [("gazefollow", ANNOTATIONS), ("vfd", dialogue)],
        "dialogue first": [("vfd", dialogue), ("gazefollow", ANNOTATIONS)],
        "marks in the zip": [("vfd", dialogue, files.zipped({"data/train_annotations.txt": ANNOTATIONS}))],
    }
    for step in steps[order] * 2:
        lab.import_file(*step)
    rows = lab.rows(lab.release())
    assert (len(rows), Speaker.objects.count()) == (6, 2)
    assert {row["image"]: (row["eye"], row["gaze"]) for row in rows} == MARKS


@pytest.mark.parametrize("gf_id", ["", "7"])
@pytest.mark.parametrize("step", [1, -1], ids=["marks first", "dialogue first"])
def test_a_pictures_only_person_is_found_without_ids(lab, gf_id, step):
    dialogue = ("vfd", files.vfd_table([("Hello", "a.jpg", gf_id, "Hi", "")]))
    for upload in [("gazefollow", files.gaze_table(["a.jpg"])), dialogue][::step]:
        lab.import_file(*upload)
    lab.import_file("gazefollow", b"image,eye_x,eye_y,gaze_x,gaze_y\na.jpg,0.9,0.9,0.1,0.1")
    assert (lab.import_file(*dialogue)["without_gaze"], Speaker.objects.count()) == (0, 2)
    assert [row["eye"] for row in lab.rows(lab.release())] == [[0.25, 0.5]]


def test_two_people_are_not_both_given_the_one_set_of_marks(lab):
    lab.import_file("gazefollow", files.gaze_table(["a.jpg"]))
    result = lab.import_dialogue([("Hello", "a.jpg", "1", "Hi", ""), ("Goodbye", "a.jpg", "2", "Bye", "")])
    assert result["without_gaze"] == 2 and "gf_id" in result["warnings"][-1]


def test_a_changed_gaze_point_is_not_ignored_in_silence(lab):
    table = files.gaze_table(["a.jpg"])
    results = [lab.import_file("gazefollow", one) for one in (table, table, table.replace(b"0.75", b"0.1"))]
    assert ["another gaze point" in result["warnings"][-1] for result in results] == [False, False, True]


def test_a_first_import_finds_nothing_already_imported(lab):
    assert lab.import_dialogue([("Hello", "a.jpg", "1", "", "")] * 600)["already_imported"] == 0


def test_another_image_under_a_known_path_is_refused(lab):
    lab.import_pictures(1)
    result = lab.import_file("gazefollow", files.gaze_table(["p/0.png"]), files.zipped({"p/0.png": files.picture(9)}))
    assert "different image" in result["problems"][0]["cause"]


def test_one_file_is_not_given_to_two_different_paths(lab):
    result = lab.import_file(
        "gazefollow", files.gaze_table(["a/1.png", "b/1.png"]), files.zipped({"1.png": files.picture(1)})
    )
    assert (result["people_added"], result["bad_rows"]) == (0, 2)


def test_a_server_folder_works_only_where_the_operator_allows(lab, settings, tmp_path):
    settings.IMPORT_DIRS = [tmp_path / "allowed"]
    for folder in ("allowed/photos", "private"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.png").write_bytes(files.picture(1))
    (tmp_path / "allowed/link").symlink_to(tmp_path / "private")
    table = files.gaze_table(["a.png"])
    for outside in ("../private", str(tmp_path / "private"), "link", "missing", "x" * 5000):
        assert list(lab.upload("gazefollow", table, folder=outside).json()) == ["folder"]
    assert lab.import_file("gazefollow", table, folder="photos")["images_added"] == 1


def test_one_table_saved_in_many_ways_gives_equal_rows(lab):
    rows = [files.VFD_HEADER.split("\t"), ["①髙いですね", "写真/あ.jpg", "007", "そうですね", "うなずく"]]
    text = "\r\n".join(",".join(row) for row in rows)
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(saved)
    variants = [text.encode(name) for name in ("utf-8", "utf-8-sig", "cp932", "utf-16")]
    variants += [f"Pilot, March\n\n{text.replace(',', ';')}\n\n".encode(), saved.getvalue()]
    assert [lab.import_file("vfd", variant)["already_imported"] for variant in variants] == [0, 1, 1, 1, 1, 1]
    assert lab.answers("kind=utterance")[0]["answer"] == {"text": "①髙いですね"}


def test_everything_works_on_a_storage_without_paths(lab, settings):
    settings.STORAGES = {**settings.STORAGES, "default": {"BACKEND": "django.core.files.storage.InMemoryStorage"}}
    lab.import_pictures(3)
    lab.import_dialogue(files.dialogue(3))
    archive = lab.api.request("GET", f"releases/{lab.release()}/release.zip").content
    assert archive.count(b".jpg") >= 3
    assert not settings.MEDIA_ROOT.exists()


def test_real_annotations_import_as_text_only(lab):
    result = lab.import_file("gazefollow", sample("gazefollow/annotations_17_columns.txt").read_bytes())
    assert (result["people_added"], result["text_only"], result["bad_rows"]) == (4499, 4499, 0)
