"""Withdrawing a worker, in `withdrawal.py`, and erasing a picture, media or text, in `erasure.py`."""
