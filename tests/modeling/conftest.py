import io
import json

import pytest

from jobs.child_process import EventWriter
from jobs.context import JobFailed
from modeling.learn.train import parse_arguments, train_files
from tests.modeling.learn.conftest import models, one_thread, without_gpu  # noqa: F401


@pytest.fixture
def in_process(monkeypatch):
    """The real trainer, without the seconds that each new process spends on importing torch."""

    def run_process(context, name, arguments, folder, handlers, environment, progress):
        stream = io.StringIO()
        train_files(parse_arguments(arguments[1:])[0], EventWriter(stream))
        for event in map(json.loads, stream.getvalue().splitlines()):
            if (kind := event.pop("event")) == "error":
                raise JobFailed(event["message"])
            handlers.get(kind, len)(event)
        return event

    monkeypatch.setattr("modeling.gpus.run_process", run_process)
