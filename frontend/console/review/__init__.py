"""The console's pages for reviewing answers. Start at `grid.py`, which searches them, or at `queue.py`."""
