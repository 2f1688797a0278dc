import io
import json

import pytest

from jobs.child_process import EventWriter
from jobs.context import JobFailed
from modeling.learn.train import parse_arguments, train_files


@pytest.fixture
def models(tmp_path_factory, monkeypatch):
    """The folder of local models. Features are cached beside it."""
    folder = tmp_path_factory.mktemp("models")
    monkeypatch.setenv("DEIXIS_MODELS_DIR", str(folder))
    monkeypatch.setenv("DEIXIS_FEATURE_CACHE", str(folder / "features.sqlite3"))
    return folder


@pytest.fixture(autouse=True)
def torch_on_one_thread(request, monkeypatch):
    """Set up the tests marked `torch`. A model this small gains nothing from threads, which wait on each other."""
    if not request.node.get_closest_marker("torch"):
        yield
        return
    import torch

    request.getfixturevalue("models")
    if not request.node.get_closest_marker("gpu"):
        # These tests expect the CPU's exact numbers, on a machine with a GPU too.
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
        monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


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
