import pytest

from tests.support.reviewer import Reviewer


@pytest.fixture
def reviewer(lab):
    return Reviewer(lab)
