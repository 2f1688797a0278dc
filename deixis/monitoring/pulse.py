"""For containers' health checks: Celery's processes touch DEIXIS_PULSE_FILE as long as they reach the broker."""

import os
from pathlib import Path
from typing import Any

from celery import Celery, bootsteps, signals

SECONDS = 10


def _touch(**arguments: Any) -> None:
    Path(os.environ["DEIXIS_PULSE_FILE"]).touch()


class WorkerPulse(bootsteps.StartStopStep):
    # Such a step is stopped when the connection is lost, and started again with the next.
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _entry: Any = None

    def start(self, consumer: Any) -> None:
        _touch()
        self._entry = consumer.timer.call_repeatedly(SECONDS, _touch)

    def stop(self, consumer: Any) -> None:
        if self._entry:
            self._entry.cancel()


def show_pulse(app: Celery) -> None:
    if os.environ.get("DEIXIS_PULSE_FILE"):
        app.steps["consumer"].add(WorkerPulse)
        signals.after_task_publish.connect(_touch)
