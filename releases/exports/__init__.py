"""Exports: a release as a zip in one format. Start at `packing.py`; `formats.py` has those that every task has."""
