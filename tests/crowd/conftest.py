import pytest
from django.test import Client


@pytest.fixture
def client():
    """A Django test client that checks CSRF tokens, as a real browser's requests are checked."""
    return Client(enforce_csrf_checks=True)
