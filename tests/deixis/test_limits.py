import io
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from django.test import Client

from deixis import request_limits
from jobs.models import Job
from testkit import files
from tests.formats.files import workbook

MB = 1024**2
CAPPED = """
import resource, sys
from formats import dialogs, images, media_sources, vfd
from formats.errors import FormatError
from formats.simmc import dialogs as simmc, scenes
resource.setrlimit(resource.RLIMIT_DATA, (200 * 1024**2,) * 2)
readers = {"zip": media_sources.open_zip, "table": vfd.read_vfd}
readers |= {"picture": lambda file: images.prepare_image(file.read())}
readers |= {"simmc": simmc.read_dialogs, "dialogs": dialogs.DialogLines, "scene": scenes.read_scene}
try:
    readers[sys.argv[1]](open(sys.argv[2], "rb"))
except FormatError as error:
    print(error)
"""


def stating_sizes(members, size):
    """A zip whose list says that each member unpacks to `size`. A real one of zeros would take long to make."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
            archive.getinfo(name).file_size = size
    return buffer.getvalue()


def zip_bomb():
    return stating_sizes({f"{number}.png": bytes(MB) for number in range(20)}, 99 * MB)


def endless_list():
    entry = b"PK\x01\x02" + bytes(24) + struct.pack("<H", 1) + bytes(16) + b"a"
    listing = entry * 600_000
    return listing + struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(listing), 0, 0)


def workbook_bomb():
    with zipfile.ZipFile(io.BytesIO(workbook([["a"]]))) as book:
        members = {name: book.read(name) for name in book.namelist()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (members | {"xl/sharedStrings.xml": b"<sst>" + b"<si><t>a</t></si>" * 3_000_000}).items():
            archive.writestr(name, data)
    return buffer.getvalue()


def empty_dialogs(count=13_000_000):
    return b'{"dialogue_data": [' + b"{}," * count + b"{}]}"


def vast_picture():
    small = files.picture(1)
    header = b"IHDR" + struct.pack(">2L", 60_000, 60_000) + small[24:29]
    return small[:12] + header + struct.pack(">L", zlib.crc32(header)) + small[33:]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("reader", "make", "cause"),
    [
        ("zip", zip_bomb, "more than 200 times its size"),
        ("zip", endless_list, "more than 500,000 files"),
        ("table", workbook_bomb, "more than 200 times its size"),
        ("picture", vast_picture, "pixels"),
        ("simmc", empty_dialogs, "more than 10,000,000 values"),
        ("simmc", lambda: empty_dialogs(100_000), "more than 100,000 dialogs"),
        ("scene", empty_dialogs, "more than 10,000,000 values"),
        ("dialogs", lambda: b"{}\n" * 13_000_000, "more than 100,000 entries"),
        ("dialogs", lambda: b"[" + b"{}," * 13_000_000, "more than 10,000,000 values"),
        ("table", lambda: b"utterance,image\n" + b"a" * 150 * MB, "longer than 100,000 characters"),
    ],
)
def test_a_file_past_a_limit_is_refused_within_200_mb(tmp_path, reader, make, cause):
    (tmp_path / "file").write_bytes(make())
    finished = subprocess.run([sys.executable, "-c", CAPPED, reader, tmp_path / "file"], capture_output=True, text=True)
    assert cause in finished.stdout, finished.stderr


@pytest.mark.any_deployment
def test_a_large_body_is_refused_before_it_is_read(lab, settings, monkeypatch):
    settings.MAX_UPLOAD_MB, path = 10, f"/api/v1/projects/{lab.project}/imports/"

    class Unreadable(io.RawIOBase):
        def read(self, size=-1):
            pytest.fail("The body was read.")

    def refusal(token, size, kind="multipart/form-data; boundary=x", to=path):
        stated = {"CONTENT_LENGTH": str(size), "CONTENT_TYPE": kind, "wsgi.input": Unreadable()}
        reply = Client().generic("POST", to, headers={"Authorization": f"Token {token}"}, **stated)
        return f"{reply.status_code} {reply.text}"

    assert "413" in (text := refusal(lab.api.token, 3 * MB, "application/json")) and "2.5 MB" in text
    assert "413" in (text := refusal(lab.api.token, 11 * MB)) and "larger than 10 MB" in text
    for token, to in ((lab.worker().api.token, path), ("", "/console/sign-in/"), ("", "/m/join/x/")):
        assert "413" in (text := refusal(token, 3 * MB, to=to)) and "Only staff" in text
    monkeypatch.setattr(request_limits, "RESERVED_BYTES", 1024**5)
    assert "507" in (text := refusal(lab.api.token, 3 * MB)) and "no room" in text
    assert not Job.objects.exists()


@pytest.mark.any_deployment
def test_a_caller_past_the_request_rate_is_refused_and_others_are_not(lab, settings, monkeypatch):
    settings.REQUESTS_PER_SECOND = 1 / 1000
    monkeypatch.setattr(request_limits, "BURST_SECONDS", 5500)
    client = Client()
    replies = [client.get("/api/v1/health/") for _ in range(6)]
    assert ([reply.status_code for reply in replies], replies[-1]["Retry-After"]) == ([200] * 5 + [429], "1")
    assert client.get("/api/v1/health/", headers={"Authorization": f"Token {lab.api.token}"}).status_code == 200


@pytest.mark.any_deployment
def test_an_archive_writes_nothing_outside_its_folder(lab, tmp_path, settings):
    names = ["../../outside.png", f"{tmp_path}/outside.png", "a/../../../outside.png", "..\\..\\outside.png"]
    lab.import_file("photos", files.zipped({name: files.picture(number) for number, name in enumerate(names)}))
    domain = files.zipped({"domain.toml": "", "../outside.png": "x"})
    fields = {"project": lab.project, "dialogs": 1}
    assert "outside the zip" in lab.api.request("POST", "simulations/", data=fields, files={"domain_zip": domain}).text
    assert not [*tmp_path.parent.glob("outside*"), *tmp_path.rglob("outside*"), *settings.DATA_DIR.rglob("outside*")]
