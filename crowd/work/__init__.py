"""Handing out items and taking in answers. Read `claim.py`, then `submit.py`, then `screening.py`."""
