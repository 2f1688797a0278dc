"""Releases: immutable datasets with splits and a manifest, and the exports and reports that are made from them.

This package knows no task. Start at `builder.py`, which freezes a release, and `writers.py`, the tasks' interface.
"""
