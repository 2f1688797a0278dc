import hashlib
import io
import zipfile

import psutil
import pytest

from testkit.generated_vfd import write_vfd_files
from testkit.lab import Lab
from testkit.polling import eventually

pytestmark = pytest.mark.any_deployment

INFLATE = """
from pathlib import Path
from django.core.files.storage import default_storage
from jobs.files import checksum_and_size
from releases.models import Release

release = Release.objects.get()
for task, entry in release.manifest["tasks"].items():
    for split, counts in entry["splits"].items():
        path = Path(default_storage.path(release.files[f"{task}/{split}.jsonl"]))
        path.write_bytes(path.read_bytes() * 100)
        release.manifest["files"][f"{task}/{split}.jsonl"] = checksum_and_size(path)
        counts["rows"] *= 100
release.save()
"""


def test_a_killed_export_of_330000_answers_offers_no_partial_file_and_is_made_again(own_server, tmp_path):
    own_server.environment["DEIXIS_JOB_TIMEOUT"] = "4"
    lab = Lab(own_server.start().admin, language="ja")
    lab.import_file("vfd", write_vfd_files(tmp_path, 0.01)[1].read_bytes())
    release = lab.release()
    # A hundred times over, which is far quicker than importing and freezing that many.
    own_server.output_of("shell", "-c", INFLATE)
    workers = own_server.children("worker@")
    before = max(process.memory_info().rss for process in workers)

    started = lab.api.post("exports/", {"release": release, "format": "csv"}, 202)
    job, address = f"jobs/{started['job']}/", f"exports/{started['id']}/export.zip"
    assert (started["state"], started["sha256"]) == ("queued", None)
    eventually(lambda: lab.api.get(job)["progress"] > 0.15)
    assert max(process.memory_info().rss for process in workers) < before + 40e6
    assert list((own_server.folder / "data").glob("scratch/job-*/offered/export.zip"))
    for process in workers:
        process.kill()
    psutil.wait_procs(workers, 5)
    assert lab.api.get(address, 409)["reason"] == "not_ready"

    assert lab.wait(started)["attempt"] == 2
    whole, made = lab.api.request("GET", address).content, lab.api.get(f"exports/{started['id']}/")
    assert made["sha256"] == hashlib.sha256(whole).hexdigest() and made["result"]["rows"] > 330_000
    archive = zipfile.ZipFile(io.BytesIO(whole))
    assert (
        sum(archive.read(name).count(b"\n") - 1 for name in archive.namelist() if name.endswith(".csv"))
        == made["result"]["rows"]
    )
    assert not list((own_server.folder / "data").glob("scratch/job-*"))
