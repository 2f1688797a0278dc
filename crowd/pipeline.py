"""Prepared statements on PostgreSQL, several to a round trip.

This drives libpq's pipeline mode through `psycopg.pq`. For a statement that finds a row by its key, a cursor costs more
than the database does, and psycopg's own pipelines are made of cursors.
"""

import re
import select
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer

_PLACEHOLDER = re.compile(r"%\((\w+)\)s|%%")


class _Statement:
    """One statement on one connection. It is prepared once for each combination of its parameters' types."""

    def __init__(self, sql: str, connection: psycopg.Connection[Any]) -> None:
        self.keys = list(dict.fromkeys(filter(None, _PLACEHOLDER.findall(sql))))
        self.text = _PLACEHOLDER.sub(lambda found: f"${self.keys.index(found[1]) + 1}" if found[1] else "%", sql)
        self.formats = [PyFormat.AUTO] * len(self.keys)
        # Given the connection itself, it would keep that alive as a key of `_sessions`.
        self.transformer = Transformer(connection.adapters)
        self.names: dict[tuple[int, ...] | None, bytes] = {}


@dataclass
class _Session:
    statements: dict[str, _Statement] = field(default_factory=dict)
    prepared: int = 0


_sessions: WeakKeyDictionary[psycopg.Connection[Any], _Session] = WeakKeyDictionary()


def run(
    connection: psycopg.Connection[Any], statements: Sequence[str], parameters: Mapping[str, Any]
) -> list[list[tuple[Any, ...]]]:
    """Run the statements in order, and return the rows of each. One that fails raises, and the later ones do not run.

    As with a cursor, a transaction begins if the connection is not in autocommit mode.
    """
    session = _sessions.get(connection) or _sessions.setdefault(connection, _Session())
    pgconn, calls = connection.pgconn, []
    for sql in statements:
        one = session.statements.get(sql) or session.statements.setdefault(sql, _Statement(sql, connection))
        values: Any = one.transformer.dump_sequence([parameters[key] for key in one.keys], one.formats)
        name = one.names.get(one.transformer.types)
        calls.append((one, values, _prepare(connection, session, one) if name is None else name))

    begins = not connection.autocommit and pgconn.transaction_status == pq.TransactionStatus.IDLE
    if len(calls) == 1 and not begins and calls[0][2]:
        one, values, name = calls[0]
        _raise_if_failed(pgconn, result := pgconn.exec_prepared(name, values, one.transformer.formats))
        return [_rows_of(one, result)]
    try:
        pgconn.enter_pipeline_mode()
        if begins:
            pgconn.send_query_params(b"BEGIN", None)
        for one, values, name in calls:
            if name:
                pgconn.send_query_prepared(name, values, one.transformer.formats)
            else:
                pgconn.send_query_params(one.text.encode(), values, one.transformer.types, one.transformer.formats)
        pgconn.pipeline_sync()
        results = _read_results(pgconn)
        pgconn.exit_pipeline_mode()
    except BaseException:
        # Replies may still be on their way, and the next statement would take them for its own.
        pgconn.finish()
        raise
    for result in results:
        _raise_if_failed(pgconn, result)
    return [_rows_of(one, result) for (one, _, _), result in zip(calls, results[begins:], strict=True)]


def _prepare(connection: psycopg.Connection[Any], session: _Session, statement: _Statement) -> bytes:
    """Prepare a statement for the types that it was last given and return its name, or none if preparing is off."""
    if connection.prepare_threshold is None:
        return b""
    session.prepared += 1
    name, types = b"deixis_%d" % session.prepared, statement.transformer.types
    _raise_if_failed(connection.pgconn, connection.pgconn.prepare(name, statement.text.encode(), types))
    statement.names[types] = name
    return name


def _read_results(pgconn: pq.abc.PGconn) -> list[pq.abc.PGresult]:
    results: list[pq.abc.PGresult] = []
    socket = select.poll()
    while True:
        while pgconn.is_busy():
            socket.register(pgconn.socket, select.POLLIN | select.POLLOUT * pgconn.flush())
            socket.poll()
            pgconn.consume_input()
        # None stands between the results of two statements, and is all that a lost connection gives.
        if (result := pgconn.get_result()) is None:
            _raise_if_lost(pgconn)
        elif result.status == pq.ExecStatus.PIPELINE_SYNC:
            return results
        else:
            results.append(result)


def _raise_if_lost(pgconn: pq.abc.PGconn) -> None:
    if pgconn.status == pq.ConnStatus.BAD:
        raise psycopg.OperationalError(f"The connection is lost: {pgconn.get_error_message()}")


def _raise_if_failed(pgconn: pq.abc.PGconn, result: pq.abc.PGresult) -> None:
    if result.status == pq.ExecStatus.FATAL_ERROR:
        _raise_if_lost(pgconn)
        raise psycopg.errors.error_from_result(result)


def _rows_of(statement: _Statement, result: pq.abc.PGresult) -> list[tuple[Any, ...]]:
    if not result.ntuples:
        return []
    statement.transformer.set_pgresult(result)
    return statement.transformer.load_rows(0, result.ntuples, tuple)
