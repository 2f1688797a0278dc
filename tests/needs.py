"""A pytest plugin: `--quick` leaves out the tests that need a server, a browser, torch or the renderer.

A test says what it needs by its fixtures, or else by a marker. A quick test that uses one of these all the same fails.
"""

import os
import re
from pathlib import Path

import pytest

from testkit.server import Server
from testkit.services import Service

NEEDS = ("server", "browser", "torch", "renderer")
SERVER_FIXTURES = {"server", "own_server", "blank_server"}

_MARKED_MODULE = re.compile(rf"^pytestmark = .*\bmark\.({'|'.join(NEEDS)})\b", re.MULTILINE)
_BROWSER_TESTS = Path(__file__).parent / "frontend" / "browser"
_GUARD_MODULES = Path(__file__).with_name("quick_guard")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need no server, browser, torch or renderer")


def pytest_configure(config):
    if config.getoption("quick"):
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.syspath_prepend(_GUARD_MODULES)
        patch.setenv("PYTHONPATH", str(_GUARD_MODULES), prepend=os.pathsep)
        for owner, method in ((Server, "start"), (Server, "service"), (Service, "start")):
            patch.setattr(owner, method, _refuse_server)


def _refuse_server(*arguments):
    pytest.fail("A quick test started a server. Use a server fixture, or mark it with `pytest.mark.server`.")


def pytest_ignore_collect(collection_path, config):
    """Pass over a module that is marked as a whole, since importing it may already load what it needs."""
    if not config.getoption("quick"):
        return None
    if collection_path == _BROWSER_TESTS:
        return True
    if collection_path.match("test_*.py") and _MARKED_MODULE.search(collection_path.read_text(encoding="utf-8")):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("server")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    return not any(item.get_closest_marker(need) for need in NEEDS)
