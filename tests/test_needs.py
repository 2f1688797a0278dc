"""`--quick` selects by what a test needs, and fails a quick test that uses more."""

import os
import subprocess
import sys

from tests import ROOT

SAMPLE = """
import subprocess, sys
import pytest
from testkit.server import Server

@pytest.fixture
def server(): ...

def test_needs_nothing(): ...

def test_asks_for_a_server(server): ...

@pytest.mark.renderer
def test_says_that_it_renders(): ...

def test_imports_torch():
    import torch

def test_starts_a_child_that_renders():
    subprocess.run([sys.executable, "-c", "import panda3d"], check=True)

def test_starts_a_server(tmp_path):
    Server(tmp_path).start()
"""
MARKED_MODULE = "import pytest, torch\n\npytestmark = pytest.mark.torch\n"


def test_a_quick_run_leaves_out_what_is_marked_and_fails_what_should_have_been(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    (tmp_path / "test_marked.py").write_text(MARKED_MODULE)
    command = [sys.executable, "-m", "pytest", "-p", "tests.needs", "--quick", "-q", f"--basetemp={tmp_path / 'tmp'}"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment.pop("DEIXIS_TEST_DATABASE_URL", None)
    printed = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert "3 failed, 1 passed, 2 deselected" in printed
    for cause in ("imported torch", "imported panda3d", "started a server"):
        assert f"A quick test {cause}" in printed
