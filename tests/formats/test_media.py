import os
import sys
import zipfile

import pytest

from formats import media_sources
from formats.errors import FormatError
from formats.gazefollow import read_gazefollow
from formats.images import prepare_image
from formats.media_sources import MediaSource, open_folder, open_zip
from tests.formats.files import opened, saved, zipped, zipped_with_raw_names
from tests.support.samples import sample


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


NAMES = [
    ("cp437", ["Küche.jpg", "Köln.jpg", "Straße.jpg"]),
    ("cp850", ["café.jpg", "São Paulo.jpg", "école.jpg"]),
    ("cp852", ["Łódź.jpg", "zdjęcie.jpg", "książka.jpg"]),
    ("cp866", ["Кухня.jpg", "Москва.jpg", "улица.jpg"]),
    ("cp932", ["表紙/ソ①.jpg", "台所.jpg", "写真/東京.jpg"]),
    ("gbk", ["厨房.jpg", "北京.jpg", "照片/街道.jpg"]),
    ("big5", ["廚房.jpg", "台北.jpg", "照片/街道.jpg"]),
    ("cp949", ["부엌.jpg", "서울.jpg", "사진/거리.jpg"]),
    ("utf-8", ["表紙/ソ.jpg", "Ku\u0308che.jpg"]),
]


@pytest.mark.parametrize(("encoding", "names"), NAMES)
def test_zip_names_are_read_as_each_system_writes_them(encoding, names):
    source = open_zip(opened(zipped_with_raw_names({name.encode(encoding): name for name in names})))
    assert source.names == sorted(names)
    assert [source.read(source.find(name)).decode() for name in names] == names


def raw_zip(names, encoding):
    return open_zip(opened(zipped_with_raw_names({name.encode(encoding): name for name in names})))


@pytest.mark.parametrize("pattern", ["{}_{}.png", "{}/IMG_{:04}.jpg"])
@pytest.mark.parametrize(("encoding", "word"), [("cp932", "写真"), ("cp932", "猫"), ("gbk", "照片"), ("cp949", "사진")])
def test_one_word_repeated_in_every_name_is_read(encoding, word, pattern):
    names = [pattern.format(word, number) for number in range(30)]
    assert raw_zip(names, encoding).names == sorted(names)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp850", "forêt"), ("gbk", "图片"), ("big5", "測試"), ("cp857", "fotoğraf"), ("cp737", "γάτα"), ("cp874", "แมว")],
)
def test_names_are_read_in_the_encoding_under_which_a_path_is_found(encoding, word):
    source = raw_zip([f"{word}/1.jpg"], encoding)
    assert source.find("写真/2.jpg") is None
    assert source.read(source.find(f"{word}/1.jpg")).decode() == source.names[0] == f"{word}/1.jpg"
    assert word.encode(source.encoding) == word.encode(encoding)


def test_the_encoding_of_zip_names_can_be_named():
    data = zipped_with_raw_names({"café.jpg".encode("cp850"): "picture"})
    assert open_zip(opened(data), "cp850").names == ["café.jpg"]
    with pytest.raises(FormatError, match="not utf-8"):
        open_zip(opened(data), "utf-8")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_folder_may_mix_utf8_with_names_that_came_out_of_a_windows_zip(tmp_path):
    names = NAMES[0][1]
    for name in ["写真.jpg".encode(), *(name.encode("cp437") for name in names)]:
        (tmp_path / os.fsdecode(name)).touch()
    assert open_folder(tmp_path).names == sorted(["写真.jpg", *names])


def test_a_name_that_two_different_files_share_is_refused_and_a_mere_copy_is_not():
    members = {"1.jpg": "one", "2.jpg": "two", "a/3.jpg": "same", "a\\3.jpg": "same"}
    source = open_zip(opened(zipped(members).replace(b"2.jpg", b"1.jpg")))
    assert source.read("a/3.jpg") == b"same"
    with pytest.raises(FormatError, match=r"1\.jpg is the name of 2 different files"):
        source.read("1.jpg")


@pytest.mark.parametrize("name", ["a" * 1001, "a/" * 51 + "1.jpg"], ids=["long", "deep"])
def test_a_name_past_the_limit_is_refused(name):
    with pytest.raises(FormatError, match="1,000 characters or 50 folders"):
        source_of(name)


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
    monkeypatch.setattr(media_sources, "MAX_MEMBER_BYTES", 100)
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
