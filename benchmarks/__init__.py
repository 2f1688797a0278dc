"""Measurements that the docs quote. Run one with `python -m benchmarks.NAME`; its docstring says what it needs.

The modules that have no `main` support the others. What the tests use as well is in `testkit`.
"""
