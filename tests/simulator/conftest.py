import pytest

from simulator.dialogs.generator import DialogGenerator
from simulator.domains.loading import load_domain


@pytest.fixture(scope="session")
def fashion():
    return load_domain("fashion")


@pytest.fixture(scope="session")
def dialogs(fashion):
    simulation = DialogGenerator(fashion, 5)
    return [simulation.dialog(index) for index in range(90)]
