import gc
import os

import pytest
from django.core.management import call_command
from django.db import connection
from rest_framework.test import RequestsClient

from jobs.runner import run_job
from projects.models import Project, Staff
from testkit.lab import ApiClient, Lab
from testkit.server import Server
from tests.support.databases import copy_as_test_database, flush_by_deleting
from tests.support.reviewer import Reviewer

pytest_plugins = ["tests.scheduling"]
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
def django_db_keepdb(django_db_modify_db_settings, django_db_blocker, migrated):
    """Django finds its test database already made, and has no migration left to run."""
    with django_db_blocker.unblock():
        copy_as_test_database(migrated)
    return True


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    with pytest.MonkeyPatch.context() as patch:
        if connection.vendor == "postgresql":
            patch.setattr(type(connection.ops), "sql_flush", flush_by_deleting)
        with django_db_blocker.unblock():
            call_command("flush", interactive=False, verbosity=0)
        yield


@pytest.fixture
def staff_api(transactional_db, settings, tmp_path):
    """Makes a staff account and returns its client, which calls the app in this process."""
    from projects.credentials import issue_token
    from projects.staff_members import ensure_staff

    settings.MEDIA_ROOT = tmp_path / "media"

    def make(name, role):
        staff, _ = ensure_staff(None, name, role)
        return ApiClient("http://testserver", issue_token(None, staff), RequestsClient)

    return make


@pytest.fixture
def lab(staff_api):
    """An admin with a project. Jobs run in this process, when they are waited for."""
    from jobs.runner import run_job

    return Lab(staff_api("owner", "admin"), run_job=run_job)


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
    """The same, with no database yet."""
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
    return Lab(staff_api("stranger", "admin"), run_job)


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
    if not os.environ.get("DEIXIS_TEST_DATABASE_URL"):
        pytest.skip("runs on the second deployment")


@pytest.fixture
def owner(lab):
    return Staff.objects.get(name="owner")


@pytest.fixture
def project(lab):
    return Project.objects.get(pk=lab.project)
