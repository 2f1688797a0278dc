"""Putting a real server past its capacity."""

import socket
from contextlib import ExitStack, contextmanager

from deixis.request_queue import THREADS
from testkit.lab import Lab

ONE_BUSY_PROCESS = {"DEIXIS_WEB_PROCESSES": "1", "DEIXIS_REQUESTS_PER_SECOND": "100000"}
_REQUEST = b"GET /api/v1/health/ HTTP/1.1\r\nHost: localhost\r\n\r\n"


@contextmanager
def flood(server, connections=THREADS + 20):
    """Keep a request waiting on each connection. All are sent at the start, so this process's speed does not matter."""
    with ExitStack() as stack:
        for _ in range(connections):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(_REQUEST * 1000)
        yield


def finished_batch(server):
    """Return a batch whose claims take nothing, with which to ask whether the server is past capacity."""
    lab = Lab(server.admin)
    lab.worker().answer(batch := lab.batch(pictures=1))
    return batch
