import io
import json

import pytest

from jobs.context import JobFailed
from modeling.learn.events import Events
from modeling.learn.train import files_named, train_files
from tests.learn.conftest import models, one_thread, without_gpu  # noqa: F401


@pytest.fixture
def in_process(monkeypatch):
    """The real trainer, without the seconds that each new process spends on importing torch."""

    def run_process(context, name, arguments, folder, handlers, environment, progress):
        stream = io.StringIO()
        train_files(files_named(arguments[1:])[0], Events(stream))
        for event in map(json.loads, stream.getvalue().splitlines()):
            if (kind := event.pop("event")) == "error":
                raise JobFailed(event["message"])
            handlers.get(kind, len)(event)
        return event

    monkeypatch.setattr("modeling.devices.run_process", run_process)
