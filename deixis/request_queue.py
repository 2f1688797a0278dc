"""The queue in which a web process's requests wait for their turn.

granian's own queue cannot be seen from Python. So it is given many more threads than there are turns, and they wait
here.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from io import BytesIO, IOBase
from queue import SimpleQueue
from typing import Any
from wsgiref.types import InputStream, StartResponse, WSGIEnvironment

from django.core.handlers.wsgi import WSGIHandler
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from crowd.work import RETRY_SECONDS_KEY
from deixis.load_shedding import LONG_QUEUE, Load

TURNS = 8
# The rest are for receiving and sending large files.
THREADS = TURNS + LONG_QUEUE + 56

# A turn keeps its connection for this long, since the pool checks each one that it hands out with a round trip.
_KEEP_CONNECTION_SECONDS = 1
_MAX_SMALL_RESPONSE_BYTES = 1 << 20
_MAX_SMALL_BODY_BYTES = 64 << 10


class RequestQueue:
    """A WSGI application that lets requests into Django's in their order of arrival, `TURNS` at a time.

    A turn is a database connection. The one that was used last is used next, since its caches are warm.
    """

    def __init__(self, application: WSGIHandler, count_turned_away: Callable[[], None]) -> None:
        self._count_turned_away = count_turned_away
        self._application, self._load, self._lock = application, Load(), threading.Lock()
        self._free = [connections.create_connection(DEFAULT_DB_ALIAS) for _ in range(TURNS)]
        self._waiting: deque[SimpleQueue[BaseDatabaseWrapper]] = deque()
        for database in self._free:
            database.inc_thread_sharing()
        connection_created.connect(_keep_connection)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ[RETRY_SECONDS_KEY] = self._retry_seconds
        body = self._serve(environ, start_response)
        is_small = next(body)
        # granian sends a list in one piece, and without keeping a thread for a slow client.
        return list(body) if is_small else body

    def _serve(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[Any]:
        """Yield whether the response is small, and then its bytes. As a generator, it ends its turn even if dropped."""
        turn = _Turn(self)
        _receive_out_of_turn(environ, turn)
        turn.take()
        try:
            response: Any = self._application(environ, start_response)
            with closing(response):
                size = response.get("Content-Length")
                is_small = not response.streaming or (size is not None and int(size) <= _MAX_SMALL_RESPONSE_BYTES)
                # A stored file is sent out of turn. A download whose size is unknown reads the database as it goes.
                if size is not None and not is_small:
                    turn.go_on_without()
                yield is_small
                yield from response
        finally:
            turn.end()

    def wait_for_connection(self) -> BaseDatabaseWrapper:
        with self._lock:
            if self._free:
                return self._free.pop()
            self._waiting.append(handed := SimpleQueue[BaseDatabaseWrapper]())
        return handed.get()

    def pass_on(self, database: BaseDatabaseWrapper) -> None:
        with self._lock:
            self._load.note_turn(len(self._waiting), time.monotonic())
            # With a semaphore, this thread's next request could go ahead of those that wait.
            if self._waiting:
                self._waiting.popleft().put(database)
            else:
                self._free.append(database)

    def _retry_seconds(self) -> float | None:
        with self._lock:
            seconds = self._load.retry_seconds(len(self._waiting), time.monotonic())
        if seconds:
            self._count_turned_away()
        return seconds


class _Turn:
    """One request's hold on a connection."""

    def __init__(self, queue: RequestQueue) -> None:
        self._queue = queue
        self.database: BaseDatabaseWrapper | None = None

    def take(self) -> None:
        connections[DEFAULT_DB_ALIAS] = self.database = self._queue.wait_for_connection()

    def end(self) -> None:
        """Pass the connection on. Any thread may call this, as when it collects a dropped response."""
        if database := self.database:
            self.database = None
            self._queue.pass_on(database)

    def go_on_without(self) -> None:
        """End the turn before its request. Should that still need the database, Django takes a spare connection."""
        if self.database:
            del connections[DEFAULT_DB_ALIAS]
            self.end()


class _LargeBody(IOBase):
    """A body whose request gives up its turn from the first read until the last, unless it is in a transaction."""

    def __init__(self, stream: InputStream, size: int, turn: _Turn) -> None:
        self._stream, self._bytes_left, self._turn = stream, size, turn

    def read(self, size: int = -1) -> bytes:
        if self._turn.database and not self._turn.database.in_atomic_block:
            self._turn.go_on_without()
        data = self._stream.read(self._bytes_left if size < 0 else size)
        self._bytes_left -= len(data)
        if not self._turn.database and not (data and self._bytes_left):
            self._turn.take()
            # Django does this as a request begins, but that was with another connection.
            connections[DEFAULT_DB_ALIAS].close_if_unusable_or_obsolete()
        return data


def _receive_out_of_turn(environ: WSGIEnvironment, turn: _Turn) -> None:
    """Keep a slow sender from holding a turn. A large body is left unread until its sender has been let in."""
    try:
        size = int(environ.get("CONTENT_LENGTH") or 0)
    except ValueError:
        return
    if size > _MAX_SMALL_BODY_BYTES:
        environ["wsgi.input"] = _LargeBody(environ["wsgi.input"], size, turn)
    elif size > 0:
        environ["wsgi.input"] = BytesIO(environ["wsgi.input"].read(size))


def _keep_connection(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    if connection.allow_thread_sharing and connection.close_at is not None:
        connection.close_at += _KEEP_CONNECTION_SECONDS
