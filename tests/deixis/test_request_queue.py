import json
import math
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import psycopg
import pytest
import requests
from urllib3 import encode_multipart_formdata

from crowd.work import MIN_RETRY_SECONDS
from deixis.request_queue import TURNS
from testkit import files
from testkit.lab import Lab, fresh_answer
from testkit.polling import eventually
from tests.support.overload import ONE_BUSY_PROCESS, finished_batch, flood


def test_past_capacity_only_new_claims_are_turned_away(own_server):
    own_server.environment |= ONE_BUSY_PROCESS | {"DEIXIS_METRICS_TOKEN": "for-prometheus"}
    lab = Lab(own_server.start().admin)
    batch, (writer, newcomer) = lab.batch(pictures=50), lab.workers(2)
    finished = finished_batch(own_server)
    held, receipts = writer.claim(batch), []

    def newcomer_is_turned_away():
        reply = newcomer.api.request("POST", f"batches/{finished}/claim/")
        return reply.json().get("busy") and reply

    with flood(own_server):
        refused = eventually(newcomer_is_turned_away, 120)
        assert writer.claim(batch)["lease"] == held["lease"]
        assert writer.api.post(f"leases/{held['lease']}/draft/", {"draft": {"text": "Mind"}})["seconds_left"]
        # On a loaded machine the queue may be short for a moment.
        while held["lease"]:
            receipts.append(writer.submit(held["lease"], fresh_answer(held["item"]), next=True))
            held = receipts[-1]["next"]

    assert refused.status_code == 200
    assert int(refused.headers["Retry-After"]) == math.ceil(refused.json()["retry_seconds"])
    for refusal in (refused.json(), held):
        assert (refusal["lease"], refusal["reason"], refusal["busy"]) == (None, "try_again_later", True)
        assert refusal["retry_seconds"] >= MIN_RETRY_SECONDS
    assert {answer["id"] for answer in lab.answers(f"batch={batch}")} == {receipt["id"] for receipt in receipts}
    metrics = requests.get(f"{own_server.url}/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    assert "deixis_claims_turned_away_total 2.0" in metrics
    assert eventually(lambda: writer.claim(batch)["lease"])


def test_downloads_that_are_read_or_dropped_give_their_turns_back(live, server):
    live.import_dialogue([("Hello.", "1.jpg", "1", "Hi.", "")])
    path = f"projects/{live.project}/answers.jsonl"
    for _ in range(3 * TURNS):
        with socket.create_connection(("127.0.0.1", server.port)) as dropped:
            head = f"GET /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Token {live.api.token}\r\n\r\n"
            dropped.sendall(head.encode())
            assert dropped.recv(12) == b"HTTP/1.1 200"
    with ThreadPoolExecutor(3 * TURNS) as pool:
        texts = set(
            pool.map(lambda _: live.api.as_holder_of(live.api.token).request("GET", path).text, range(3 * TURNS))
        )
    assert len(texts) == 1 and "Hi." in texts.pop()


def test_large_files_that_nobody_reads_hold_up_no_other_request(own_server):
    lab = Lab(own_server.start().admin)
    batch, worker = lab.batch(pictures=1), lab.worker()
    claimed = worker.claim(batch)
    (picture,) = own_server.folder.glob("data/media/pictures/*/*")
    os.truncate(picture, 64 << 20)
    with ExitStack() as stack:
        for _ in range(2 * TURNS):
            stalled = stack.enter_context(worker.api.request("GET", f"leases/{claimed['lease']}/media/", stream=True))
        assert worker.submit(claimed["lease"], fresh_answer(claimed["item"]))["id"]
        assert len(stalled.content) == 64 << 20


@pytest.mark.parametrize("size", [1000, 200_000], ids=["small", "large"])
def test_uploads_that_stall_or_break_off_hold_up_no_other_request(live, server, size):
    batch, worker = live.batch(pictures=1), live.worker()
    path, table = f"/api/v1/projects/{live.project}/imports/", files.vfd_table([("Hello.", "1.jpg", "1", "Hi.", "")])
    body, content_type = encode_multipart_formdata({"format": "vfd", "file": ("table.txt", table + b"\n" * size)})
    headers = {"Authorization": f"Token {live.api.token}", "Content-Type": content_type, "Content-Length": len(body)}
    with ExitStack() as stack:
        # Enough that each of the server's processes gets more than it has turns.
        uploads = [stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port))) for _ in range(6 * TURNS)]
        for upload in uploads:
            upload.request("POST", path, body[:-100], headers)
        assert worker.answer(batch)
        for broken in uploads[1:]:
            broken.close()
        uploads[0].send(body[-100:])
        assert live.wait(json.load(uploads[0].getresponse()))["result"]
    assert worker.claim(batch)["reason"] == "no_work"
    assert live.api.get(f"projects/{live.project}/imports/")["count"] == 2


def test_connections_that_postgresql_has_ended_are_replaced(own_server):
    if not (url := own_server.environment["DATABASE_URL"]):
        pytest.skip("runs on the second deployment")
    lab = Lab(own_server.start().admin)
    batch, worker = lab.batch(pictures=1), lab.worker()
    lease = worker.claim(batch)["lease"]
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    first = worker.api.request("POST", f"batches/{batch}/claim/")
    assert first.status_code in (200, 503)
    assert worker.claim(batch)["lease"] == lease
