import pytest

from projects.content_store import read_stored, sha256_of, store_by_hash

SHA256_OF_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


@pytest.fixture
def media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path
    return tmp_path


def test_equal_files_are_stored_once_under_their_hash(media):
    name = store_by_hash("dialogs/7", b"abc", ".json")
    assert name == f"dialogs/7/ba/{SHA256_OF_ABC}.json"
    assert store_by_hash("dialogs/7", b"abc", ".json") == name
    assert [path for path in media.rglob("*") if path.is_file()] == [media / name]
    assert (read_stored(name), sha256_of(name)) == (b"abc", SHA256_OF_ABC)


def test_a_file_that_was_cut_short_is_not_taken_for_the_whole(media):
    (media / store_by_hash("pictures", b"abc", ".jpg")).write_bytes(b"a")
    name = store_by_hash("pictures", b"abc", ".jpg")
    assert (read_stored(name), sha256_of(name)) == (b"abc", SHA256_OF_ABC)
