import pytest

from tests.paraphrase.simulated_dialog import shortest_simulated


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    return shortest_simulated(tmp_path_factory.mktemp("simulated"))
