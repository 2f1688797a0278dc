"""Reissuing on a real server: a job that is killed, and releases that earlier versions froze."""

import io
import json
import zipfile

import psutil
import pytest

from testkit.generated_vfd import write_vfd_files
from testkit.lab import ApiClient, Lab
from testkit.polling import eventually
from tests.support.releases import SPLITS, export
from tests.upgrades.keep import KEPT

pytestmark = pytest.mark.any_deployment


def test_a_killed_reissue_offers_nothing_and_is_made_again(own_server, tmp_path):
    own_server.environment["DEIXIS_JOB_TIMEOUT"] = "4"
    lab = Lab(own_server.start().admin, language="ja")
    lab.import_file("vfd", write_vfd_files(tmp_path, 0.05)[1].read_bytes())
    leaver = lab.worker()
    leaver.answer(lab.batch("response", max_items=1, answers_per_item=20))
    release = lab.release()
    lab.api.post(f"workers/{leaver.id}/withdrawal/", {"confirm": True})
    workers, scratch = own_server.children("worker@"), own_server.folder / "data/scratch"

    started = lab.api.post(f"releases/{release}/reissue/", {}, 202)
    eventually(lambda: list(scratch.glob(f"job-{started['job']}-*/left_out.jsonl")))
    for process in workers:
        process.kill()
    psutil.wait_procs(workers, 5)
    assert lab.api.get(f"releases/{started['id']}/manifest.json", 409)["reason"] == "not_frozen"

    job = lab.wait(started)
    assert (job["attempt"], job["result"]["rows_dropped"]) == (2, 2)
    assert len(lab.rows(started["id"])) == job["result"]["rows"]["verbal"] and not list(scratch.glob("job-*"))


@pytest.mark.parametrize("version", ["f540cdd", "af333ee"])
def test_a_release_of_an_earlier_version_is_reissued(version, blank_server):
    with zipfile.ZipFile(KEPT / version / "server.zip") as archive:
        archive.extractall(blank_server.folder)
        token = json.loads(archive.read("expected.json"))["token"]
    lab = Lab(ApiClient(blank_server.start().url, token))
    with zipfile.ZipFile(KEPT / version / "release.zip") as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    leaver = lab.api.get(f"answers/{lab.api.get('answers/?project=1&kind=response')['results'][0]['id']}/")["worker"]
    lab.api.post(f"workers/{leaver}/withdrawal/", {"confirm": True})

    started = lab.api.post("releases/1/reissue/", {}, 202)
    assert lab.wait(started)["result"]["rows"] == {"verbal": 33, "non_verbal": 33, "dialogs": 8}
    new = zipfile.ZipFile(io.BytesIO(lab.api.request("GET", f"releases/{started['id']}/release.zip").content))
    same = ["media.jsonl", *(name for split in SPLITS for name in (f"dialogs/{split}.jsonl", f"simmc/{split}.json"))]
    assert [new.read(name) for name in same] == [old[name] for name in same]
    manifest, before = json.loads(new.read("manifest.json")), json.loads(old["manifest.json"])
    assert manifest["tasks"]["dialogs"]["splits"] == before["tasks"]["dialogs"]["splits"]
    assert (manifest["workers"], manifest["contains_generated_text"]) == (0, False)
    assert b"melon" not in new.read("manifest.json") and sum("SIMMC" in one for one in manifest["warnings"]) == 1
    for name in ("huggingface", "csv"):
        assert "## Reissue" in export(lab, started["id"], name).read("README.md").decode()
    assert "are whole" in blank_server.output_of("doctor", "--deep")
