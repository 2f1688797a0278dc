import pytest

from modeling.endpoints.config import read_endpoints
from tests.modeling.endpoints.stand_in import KEY, StandIn
from tests.support.training import pictured_release


@pytest.fixture
def stand_in():
    with StandIn() as server:
        yield server


@pytest.fixture
def name_endpoint(settings, stand_in, monkeypatch):
    """A function by which the operator names the endpoint `lab`. It has been called once, for the stand-in."""
    monkeypatch.setattr("modeling.endpoints.responder.RETRY_SECONDS", (0, 0))

    def name(**options):
        given = {"URL": stand_in.url, "KEY": KEY, "ABOUT": "The lab’s own server", **options}
        settings.ENDPOINTS = read_endpoints({f"DEIXIS_ENDPOINT_LAB_{name}": text for name, text in given.items()})

    name()
    return name


@pytest.fixture
def release(lab, name_endpoint):
    """A release with 12 test questions, whose project may use the endpoint."""
    lab.api.post(f"projects/{lab.project}/endpoints/allow/", {"endpoint": "lab"})
    return pictured_release(lab, 8, ratios=[0.5, 0, 0.5])


@pytest.fixture
def start(lab, release):
    """A function that asks for a run through the endpoint."""

    def start(expect=202, path="runs/", release=release, task="verbal", **given):
        settings = {"endpoint": "lab", "model": "chat:8b", "inputs": "U", **given}
        return lab.api.post(
            path, {"release": release, "task": task, "recipe": "zero-shot", "settings": settings}, expect
        )

    return start
