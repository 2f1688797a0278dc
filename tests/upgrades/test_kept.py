"""What released versions stored opens whole, and their clients go on working."""

import copy
import hashlib
import io
import json
import zipfile

import pytest

from modeling.learn.release_checks import read_release
from testkit.lab import ApiClient
from tests.upgrades.keep import KEPT, checksum, read_reply
from tests.upgrades.schemas import breaking_changes

pytestmark = pytest.mark.parametrize("kept", sorted(KEPT.iterdir()), ids=lambda folder: folder.name)


def recorded(kept, name):
    with zipfile.ZipFile(kept / "server.zip") as archive:
        return json.loads(archive.read(name))


def without_new_fields(now, then):
    """Return a reply without the fields that were added after the kept one was recorded."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_fields(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_fields, now, then))
    return now


def assert_only_rule_text_is_withheld(api, kept):
    """Each kept release was frozen under a rule of its own against “melon”, which its manifest quotes."""
    then = zipfile.ZipFile(kept / "release.zip")
    now = zipfile.ZipFile(io.BytesIO(api.request("GET", "releases/1/release.zip").content))
    assert now.namelist() == then.namelist()
    assert [name for name in now.namelist() if now.read(name) != then.read(name)] == ["manifest.json"]
    assert b"melon" in then.read("manifest.json") and b"melon" not in now.read("manifest.json")
    assert json.loads(now.read("manifest.json"))["files"] == json.loads(then.read("manifest.json"))["files"]
    for path in ("manifest.json", "files/manifest.json"):
        assert api.request("GET", f"releases/1/{path}").content == now.read("manifest.json")


def assert_whole(server, kept):
    expected = recorded(kept, "expected.json")
    api = ApiClient(server.url, expected["token"])
    with server.service("web"):
        for path, reply in expected["replies"].items():
            assert without_new_fields(read_reply(api, path), reply) == reply, path
        assert {path: checksum(api, path) for path in expected["downloads"]} == expected["downloads"]
        assert_only_rule_text_is_withheld(api, kept)
        worker = api.as_holder_of(expected["worker"]["token"])
        claimed = worker.post(f"batches/{expected['worker']['batch']}/claim/")
        assert claimed["draft"] == {"text": "Half a li"}
        worker.post(f"leases/{claimed['lease']}/submit/", {"answer": {"text": "Half a line, finished."}})
    assert "are whole" in server.output_of("doctor", "--deep")


@pytest.mark.any_deployment
def test_its_data_folder_opens_whole(kept, blank_server):
    with zipfile.ZipFile(kept / "server.zip") as archive:
        archive.extractall(blank_server.folder)
    assert_whole(blank_server, kept)


def test_its_backup_of_sqlite_restores_into_a_server_that_has_been_started(kept, own_server):
    """On the second deployment, this is the move to PostgreSQL."""
    if not (kept / "backup.zip").exists():
        pytest.skip("that version made no backups")
    own_server.output_of("flush", "--no-input")
    own_server.output_of("restore", str(kept / "backup.zip"))
    assert_whole(own_server, kept)


def test_its_release_opens_whole(kept, tmp_path):
    with zipfile.ZipFile(kept / "release.zip") as archive:
        archive.extractall(tmp_path)
    root, manifest = read_release(tmp_path, kept)
    assert {"verbal", "non_verbal", "dialogs"} <= manifest["tasks"].keys()
    for name, file in manifest["files"].items():
        assert hashlib.sha256((root / name).read_bytes()).hexdigest() == file["sha256"]


def test_the_openapi_schema_has_lost_nothing(kept, openapi_schema):
    then, now = recorded(kept, "schema.json"), openapi_schema
    assert breaking_changes(then, now) == []

    broken = copy.deepcopy(now)
    del broken["paths"]["/api/v1/health/"], broken["components"]["schemas"]["Job"]["properties"]["error"]
    broken["components"]["schemas"]["NewWorkerRequest"]["required"].append("days")
    assert {
        "GET /api/v1/health/ no longer exists",
        "GET /api/v1/jobs/{}/ 200 application/json.error no longer exists",
        "POST /api/v1/workers/ application/json body.days is now required",
    } <= set(breaking_changes(then, broken))
