import gc
from importlib import import_module
from typing import Any
from weakref import WeakSet

from django.apps import AppConfig
from django.db.backends.signals import connection_created

# As in cli.py, for the processes that Celery and granian start. It comes before the models are imported.
gc.set_threshold(50_000)

# The signal comes each time that a connection is taken from the pool.
_without_jit: WeakSet[Any] = WeakSet()


def _turn_off_jit(connection: Any, **signal: Any) -> None:
    """Turn off PostgreSQL's JIT, which would spend 200 ms compiling a query that then runs in two.

    It is not set as an option of the connection, since poolers refuse those.
    """
    if connection.vendor == "postgresql" and connection.connection not in _without_jit:
        connection.connection.execute("SET jit = off")
        _without_jit.add(connection.connection)


class DeixisConfig(AppConfig):
    name = "deixis"

    def ready(self) -> None:
        # The package's __init__ cannot make the Celery app, since `deixis read` imports it without Django.
        import_module("deixis.celery")
        connection_created.connect(_turn_off_jit)
