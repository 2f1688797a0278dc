"""Real public data, which may not be redistributed and so lives outside the repository."""

import os
from pathlib import Path

import pytest


def sample(relative):
    """Return the path of a sample within DEIXIS_SAMPLES, or skip the test if it is not there."""
    folder = os.environ.get("DEIXIS_SAMPLES")
    if not folder or not (Path(folder) / relative).exists():
        pytest.skip(f"set DEIXIS_SAMPLES to a folder that holds {relative}")
    return Path(folder).resolve() / relative
