import os

import pytest


@pytest.fixture
def on_postgresql():
    if not os.environ.get("DEIXIS_TEST_DATABASE_URL"):
        pytest.skip("runs on the second deployment")
