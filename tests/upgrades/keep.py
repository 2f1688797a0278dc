"""Keeps what this version stores, for later ones to open: python -m tests.upgrades.keep NAME

Run it when a release changes what is stored. A kept folder is never edited. All of its text is generated.
"""

import hashlib
import json
import sys
import tempfile
import zipfile
from pathlib import Path

from testkit import dialogs, files
from testkit.lab import Lab, WorkerClient
from testkit.polling import eventually
from testkit.server import Server

KEPT = Path(__file__).parent / "kept"


def store_one_of_everything(lab):
    """Return a worker who has an item half written, its batch, and the paths to read and to download."""
    api, own = lab.api, {"project": lab.project}
    lab.import_pictures(12)
    lab.import_dialogue(files.dialogue(12))
    invited = [api.post("workers/", {"name": f"Generator {number}", "generated": True}) for number in range(2)]
    workers = [WorkerClient(api, invitation) for invitation in invited]
    lines = lab.batch(max_items=3, rate=10, whitelist=lab.whitelist(*workers))
    replies = lab.batch("response", follows=lines, answers_per_item=2, rate=5)
    answers = [workers[0].answer(lines, {"text": f"これは{number}番ですか 😀"}) for number in range(3)]
    answers.append(workers[1].answer(replies))
    for answer, verdict in zip(answers[1:], ["exclude", "reject", "accept"], strict=True):
        api.post(f"answers/{answer}/decision/", {"verdict": verdict, "feedback": "Generated feedback"})
    lab.import_file("dialogs", dialogs.lines(*map(dialogs.dialog, "abcdefgh")), text="finished")
    api.post(f"payouts/{api.post('payouts/', own)['id']}/paid/")
    api.post("entrances/", {"batch": replies, "kind": "public"})
    lab.rules(body={"rules": [{"type": "contains", "value": "melon"}]})
    more = lab.batch(rate=10)
    workers[0].api.post(f"leases/{workers[0].claim(more)['lease']}/draft/", {"draft": {"text": "Half a li"}})

    release = lab.release(ratios=[0.5, 0.25, 0.25], split_by="dialog")
    lab.wait(export := api.post("exports/", {"release": release, "format": "jsonl"}))
    lab.wait(report := api.post("reports/", {"release": release, "kind": "analysis"}))
    lab.wait(run := api.post("runs/", {"release": release, "task": "dialogs", "recipe": "guess"}))
    eventually(lambda: api.get(f"projects/{lab.project}/ranking/")["results"])
    lists = ("answers", "batches", "jobs", "payouts", "reviews", "entrances")
    readable = [f"{name}/?project={lab.project}" for name in lists] + ["projects/", "workers/", "whitelists/"]
    readable += [f"projects/{lab.project}/{name}/" for name in ("rules", "ledger", "balances", "dialogs")]
    readable += [f"releases/{release}/", f"reports/{report['id']}/", f"runs/{run['id']}/"]
    downloads = [f"releases/{release}/splits/verbal/train.jsonl", f"exports/{export['id']}/export.zip"]
    downloads += [f"items/{lab.items('utterance')[0]['id']}/media/", "payouts/1/file/"]
    return workers[0], more, readable, downloads


def read_reply(api, path):
    """Return a route's JSON without the server's address, which changes from run to run."""
    return json.loads(json.dumps(api.get(path)).replace(api.url, ""))


def checksum(api, path):
    reply = api.request("GET", path)
    reply.raise_for_status()
    return hashlib.sha256(reply.content).hexdigest()


def main(name):
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        api = server.start().admin
        worker, batch, readable, downloads = store_one_of_everything(Lab(api))
        expected = {
            "token": api.token,
            "worker": {"token": worker.api.token, "batch": batch},
            "replies": {path: read_reply(api, path) for path in readable},
            "downloads": {path: checksum(api, path) for path in downloads},
        }
        (target := KEPT / name).mkdir(parents=True)
        (target / "release.zip").write_bytes(api.request("GET", "releases/1/release.zip").content)
        with zipfile.ZipFile(target / "server.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("expected.json", json.dumps(expected))
            archive.writestr("schema.json", json.dumps(api.get("schema/")))
            server.stop()
            server.output_of("backup", str(target / "backup.zip"))
            for pattern in ("deixis.sqlite3", "deixis.sqlite3-wal", "secret_key", "media/**/*.*"):
                for path in sorted((server.folder / "data").glob(pattern)):
                    archive.write(path, path.relative_to(server.folder))


if __name__ == "__main__":
    main(sys.argv[1])
