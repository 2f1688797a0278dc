import os
import zipfile

import pytest

from formats import media
from formats.gazefollow import read_gazefollow
from formats.images import prepare_image
from formats.media import MediaSource, open_folder, open_zip
from formats.problems import FormatError
from tests.formats.files import opened, saved, zipped
from tests.samples import sample


def source_of(*names):
    return open_zip(opened(zipped({name: name for name in names})))


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("a/1.jpg", ["upload/deep/a/1.jpg", "upload/deep/b/1.jpg"]),
        ("a/1.jpg", ["1.jpg", "b/1.jpg"]),
        ("1.jpg", ["1.jpg", "b/1.jpg"]),
        ("1.jpg", ["trip/1.jpg", "trip/thumbs/1.jpg"]),
        ("train/0/1.jpg", ["gf/train/0/1.jpg", "gf/test2/0/1.jpg"]),
        ("train/0/1.jpg", ["images/1.jpg"]),
        ("test2/00000001/00001234.jpg", ["some/where/00001234.jpg"]),
        ("C:\\Users\\mei\\trip\\1.JPG", ["export/Trip/1.jpg"]),
        ("./a/カ\u3099ス.jpg", ["a/ガス.jpg"]),
        ("a/Dog.jpg", ["a/Dog.jpg", "a/dog.jpg"]),
        ("1.jpg", ["a/1.jpg", "__MACOSX/a/1.jpg", ".cache/1.jpg"]),
    ],
)
def test_the_best_fitting_member_is_found(path, names):
    source = source_of(*reversed(names))
    assert source.read(source.find(path)) == names[0].encode()


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("a/1.jpg", ["b/1.jpg"]),
        ("a/1.jpg", ["photos/b/1.jpg", "photos/c/1.jpg"]),
        ("cats/IMG_0001.jpg", ["dogs/IMG_0001.jpg"]),
        ("cats/00001234.jpg", ["dogs/00001234.jpg", "cats/00005678.jpg"]),
        ("clip1/00000001.jpg", ["clip2/00000001.jpg"]),
        ("train/00000000/00000001.jpg", ["gf/test2/00000000/00000001.jpg"]),
        ("1.jpg", ["11.jpg"]),
        ("", ["1.jpg"]),
        ("1.jpg", []),
    ],
)
def test_another_folders_picture_is_not_given(path, names):
    assert source_of(*names).find(path) is None


def test_an_ambiguous_path_is_refused():
    with pytest.raises(FormatError, match="2 files match"):
        source_of("a/1.jpg", "b/1.jpg").find("1.jpg")


def test_thousands_of_folders_may_share_a_file_name():
    names = [f"all/clip{number}/1.jpg" for number in range(20_000)]
    source = MediaSource(names, str.encode)
    assert [source.find(name.removeprefix("all/")) for name in names] == names
    assert {source.find(f"other{number}/1.jpg") for number in range(20_000)} == {None}


def test_folders_and_system_files_are_not_members():
    assert source_of("a/", "a\\1.jpg", "a/._1.jpg", ".DS_Store", "a/Thumbs.db").names == ["a/1.jpg"]


@pytest.mark.parametrize(
    ("name", "encoding"), [("表紙/ソ①.jpg", "cp932"), ("表紙/ソ.jpg", "utf-8"), ("café.jpg", "cp437")]
)
def test_zip_names_without_the_utf8_flag_are_understood(name, encoding):
    raw = name.encode(encoding)
    source = open_zip(opened(zipped({"Q" * len(raw): "picture"}).replace(b"Q" * len(raw), raw)))
    assert source.read(source.find(name)) == b"picture"


def encrypted():
    data = bytearray(zipped({"1.jpg": "picture"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"1.jpg": "picture"}).replace(b"picture", b"pitcher"), "damaged"),
        (encrypted(), "password"),
        (zipped({"1.jpg": "picture"}, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"1.jpg": "a" * 101}, zipfile.ZIP_DEFLATED), "larger"),
        (zipped({"2.jpg": "picture"}), "not among"),
    ],
    ids=range(5),
)
def test_a_member_that_cannot_be_read_gives_the_cause(data, cause, monkeypatch):
    monkeypatch.setattr(media, "MAX_MEMBER_BYTES", 100)
    source = open_zip(opened(data))
    with pytest.raises(FormatError, match=cause):
        source.read("1.jpg")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "not a zip"), (saved(), "an image"), (zipped({"a": "a"})[:-30], "cut short")],
    ids=range(3),
)
def test_media_that_is_no_zip_is_refused(data, cause):
    with pytest.raises(FormatError, match=cause):
        open_zip(opened(data))


def test_a_folder_gives_only_the_ordinary_files_inside_it(tmp_path):
    folder = tmp_path / "photos"
    (folder / "a").mkdir(parents=True)
    (folder / "a/1.jpg").write_text("inside")
    (tmp_path / "private.jpg").write_text("outside")
    for name, target in {"in.jpg": "a/1.jpg", "out.jpg": "../private.jpg", "up": "..", "loop": "loop"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.jpg")
    source = open_folder(folder)
    assert source.names == ["a/1.jpg", "in.jpg"]
    assert source.read("in.jpg") == b"inside"
    assert source.find("../private.jpg") is None

    (folder / "a/1.jpg").unlink()
    (folder / "a/1.jpg").symlink_to(tmp_path / "private.jpg")
    with pytest.raises(FormatError, match="no longer"):
        source.read("a/1.jpg")


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(FormatError, match="not a folder"):
        open_folder(tmp_path / "missing")


def test_every_real_annotation_finds_its_photograph():
    source = open_folder(sample("gazefollow"))
    people = read_gazefollow(opened(sample("gazefollow/photos/test_annotations.txt").read_bytes())).people
    assert len({prepare_image(source.read(source.find(person.image))).content_hash for person in people}) == 4
