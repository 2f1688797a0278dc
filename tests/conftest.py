"""The fixtures that all tests share. Most tests need only `lab`; those that need a real server use `live`."""

import gc
import os

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client

from projects.models import Project, Staff
from testkit.lab import Lab
from testkit.server import Server
from tests.support import databases
from tests.support.factories import make_staff
from tests.support.local_lab import LocalLab, local_api
from tests.support.reviewer import Reviewer

pytest_plugins = ["tests.needs", "tests.scheduling"]
# Each takes seconds to start. The shared server and the fault drill have the usual two.
_ONE_WEB_PROCESS = {"DEIXIS_WEB_PROCESSES": "1"}


@pytest.hookimpl(trylast=True)
def pytest_configure():
    # Django remakes its permissions and content types, which Deixis does not use, after every test: half their time.
    from django.contrib.contenttypes.management import create_contenttypes
    from django.db.models.signals import post_migrate

    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)


def pytest_collection_finish():
    # What has been imported, torch included, stays to the end, so the collector need not look through it again.
    gc.freeze()


@pytest.fixture(scope="session")
def django_db_keepdb(request, django_db_modify_db_settings, django_db_blocker):
    """Give Django a test database that is already made, so that it has no migration left to run."""
    with django_db_blocker.unblock():
        if connection.vendor == "postgresql":
            databases.copy_migrated_postgresql(request.getfixturevalue("migrated"))
        else:
            databases.copy_migrated_sqlite()
    return True


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    with pytest.MonkeyPatch.context() as patch:
        if connection.vendor == "postgresql":
            patch.setattr(type(connection.ops), "sql_flush", databases.flush_by_deleting)
        with django_db_blocker.unblock():
            call_command("flush", interactive=False, verbosity=0)
            if connection.vendor == "sqlite":
                databases.spread_ids()
        yield


@pytest.fixture
def db(db):
    """The database, rolled back after the test. A test that also asks for `transactional_db` really commits."""
    if connection.in_atomic_block:
        with databases.simulated_commits(), databases.single_connection():
            yield
    else:
        yield


@pytest.fixture
def staff_api(db, settings, tmp_path):
    """A function that makes a staff account and returns its API client."""
    settings.MEDIA_ROOT = tmp_path / "media"
    return lambda name, role: local_api(make_staff(name, role))


@pytest.fixture
def lab(staff_api):
    """An admin with a project, in this process."""
    return LocalLab(staff_api("owner", "admin"))


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A server that never starts. Every other database is a copy of its own, which `deixis token` has migrated."""
    unstarted = Server(tmp_path_factory.mktemp("migrated"))
    assert unstarted.token
    return unstarted


@pytest.fixture(scope="session")
def server(tmp_path_factory, migrated):
    """`deixis serve`, with its real web server, Celery workers and scheduler, shared by the tests."""
    with Server(tmp_path_factory.mktemp("server"), like=migrated) as running:
        yield running.start()


@pytest.fixture
def own_server(tmp_path, migrated):
    """A server that is not yet started, for a test that kills or reconfigures it."""
    with Server(tmp_path, like=migrated) as unstarted:
        unstarted.environment |= _ONE_WEB_PROCESS
        yield unstarted


@pytest.fixture
def blank_server(tmp_path):
    """A server that is not yet started and has no database."""
    with Server(tmp_path) as unstarted:
        unstarted.environment |= _ONE_WEB_PROCESS
        yield unstarted


@pytest.fixture
def live(server):
    """An admin with a project of their own on the shared server."""
    return Lab(server.admin)


@pytest.fixture
def stranger(lab, staff_api):
    """Another admin, with a project of their own."""
    return LocalLab(staff_api("stranger", "admin"))


@pytest.fixture
def colleague(lab, staff_api):
    """A second admin of the lab's project, who is in no other."""
    api = staff_api("colleague", "admin")
    lab.api.post(f"projects/{lab.project}/members/", {"name": "colleague", "role": "admin"})
    return api


@pytest.fixture
def reviewer(lab):
    return Reviewer(lab)


@pytest.fixture
def on_postgresql():
    """Skip the test except on the second deployment."""
    if not os.environ.get("DEIXIS_TEST_DATABASE_URL"):
        pytest.skip("runs on the second deployment")


@pytest.fixture
def owner(lab):
    return Staff.objects.get(name="owner")


@pytest.fixture
def project(lab):
    return Project.objects.get(pk=lab.project)


@pytest.fixture(scope="session")
def openapi_schema(django_test_environment):
    """The served schema, which takes half a second to generate. A test that changes it must copy it first."""
    return Client().get("/api/v1/schema/").json()
