"""Workers who each fetch their picture and answer at a steady pace, on connections that they keep open."""

import asyncio
import json
import random
import time
from dataclasses import dataclass, field
from typing import Any

from benchmarks.deployments import generated_submission


@dataclass
class CrowdTimings:
    # From when each submit was due, so that a slow server cannot hold its own load back.
    submits: list[float] = field(default_factory=list)
    pictures: list[float] = field(default_factory=list)
    errors: int = 0
    # Generated answers at a high pace can set off the pause rule.
    paused: int = 0
    turned_away: int = 0
    # From when the first submit could be due until the last reply, or the end of the run if that is later.
    seconds: float = 0

    @property
    def answers_a_second(self) -> float:
        return len(self.submits) / self.seconds


class _Connection:
    """A minimal HTTP client, since a full one would take more of the two cores than the server does."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send(self, method: str, path: str, body: Any = None) -> bytes:
        # As a browser does, when the server has closed an idle connection.
        if self._streams is None or self._streams[0].at_eof():
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        (reader, writer), content = self._streams, json.dumps(body).encode() if body else b""
        head = f"{method} /api/v1/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Token {self._token}\r\n"
        writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n".encode() + content
        )
        headers = (await reader.readuntil(b"\r\n\r\n")).lower()
        reply = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
        if headers.split()[1] != b"200":
            raise ValueError(reply)
        return reply


async def _work(
    connection: _Connection, batch: int, due: float, pace: float, end: float, outcome: CrowdTimings, rng: random.Random
) -> None:
    """Claim when due, and then submit at the pace until the end. When turned away, wait as the worker's page does."""
    lease = None
    while due < end:
        await asyncio.sleep(due - time.monotonic())
        try:
            if lease is None:
                claimed = json.loads(await connection.send("POST", f"batches/{batch}/claim/"))
            else:
                reply = json.loads(await connection.send("POST", f"leases/{lease}/submit/", generated_submission(rng)))
                outcome.submits.append(time.monotonic() - due)
                claimed = reply["next"]
            if claimed.get("reason") == "worker_paused":
                outcome.paused += 1
                return
            if claimed.get("busy"):
                outcome.turned_away += 1
                lease, due = None, time.monotonic() + claimed["retry_seconds"] + rng.uniform(1, 5)
                continue
            lease, asked = int(claimed["lease"]), time.monotonic()
            await connection.send("GET", f"leases/{lease}/media/")
            outcome.pictures.append(time.monotonic() - asked)
        except (OSError, EOFError, ValueError, TypeError, IndexError):
            outcome.errors += 1
        due += pace


def run_crowd(port: int, tokens: list[str], batch: int, pace: float, answers_each: int) -> CrowdTimings:
    outcome, rng = CrowdTimings(), random.Random(0)
    start = time.monotonic() + 1
    end = start + pace * (answers_each + 1)

    async def everyone() -> None:
        arrivals = [(_Connection(port, token), start + rng.uniform(0, pace)) for token in tokens]
        await asyncio.gather(*(_work(own, batch, due, pace, end, outcome, rng) for own, due in arrivals))

    asyncio.run(everyone())
    outcome.seconds = max(time.monotonic(), end) - start - pace
    return outcome
