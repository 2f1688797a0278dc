import math
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
import requests

from deixis.request_queue import (
    CALM_SECONDS,
    LONG_QUEUE,
    MAX_RETRY_SECONDS,
    MIN_RETRY_SECONDS,
    PATIENCE,
    RETRIES_PER_SECOND,
    SHORT_QUEUE,
    TURNS,
    Load,
)
from testkit.lab import Lab, fresh_answer
from testkit.polling import eventually
from tests.support.overload import ONE_BUSY_PROCESS, finished_batch, flood


def load_after(queue_lengths):
    load = Load()
    for waiting in queue_lengths:
        load.note_turn(waiting, now=0)
    return load


@pytest.mark.parametrize(
    "queue_lengths",
    [[LONG_QUEUE - 1] * 10 * PATIENCE, range(PATIENCE, -1, -1), ([LONG_QUEUE] * (PATIENCE - 1) + [0]) * 10],
    ids=["always busy", "a burst", "bursts that are worked off"],
)
def test_a_server_that_keeps_up_turns_nobody_away(queue_lengths):
    assert load_after(queue_lengths).retry_seconds(LONG_QUEUE, now=0) is None


def test_past_capacity_claims_wait_only_while_there_is_a_queue_and_until_it_has_been_calm():
    load = load_after([LONG_QUEUE] * PATIENCE)
    assert load.retry_seconds(SHORT_QUEUE - 1, now=1) is None
    for now in (CALM_SECONDS - 1, 2 * CALM_SECONDS - 2):
        assert load.retry_seconds(SHORT_QUEUE, now) == MIN_RETRY_SECONDS
    assert load.retry_seconds(SHORT_QUEUE, now=3 * CALM_SECONDS) is None


def test_retries_are_spaced_out_up_to_a_limit():
    load = load_after([LONG_QUEUE] * PATIENCE)
    waits = [load.retry_seconds(LONG_QUEUE, now=0) for _ in range(100 * RETRIES_PER_SECOND)]
    assert waits[10 * RETRIES_PER_SECOND] == pytest.approx(MIN_RETRY_SECONDS + 10)
    assert waits == sorted(waits) and waits[-1] == MAX_RETRY_SECONDS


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
    assert int(refused.headers["Retry-After"]) == math.ceil(refused.json()["retry_seconds"]) > 0
    for refusal in (refused.json(), held):
        assert (refusal["lease"], refusal["reason"], refusal["busy"]) == (None, "try_again_later", True)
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
