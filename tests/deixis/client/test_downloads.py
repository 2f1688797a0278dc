"""Downloads that break off, change or arrive damaged."""

import base64
import hashlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deixis.client import ApiError, DeixisError
from testkit import files
from testkit.polling import eventually

pytestmark = pytest.mark.usefixtures("pauses")

BLOCK = 1 << 16
OLD, NEW = (random.Random(seed).randbytes(5 * BLOCK) for seed in (1, 2))


def file(content, cut_at=None, heeds_if_range=True, **headers):
    """Return a reply that sends a file as Deixis does. A header that is None is left out."""
    digest = hashlib.sha256(content).digest()
    headers = {"ETag": f'"{digest.hex()}"', "Repr-Digest": f"sha-256=:{base64.b64encode(digest).decode()}:"} | headers

    def reply(request):
        if "Range" not in request.headers or (heeds_if_range and request.headers["If-Range"] != headers["ETag"]):
            return 200, content, headers, cut_at
        start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        sent = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        return 206, content[start:], headers | sent, cut_at

    return reply


def unhashed(content, *arguments, **headers):
    return file(content, *arguments, **{"Repr-Digest": None}, **headers)


def ranges(server):
    return [one.headers["Range"] for one in server.requests if "Range" in one.headers]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def break_off(server, folder):
    with pytest.raises(DeixisError, match=r"a\[1\].bin broke off"):
        server.client(retry_seconds=0).download("a[1].bin", folder)


def test_it_goes_on_for_as_long_as_each_attempt_gets_further(scripted, tmp_path):
    server = scripted(file(OLD, cut_at=BLOCK))
    assert server.client(retry_seconds=0.6).download("a.bin", tmp_path / "new/b.bin") == tmp_path / "new/b.bin"
    assert contents(tmp_path / "new") == {"b.bin": OLD}
    assert ranges(server) == [f"bytes={number * BLOCK}-" for number in (1, 2, 3, 4)]


def test_a_later_call_resumes_and_the_earlier_file_stays_until_then(scripted, tmp_path):
    (tmp_path / "a[1].bin").write_bytes(b"earlier")
    server = scripted(file(OLD, cut_at=2 * BLOCK), file(OLD))
    break_off(server, tmp_path)
    assert (tmp_path / "a[1].bin").read_bytes() == b"earlier"
    server.client().download("a[1].bin", tmp_path)
    assert contents(tmp_path) == {"a[1].bin": OLD} and ranges(server) == [f"bytes={2 * BLOCK}-"]


@pytest.mark.parametrize(
    "later",
    [[unhashed(NEW)], [unhashed(OLD), unhashed(NEW)], [unhashed(OLD), unhashed(NEW, heeds_if_range=False)]],
    ids=["before the call", "between its requests", "at a server that ignores If-Range"],
)
def test_a_file_that_has_changed_is_not_spliced(scripted, tmp_path, later):
    server = scripted(unhashed(OLD, 2 * BLOCK), *later)
    break_off(server, tmp_path)
    server.client().download("a[1].bin", tmp_path)
    assert contents(tmp_path) == {"a[1].bin": NEW}


def test_another_address_with_the_same_etag_is_not_spliced(scripted, tmp_path):
    server = scripted(unhashed(OLD, 2 * BLOCK, ETag='"1"'), unhashed(NEW, ETag='"1"'))
    break_off(server, tmp_path)
    server.client().download("other/a[1].bin", tmp_path)
    assert contents(tmp_path) == {"a[1].bin": NEW}


@pytest.mark.parametrize("etag", [None, 'W/"1"'])
def test_a_file_without_a_strong_etag_starts_again(scripted, tmp_path, etag):
    server = scripted(*[unhashed(OLD, 2 * BLOCK, ETag=etag)] * 2, unhashed(NEW, ETag=etag))
    break_off(server, tmp_path)
    assert contents(tmp_path) == {}
    server.client().download("a[1].bin", tmp_path)
    assert contents(tmp_path) == {"a[1].bin": NEW} and ranges(server) == []


def test_a_server_that_ignores_ranges_sends_it_all_again(scripted, tmp_path):
    scripted(*[(200, OLD, {"ETag": '"1"'}, cut) for cut in (BLOCK, None)]).client().download("a.bin", tmp_path)
    assert contents(tmp_path) == {"a.bin": OLD}


@pytest.mark.parametrize(("kept", "outcome"), [(OLD, "saved"), (NEW[:BLOCK], "thrown away")], ids=["whole", "damaged"])
def test_what_a_killed_program_left_is_checked(scripted, tmp_path, kept, outcome):
    server = scripted(file(OLD, cut_at=BLOCK), file(OLD))
    break_off(server, tmp_path)
    next(tmp_path.iterdir()).write_bytes(kept)
    if outcome == "thrown away":
        with pytest.raises(DeixisError, match="does not have the SHA-256"):
            server.client().download("a[1].bin", tmp_path)
        assert contents(tmp_path) == {}
    server.client().download("a[1].bin", tmp_path)
    assert contents(tmp_path) == {"a[1].bin": OLD}


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        ((200, b"<h1>Sign in</h1>", {"Content-Type": "text/html"}), ApiError, "Sign in"),
        ((409, {"reason": "needs_reissue", "detail": "It is held."}), ApiError, "It is held"),
        (
            (200, files.zipped({"a": OLD}), {"Content-Type": "application/zip", "Content-Length": None}, BLOCK),
            DeixisError,
            "cut short",
        ),
    ],
    ids=["page", "refusal", "half a zip"],
)
def test_what_is_not_the_file_is_not_saved(scripted, tmp_path, reply, error, message):
    with pytest.raises(error, match=message):
        scripted(reply).client().download("a.zip", tmp_path)
    assert contents(tmp_path) == {}


def test_an_empty_file_is_saved(scripted, tmp_path):
    assert scripted(file(b"")).client().download("test.jsonl", tmp_path).read_bytes() == b""


def test_two_downloads_to_one_name_leave_a_whole_file(scripted, tmp_path):
    second_is_done = threading.Event()

    def stalling(request):
        request.send(*unhashed(OLD, 2 * BLOCK)(request))
        second_is_done.wait(60)
        request.wfile.write(OLD[2 * BLOCK :])

    server = scripted(stalling, unhashed(OLD))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(server.client().download, "a.bin", tmp_path)
        eventually(lambda: any(path.stat().st_size for path in tmp_path.iterdir()))
        try:
            server.client().download("a.bin", tmp_path)
        finally:
            second_is_done.set()
        with pytest.raises(DeixisError, match="another program"):
            first.result()
    assert contents(tmp_path) == {"a.bin": OLD} and len(ranges(server)) == 1
