import io
import json
import zipfile

import pytest

from simulations.models import Simulation
from simulations.reading import dialogs_of, open_file
from testkit.finished_simulation import VIDEO, finished_simulation

TEXT = "そのコートは①髙😀？"
END = len(VIDEO) - 1


@pytest.fixture
def base(lab):
    return f"simulations/{finished_simulation(lab, TEXT)}/"


@pytest.mark.any_deployment
def test_a_video_is_sent_by_range(lab, base):
    def fetch(asked):
        reply = lab.api.request("GET", f"{base}files/media/a.mp4", headers={"Range": asked})
        assert int(reply.headers["Content-Length"]) == len(reply.content)
        return reply.status_code, reply.headers.get("Content-Range"), reply.content

    for asked, first, last in [("0-1", 0, 1), ("7-", 7, END), ("-5", END - 4, END), ("9-9999999", 9, END)]:
        assert fetch(f"bytes={asked}") == (206, f"bytes {first}-{last}/{len(VIDEO)}", VIDEO[first : last + 1])
    assert fetch("bytes=-9999999") == (206, f"bytes 0-{END}/{len(VIDEO)}", VIDEO)
    for asked in (f"{len(VIDEO)}-", "9999999-99999999", "-0", "9" * 30 + "-"):
        assert fetch(f"bytes={asked}") == (416, f"bytes */{len(VIDEO)}", b"")
    for ignored in ("", "bytes=-", "bytes=5-2", "bytes=0-1,4-5", "frames=0-1"):
        assert fetch(ignored) == (200, None, VIDEO)


def test_the_dialogs_each_file_and_the_zip_hold_the_same(lab, base):
    assert json.loads(lab.api.request("GET", f"{base}dialogs.jsonl").content)["id"] == TEXT
    archive = zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"{base}simulation.zip").content))
    listed = lab.api.get(f"{base}files/")["results"]
    assert {file["path"]: file["size"] for file in listed} == {one.filename: one.file_size for one in archive.filelist}
    for name in archive.namelist():
        assert lab.api.request("GET", f"{base}files/{name}").content == archive.read(name)
    light = zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"{base}simulation.zip?video=false").content))
    assert set(archive.namelist()) - set(light.namelist()) == {"media/a.mp4"}
    for name in ("media/b.mp4", "media", "%00", "..%2Fdomain.zip"):
        assert "no such file" in lab.api.get(f"{base}files/{name}", 404)["detail"]

    simulation = Simulation.objects.get()
    (dialog,) = dialogs_of(simulation)
    with open_file(simulation, dialog["media"]["video"]) as video:
        assert video.read() == VIDEO


def test_deleted_files_are_gone_from_storage_and_no_longer_offered(lab, base, settings):
    other = f"simulations/{finished_simulation(lab)}/"
    started = lab.api.call("DELETE", f"{base}files/", expect=202)
    for path in ("dialogs.jsonl", "simulation.zip", "files/", "files/media/a.mp4"):
        assert lab.api.get(base + path, 409)["reason"] == "deleted"
    assert lab.wait(started)["result"] == {"files_deleted": 4}
    assert len(list((settings.MEDIA_ROOT / "simulations").iterdir())) == 1
    assert [one.files.count() for one in Simulation.objects.order_by("id")] == [0, 4]
    assert lab.api.request("GET", f"{other}files/media/a.mp4").content == VIDEO
    assert lab.api.get(base)["manifest"]["statistics"]["dialogs"] == 1
    assert lab.api.post(f"{base}resume/", expect=409)["reason"] == "deleted"
