import pytest


@pytest.fixture(scope="session")
def specimens(tmp_path_factory):
    # Imported late, since it loads the renderer.
    from tests.simulator.verification.specimens import Specimens

    with Specimens(tmp_path_factory.mktemp("specimens")) as made:
        yield made
