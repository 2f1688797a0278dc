import pytest
from django.core.cache import cache

from marketplaces.prolific import approval, client
from testkit.entrances import LinkEntrance
from tests.marketplaces.prolific_server import ProlificServer
from tests.marketplaces.support import ProlificStudy


@pytest.fixture(scope="session")
def prolific_server():
    with ProlificServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def prolific(prolific_server, settings, monkeypatch):
    """For every test here, so that none can reach the real service."""
    settings.PROLIFIC_API_URL = settings.PROLIFIC_APP_URL = prolific_server.url
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(client, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(approval, "CONFIRM_AFTER_SECONDS", 0)
    cache.clear()
    prolific_server.reset()
    return prolific_server


@pytest.fixture
def study(lab, prolific):
    """A visit's two answers earn $1.50, of which the reward pays $1."""
    return ProlificStudy(lab, prolific, lab.batch(pictures=4, answers_per_item=5, rate=75))


@pytest.fixture
def task(lab):
    """Five links. A visit's two answers earn just what its reward pays."""
    return LinkEntrance(lab, lab.batch(pictures=4, answers_per_item=5, rate=10))
