"""The Celery app: its schedule, the folder that is its broker without Redis, and its processes' health check."""

import os
import sys
import time
import uuid
from pathlib import Path
from typing import Any

from celery import Celery, Task, bootsteps, signals, states
from django.db import connection
from kombu.transport import filesystem
from kombu.utils.json import dumps

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deixis.settings")

SWEEPS = ("jobs.sweep", "crowd.sweep")
SWEEP_SECONDS = 5
HEALTH_CHECK_SECONDS = 10

app = Celery("deixis")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.update(
    imports=["jobs.runner", "crowd.tasks"],
    task_default_queue="short",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # Celery would close the database connection around every task. That is decided below instead.
    CELERY_DB_REUSE_MAX=sys.maxsize,
    beat_schedule={
        # They expire, so that a stopped worker does not come back to a pile of them.
        name: {"task": name, "schedule": SWEEP_SECONDS, "options": {"expires": 6 * SWEEP_SECONDS}}
        for name in SWEEPS
    },
)
# The web server's threads publish too, and Celery's "current" app is per thread.
app.set_default()


@signals.setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """While anything is connected to this signal, Celery leaves the logging configuration alone."""


@signals.task_prerun.connect
def check_kept_connection(**kwargs: Any) -> None:
    if connection.connection is not None and not connection.is_usable():
        _disconnect()


@signals.task_postrun.connect
def keep_only_a_sweeps_connection(task: Task, state: str, **kwargs: Any) -> None:
    """To connect costs more than an idle sweep does. A job may leave settings or much memory in its session."""
    if task.name not in SWEEPS or state != states.SUCCESS:
        _disconnect()


def _disconnect() -> None:
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()  # type: ignore[attr-defined]


class FolderChannel(filesystem.Channel):
    # Nothing is broadcast, and fan-out keeps a shared file that processes starting together can corrupt.
    supports_fanout = False

    def get_table(self, exchange: str) -> Any:
        return self.state.exchanges[exchange]["table"]

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        # Kombu writes in place, so a consumer can read half a message and crash. A rename is all or nothing.
        draft = Path(self.data_folder_out) / f"{time.time_ns()}_{uuid.uuid4().hex}"
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")


class FolderTransport(filesystem.Transport):
    Channel = FolderChannel


def _touch_pulse_file(**arguments: Any) -> None:
    Path(os.environ["DEIXIS_PULSE_FILE"]).touch()


class HealthCheckStep(bootsteps.StartStopStep):
    """Touches DEIXIS_PULSE_FILE, for a container's health check, as long as the worker reaches the broker."""

    # Such a step is stopped when the connection is lost, and started again with the next.
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        _touch_pulse_file()
        self._timer = consumer.timer.call_repeatedly(HEALTH_CHECK_SECONDS, _touch_pulse_file)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()


if os.environ.get("DEIXIS_PULSE_FILE"):
    app.steps["consumer"].add(HealthCheckStep)
    # The scheduler consumes nothing, so it touches the file whenever it publishes.
    signals.after_task_publish.connect(_touch_pulse_file)
