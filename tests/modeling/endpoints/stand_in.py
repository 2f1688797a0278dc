"""A stand-in for an OpenAI-compatible server on loopback, which records its requests and fails as it is told."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

KEY = "sk-test-0123456789abcdefghij"


class Response(NamedTuple):
    status: int
    body: object
    headers: dict = {}


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        content = self.body["messages"][0]["content"]
        return content if isinstance(content, str) else content[-1]["text"]


def completion(content="A", finish_reason="stop", **message):
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}}
    usage = {"prompt_tokens": 100, "completion_tokens": 2}
    return Response(200, {"choices": [choice | {"finish_reason": finish_reason}], "usage": usage})


def error(status, message="No.", headers=None, **fields):
    return Response(status, {"error": {"message": message, **fields}}, headers or {})


def hanging_up(request):
    """A step of a script, which closes the connection without a word."""


def knowing(request):
    """Choose the true response to an utterance of `files.dialogue`, which names the same number."""
    number = re.search(r"number (\d+)", request.text)[1]
    return completion(re.search(rf"^(\w)\. .* person {number} ", request.text, re.MULTILINE)[1])


class StandIn(ThreadingHTTPServer):
    """`script` holds the response to the request of each number, from 1. It may be a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.script, self.usual = [], {}, completion()
        self.lock, self.released = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def held_back(self, request):
        """A step of a script, which answers only once `released` is set."""
        self.released.wait(60)
        return self.usual(request) if callable(self.usual) else self.usual

    def __exit__(self, *exception):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with self.server.lock:
            self.server.requests.append(request)
            step = self.server.script.get(len(self.server.requests), self.server.usual)
        if not (response := step(request) if callable(step) else step):
            return
        status, body, headers = response
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        # The client may have given up, or been killed.
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
