"""The pages that a worker reaches by their personal link. Start at `task_pages.py`."""
