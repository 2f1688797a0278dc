import io
import unicodedata

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from annotation.models import Picture
from projects.models import Staff
from testkit import files
from tests import ROOT
from tests.support.samples import sample

HEIC = b"\0\0\0\x18ftypheic" + bytes(64)


def paths(lab):
    return sorted(one["item"]["image"] for one in lab.items("gaze"))


def send(lab, format="photos", data=(), **parts):
    return lab.api.request(
        "POST", f"projects/{lab.project}/imports/", files={"format": (None, format), **parts}, data=dict(data)
    )


def test_a_zip_as_people_make_it(lab):
    archive = files.zipped(
        {
            "Trip/": b"",
            "Trip/a.png": files.picture(1),
            "Trip/a copy.png": files.picture(1),
            "Trip/day 2/a.bmp": files.picture(1, format="BMP"),
            "Trip/day 2/B.JPG": files.picture(2, format="JPEG"),
            unicodedata.normalize("NFD", "Trip/がっこう.png"): files.picture(3),
            "__MACOSX/Trip/._a.png": b"\0\5\26\7",
            "Trip/._a.png": b"\0\5\26\7",
            "Trip/.DS_Store": b"\0",
            "Trip/Thumbs.db": b"\0",
            "Trip/notes.txt": b"Kyoto",
            "Trip/IMG_1.HEIC": HEIC,
            "Trip/cut.jpg": files.marked_photo(1)[:900],
            "Trip/empty.jpg": b"",
            "Trip/raw.NEF": files.picture(4, format="TIFF"),
            "Trip/more.zip": files.zipped({"b.png": files.picture(5)}),
        }
    )
    result = lab.import_file("photos", archive)
    assert (result["files"], result["photos_added"], result["duplicates"], result["bad_rows"]) == (11, 3, 2, 6)
    assert paths(lab) == ["Trip/a.png", "Trip/day 2/B.JPG", "Trip/がっこう.png"]
    assert "Trip/a copy.png repeats Trip/a.png" in result["warnings"][0]
    causes = dict(problem["cause"].removeprefix("Trip/").split(": ", 1) for problem in result["problems"])
    wanted = {
        "notes.txt": "not an image",
        "IMG_1.HEIC": "damaged",
        "cut.jpg": "cut short",
        "empty.jpg": "empty",
        "raw.NEF": "raw image",
        "more.zip": "zip within",
    }
    assert all(cause in causes[name] for name, cause in wanted.items())

    again = lab.import_file("photos", archive)
    assert (again["photos_added"], again["already_imported"], again["duplicates"], len(paths(lab))) == (0, 3, 2, 3)


def test_a_phones_heic_is_imported_upright(lab):
    photo = (ROOT / "tests/formats/heic/phone.heic").read_bytes()
    assert lab.import_file("photos", files.zipped({"IMG_1.HEIC": photo}))["photos_added"] == 1
    assert Picture.objects.values_list("width", "height").get() == (96, 128)


def test_names_from_japanese_windows(lab):
    name = "写真\\表.png".encode("cp932")
    stand_in = "x" * len(name)
    lab.import_file("photos", files.zipped({stand_in: files.picture(1)}).replace(stand_in.encode(), name))
    assert paths(lab) == ["写真/表.png"]


def test_every_way_to_hand_photographs_in(lab, settings, tmp_path, client):
    (tmp_path / "imports/day").mkdir(parents=True)
    (tmp_path / "imports/day/c.png").write_bytes(files.picture(3))
    settings.IMPORT_DIRS = [tmp_path / "imports"]
    for parts in [
        {"file": ("a.png", files.picture(1))},
        {"media": ("any.zip", files.zipped({"b.png": files.picture(2)}))},
        {"folder": (None, "day")},
    ]:
        assert lab.wait(send(lab, **parts).json())["result"]["photos_added"] == 1
    client.force_login(Staff.objects.get())
    upload = SimpleUploadedFile("d.zip", files.zipped({"d.png": files.picture(4)}))
    reply = client.post(f"/console/projects/{lab.project}/data/", {"format": "photos", "file": upload})
    lab.wait({"job": int(reply.url.split("/")[-2])})
    assert paths(lab) == ["a.png", "b.png", "c.png", "d.png"]
    assert default_storage.listdir("uploads") == ([], [])


def test_a_request_without_its_file_is_refused(lab):
    assert send(lab).json() == {"file": ["Give a zip, a single file or a server folder."]}
    reply = send(lab, "gazefollow", media=("m.zip", files.zipped({"a.png": files.picture(1)})))
    assert reply.json() == {"file": ["The gazefollow format needs its table."]}


@pytest.mark.parametrize(
    "upload, cause",
    [
        (files.zipped({}), "no files"),
        (files.zipped({"a.heic": HEIC}), "a.heic: The image is damaged"),
        (files.zipped({"a.png": files.picture(1)})[:-30], "cut short"),
        (b"Rar!\x1a\x07", "7z or similar archive"),
        (files.gaze_table(["a.png"]), "not an image"),
    ],
    ids=["empty", "heic", "cut", "rar", "table"],
)
def test_an_upload_without_a_photograph_fails_with_its_cause(lab, upload, cause):
    assert cause in lab.import_file("photos", upload, state="failed")
    assert not Picture.objects.exists()


def test_another_picture_under_a_known_name_is_reported(lab):
    lab.import_photos(1)
    result = lab.import_file("photos", files.zipped({"own/0.png": files.picture(7), "new.png": files.picture(8)}))
    assert result["photos_added"] == 1 and "different image under this path" in result["problems"][0]["cause"]


def test_a_picture_that_a_table_named_gets_its_file(lab):
    lab.import_dialogue([("Hello", "own/0.png", "1", "Hi", "")])
    lab.import_photos(1)
    assert Picture.objects.get().storage_name and paths(lab) == ["own/0.png"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_worker_gets_the_photograph_upright_and_without_metadata(lab, orientation):
    lab.import_file("photos", files.marked_photo(orientation))
    worker = lab.worker()
    item = worker.claim(lab.batch("gaze"))["item"]
    served = worker.api.request("GET", item["media_url"].removeprefix("/api/v1/")).content
    picture = Image.open(io.BytesIO(served))
    assert picture.size == (item["width"], item["height"]) == (300, 200)
    assert picture.getpixel((75, 60)) == pytest.approx((0, 0, 255), abs=8)
    assert b"Secret" not in served and not picture.getexif()


def test_only_an_admin_of_the_project_lists_its_items(lab, staff_api):
    path = f"projects/{lab.project}/items/?kind=gaze"
    callers = [lab.worker().api, staff_api("reader", "researcher"), staff_api("stranger", "admin")]
    assert [caller.request("GET", path).status_code for caller in callers] == [403, 403, 404]
    assert "Choose one of" in lab.api.get(f"{path}s", expect=400)["kind"][0]


def test_real_photographs(lab):
    result = lab.import_file("photos", files.zipped_folder(sample("own-photos")))
    assert (result["photos_added"], result["bad_rows"]) == (5, 0)
    assert lab.slots(lab.batch("gaze"))["wanted"] == 15
