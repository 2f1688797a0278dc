"""The Python client of the REST API. It imports no Django. Start with client.py."""

from deixis.client.client import Client, Job
from deixis.client.errors import ApiError, DeixisError, JobError

__all__ = ["ApiError", "Client", "DeixisError", "Job", "JobError"]
