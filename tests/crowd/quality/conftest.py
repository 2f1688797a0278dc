import pytest

from tests.crowd.quality.honest_crowd import HonestCrowd


@pytest.fixture
def scene(lab):
    return HonestCrowd(lab)
