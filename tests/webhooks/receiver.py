"""A receiver of webhooks on this machine's loopback, and running the sweep until it has been sent what is due."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import standardwebhooks
from django.utils import timezone

from crowd.tasks import sweep
from webhooks.models import Delivery

PRIVATE_REPLY = "Only the receiver should know this"


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    def verified(self, secret):
        return standardwebhooks.Webhook(secret).verify(self.body, self.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.received.append(Received(self.path, dict(self.headers), body))
        server.may_answer.wait(60)
        if server.answer:
            return server.answer(self.wfile)
        self.send_response(server.status, PRIVATE_REPLY)
        self.send_header("Location", server.location)
        self.end_headers()
        self.wfile.write(PRIVATE_REPLY.encode())

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.received, self.connections = [], 0
        # `answer` writes the reply's bytes itself.
        self.status, self.location, self.answer = 200, "", None
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def verify_request(self, *arguments):
        self.connections += 1
        return True

    def handle_error(self, *arguments):
        """The sender hangs up without reading the body."""

    def __exit__(self, *exception):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


def wait_for_senders():
    for thread in threading.enumerate():
        if thread.name.startswith("webhook-"):
            thread.join(60)


def deliver():
    sweep()
    wait_for_senders()


def skip_the_wait():
    Delivery.objects.exclude(next_attempt_at=None).update(next_attempt_at=timezone.now())
