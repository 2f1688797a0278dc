import csv
import hashlib
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from django.core.files.storage import default_storage

from crowd.models import Seat, Worker
from crowd.workers.invitations import replace_worker_token
from marketplaces.prolific.participants import worker_for_participant
from projects.models import Staff
from releases.models import Release
from testkit import dialogs
from testkit.lab import WorkerClient as LabWorker
from tests.support.paraphrasing import filmed
from tests.support.releases import (
    AWKWARD,
    awkward_release,
    export,
    import_images,
    json_lines,
    real_vfd,
    report,
    unpacked,
)
from tests.support.samples import sample

FORMATS = ["huggingface", "jsonl", "vfd", "selection", "csv", "simmc"]


def with_dialogs(lab, **settings):
    lab.import_file("dialogs", *filmed())
    return awkward_release(lab, **settings)


@pytest.mark.any_deployment
def test_the_real_consumers_read_every_text_as_it_was_written(lab, tmp_path):
    release = with_dialogs(lab, licence="CC BY 4.0")
    for name in FORMATS:
        unpacked(lab, release, name, tmp_path / name)
    # In a process of its own, which spares this one their memory and their settings.
    command = [sys.executable, Path(__file__).with_name("read_with_libraries.py"), tmp_path]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-3000:]
    read = json.loads(finished.stdout)
    assert read.pop("croissant warnings") == []
    assert read.pop("dialog") == dict.fromkeys(("datasets", "parquet", "jsonl", "csv"), dialogs.TEMPLATES)
    assert read.pop("pictures") == len(AWKWARD)
    assert read.pop("csv") == sorted("'=1+1" if text == "=1+1" else text for text in AWKWARD)
    assert read == dict.fromkeys(
        ["datasets", "parquet", "pandas jsonl", "croissant parquet", "croissant jsonl", "vfd", "selection"],
        sorted(AWKWARD),
    )


def test_a_csv_for_spreadsheets_starts_with_a_bom_and_jsonl_does_not(lab):
    release = with_dialogs(lab)
    sheets, lines = export(lab, release, "csv"), export(lab, release, "jsonl")
    assert {sheets.read(name)[:5] for name in sheets.namelist() if name.endswith(".csv")} == {b"\xef\xbb\xbfid"}
    assert {lines.read(name)[:1] for name in lines.namelist() if name.endswith(".jsonl")} <= {b"{", b""}
    assert json_lines(lines.read("verbal/test.jsonl")) == lab.rows(release, splits=["test"])


@pytest.mark.parametrize("name", FORMATS)
def test_an_export_lists_its_checksums_and_can_leave_media_out(lab, name):
    release = with_dialogs(lab)
    whole, bare = export(lab, release, name), export(lab, release, name, media=False)
    sums = dict(line.split("  ")[::-1] for line in whole.read("SHA256SUMS").decode().splitlines())
    assert sums == {one: hashlib.sha256(whole.read(one)).hexdigest() for one in whole.namelist() if one != "SHA256SUMS"}
    pictures = [
        sum(archive.read(one).startswith(b"\xff\xd8") for one in archive.namelist()) for archive in (whole, bare)
    ]
    assert pictures == [0 if name == "simmc" else len(AWKWARD), 0] and not any(
        one.endswith(".mp4") for one in bare.namelist()
    )


def test_vfd_files_import_again_with_their_marks_and_pictures(lab):
    release = awkward_release(lab)
    archive, other = export(lab, release, "vfd"), lab.another_project()
    other.rules(body={"rules": []}, method="PUT")
    assert other.import_file("vfd", archive.read("vfd.tsv"), archive.fp.getvalue())["warnings"] == []
    for task in ("verbal", "non_verbal"):
        ours, theirs = (
            sorted([row[name] for name in ("utterance", "response", "image", "eye", "gaze", "width")] for row in rows)
            for rows in (lab.rows(release, task), other.rows(other.release(), task))
        )
        assert ours == theirs


def test_the_real_vfd_file_comes_out_as_it_went_in(lab):
    lab = real_vfd(lab)
    archive = export(lab, lab.release(), "vfd")
    assert archive.read("vfd.tsv").splitlines() == sample("vfd/vfd.tsv").read_bytes().splitlines()
    ours, theirs = (
        {(row[0], row[1], *map(float, row[2:10])) for row in csv.reader(io.StringIO(data.decode("utf-8-sig")))}
        for data in (archive.read("annotations.txt"), sample("vfd/train_annotations.txt").read_bytes())
    )
    assert ours == theirs


@pytest.mark.deployment
def test_the_card_is_filled_from_the_records_and_no_file_names_a_worker(lab):
    market_id, (first, second) = "5f3a9c0e1b2d4e6f7a8b9c0d", (lab.worker(name) for name in ("Ana Okafor", "山田太郎"))
    visiting = Worker.objects.get(pk=worker_for_participant(market_id))
    Worker.objects.filter(pk=visiting.pk).update(invited_by=Staff.objects.get())
    token = replace_worker_token(None, visiting)
    visitor = LabWorker(lab.api, {"id": visiting.pk, "name": visiting.name, "link": "", "token": token})
    whitelist = lab.whitelist(first, visitor)
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(4)])
    instructions = "Be *brief*.\n```\nAsk Ana Okafor if in doubt."
    batch = lab.batch("response", name="Redo | 山田太郎さん", instructions=instructions, whitelist=whitelist, rate=10)
    lab.api.post(f"whitelists/{whitelist}/members/", {"workers": [second.id]})
    visitor.answer(batch, {"verbal": f"My id is {market_id.upper()}", "non_verbal": "asdfghjkl"})
    for worker in (first, second, visitor):
        worker.work_through(batch)
    Seat.objects.update(seconds=120)
    lab.rules(body={"rules": [{"name": "By ana okafor", "type": "contains", "value": market_id + "!"}]})
    audit = lab.api.post("audits/", {"project": lab.project, "name": "Spot check", "size": 4})["id"]
    for position, faults in enumerate([["Spam"], [], [], []], 1):
        lab.api.call("PUT", f"audits/{audit}/entries/{position}/", {"faults": faults})
    release = lab.release(licence="cc-by-nc-4.0")

    archives = [export(lab, release, name) for name in FORMATS[:-1]]
    for archive in archives:
        everything = b"".join(map(archive.read, archive.namelist())).lower()
        assert not any(name.encode() in everything for name in ("okafor", "山田", market_id))
    _, front, card = archives[0].read("README.md").decode().split("---\n", 2)
    assert yaml.safe_load(front)["license"] == "cc-by-nc-4.0"
    for said in (
        "| People who worked on any task | 3 |",
        "| Median hourly wage | $12.00 |",
        "| Whitelist rounds | 2; 2 added on",
        "| Generated text | No row's text is marked as generated. Whether workers",
        "| Redo \\| \\[a worker\\]さん | response | 3 | 12 | $0.10 | Yes |",
        "````text\nBe *brief*.\n```\nAsk [a worker] if in doubt.\n````",
        "| names a worker | 1 | 0 |",
        "| Keyboard row | pattern | 0 | 1 |",
        "| Spam | 1 | 25.0% | 4.6% to 69.9% |",
    ):
        assert said in card


@pytest.mark.deployment
def test_a_download_resumes_and_carries_its_checksum(lab):
    import_images(lab, range(10))
    release = lab.release()
    started = lab.api.post("exports/", {"release": release, "format": "csv"}, 202)
    address = f"exports/{started['id']}/export.zip"
    assert lab.api.get(address, 409)["reason"] == "not_ready"
    assert "No licence was given" in lab.wait(started)["result"]["warnings"][0]
    assert (
        lab.api.get(f"exports/{started['id']}/")["sha256"]
        == hashlib.sha256(lab.api.request("GET", address).content).hexdigest()
    )
    for path in (address, f"releases/{release}/splits/verbal/train.jsonl"):
        whole = lab.api.request("GET", path)
        assert whole.headers["ETag"] == f'"{hashlib.sha256(whole.content).hexdigest()}"'
        rest = lab.api.request("GET", path, headers={"Range": "bytes=100-", "If-Range": whole.headers["ETag"]})
        stale = lab.api.request("GET", path, headers={"Range": "bytes=100-", "If-Range": '"another"'})
        assert [(one.status_code, one.content) for one in (rest, stale)] == [
            (206, whole.content[100:]),
            (200, whole.content),
        ]
    lab.api.call("DELETE", f"exports/{started['id']}/", expect=204)
    lab.api.get(address, 404)
    assert not [path for path in Path(default_storage.path("outputs")).rglob("*") if path.is_file()]


def test_bad_requests_and_a_damaged_release_are_refused_with_the_cause(lab):
    import_images(lab, range(10))
    release = lab.release()
    for body, field in (
        ({"format": "xml"}, "format"),
        ({"format": "simmc"}, "format"),
        ({"format": "csv", "url": "here"}, "url"),
    ):
        assert list(lab.api.post("exports/", {"release": release, **body}, 400)) == [field]
    path = Path(default_storage.path(Release.objects.get().files["verbal/test.jsonl"]))
    path.write_bytes(path.read_bytes().replace(b"Reply", b"Rapid"))
    started = lab.api.post("exports/", {"release": release, "format": "jsonl"}, 202)
    assert "no longer matches its manifest" in lab.wait(started, "failed")["error"]
    lab.api.get(f"exports/{started['id']}/export.zip", 409)


def test_a_release_from_before_it_recorded_its_collection_is_still_exported_and_reported_on(lab):
    import_images(lab, range(10))
    old = Release.objects.get(pk=lab.release())
    for name in ("collection", "origins", "licence", "held_out", "worker_disjoint", "parent"):
        del old.manifest[name]
    for entry in old.manifest["tasks"].values():
        del entry["filtered_by"]
    del old.files["left_out.jsonl"], old.manifest["files"]["left_out.jsonl"]
    old.save()
    assert "no record of batches" in export(lab, old.pk, "huggingface").read("README.md").decode()
    assert report(lab, old.pk, "analysis")["result"]["responses"]["dialogues"] == 30
    assert report(lab, lab.release(parent=old.pk), "comparison")["result"]["changes"] == []
