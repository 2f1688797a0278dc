"""Real servers on SQLite or PostgreSQL with every feature switched on, and the CPU time that they use."""

import os
import random
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.generated_text import generated_reply
from testkit import services
from testkit.lab import Lab, WorkerClient
from testkit.polling import eventually
from testkit.server import Server

CAPS = {"max_answers_per_worker": 1_000_000, "max_answers_per_day": 1_000_000}
_CAUGHT_UP = """
    SELECT (SELECT MAX(answer_id) FROM crowd_reading) = (SELECT MAX(id) FROM crowd_answer)
        AND NOT EXISTS (SELECT 1 FROM crowd_scorecard WHERE stale)
"""


def cpu_seconds(roots: Sequence[int]) -> float:
    """Return the CPU time of these processes and all their descendants, living or ended."""
    total = 0.0
    for root in map(psutil.Process, roots):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def unstarted_server(name: str) -> Iterator[tuple[Server, list[int]]]:
    """Yield a server that is not started, and the ids of the service processes to charge for its work."""
    with ExitStack() as stack:
        roots = []
        os.environ.pop("DEIXIS_TEST_DATABASE_URL", None)
        server = Server(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        # One scripted worker is faster than any person.
        server.environment["DEIXIS_REQUESTS_PER_SECOND"] = "10000"
        if name == "postgresql":
            server.environment["DATABASE_URL"], database = stack.enter_context(services.postgresql(durable=True))
            redis = stack.enter_context(services.Redis())
            server.environment["REDIS_URL"] = redis.url
            roots += [database, redis.process.pid]
        yield stack.enter_context(server), roots


@contextmanager
def running_server(name: str, checkout: Path | None = None) -> Iterator[tuple[Server, list[int]]]:
    """Yield a running server, of this code or of another checkout's, and the ids of the processes to charge for it."""
    with unstarted_server(name) as (server, roots):
        if checkout:
            server.environment["PYTHONPATH"] = str(checkout.resolve())
        yield server.start(), [*roots, server.process.pid]


def open_paid_batch(lab: Lab, workers: Sequence[WorkerClient], **settings: Any) -> int:
    """Open a response batch with a whitelist, caps, pay and the pause rule, and return its id."""
    lab.api.call("PATCH", f"projects/{lab.project}/pause-rule/", {"enabled": True})
    batch = lab.draft_batch("response", whitelist=lab.whitelist(*workers), rate=8, **CAPS, **settings)["id"]
    lab.wait(lab.api.post(f"batches/{batch}/open/"), seconds=3600)
    return int(batch)


def generated_submission(rng: random.Random) -> dict[str, Any]:
    answer = generated_reply(rng)
    return {"answer": answer, "typing": {"typed": sum(map(len, answer.values())), "pasted": 0}, "next": True}


def await_signals(server: Server) -> None:
    """Wait until filters and signals have seen every answer. They run seconds later, but are part of its cost."""
    url = server.environment["DATABASE_URL"]
    database: Any = (
        psycopg.connect(url, autocommit=True) if url else sqlite3.connect(server.folder / "data/deixis.sqlite3")
    )
    with closing(database):
        eventually(lambda: database.execute(_CAUGHT_UP).fetchall()[0][0], 600)
