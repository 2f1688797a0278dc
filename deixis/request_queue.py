"""The queue in which a web process's requests wait for their turn, and the test of whether it is past capacity.

granian's own queue cannot be seen from Python. So it is given many more threads than there are turns, and they wait
here.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from queue import SimpleQueue
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIHandler
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from crowd.work import RETRY_SECONDS_KEY

TURNS = 8
# A process is past capacity once this many requests have waited, without a break, while this many others were served.
LONG_QUEUE, PATIENCE = 64, 300
# It then turns claims away whenever this many wait, until that has not happened for some time.
SHORT_QUEUE, CALM_SECONDS = 32, 10
# The rest are for sending large files.
THREADS = TURNS + LONG_QUEUE + 56

MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 3, 60
RETRIES_PER_SECOND = 50

# A turn keeps its connection for this long, since the pool checks each one that it hands out with a round trip.
_KEEP_CONNECTION_SECONDS = 1
_MAX_SMALL_BYTES = 1 << 20


class Load:
    """Tells a queue that the server is not working off from a burst, or from a server that is only busy."""

    def __init__(self) -> None:
        self._served_from_long_queue = 0
        self._past_capacity_until = self._last_retry_at = 0.0

    def note_turn(self, waiting: int, now: float) -> None:
        self._served_from_long_queue = self._served_from_long_queue + 1 if waiting >= LONG_QUEUE else 0
        if self._served_from_long_queue >= PATIENCE:
            self._past_capacity_until = now + CALM_SECONDS

    def retry_seconds(self, waiting: int, now: float) -> float | None:
        """Return how long a new claim must wait, or None if it may go ahead.

        The times are spaced out, so that asking again takes little of the server however many are turned away.
        """
        if waiting < SHORT_QUEUE or now >= self._past_capacity_until:
            return None
        self._past_capacity_until = now + CALM_SECONDS
        spaced = max(self._last_retry_at + 1 / RETRIES_PER_SECOND, now + MIN_RETRY_SECONDS)
        self._last_retry_at = min(spaced, now + MAX_RETRY_SECONDS)
        return self._last_retry_at - now


class RequestQueue:
    """A WSGI application that lets requests into Django's in their order of arrival, `TURNS` at a time.

    A turn is a database connection. The one that was used last is used next, since its caches are warm.
    """

    def __init__(self, application: WSGIHandler, count_turned_away: Callable[[], None]) -> None:
        self._count_turned_away = count_turned_away
        self._application, self._load, self._lock = application, Load(), threading.Lock()
        self._free = [connections.create_connection(DEFAULT_DB_ALIAS) for _ in range(TURNS)]
        self._waiting: deque[SimpleQueue[BaseDatabaseWrapper]] = deque()
        for turn in self._free:
            turn.inc_thread_sharing()
        connection_created.connect(_keep_connection)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ[RETRY_SECONDS_KEY] = self._retry_seconds
        body = self._serve(environ, start_response)
        is_small = next(body)
        # granian sends a list in one piece, and without keeping a thread for a slow client.
        return list(body) if is_small else body

    def _serve(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[Any]:
        """Yield whether the response is small, and then its bytes. As a generator, it ends its turn even if dropped."""
        with ExitStack() as in_turn:
            in_turn.callback(self._end_turn, self._take_turn())
            response: Any = self._application(environ, start_response)
            with closing(response):
                size = response.get("Content-Length")
                is_small = not response.streaming or (size is not None and int(size) <= _MAX_SMALL_BYTES)
                # A stored file is sent out of turn. A download whose size is unknown reads the database as it goes.
                if size is not None and not is_small:
                    del connections[DEFAULT_DB_ALIAS]
                    in_turn.close()
                yield is_small
                yield from response

    def _take_turn(self) -> BaseDatabaseWrapper:
        handed: SimpleQueue[BaseDatabaseWrapper] = SimpleQueue()
        with self._lock:
            if self._free:
                handed.put(self._free.pop())
            else:
                self._waiting.append(handed)
        connections[DEFAULT_DB_ALIAS] = turn = handed.get()
        return turn

    def _end_turn(self, turn: BaseDatabaseWrapper) -> None:
        with self._lock:
            self._load.note_turn(len(self._waiting), time.monotonic())
            # With a semaphore, this thread's next request could go ahead of those that wait.
            if self._waiting:
                self._waiting.popleft().put(turn)
            else:
                self._free.append(turn)

    def _retry_seconds(self) -> float | None:
        with self._lock:
            seconds = self._load.retry_seconds(len(self._waiting), time.monotonic())
        if seconds:
            self._count_turned_away()
        return seconds


def _keep_connection(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    if connection.allow_thread_sharing and connection.close_at is not None:
        connection.close_at += _KEEP_CONNECTION_SECONDS
