import hashlib
import io
import itertools
import secrets
import zipfile
from contextlib import ExitStack

from testkit import files, services
from testkit.lab import Lab
from testkit.server import Server
from tests.support.races import at_once
from tests.support.training import TINY_WITH_PICTURES


def machine(folder, like, **environment):
    folder.mkdir()
    server = Server(folder)
    server.environment = like.environment | {"DEIXIS_DATA_DIR": str(folder / "data"), **environment}
    server.token = like.token
    return server


def test_machines_that_share_only_postgresql_redis_and_a_bucket_complete_the_pipeline(on_postgresql, own_server):
    services.require("weed")
    root = own_server.folder
    (root / "s3").mkdir()
    with ExitStack() as stack:
        own_server.environment |= stack.enter_context(services.bucket(root / "s3"))
        own_server.environment |= {"DEIXIS_SECRET_KEY": secrets.token_urlsafe(50), "DEIXIS_LOG_LEVEL": "info"}
        roles = ["worker", "worker", "trainer", "scheduler", "web", "web"]
        machines = [machine(root / f"{role}-{number}", own_server) for number, role in enumerate(roles)]
        for server, role in zip(machines, roles, strict=True):
            stack.enter_context(server.service(role))
        one, other = machines[-2:]
        lab = Lab(one.admin)
        # Each request goes to the other server than the last.
        turns = itertools.cycle([one.url, other.url])
        lab.api.session.hooks["response"] = lambda reply, **options: setattr(lab.api, "url", next(turns))

        lab.import_pictures(30)
        lab.import_dialogue(files.dialogue(30))
        lines = lab.batch(max_items=6, rate=5)
        replies = lab.batch("response", follows=lines, answers_per_item=2, rate=5)
        workers = lab.workers(4)
        for worker, server in zip(workers, [one, other] * 2, strict=True):
            worker.api.url = server.url
        path = f"leases/{workers[0].claim(lines)['lease']}/media/"
        whole, part = (workers[0].api.request("GET", path, headers=asked) for asked in ({}, {"Range": "bytes=5-99"}))
        assert (whole.content[:2], part.status_code, part.content) == (b"\xff\xd8", 206, whole.content[5:100])
        for batch in (lines, replies):
            at_once(lambda worker, batch=batch: worker.work_through(batch), workers)
        for worker in workers:
            worker.work_through(replies)
        assert (lab.slots(lines)["answered"], lab.slots(replies)["answered"]) == (6, 12)
        lab.api.post(f"answers/{lab.answers(f'batch={replies}')[0]['id']}/decision/", {"verdict": "reject"})
        assert lab.api.post("payouts/", {"project": lab.project})["total"] == 85

        release = lab.release()
        export = lab.api.post("exports/", {"release": release, "format": "jsonl"})
        settings = TINY_WITH_PICTURES | {"epochs": 1}
        run = lab.api.post("runs/", {"release": release, "task": "verbal", "settings": settings})
        for started in (export, run):
            lab.wait(started)
        downloads = [f"exports/{export['id']}/export.zip", f"runs/{run['id']}/model.zip"]
        downloads.append(f"releases/{release}/release.zip")
        fetched = [lab.api.request("GET", path).content for path in downloads]
        assert all(zipfile.ZipFile(io.BytesIO(content)).testzip() is None for content in fetched)
        session = one.admin.as_holder_of(None).session
        session.get(one.sign_in_link())
        assert session.get(f"{other.url}/console/").url == f"{other.url}/console/"
        assert all("is done" in (server.folder / "worker.log").read_text() for server in machines[:2])
        assert not any(any((server.folder / "data").glob("media/*")) for server in machines)
        assert "are whole" in other.output_of("doctor", "--deep")
        other.output_of("backup", str(root / "backup.zip"))

    # And back to one machine, with SQLite and a folder.
    alone = machine(root / "alone", own_server, DATABASE_URL="", REDIS_URL="", DEIXIS_S3_BUCKET="")
    alone.output_of("restore", str(root / "backup.zip"))
    with alone.service("web"):
        again = [alone.admin.request("GET", path).content for path in downloads]
    assert [hashlib.sha256(one).digest() for one in again] == [hashlib.sha256(one).digest() for one in fetched]
