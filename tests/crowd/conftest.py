import pytest
from django.test import Client


@pytest.fixture
def client():
    """As strict as a browser that keeps no cookies."""
    return Client(enforce_csrf_checks=True)
