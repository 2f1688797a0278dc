"""Erasing on a real server, checked by searching every byte that it keeps."""

import base64
import io
import os
import random
import secrets
import subprocess
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image

from releases.perceptual_hash import make_sketch
from testkit import files, services
from testkit.lab import Lab
from testkit.polling import eventually

NAME, PATH = "Philippa Quarrington", "people/ottoline-featherstone.jpg"

# Each attempt is a process that is killed at a later statement than the last, until one gets through.
KILL_AT_EVERY_STAGE = """
import itertools, os, signal
from datetime import timedelta
from django.db import connection
from django.utils import timezone
from crowd.models import Erasure
from crowd.privacy.erasure import retry_erasures
from jobs.models import Job
from jobs.recovery import recover_jobs
from jobs.runner import run_job

job = Job.objects.filter(pk=Erasure.objects.get().job_id)
job_id, long_ago = job.get().pk, timezone.now() - timedelta(days=1)
for fatal in range(4, 2000, 5):
    connection.close()
    getattr(connection, "close_pool", lambda: None)()
    if not (child := os.fork()):
        numbers = itertools.count()
        def count_down(execute, *arguments):
            if next(numbers) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return execute(*arguments)
        with connection.execute_wrapper(count_down):
            run_job(job_id)
        os._exit(0)
    if os.waitpid(child, 0)[1] == 0:
        break
    job.filter(state="running").update(heartbeat_at=long_ago)
    recover_jobs()
    job.filter(state="failed").update(finished_at=long_ago)
    retry_erasures()
"""


def photograph():
    """Return a real photograph if there are samples, and otherwise a generated one."""
    folder = os.environ.get("DEIXIS_SAMPLES")
    if folder and (real := sorted(Path(folder).glob("gazefollow/**/*.jpg"))):
        return real[0].read_bytes()
    cells = Image.frombytes("RGB", (40, 30), random.Random(0).randbytes(40 * 30 * 3))
    cells.resize((640, 480), Image.Resampling.BICUBIC).save(out := io.BytesIO(), "JPEG")
    return out.getvalue()


def unpacked(name, data):
    """Yield a file, and all that is packed in it."""
    yield name, data
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for member in archive.namelist():
            yield from unpacked(f"{name}/{member}", archive.read(member))
    elif data.startswith(b"PAR1"):
        import pyarrow.parquet

        for row in pyarrow.parquet.read_table(io.BytesIO(data)).to_pylist():
            yield from ((f"{name}/row", value) for value in values_in(row))


def values_in(value):
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from values_in(member)
    else:
        yield value if isinstance(value, bytes) else str(value).encode()


def everything_kept(server):
    """Yield the place, name and bytes of all that the server keeps, and of a backup that is made now."""
    environment, backup = server.environment, server.folder / f"{secrets.token_hex(4)}.zip"
    for path in [*(server.folder / "data").rglob("*"), *server.folder.glob("*log")]:
        try:
            yield "data folder", str(path), path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):  # The queue's messages come and go.
            continue
    if url := environment["DATABASE_URL"]:
        yield "dump", "pg_dump", subprocess.check_output([Path(services.postgres_bin(), "pg_dump"), url])
    if bucket := environment.get("DEIXIS_S3_BUCKET"):
        import boto3

        keys = {name: environment[name.upper()] for name in ("aws_access_key_id", "aws_secret_access_key")}
        s3 = boto3.resource("s3", "us-east-1", endpoint_url=environment["DEIXIS_S3_ENDPOINT"], **keys)
        yield from (("bucket", one.key, one.get()["Body"].read()) for one in s3.Bucket(bucket).objects.all())
    server.output_of("backup", str(backup))
    yield "backup", backup.name, backup.read_bytes()


def search(server, needles):
    """Return where each needle is found, as pairs of a place and a file's name."""
    found = {label: set() for label in needles}
    for place, outer, packed in everything_kept(server):
        for name, data in unpacked(outer, packed):
            for label, needle in needles.items():
                if needle in data or needle in name.encode():
                    found[label].add((place, name))
    return found


def collect(lab):
    """Have a named worker write about the photograph, then release and export it. Return the picture and needles."""
    source = photograph()
    media = {PATH: source} | {f"p/{number}.png": files.picture(number) for number in range(12)}
    lab.import_file("gazefollow", files.gaze_table(media), files.zipped(media))
    lab.import_dialogue(files.dialogue(12))
    worker, lines = lab.worker(NAME), lab.batch()
    claimed = worker.claim(lines)
    assert claimed["item"]["image"] == PATH
    stored = worker.api.request("GET", f"leases/{claimed['lease']}/media/").content
    answer = worker.submit(claimed["lease"], {"text": "Would you hold this for me?"})["id"]
    lab.api.post(f"answers/{answer}/decision/", {"verdict": "accept", "feedback": f"Thank you, {NAME}."})
    lab.whitelist(worker)
    lab.worker().answer(lab.batch("response", follows=lines))
    release = lab.release()
    for format in ("jsonl", "huggingface", "csv"):
        lab.wait(lab.api.post("exports/", {"release": release, "format": format}))
    for kind in ("analysis", "leaks"):
        lab.wait(lab.api.post("reports/", {"release": release, "kind": kind}))
    (picture,) = lab.api.get(f"projects/{lab.project}/pictures/?path={PATH}")["results"]
    needles = {
        "picture": stored[len(stored) // 2 :][:64],
        "upload": source[len(source) // 2 :][:64],
        "sketch": base64.b64encode(make_sketch(stored))[300:364],
        "path": b"featherstone",
        "name": b"Quarrington",
    }
    return picture["id"], worker, needles


@pytest.mark.parametrize("storage", ["disk", "bucket"])
def test_no_byte_is_left_of_an_erased_photograph_or_of_a_withdrawn_workers_name(own_server, storage):
    with ExitStack() as stack:
        if storage == "bucket":
            services.require("weed")
            (own_server.folder / "s3").mkdir()
            own_server.environment |= stack.enter_context(services.bucket(own_server.folder / "s3"))
            own_server.environment["DEIXIS_SECRET_KEY"] = secrets.token_urlsafe(50)
        own_server.environment["DEIXIS_LOG_LEVEL"] = "info"
        lab = Lab(own_server.start().admin)
        picture, worker, needles = collect(lab)
        before = search(own_server, needles)
        files_in = "bucket" if storage == "bucket" else "data folder"
        rows_in = "dump" if own_server.environment["DATABASE_URL"] else "data folder"
        assert {place for place, _ in before["picture"]} == {files_in, "backup"}
        assert any("export.zip/" in name for _, name in before["picture"])
        for label in ("name", "path", "sketch"):
            assert {place for place, _ in before[label]} >= {rows_in, "backup"}, label

        lab.wait(lab.api.post(f"pictures/{picture}/erase/", {"confirm": True}, 202))
        assert worker.api.post("me/withdrawal/", {"confirm": True})["erased_at"]
        eventually(lambda: "ok       Erasures" in own_server.output_of("doctor", "--deep"))
        assert search(own_server, needles) == {label: set() for label in needles}
        own_server.stop()


def test_an_erasure_that_is_killed_at_every_stage_still_leaves_nothing(own_server):
    picture, _, needles = collect(Lab(own_server.start().admin))
    project = own_server.admin.get("projects/")["results"][0]["id"]
    own_server.stop()
    del needles["name"]
    with own_server.service("web"):
        started = own_server.admin.post(f"pictures/{picture}/erase/", {"confirm": True}, 202)
        own_server.output_of("shell", "-c", KILL_AT_EVERY_STAGE)
        job = own_server.admin.get(f"jobs/{started['job']}/")
        assert (job["state"], job["project"]) == ("done", project) and job["attempt"] > 10
        assert search(own_server, needles) == {label: set() for label in needles}
    assert "ok       Erasures" in own_server.output_of("doctor", "--deep")
