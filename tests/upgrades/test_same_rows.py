"""A project that an earlier version stored freezes to the rows that that version froze."""

import json
import zipfile

import pytest

from testkit.lab import ApiClient, Lab
from tests.support.releases import SPLITS, json_lines
from tests.upgrades.keep import KEPT


@pytest.mark.any_deployment
def test_af333ee_s_data_migrates_and_freezes_to_the_same_rows(blank_server):
    with zipfile.ZipFile(KEPT / "af333ee/server.zip") as archive:
        archive.extractall(blank_server.folder)
        token = json.loads(archive.read("expected.json"))["token"]
    blank_server.start()
    api = ApiClient(blank_server.url, token)
    settings = {name: value for name, value in api.get("releases/1/").items() if name in ("project", "seed", "ratios")}
    started = api.post("releases/", {"name": "Again", "split_by": "dialog", **settings}, 202)
    Lab(api).wait(started)

    def frozen_now(name):
        return json_lines(api.request("GET", f"releases/{started['id']}/files/{name}").content)

    with zipfile.ZipFile(KEPT / "af333ee/release.zip") as then:
        tasks = json.loads(then.read("manifest.json"))["tasks"]
        assert api.get(f"releases/{started['id']}/")["manifest"]["tasks"].keys() == tasks.keys()
        for task in tasks:
            rows = {split: json_lines(then.read(f"{task}/{split}.jsonl")) for split in SPLITS}
            assert all(rows.values())
            for split in SPLITS:
                # That version could not correct an answer, so it had no such mark.
                assert frozen_now(f"{task}/{split}.jsonl") == [row | {"corrected": False} for row in rows[split]]
        for name in ("left_out.jsonl", "media.jsonl"):
            assert frozen_now(name) == json_lines(then.read(name))
