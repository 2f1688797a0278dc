import pytest
from django.test import Client

from projects.models import Project, Staff


@pytest.fixture
def client():
    """As strict as a browser that keeps no cookies."""
    return Client(enforce_csrf_checks=True)


@pytest.fixture
def owner(lab):
    return Staff.objects.get(name="owner")


@pytest.fixture
def project(lab):
    return Project.objects.get(pk=lab.project)
