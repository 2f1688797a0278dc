import pytest

from tests.signals.scene import Scene


@pytest.fixture
def scene(lab):
    return Scene(lab)
