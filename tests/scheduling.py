"""A pytest plugin: which tests run on the second deployment, in what order, and in which process."""

import pytest
from django.db import connection
from xdist.scheduler import LoadGroupScheduling

from tests.needs import SERVER_FIXTURES

_LAST_ON_THE_SERVER = pytest.StashKey[pytest.Item]()


class FileByFile(LoadGroupScheduling):
    """Hands out the tests that are in no group a file at a time, so that a file's fixtures are made once."""

    def _split_scope(self, nodeid):
        group = super()._split_scope(nodeid)
        return nodeid.partition("::")[0] if group == nodeid else group


def pytest_xdist_make_scheduler(config, log):
    return FileByFile(config, log) if config.getvalue("dist") == "loadgroup" else None


def run_order(item):
    """Return a sort key that puts long tests first, so that short ones even out the processes at the end."""
    uses = set(item.fixturenames)
    starts_programs = bool(uses & {"own_server", "blank_server", "wheel"})
    return "server" not in uses, not starts_programs, item.path.parent.name != "learn"


def _suits_second_deployment(item):
    """Return whether the test stores data, and does not spend its time in a browser or in training."""
    uses, marks = set(item.fixturenames), {mark.name for mark in item.iter_markers()}
    if "browser" in uses or "any_deployment" in marks:
        return False
    if uses & SERVER_FIXTURES:
        return True
    has_database = uses & {"db", "transactional_db"} or "django_db" in marks
    return bool(has_database) and "torch" not in marks


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        uses = set(item.fixturenames)
        if _suits_second_deployment(item):
            item.add_marker("deployment")
        if "db" in uses and connection.vendor == "postgresql":
            # An enclosing transaction would hide what this deployment is tested for, such as a row lock outside one.
            item.add_marker(pytest.mark.django_db(transaction=True))
        if "server" in uses:
            item.add_marker(pytest.mark.xdist_group("server"))
    yield
    items.sort(key=run_order)
    config.stash[_LAST_ON_THE_SERVER] = next((item for item in items[::-1] if "server" in item.fixturenames), None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    """Stop the shared server after its last test, or it would sweep all their projects for the rest of the run."""
    # Other ways of distributing may hand a process its tests out of order.
    in_order = not hasattr(item.config, "workerinput") or item.config.getvalue("loadgroup")
    server = in_order and item is item.config.stash[_LAST_ON_THE_SERVER] and item.funcargs.get("server")
    yield
    if server:
        server.stop()
