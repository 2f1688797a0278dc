"""A scripted HTTP server, for the faults that a real one cannot be asked for, and a clock that does not wait."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from requests.structures import CaseInsensitiveDict

from deixis.client import Client


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle_any(self):
        self.server.requests.append(SimpleNamespace(method=self.command, path=self.path, headers=self.headers))
        self.left = int(self.headers.get("Content-Length", 0))
        while self.left and (block := self.rfile.read(min(self.left, 1 << 16))):
            self.left -= len(block)
        self.server.requests[-1].is_whole = not self.left
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        self.close_connection = True
        if callable(reply):
            reply = reply(self)
        if reply is not None and not self.left:
            self.send(*reply)

    do_GET = do_POST = do_DELETE = handle_any

    def send(self, status, body, headers=(), cut_at=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        sent = CaseInsensitiveDict({"Content-Length": len(body), "Connection": "close", **dict(headers)})
        for name, value in sent.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_at])

    def log_message(self, *arguments):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Gives its replies in turn, and then the last again and again.

    A reply is the arguments of `Handler.send`, or None to hang up, or a function of the request that returns either.
    """

    def __init__(self, replies):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.requests = list(replies), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def client(self, **options):
        return Client(self.url, "secret", **options)

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def scripted():
    servers = []

    def start(*replies):
        servers.append(ScriptedServer(replies))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between attempts, which take no time."""
    taken = []
    monkeypatch.setattr(
        "deixis.client.connection.time", SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken))
    )
    return taken
