import pytest

from jobs.runner import run_job
from tests.support.lab import Lab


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
