"""Factories, clients and sample data for tests in several folders. Start with `factories.py` and `local_lab.py`."""
