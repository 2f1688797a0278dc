"""One attempt to send an event to a webhook.

It uses http.client, which follows no redirect, adds no stored credentials, and connects to exactly the host and port
that were checked against the operator's list.
"""

import http.client
import json
import socket
import ssl
import threading
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken
from django.conf import settings

from webhooks.models import Event, Problem, Webhook
from webhooks.origins import Origin, origin_of
from webhooks.signing import signed_headers

TIMEOUT_SECONDS = 15.0


class Outcome(NamedTuple):
    # It is empty if the receiver took the event.
    problem: str
    status: int | None = None


def send_event(webhook: Webhook, event: Event) -> Outcome:
    origin, parts = origin_of(webhook.url), urlsplit(webhook.url)
    if origin not in settings.WEBHOOK_ORIGINS:
        return Outcome(Problem.NOT_ALLOWED)
    payload = {"type": event.type, "timestamp": event.created_at.isoformat(), "data": event.data}
    body = json.dumps(payload, separators=(",", ":"), sort_keys=True)
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    try:
        headers = {"Content-Type": "application/json", "User-Agent": "Deixis"}
        status = _post(origin, target, body, headers | signed_headers(webhook, event.message_id, body))
    except InvalidToken:
        return Outcome(Problem.NO_SECRET)
    except TimeoutError:
        return Outcome(Problem.TIMED_OUT)
    except socket.gaierror:
        return Outcome(Problem.UNKNOWN_HOST)
    except ssl.SSLError:
        return Outcome(Problem.TLS)
    except OSError:
        return Outcome(Problem.UNREACHABLE)
    except http.client.HTTPException:
        return Outcome(Problem.NOT_HTTP)
    if status == HTTPStatus.GONE:
        return Outcome(Problem.GONE, status)
    return Outcome({2: "", 3: Problem.REDIRECTED}.get(status // 100, Problem.REFUSED), status)


def _post(origin: Origin, target: str, body: str, headers: dict[str, str]) -> int:
    """Return the status of the reply, whose body is never read."""
    connect = http.client.HTTPSConnection if origin.scheme == "https" else http.client.HTTPConnection
    with closing(connect(origin.host, origin.port, timeout=TIMEOUT_SECONDS)) as connection:
        connection.connect()
        stream, is_late = connection.sock, threading.Event()

        def hang_up() -> None:
            is_late.set()
            with suppress(OSError):
                # TLS's own `shutdown` would take its state away from under the thread that is reading.
                socket.socket.shutdown(stream, socket.SHUT_RDWR)

        # The socket's timeout starts again with each byte, so a receiver that trickles would never reach it.
        deadline = threading.Timer(TIMEOUT_SECONDS, hang_up)
        deadline.start()
        try:
            connection.request("POST", target, body, headers)
            with connection.getresponse() as reply:
                return reply.status
        except (OSError, http.client.HTTPException):
            if is_late.is_set():
                raise TimeoutError from None
            raise
        finally:
            deadline.cancel()
