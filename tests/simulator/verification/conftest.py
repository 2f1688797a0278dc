import pytest

from tests.simulator.verification.specimens import Specimens


@pytest.fixture(scope="session")
def specimens(tmp_path_factory):
    with Specimens(tmp_path_factory.mktemp("specimens")) as made:
        yield made
